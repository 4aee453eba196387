//! Takes the outer references out of a subquery (Neumann and Kemper, "Unnesting Arbitrary Queries").
//!
//! Conditions that use them move up to the join with the outer rows. An operator that looks at several rows,
//! such as an aggregate, is first split by keys: the inner sides of the equalities, or else the distinct values
//! of the outer columns themselves, which are called the domain.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion};
use datafusion::common::{Column, DFSchema, JoinType, NullEquality, Result, ScalarValue, not_impl_err};
use datafusion::functions::core::expr_fn::coalesce;
use datafusion::logical_expr::utils::split_conjunction_owned;
use datafusion::logical_expr::{
    Aggregate, BinaryExpr, Distinct, DistinctOn, Expr, ExprSchemable, Join, Limit, LogicalPlan,
    LogicalPlanBuilder, Operator, SortExpr, Union, Window, binary_expr, lit, when,
};

use super::domain::superset;
use super::joins::{filter, join, mark_join, outer_references};
use super::names::Names;
use crate::repairs::expressions::{
    any_part, columns, named_as, project, rewrite_expressions, row_number, substitute, with_inputs,
};
use crate::repairs::ordered::{bounds, with_order_keys};

/// For each outer row: the rows of `plan` that meet the `conditions`, as the `output`.
pub(super) struct Lifted {
    /// It has no outer references of this level, and no name that the outer rows have.
    pub plan: LogicalPlan,
    pub conditions: Vec<Expr>,
    pub output: Vec<Expr>,
    /// Present above an aggregate without groups. `plan` then has one such row at most, and where it has none
    /// a row of NULLs stands in. That row counts if it meets these.
    pub guards: Option<Vec<Expr>>,
}

/// An operator's input under its own names, followed by keys. The rows of one key belong together.
struct Split {
    plan: LogicalPlan,
    keys: Vec<Key>,
    /// Those that concern only the outer row.
    conditions: Vec<Expr>,
}

/// A row belongs to an outer row if `column op outer`.
#[derive(Clone)]
struct Key {
    column: Column,
    op: Operator,
    outer: Expr,
}

impl Key {
    fn condition(&self) -> Expr {
        binary_expr(self.outer.clone(), self.op, Expr::Column(self.column.clone()))
    }
}

impl Split {
    fn key_columns(&self) -> Vec<Expr> {
        self.keys.iter().map(|key| Expr::Column(key.column.clone())).collect()
    }

    /// The expression, with keys in place of the outer references that they stand for.
    fn localize(&self, expr: Expr) -> Result<Expr> {
        localize(expr, &self.keys)
    }
}

fn localize(expr: Expr, keys: &[Key]) -> Result<Expr> {
    expr.transform_up(|part| {
        let stands_for =
            |key: &&Key| key.op == Operator::IsNotDistinctFrom && is_same_reference(&key.outer, &part);
        Ok(keys
            .iter()
            .find(stands_for)
            .map_or(Transformed::no(part), |key| Transformed::yes(Expr::Column(key.column.clone()))))
    })
    .data()
}

fn is_same_reference(a: &Expr, b: &Expr) -> bool {
    matches!((a, b), (Expr::OuterReferenceColumn(_, a), Expr::OuterReferenceColumn(_, b)) if a == b)
}

pub(super) struct Lifter<'a> {
    pub outer: LogicalPlan,
    pub names: &'a Names,
}

impl<'a> Lifter<'a> {
    pub fn new(outer: LogicalPlan, names: &'a Names) -> Self {
        Self { outer, names }
    }

    /// References to queries further out are constants here, and are lifted in their turn.
    fn is_ours(&self, part: &Expr) -> bool {
        matches!(part, Expr::OuterReferenceColumn(_, column) if self.outer.schema().has_column(column))
    }

    pub fn is_dependent(&self, expr: &Expr) -> bool {
        any_part(expr, |part| self.is_ours(part))
    }

    fn references(&self, plan: &LogicalPlan) -> Vec<Expr> {
        outer_references(plan).into_iter().filter(|reference| self.is_ours(reference)).collect()
    }

    pub fn seen_from_outer(&self, expr: Expr) -> Result<Expr> {
        expr.transform_up(|part| match &part {
            Expr::OuterReferenceColumn(_, column) if self.is_ours(&part) => {
                Ok(Transformed::yes(Expr::Column(column.clone())))
            }
            _ => Ok(Transformed::no(part)),
        })
        .data()
    }

