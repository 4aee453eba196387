//! The aggregates that a query has several times, as when it uses a CTE twice, and whether to compute them once.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::Arc;

use datafusion::arrow::datatypes::DataType;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion};
use datafusion::common::{Result, ScalarValue};
use datafusion::logical_expr::{Expr, LogicalPlan};
use datafusion::physical_plan::aggregates::AggregateExec;

use super::Plan;
use super::estimate::{likely, row_width};
use crate::common::plan::{ReadAgain, file_scan};

/// Comparing plans recurses without growing the stack.
const MAX_NODES: usize = 100;
/// A result has to travel, so it must be this much smaller than what is read for it.
const MIN_REDUCTION: f64 = 2.0;

/// An aggregate with all that is below it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Repeated {
    pub plan: LogicalPlan,
    /// Their addresses. DataFusion takes two scans for equal whatever they read, such as two versions of a table.
    sources: Vec<usize>,
    /// It also takes two timestamps for equal whatever their zones.
    literal_types: Vec<DataType>,
}

impl Repeated {
    /// Each with the number of its uses. The most used comes first, and of those the outermost.
    pub fn all_in(plan: &LogicalPlan) -> Result<Vec<(Self, usize)>> {
        let (mut found, mut position) = (HashMap::new(), 0);
        plan.apply_with_subqueries(|node| {
            if let Some(aggregate) = Self::of(node) {
                position += 1;
                found.entry(aggregate).or_insert((0, position)).0 += 1;
            }
            // A recursive step reads other rows each time.
            let is_recursive = matches!(node, LogicalPlan::RecursiveQuery(_));
            Ok(if is_recursive { TreeNodeRecursion::Jump } else { TreeNodeRecursion::Continue })
        })?;
        let mut found: Vec<_> = found.into_iter().filter(|(_, (uses, _))| *uses > 1).collect();
        found.sort_by_key(|(_, (uses, position))| (Reverse(*uses), *position));
        Ok(found.into_iter().map(|(aggregate, (uses, _))| (aggregate, uses)).collect())
    }

    pub fn replace_in(&self, plan: LogicalPlan, result: &LogicalPlan) -> Result<LogicalPlan> {
        let replace = |node: LogicalPlan| match Self::of(&node).as_ref() == Some(self) {
            true => Ok(Transformed::yes(result.clone())),
            false => Ok(Transformed::no(node)),
        };
        plan.transform_down_with_subqueries(replace).data()
    }

    fn of(plan: &LogicalPlan) -> Option<Self> {
        if !matches!(plan, LogicalPlan::Aggregate(_)) || plan.schema().fields().is_empty() {
            return None;
        }
        let (mut sources, mut literal_types, mut nodes, mut pending) =
            (Vec::new(), Vec::new(), 0, vec![plan]);
        while let Some(node) = pending.pop() {
            nodes += 1;
            if nodes > MAX_NODES || !stands_alone(node) {
                return None;
            }
            if let LogicalPlan::TableScan(scan) = node {
                sources.push(Arc::as_ptr(&scan.source).addr());
            }
            let mut note_literal = |part: &Expr| {
                literal_types.extend(part.as_literal().map(ScalarValue::data_type));
                Ok(TreeNodeRecursion::Continue)
            };
            node.apply_expressions(|expr| expr.apply(&mut note_literal)).ok()?;
            pending.extend(node.inputs());
        }
        Some(Self { plan: plan.clone(), sources, literal_types })
    }
}

/// Whether the node means the same wherever it is, and whenever it runs.
fn stands_alone(node: &LogicalPlan) -> bool {
    use LogicalPlan::*;
    let depends = |part: &Expr| {
        let is_subquery = matches!(part, Expr::ScalarSubquery(_) | Expr::Exists(_) | Expr::InSubquery(_));
        Ok(is_subquery || part.is_volatile_node() || matches!(part, Expr::OuterReferenceColumn(..)))
    };
    let searched = node.apply_expressions(|expr| {
        Ok(if expr.exists(depends)? { TreeNodeRecursion::Stop } else { TreeNodeRecursion::Continue })
    });
    matches!(
        node,
        Aggregate(_)
            | Filter(_)
            | Join(_)
            | Projection(_)
            | SubqueryAlias(_)
            | TableScan(_)
            | Union(_)
            | Window(_)
    ) && matches!(searched, Ok(TreeNodeRecursion::Continue))
}

/// `part` is the plan of the aggregate alone, and `whole` that of its query.
pub(crate) fn is_worth_sharing(part: &Plan, whole: &Plan, from_rows: usize, most_bytes: usize) -> bool {
    let (Some(size), Some(own)) = (likely(part), aggregates(part).into_iter().next()) else { return false };
    // If each use computes only some of the groups, computing all may cost more.
    let computes_all = |other: &Plan| {
        other.schema() == own.schema()
            && other.downcast_ref::<AggregateExec>().is_some_and(|exec| exec.limit_options().is_none())
            && narrowings(other) <= narrowings(&own)
    };
    size.scanned >= from_rows as f64
        && (size.rows * MIN_REDUCTION <= size.scanned || from_rows == 0)
        && size.rows * row_width(&part.schema()) <= most_bytes as f64
        && aggregates(whole).iter().any(computes_all)
}

/// From the top.
fn aggregates(plan: &Plan) -> Vec<Plan> {
    nodes(plan).filter(|node| node.is::<AggregateExec>()).cloned().collect()
}

fn narrowings(plan: &Plan) -> usize {
    let scans = nodes(plan).filter_map(|node| file_scan(node.as_ref()));
    let first_files = scans.filter_map(|scan| scan.file_groups.iter().flat_map(|group| group.iter()).next());
    first_files.filter(|file| file.extension::<ReadAgain>().is_some()).count()
}

fn nodes(plan: &Plan) -> impl Iterator<Item = &Plan> {
    let mut pending = vec![plan];
    std::iter::from_fn(move || pending.pop().inspect(|node| pending.extend(node.children())))
}
