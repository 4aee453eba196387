use datafusion::execution::TaskContext;

use crate::abi::{self, Functions};
use crate::guard::cause;
use crate::plans::{Original, Plan};

/// A plugin's physical optimizer rule, for one session.
pub struct Rule(pub(super) abi::Rule);

impl Rule {
    pub fn name(&self) -> &str {
        &self.0.name
    }

    pub fn is_only_for_results(&self) -> bool {
        self.0.only_for_results
    }

    /// The rule gets a stand-in for each node that `is_lossy` when it is encoded.
    pub fn rewrite(
        &self,
        plan: &Plan,
        context: &TaskContext,
        is_lossy: fn(&Plan) -> bool,
    ) -> Result<Plan, String> {
        let functions = Functions {
            scalar: context.scalar_functions().values().cloned().map(Into::into).collect(),
            aggregate: context.aggregate_functions().values().cloned().map(Into::into).collect(),
            window: context.window_functions().values().cloned().map(Into::into).collect(),
        };
        let original = Original::encode(plan, is_lossy).map_err(|error| cause(&error))?;
        let changes = self.0.rewrite(&original.encoded, &functions)?;
        original.with_changes(&changes, context).map_err(|error| cause(&error))
    }
}