    /// For the join of the outer rows with `lifted.plan`.
    pub fn conditions(&self, lifted: &Lifted) -> Result<Vec<Expr>> {
        lifted.conditions.iter().map(|condition| self.seen_from_outer(condition.clone())).collect()
    }

    /// Without guards.
    pub fn rows(&self, plan: &LogicalPlan) -> Result<Lifted> {
        let mut lifted = self.lift(plan)?;
        let Some(guards) = lifted.guards.take() else { return Ok(lifted) };
        let (domain, keys) = self.domain(&lifted.conditions)?;
        let on = lifted
            .conditions
            .into_iter()
            .map(|condition| localize(condition, &keys))
            .collect::<Result<_>>()?;
        let plan = join(domain, lifted.plan, JoinType::Left, on)?;
        self.restrict(
            Lifted { plan, conditions: keys.iter().map(Key::condition).collect(), ..lifted },
            guards,
        )
    }

    #[recursive::recursive]
    pub fn lift(&self, plan: &LogicalPlan) -> Result<Lifted> {
        match plan {
            LogicalPlan::Subquery(subquery) => self.lift(&subquery.subquery),
            LogicalPlan::SubqueryAlias(alias) => self.lift(&alias.input),
            _ if self.references(plan).is_empty() => self.renamed(plan.clone(), Vec::new(), Vec::new()),
            LogicalPlan::Sort(sort) if sort.fetch.is_none() => self.lift(&sort.input),
            LogicalPlan::Filter(node) => {
                let conditions = split_conjunction_owned(node.predicate.clone());
                // Left on their input, they can still become the keys of its joins.
                let (own, conditions): (Vec<_>, Vec<_>) =
                    conditions.into_iter().partition(|condition| !self.is_dependent(condition));
                let (input, conditions) = match self.references(&node.input).is_empty() {
                    true => (self.lift(&filter(node.input.as_ref().clone(), own)?)?, conditions),
                    false => (self.lift(&node.input)?, [own, conditions].concat()),
                };
                let conditions = self.all_over(conditions, node.input.schema(), &input)?;
                self.restrict(input, conditions)
            }
            LogicalPlan::Projection(node) if !node.expr.iter().any(Expr::is_volatile) => {
                let input = self.lift(&node.input)?;
                Ok(Lifted { output: self.all_over(node.expr.clone(), node.input.schema(), &input)?, ..input })
            }
            LogicalPlan::Projection(node) => {
                let split = self.split(self.rows(&node.input)?, node.input.schema(), &node.expr, true)?;
                let values =
                    node.expr.iter().map(|expr| split.localize(expr.clone())).collect::<Result<Vec<_>>>()?;
                self.after(project(split.plan.clone(), [values, split.key_columns()].concat())?, split)
            }
            LogicalPlan::Aggregate(node) => self.aggregate(self.rows(&node.input)?, node),
            LogicalPlan::Distinct(Distinct::All(input)) => {
                let split = self.split(self.rows(input)?, input.schema(), &[], false)?;
                self.after(LogicalPlan::Distinct(Distinct::All(Arc::new(split.plan.clone()))), split)
            }
            LogicalPlan::Distinct(Distinct::On(node)) => self.distinct_on(node),
            LogicalPlan::Window(node) => self.window(node),
            LogicalPlan::Limit(node) => self.limit(node),
            LogicalPlan::Unnest(node) => {
                let split = self.split(self.rows(&node.input)?, node.input.schema(), &[], false)?;
                self.after(with_inputs(plan.clone(), [split.plan.clone()])?, split)
            }
            LogicalPlan::Join(node) => self.join(node, &self.references(plan)),
            LogicalPlan::Union(node) => self.union(node, &self.references(plan)),
            _ => not_impl_err!("a subquery cannot use outer columns in VALUES or a recursive query"),
        }
    }

    fn all_over(&self, exprs: Vec<Expr>, schema: &DFSchema, input: &Lifted) -> Result<Vec<Expr>> {
        exprs.into_iter().map(|expr| substitute(expr.unalias(), schema, &input.output)).collect()
    }

    /// Gives the columns names of their own, but for the keys, which have them.
    fn renamed(&self, plan: LogicalPlan, keys: Vec<Key>, mut conditions: Vec<Expr>) -> Result<Lifted> {
        let (mut exprs, mut output) = (Vec::new(), Vec::new());
        for column in plan.schema().columns() {
            if keys.iter().any(|key| key.column == column) {
                exprs.push(Expr::Column(column));
            } else {
                let name = self.names.column(&column.name);
                exprs.push(Expr::Column(column).alias(&name.name));
                output.push(Expr::Column(name));
            }
        }
        conditions.extend(keys.iter().map(Key::condition));
        Ok(Lifted { plan: project(plan, exprs)?, conditions, output, guards: None })
    }

