//! DataFusion takes a column to determine the others where it no longer does: after an `unnest`, after grouping by it
//! and by columns of another table, and after grouping by a cast of it, which has the same name. It then leaves out a
//! `DISTINCT`, or a key of a sort or of a grouping. So it is not told of such keys.

use std::cell::Cell;

use datafusion::common::tree_node::{Transformed, TreeNodeRecursion};
use datafusion::common::{DFSchema, Dependency, FunctionalDependence, Result};
use datafusion::logical_expr::planner::{
    PlannedRelation, RelationPlanner, RelationPlannerContext, RelationPlanning,
};
use datafusion::logical_expr::{Distinct, Expr, LogicalPlan};
use datafusion::optimizer::{OptimizerConfig, OptimizerRule};
use datafusion::sql::sqlparser::ast::{
    self, Function, FunctionArg, FunctionArgExpr, FunctionArguments, GroupByExpr, Select, SelectItem,
    TableFactor, TableWithJoins,
};

use super::expressions::{columns, named_as, project, with_inputs};
use super::functions::opaque::OPAQUE;
use super::functions::zones::AT_TIME_ZONE;
use crate::common::ast::marker;

pub(super) const RULES_THAT_USE_KEYS: [&str; 4] =
    ["replace_distinct_aggregate", "eliminate_join", "eliminate_duplicated_expr", "optimize_projections"];

/// Runs before each rule that uses keys, since other rules bring out new ones: a `DISTINCT` becomes a grouping, a
/// `FULL JOIN` a `LEFT JOIN`, a `UNION` one of its inputs.
#[derive(Debug)]
pub(super) struct HideFalseKeys;

impl OptimizerRule for HideFalseKeys {
    fn name(&self) -> &str {
        "hide_false_keys"
    }

    fn rewrite(&self, plan: LogicalPlan, _: &dyn OptimizerConfig) -> Result<Transformed<LogicalPlan>> {
        hide_false_keys(plan)
    }
}

fn hide_false_keys(plan: LogicalPlan) -> Result<Transformed<LogicalPlan>> {
    // Few plans have any, and reading a plan costs far less than rebuilding it.
    let find = |node: &LogicalPlan| {
        Ok(if false_keys(node).is_empty() { TreeNodeRecursion::Continue } else { TreeNodeRecursion::Stop })
    };
    if plan.apply_with_subqueries(find)? != TreeNodeRecursion::Stop {
        return Ok(Transformed::no(plan));
    }
    let mut has_hidden = false;
    plan.transform_up_with_subqueries(|mut node| {
        if has_hidden {
            node = node.recompute_schema()?;
        }
        let keys = false_keys(&node);
        if keys.is_empty() {
            return Ok(Transformed::new_transformed(node, has_hidden));
        }
        has_hidden = true;
        let input = hide(node.inputs()[0].clone(), &keys)?;
        with_inputs(node, [input]).map(Transformed::yes)
    })
}

fn hide(plan: LogicalPlan, keys: &[usize]) -> Result<LogicalPlan> {
    let hide = |(position, column)| if keys.contains(&position) { OPAQUE.call(vec![column]) } else { column };
    let values = named_as(columns(plan.schema()).into_iter().enumerate().map(hide), plan.schema());
    project(plan, values)
}

/// Their positions in the node's input.
fn false_keys(node: &LogicalPlan) -> Vec<usize> {
    let [input] = node.inputs()[..] else { return Vec::new() };
    let schema = input.schema();
    let is_false = |key: &&FunctionalDependence| match node {
        LogicalPlan::Unnest(_) => true,
        LogicalPlan::Aggregate(aggregate) => is_part_of_group(key, &aggregate.group_expr, schema),
        LogicalPlan::Distinct(Distinct::All(_)) => is_part_of_group(key, &columns(schema), schema),
        LogicalPlan::Distinct(Distinct::On(on)) => is_part_of_group(key, &on.on_expr, schema),
        _ => false,
    };
    schema
        .functional_dependencies()
        .iter()
        .filter(is_false)
        .flat_map(|key| key.source_indices.clone())
        .collect()
}

/// Whether the group has the key, and more that the key does not determine.
fn is_part_of_group(key: &FunctionalDependence, group: &[Expr], schema: &DFSchema) -> bool {
    let position = |expr: &Expr| schema.maybe_index_of_column(expr.try_as_col()?);
    let positions: Vec<_> = group.iter().map(position).collect();
    let is_determined = |at: &Option<usize>| {
        at.is_some_and(|at| {
            key.source_indices.contains(&at) || (!key.nullable && key.target_indices.contains(&at))
        })
    };
    key.mode == Dependency::Multi
        && key.source_indices.iter().all(|at| positions.contains(&Some(*at)))
        && !positions.iter().all(is_determined)
}

