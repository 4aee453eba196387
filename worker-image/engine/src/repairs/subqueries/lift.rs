//! Takes the outer references out of a subquery (Neumann and Kemper, "Unnesting Arbitrary Queries").
//!
//! Conditions that use them move up to the join with the outer rows. An operator that looks at several rows,
//! such as an aggregate, is first split by keys: the inner sides of the equalities, or else the distinct values
//! of the outer columns themselves, which are called the domain.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion};
use datafusion::common::{DFSchema, JoinType, Result, not_impl_err};
use datafusion::logical_expr::utils::split_conjunction_owned;
use datafusion::logical_expr::{BinaryExpr, Distinct, Expr, LogicalPlan, LogicalPlanBuilder, Operator};

use super::domain::superset;
use super::joins::{filter, join, outer_references, with_columns};
use super::names::Names;
use super::split::{Key, Split, is_same_reference, localize};
use crate::repairs::expressions::{
    any_part, named_as, project, rewrite_expressions, substitute, with_inputs,
};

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

pub(super) struct Lifter<'a> {
    pub outer: LogicalPlan,
    pub names: &'a Names,
}

impl<'a> Lifter<'a> {
    pub fn new(outer: LogicalPlan, names: &'a Names) -> Self {
        Self { outer, names }
    }

    /// References to queries further out are constants here, and are lifted later.
    fn is_ours(&self, part: &Expr) -> bool {
        matches!(part, Expr::OuterReferenceColumn(_, column) if self.outer.schema().has_column(column))
    }

    pub fn is_dependent(&self, expr: &Expr) -> bool {
        any_part(expr, |part| self.is_ours(part))
    }

    pub(super) fn references(&self, plan: &LogicalPlan) -> Vec<Expr> {
        outer_references(plan).into_iter().filter(|reference| self.is_ours(reference)).collect()
    }

    /// Makes what `subquery` uses of queries further out into columns of the outer rows, and returns the subquery
    /// over those, and their definitions. Otherwise those values would meet its rows without this level's keys.
    pub fn import_references(&mut self, subquery: &LogicalPlan) -> Result<(LogicalPlan, Vec<Expr>)> {
        let (ours, further): (Vec<_>, Vec<_>) =
            outer_references(subquery).into_iter().partition(|reference| self.is_ours(reference));
        if ours.is_empty() || further.is_empty() {
            return Ok((subquery.clone(), Vec::new()));
        }
        let names: Vec<_> = further.iter().map(|_| self.names.column("imported")).collect();
        let import = |part: Expr| match (further.iter().position(|reference| *reference == part), part) {
            (Some(at), Expr::OuterReferenceColumn(field, _)) => {
                Ok(Transformed::yes(Expr::OuterReferenceColumn(field, names[at].clone())))
            }
            (_, other) => Ok(Transformed::no(other)),
        };
        let subquery = subquery.clone().transform_up_with_subqueries(|node| {
            rewrite_expressions(node, |expr| expr.transform_up(import).data()).map(Transformed::yes)
        })?;
        let added: Vec<_> =
            further.into_iter().zip(&names).map(|(reference, name)| reference.alias(&name.name)).collect();
        self.outer = with_columns(std::mem::take(&mut self.outer), added.clone())?;
        Ok((subquery.data, added))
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

    pub(super) fn all_over(&self, exprs: Vec<Expr>, schema: &DFSchema, input: &Lifted) -> Result<Vec<Expr>> {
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
    pub(super) fn after(&self, plan: LogicalPlan, split: Split) -> Result<Lifted> {
        self.renamed(plan, split.keys, split.conditions)
    }

    pub(super) fn restrict(&self, mut lifted: Lifted, conditions: Vec<Expr>) -> Result<Lifted> {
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
    pub(super) fn split(
        &self,
        input: Lifted,
        schema: &DFSchema,
        exprs: &[Expr],
        by_domain: bool,
    ) -> Result<Split> {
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
}