    /// `plan` is an operator over `split.plan`, and has kept its keys.
    fn after(&self, plan: LogicalPlan, split: Split) -> Result<Lifted> {
        self.renamed(plan, split.keys, split.conditions)
    }

    fn restrict(&self, mut lifted: Lifted, conditions: Vec<Expr>) -> Result<Lifted> {
        if let Some(guards) = &mut lifted.guards {
            guards.extend(conditions);
            return Ok(lifted);
        }
        let (dependent, own): (Vec<_>, Vec<_>) =
            conditions.into_iter().partition(|condition| self.is_dependent(condition));
        lifted.conditions.extend(dependent);
        Ok(Lifted { plan: filter(lifted.plan, own)?, ..lifted })
    }

    /// The distinct values of the outer columns that the expressions use.
    fn domain<'e>(&self, exprs: impl IntoIterator<Item = &'e Expr>) -> Result<(LogicalPlan, Vec<Key>)> {
        let mut keys: Vec<Key> = Vec::new();
        for expr in exprs {
            expr.apply(|part| {
                if let Expr::OuterReferenceColumn(_, column) = part
                    && self.is_ours(part)
                    && !keys.iter().any(|key| is_same_reference(&key.outer, part))
                {
                    let column = self.names.column(&column.name);
                    keys.push(Key { column, op: Operator::IsNotDistinctFrom, outer: part.clone() });
                }
                Ok(TreeNodeRecursion::Continue)
            })?;
        }
        if keys.is_empty() {
            return Ok((LogicalPlanBuilder::empty(true).build()?, keys));
        }
        let values = keys.iter().map(|key| self.seen_from_outer(key.outer.clone())).collect::<Result<_>>()?;
        let (source, values) = superset(&self.outer, values)?;
        let values =
            values.into_iter().zip(&keys).map(|(value, key)| value.alias(&key.column.name)).collect();
        Ok((LogicalPlan::Distinct(Distinct::All(Arc::new(project(source, values)?))), keys))
    }

    /// The inner and the outer side of an equality.
    fn as_key(&self, condition: &Expr) -> Option<(Expr, Expr)> {
        let Expr::BinaryExpr(BinaryExpr { left, op: Operator::Eq | Operator::IsNotDistinctFrom, right }) =
            condition
        else {
            return None;
        };
        let fits = |(inner, outer): &(&Expr, &Expr)| !self.is_dependent(inner) && !outer.any_column_refs();
        let (inner, outer) = [(&**left, &**right), (&**right, &**left)].into_iter().find(fits)?;
        (!condition.is_volatile()).then(|| (inner.clone(), outer.clone()))
    }

    /// `schema` is that of the operator's input, and `exprs` are the operator's own. If `by_domain`, the keys are
    /// the outer columns that they and the input use, in this order.
    fn split(&self, input: Lifted, schema: &DFSchema, exprs: &[Expr], by_domain: bool) -> Result<Split> {
        let (outer_only, joining): (Vec<_>, Vec<_>) =
            input.conditions.iter().cloned().partition(|condition| !condition.any_column_refs());
        let needs_domain = by_domain || exprs.iter().chain(&input.output).any(|expr| self.is_dependent(expr));
        let equalities: Option<Vec<_>> = joining.iter().map(|condition| self.as_key(condition)).collect();
        if let Some(equalities) = equalities.filter(|_| !needs_domain) {
            let (mut values, mut keys) = (named_as(input.output, schema), Vec::new());
            for ((inner, outer), condition) in equalities.into_iter().zip(&joining) {
                let Expr::BinaryExpr(BinaryExpr { op, .. }) = condition else {
                    unreachable!("it is an equality")
                };
                let column =
                    self.names.column(inner.column_refs().iter().next().map_or("key", |column| &column.name));
                values.push(inner.alias(&column.name));
                keys.push(Key { column, op: *op, outer });
            }
            return Ok(Split { plan: project(input.plan, values)?, keys, conditions: outer_only });
        }
        let (domain, keys) = self.domain(exprs.iter().chain(&input.conditions).chain(&input.output))?;
        let all_local = |exprs: Vec<Expr>| {
            exprs.into_iter().map(|expr| localize(expr, &keys)).collect::<Result<Vec<_>>>()
        };
        let joined = join(domain, input.plan, JoinType::Inner, all_local(input.conditions)?)?;
        let mut values = named_as(all_local(input.output)?, schema);
        values.extend(keys.iter().map(|key| Expr::Column(key.column.clone())));
        Ok(Split { plan: project(joined, values)?, keys, conditions: Vec::new() })
    }

    pub fn aggregate(&self, input: Lifted, node: &Aggregate) -> Result<Lifted> {
        if node.group_expr.iter().any(|key| matches!(key, Expr::GroupingSet(_))) {
            return not_impl_err!("a correlated subquery cannot have ROLLUP, CUBE or GROUPING SETS");
        }
        // SQL gives such an aggregate to the outer query.
        if let Some(call) =
            node.aggr_expr.iter().find(|call| self.is_dependent(call) && !call.any_column_refs())
        {
            return not_impl_err!(
                "an aggregate in a subquery cannot use only outer columns, as {} does",
                call.schema_name()
            );
        }
        let split =
            self.split(input, node.input.schema(), &[&node.group_expr[..], &node.aggr_expr].concat(), false)?;
        let LogicalPlan::Aggregate(local) =
            rewrite_expressions(LogicalPlan::Aggregate(node.clone()), |expr| split.localize(expr))?
        else {
            unreachable!("it stays an aggregate")
        };
        let groups = [local.group_expr, split.key_columns()].concat();
        let grouped = Aggregate::try_new(Arc::new(split.plan.clone()), groups, local.aggr_expr)?;
        let mut lifted = self.after(LogicalPlan::Aggregate(grouped), split)?;
        if node.group_expr.is_empty() {
            for (value, call) in lifted.output.iter_mut().zip(&node.aggr_expr) {
                let kind = value.get_type(lifted.plan.schema())?;
                let Expr::AggregateFunction(call) = call.clone().unalias_nested().data else { continue };
                // What it gives for no rows, such as the 0 of a count.
                let empty = match call.func.name() {
                    "approx_distinct" | "regr_count" => ScalarValue::new_zero(&kind)?,
                    _ => call.func.default_value(&kind)?,
                };
                if !empty.is_null() {
                    *value = when(value.clone().is_null(), lit(empty)).otherwise(value.clone())?;
                }
            }
            lifted.guards = Some(Vec::new());
        }
        Ok(lifted)
    }

    fn window(&self, node: &Window) -> Result<Lifted> {
        let split = self.split(self.rows(&node.input)?, node.input.schema(), &node.window_expr, false)?;
        let by_keys = |part: Expr| match part {
            Expr::WindowFunction(mut call) => {
                call.params.partition_by.splice(..0, split.key_columns());
                Ok(Transformed::yes(Expr::WindowFunction(call)))
            }
            other => Ok(Transformed::no(other)),
        };
        let local = rewrite_expressions(LogicalPlan::Window(node.clone()), |call| {
            split.localize(call)?.transform_up(by_keys).data()
        })?;
        self.after(with_inputs(local, [split.plan.clone()])?, split)
    }

    /// The rows of `input`, and the number of each among those of its outer row and its `groups`.
    fn numbered(&self, input: &LogicalPlan, groups: &[Expr], order: &[SortExpr]) -> Result<(Lifted, Expr)> {
        let number = row_number(groups.to_vec(), order.to_vec())?;
        let mut lifted =
            self.window(&Window::try_new(vec![number.alias("__number")], Arc::new(input.clone()))?)?;
        let number = lifted.output.pop().expect("it is the last column");
        Ok((lifted, number))
    }

    fn limit(&self, node: &Limit) -> Result<Lifted> {
        let Some((skip, fetch)) = bounds(node) else {
            return not_impl_err!("a subquery's LIMIT and OFFSET must be constants");
        };
        let (input, order) =
            with_order_keys(&node.input)?.unwrap_or_else(|| (node.input.as_ref().clone(), Vec::new()));
        let (mut lifted, number) = self.numbered(&input, &[], &order)?;
        lifted.output.truncate(node.input.schema().fields().len());
        let last = fetch.map(|fetch| number.clone().lt_eq(lit(skip.saturating_add(fetch))));
        self.restrict(lifted, last.into_iter().chain((skip > 0).then(|| number.gt(lit(skip)))).collect())
    }

    fn distinct_on(&self, node: &DistinctOn) -> Result<Lifted> {
        let (lifted, number) =
            self.numbered(&node.input, &node.on_expr, node.sort_expr.as_deref().unwrap_or_default())?;
        let output = self.all_over(node.select_expr.clone(), node.input.schema(), &lifted)?;
        self.restrict(Lifted { output, ..lifted }, vec![number.eq(lit(1_u64))])
    }

    fn union(&self, node: &Union, references: &[Expr]) -> Result<Lifted> {
        let splits =
            node.inputs.iter().map(|input| self.split(self.rows(input)?, input.schema(), references, true));
        let mut splits = splits.collect::<Result<Vec<_>>>()?;
        let first = Arc::clone(splits[0].plan.schema());
        let alike = |split: &Split| {
            project(split.plan.clone(), named_as(columns(split.plan.schema()), &first)).map(Arc::new)
        };
        let union = Union::try_new_with_loose_types(splits.iter().map(alike).collect::<Result<_>>()?)?;
        self.after(LogicalPlan::Union(union), splits.swap_remove(0))
    }

    fn join(&self, node: &Join, references: &[Expr]) -> Result<Lifted> {
        let (mut left, mut right) = (self.rows(&node.left)?, self.rows(&node.right)?);
        let equal = match node.null_equality {
            NullEquality::NullEqualsNull => Operator::IsNotDistinctFrom,
            NullEquality::NullEqualsNothing => Operator::Eq,
        };
        let both = node.left.schema().join(node.right.schema())?;
        let keys = node.on.iter().map(|(left, right)| binary_expr(left.clone(), equal, right.clone()));
        let written: Vec<_> =
            keys.chain(node.filter.clone().into_iter().flat_map(split_conjunction_owned)).collect();
        let over = |left: &Lifted, right: &Lifted| {
            let values = [&left.output[..], &right.output].concat();
            written
                .iter()
                .map(|condition| substitute(condition.clone(), &both, &values))
                .collect::<Result<Vec<_>>>()
        };
        let mut on = over(&left, &right)?;
        if node.join_type == JoinType::Inner {
            let plan = join(left.plan, right.plan, JoinType::Inner, Vec::new())?;
            let (conditions, output) =
                ([left.conditions, right.conditions].concat(), [left.output, right.output].concat());
            return self.restrict(Lifted { plan, conditions, output, guards: None }, on);
        }
        let follows_left = matches!(
            node.join_type,
            JoinType::Left | JoinType::LeftSemi | JoinType::LeftAnti | JoinType::LeftMark
        );
        let mut keys = Vec::new();
        if !follows_left
            || !self.references(&node.right).is_empty()
            || on.iter().any(|condition| self.is_dependent(condition))
        {
            let left_split = self.split(left, node.left.schema(), references, true)?;
            let right_split = self.split(right, node.right.schema(), references, true)?;
            keys = left_split.keys.iter().cloned().zip(right_split.keys.iter().cloned()).collect();
            let left_keys = left_split.keys.clone();
            left = self.after(left_split.plan.clone(), left_split)?;
            right = self.after(right_split.plan.clone(), right_split)?;
            on = over(&left, &right)?
                .into_iter()
                .map(|condition| localize(condition, &left_keys))
                .collect::<Result<_>>()?;
        }
        let column = |key: &Key| Expr::Column(key.column.clone());
        on.extend(
            keys.iter()
                .map(|(left, right)| binary_expr(column(left), Operator::IsNotDistinctFrom, column(right))),
        );
        let (conditions, mut output) = match node.join_type {
            JoinType::Left => (left.conditions, [left.output, right.output].concat()),
            JoinType::Right => (right.conditions, [left.output, right.output].concat()),
            JoinType::Full => {
                let either = |(left, right): &(Key, Key)| {
                    binary_expr(left.outer.clone(), left.op, coalesce(vec![column(left), column(right)]))
                };
                (keys.iter().map(either).collect(), [left.output, right.output].concat())
            }
            _ if follows_left => (left.conditions, left.output),
            _ => (right.conditions, right.output),
        };
        if node.join_type != JoinType::LeftMark {
            return Ok(Lifted {
                plan: join(left.plan, right.plan, node.join_type, on)?,
                conditions,
                output,
                guards: None,
            });
        }
        let (plan, found) = mark_join(left.plan, right.plan, on, self.names)?;
        output.push(found);
        Ok(Lifted { plan, conditions, output, guards: None })
    }
}
