//! Uncorrelated scalar subqueries.
//!
//! DataFusion hands their values over in memory, and datafusion-distributed's way round that, a join, does
//! not notice a second row. So each runs as a query of its own, the coordinator checks its result, and the
//! value goes out with the tasks.

use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion};
use datafusion::common::{Result, ScalarValue, plan_err};
use datafusion::datasource::memory::MemorySourceConfig;
use datafusion::logical_expr::physical_planning_context::ScalarSubqueryResults;
use datafusion::physical_plan::scalar_subquery::{ScalarSubqueryExec, ScalarSubqueryLink};

use super::{Plan, rewrite_body};

/// The subqueries of one query, and where their values will be.
#[derive(Clone, Debug)]
pub struct Subqueries {
    pub links: Vec<ScalarSubqueryLink>,
    results: ScalarSubqueryResults,
}

impl Subqueries {
    /// Also returns the rest of the plan.
    pub fn take_from(plan: Plan) -> Result<(Self, Plan)> {
        let mut taken = Self { links: Vec::new(), results: ScalarSubqueryResults::new(0) };
        let rest = plan.transform_down(|node| {
            let Some(exec) = node.downcast_ref::<ScalarSubqueryExec>() else {
                return Ok(Transformed::no(node));
            };
            taken = Self { links: exec.subqueries().to_vec(), results: exec.results().clone() };
            Ok(Transformed::new(Arc::clone(exec.input()), true, TreeNodeRecursion::Stop))
        });
        let rest = rest.data()?;
        if rest.exists(|node| Ok(node.is::<ScalarSubqueryExec>()))? {
            return plan_err!("it has scalar subqueries in several plans");
        }
        Ok((taken, rest))
    }

    /// Runs them, and then `rest`.
    pub fn before(self, rest: Plan) -> Plan {
        if self.links.is_empty() {
            rest
        } else {
            Arc::new(ScalarSubqueryExec::new(rest, self.links, self.results))
        }
    }

    /// The task with its own copy of each value. Before they have run, for a check, that is NULL.
    pub fn bind(&self, task: Plan) -> Result<Plan> {
        let known = |link: &ScalarSubqueryLink| {
            let null = || ScalarValue::try_from(link.plan.schema().field(0).data_type());
            let value = self.results.get(link.index).map_or_else(null, Ok)?;
            let row = RecordBatch::try_from_iter([("value", value.to_array()?)])?;
            let plan = MemorySourceConfig::try_new_exec(&[vec![row.clone()]], row.schema(), None)?;
            Ok(ScalarSubqueryLink { plan, index: link.index })
        };
        let links = self.links.iter().map(known).collect::<Result<_>>()?;
        rewrite_body(task, |body| Ok(Self { links, results: self.results.clone() }.before(body)))
    }
}
