//! DataFusion takes the keys of an `unnest`'s input to be unique in its output too, and then leaves out a
//! `DISTINCT`, a key of a sort or a join. So it is not told of them.

use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TransformedResult};
use datafusion::logical_expr::LogicalPlan;

use super::expressions::{columns, named_as, project, with_inputs};
use super::functions::opaque::OPAQUE;

pub(super) fn hide_keys_from_unnest(plan: LogicalPlan) -> Result<LogicalPlan> {
    plan.transform_up_with_subqueries(|node| {
        let LogicalPlan::Unnest(unnest) = &node else { return Ok(Transformed::no(node)) };
        let schema = unnest.input.schema();
        let keys: Vec<_> =
            schema.functional_dependencies().iter().flat_map(|key| &key.source_indices).collect();
        if keys.is_empty() {
            return Ok(Transformed::no(node));
        }
        let hide =
            |(position, column)| if keys.contains(&&position) { OPAQUE.call(vec![column]) } else { column };
        let values = named_as(columns(schema).into_iter().enumerate().map(hide), schema);
        let input = project(std::sync::Arc::clone(&unnest.input), values)?;
        with_inputs(node, [input]).map(Transformed::yes)
    })
    .data()
}
