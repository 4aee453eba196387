//! DataFusion leaves out a sort that it holds to be needless, later loses what made it so, and then fails its own
//! `SanityCheckPlan`. This adds the sort again.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties};

use crate::common::plan::with_children;

#[derive(Debug)]
pub(crate) struct RestoreSorts;

impl PhysicalOptimizerRule for RestoreSorts {
    fn optimize(&self, plan: Arc<dyn ExecutionPlan>, _: &ConfigOptions) -> Result<Arc<dyn ExecutionPlan>> {
        plan.transform_up(|node| {
            let (mut inputs, mut has_changed) = (Vec::from_iter(node.children().into_iter().cloned()), false);
            for (input, required) in inputs.iter_mut().zip(node.required_input_ordering()) {
                if let Some(required) = required.map(|required| required.into_single())
                    && !input.equivalence_properties().ordering_satisfy_requirement(required.clone())?
                {
                    *input = Arc::new(
                        SortExec::new(required.into(), Arc::clone(input)).with_preserve_partitioning(true),
                    );
                    has_changed = true;
                }
            }
            if has_changed {
                with_children(node, inputs).map(Transformed::yes)
            } else {
                Ok(Transformed::no(node))
            }
        })
        .data()
    }

    fn name(&self) -> &str {
        "qc_restore_sorts"
    }

    fn schema_check(&self) -> bool {
        true
    }
}
