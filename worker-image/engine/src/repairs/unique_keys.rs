//! DataFusion takes a column to determine the others where it no longer does: after an `unnest`, and after grouping
//! by it and by columns of another table. It then leaves out a `DISTINCT`, or a key of a sort or of a later grouping.
//! So it is not told of such keys.

use std::cell::Cell;
use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TransformedResult};
use datafusion::common::{DFSchema, Dependency, FunctionalDependence, Result};
use datafusion::logical_expr::planner::{
    PlannedRelation, RelationPlanner, RelationPlannerContext, RelationPlanning,
};
use datafusion::logical_expr::{Distinct, Expr, LogicalPlan};
use datafusion::sql::sqlparser::ast::TableFactor;

use super::expressions::{columns, named_as, project, with_inputs};
use super::functions::opaque::OPAQUE;

pub(super) fn hide_false_keys(plan: LogicalPlan) -> Result<LogicalPlan> {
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
        let input = Arc::new(node.inputs()[0].clone());
        let hide =
            |(position, column)| if keys.contains(&position) { OPAQUE.call(vec![column]) } else { column };
        let values = named_as(columns(input.schema()).into_iter().enumerate().map(hide), input.schema());
        with_inputs(node, [project(input, values)?]).map(Transformed::yes)
    })
    .data()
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
    static IS_HANDING_ON: Cell<bool> = const { Cell::new(false) };
}

impl RelationPlanner for SoundKeys {
    fn plan_relation(
        &self,
        relation: TableFactor,
        context: &mut dyn RelationPlannerContext,
    ) -> Result<RelationPlanning> {
        if IS_HANDING_ON.take()
            || !matches!(relation, TableFactor::Derived { .. } | TableFactor::Table { .. })
        {
            return Ok(RelationPlanning::Original(Box::new(relation)));
        }
        IS_HANDING_ON.set(true);
        let plan = context.plan(relation);
        IS_HANDING_ON.set(false);
        let mut plan = plan?;
        if !plan.schema().functional_dependencies().is_empty() {
            plan = hide_false_keys(plan)?;
        }
        Ok(RelationPlanning::Planned(Box::new(PlannedRelation::new(plan, None))))
    }
}
