//! To move an expression below a projection, DataFusion writes out the projection's expression at each use of its
//! column. A chain of projections that each use a column twice doubles it at every step.

use std::sync::Arc;

use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::common::{HashMap, Result};
use datafusion::logical_expr::{Expr, Filter, LogicalPlan};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::projection::ProjectionExec;

use crate::common::plan::file_scan;

type Plan = Arc<dyn ExecutionPlan>;

/// In nodes of an expression.
const MAX_REPEATED: usize = 300;
const MAX_WRITTEN_OUT: usize = 1000;

fn size(expr: &Expr) -> Result<usize> {
    let mut nodes = 0;
    expr.apply(|part| {
        nodes += usize::from(!matches!(part, Expr::Alias(_)));
        Ok(TreeNodeRecursion::Continue)
    })?;
    Ok(nodes)
}

/// Whether these filters would grow too much if they moved below `input`.
pub(super) fn repeats_too_much(filters: &[&Filter], input: &LogicalPlan) -> Result<bool> {
    let LogicalPlan::Projection(projection) = input else { return Ok(false) };
    let (mut uses, mut repeated) = (HashMap::new(), 0);
    filters.iter().for_each(|filter| filter.predicate.add_column_ref_counts(&mut uses));
    for (column, count) in uses.into_iter().filter(|(_, count)| *count > 1) {
        if let Some(position) = projection.schema.maybe_index_of_column(column) {
            repeated += (count - 1) * (size(&projection.expr[position])? - 1);
        }
    }
    Ok(repeated > MAX_REPEATED)
}

/// Whether a column of this node is too large once it is written out down to the scans.
pub(super) fn is_large_written_out(node: &Plan) -> bool {
    (node.is::<ProjectionExec>() || file_scan(node.as_ref()).is_some())
        && written_out(node).values().any(|size| *size > MAX_WRITTEN_OUT)
}

/// The sizes of the computed columns, by name.
#[recursive::recursive]
fn written_out(node: &Plan) -> HashMap<&str, usize> {
    let mut below = HashMap::new();
    for (name, size) in node.children().into_iter().flat_map(written_out) {
        below.entry(name).and_modify(|known| *known = size.max(*known)).or_insert(size);
    }
    let scanned = || file_scan(node.as_ref())?.file_source.projection();
    match node.downcast_ref().map(ProjectionExec::projection_expr).or_else(scanned) {
        Some(columns) => {
            let sizes = columns.iter().map(|column| (column.alias.as_str(), size_over(&column.expr, &below)));
            sizes.filter(|(_, size)| *size > 1).collect()
        }
        None => below,
    }
}

#[recursive::recursive]
fn size_over(expr: &Arc<dyn PhysicalExpr>, columns: &HashMap<&str, usize>) -> usize {
    match expr.downcast_ref::<Column>() {
        Some(column) => columns.get(column.name()).copied().unwrap_or(1),
        None => expr
            .children()
            .into_iter()
            .fold(1, |size, operand| size_over(operand, columns).saturating_add(size)),
    }
}
