//! An aggregate without groups has its row even if its input has none, and so has a grand total. DataFusion
//! moves a filter that names no column below either, where it cannot remove that row.

use datafusion::common::Result;
use datafusion::common::tree_node::Transformed;
use datafusion::logical_expr::{Expr, LogicalPlan};
use datafusion::optimizer::push_down_filter::PushDownFilter;
use datafusion::optimizer::{ApplyOrder, OptimizerConfig, OptimizerRule};

use super::copies::repeats_too_much;

/// Stands in for DataFusion's rule.
#[derive(Debug)]
pub(super) struct FiltersStayAboveTotals;

impl OptimizerRule for FiltersStayAboveTotals {
    fn name(&self) -> &str {
        "push_down_filter"
    }

    fn apply_order(&self) -> Option<ApplyOrder> {
        Some(ApplyOrder::TopDown)
    }

    fn rewrite(&self, node: LogicalPlan, config: &dyn OptimizerConfig) -> Result<Transformed<LogicalPlan>> {
        let (mut filters, mut below) = (Vec::new(), &node);
        while let LogicalPlan::Filter(filter) = below {
            filters.push(filter);
            below = &filter.input;
        }
        match below {
            // No other filter could move below these, and the rule itself may reduce one to `false`.
            LogicalPlan::Aggregate(aggregate)
                if matches!(aggregate.group_expr[..], [] | [Expr::GroupingSet(_)]) =>
            {
                Ok(Transformed::no(node))
            }
            _ if repeats_too_much(&filters, below)? => Ok(Transformed::no(node)),
            _ => PushDownFilter::new().rewrite(node, config),
        }
    }
}
