//! To move an expression below a projection, DataFusion writes out the projection's expression at each use of its
//! column. A chain of projections that each use a column twice doubles it at every step. So do calls within calls
//! that it rewrites with an argument twice, such as `coalesce`.

use std::sync::Arc;

use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::common::{HashMap, Result, plan_err};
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
const MAX_SIMPLIFIED: usize = 100_000;

fn size(expr: &Expr) -> Result<usize> {
    let mut nodes = 0;
    expr.apply(|part| {
        nodes += usize::from(!matches!(part, Expr::Alias(_)));
        Ok(TreeNodeRecursion::Continue)
    })?;
    Ok(nodes)
}

/// The simplifier cannot be stopped within an expression, so what it would make of each is counted beforehand.
pub(super) fn check_nesting(plan: &LogicalPlan) -> Result<()> {
    let check = |expr: &Expr| match simplified_size(expr)? {
        nodes if nodes > MAX_SIMPLIFIED && nodes / 8 > size(expr)? => plan_err!(
            "coalesce, BETWEEN, IN or CASE are nested too deeply to write out; compute the inner ones in a CTE"
        ),
        _ => Ok(TreeNodeRecursion::Continue),
    };
    plan.apply_with_subqueries(|node| node.apply_expressions(check)).map(drop)
}

#[recursive::recursive]
fn simplified_size(expr: &Expr) -> Result<usize> {
    let (mut nodes, mut position) = (1_usize, 0);
    expr.apply_children(|operand| {
        nodes = nodes.saturating_add(simplified_size(operand)?.saturating_mul(copies(expr, position)));
        position += 1;
        Ok(TreeNodeRecursion::Continue)
    })?;
    Ok(nodes)
}

/// How often the simplifier may write out this operand.
fn copies(expr: &Expr, position: usize) -> usize {
    match expr {
        Expr::Between(_) if position == 0 => 2,
        Expr::InList(list) if position == 0 && list.list.len() <= 3 => list.list.len(),
        Expr::ScalarFunction(call)
            if ["coalesce", "nvl"].contains(&call.name()) && position + 1 < call.args.len() =>
        {
            2
        }
        // If it is a condition itself, it becomes one of AND and OR.
        Expr::Case(case)
            if case.expr.is_none()
                && position.is_multiple_of(2)
                && position / 2 < case.when_then_expr.len() =>
        {
            1 + (case.when_then_expr.len() - position / 2).min(2)
        }
        _ => 1,
    }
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