/// The SQL planner relies on keys too, for a `GROUP BY` and a window's frame, so each subquery is repaired as soon
/// as it is planned. This must be the first planner.
#[derive(Debug)]
pub(super) struct SoundKeys;

thread_local! {
    /// A planner can hand a relation on only by starting over, which brings it here again.
    static IS_DELEGATING: Cell<bool> = const { Cell::new(false) };
}

impl RelationPlanner for SoundKeys {
    fn plan_relation(
        &self,
        relation: TableFactor,
        context: &mut dyn RelationPlannerContext,
    ) -> Result<RelationPlanning> {
        if IS_DELEGATING.take()
            || !matches!(relation, TableFactor::Derived { .. } | TableFactor::Table { .. })
        {
            return Ok(RelationPlanning::Original(Box::new(relation)));
        }
        let is_marked = match &relation {
            TableFactor::Derived { subquery, .. } => subquery.settings.is_some(),
            TableFactor::Table { with_hints, .. } => with_hints.contains(&no_keys()),
            _ => false,
        };
        IS_DELEGATING.set(true);
        let plan = context.plan(relation);
        IS_DELEGATING.set(false);
        let mut plan = plan?;
        let keys = plan.schema().functional_dependencies().iter().flat_map(|key| key.source_indices.clone());
        let keys: Vec<_> = keys.collect();
        if !keys.is_empty() {
            plan = if is_marked { hide(plan, &keys)? } else { hide_false_keys(plan)?.data };
        }
        Ok(RelationPlanning::Planned(Box::new(PlannedRelation::new(plan, None))))
    }
}

/// Has [`SoundKeys`] hide every key of the tables of a `SELECT` that may group by a cast. The marks are clauses that the
/// planner ignores.
pub(super) fn mark_if_grouped_by_cast(select: &mut Select) {
    let keys = match (&select.group_by, &select.distinct) {
        (GroupByExpr::Expressions(keys, _), Some(ast::Distinct::On(on))) => [&keys[..], on].concat(),
        (GroupByExpr::Expressions(keys, _), _) if keys.is_empty() => return,
        (GroupByExpr::Expressions(keys, _), _) => keys.clone(),
        (GroupByExpr::All(_), _) => Vec::new(),
    };
    // A key may stand for any item of the select list.
    let items = select.projection.iter().filter_map(|item| match item {
        SelectItem::UnnamedExpr(expr) | SelectItem::ExprWithAlias { expr, .. } => Some(expr),
        _ => None,
    });
    if keys.iter().chain(items).any(|key| casts_around_name(key).is_some_and(|casts| casts > 0)) {
        select.from.iter_mut().for_each(mark);
    }
}

/// `None` unless it has the name of a column.
fn casts_around_name(mut expr: &ast::Expr) -> Option<usize> {
    let mut casts = 0;
    loop {
        (expr, casts) = match expr {
            ast::Expr::Identifier(_) | ast::Expr::CompoundIdentifier(_) => return Some(casts),
            ast::Expr::Nested(inner) => (inner.as_ref(), casts),
            ast::Expr::Cast { expr: inner, .. } => (inner.as_ref(), casts + 1),
            ast::Expr::Function(Function { name, args: FunctionArguments::List(list), .. })
                if name.to_string() == AT_TIME_ZONE.name
                    && let Some(FunctionArg::Unnamed(FunctionArgExpr::Expr(inner))) = list.args.first() =>
            {
                (inner, casts + 1)
            }
            _ => return None,
        };
    }
}

fn mark(tables: &mut TableWithJoins) {
    for table in
        [&mut tables.relation].into_iter().chain(tables.joins.iter_mut().map(|join| &mut join.relation))
    {
        match table {
            TableFactor::Derived { subquery, .. } => subquery.settings = Some(Vec::new()),
            TableFactor::Table { with_hints, .. } => with_hints.push(no_keys()),
            TableFactor::NestedJoin { table_with_joins, .. } => mark(table_with_joins),
            _ => {}
        }
    }
}

fn no_keys() -> ast::Expr {
    ast::Expr::Identifier(marker("no_keys"))
}
