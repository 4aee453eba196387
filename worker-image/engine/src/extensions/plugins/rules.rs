//! Plugins' rules. They run on the finished plan for one process, before it is placed.

use std::sync::Arc;

use datafusion::common::{Result, plan_datafusion_err};
use datafusion::execution::SessionState;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_optimizer::sanity_checker::SanityCheckPlan;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::prelude::SessionConfig;
use querycluster_plugin_sdk::host::Rule;

use crate::common::error::message;
use crate::common::library_text::unmet_requirement;
use crate::repairs::unsendable;

type Plan = Arc<dyn ExecutionPlan>;

/// Each with its extension's name, in the order of the extensions.
#[derive(Clone, Default)]
struct Rules(Vec<(String, Arc<Rule>)>);

fn rules_of(config: &SessionConfig) -> Rules {
    config.get_extension::<Rules>().as_deref().cloned().unwrap_or_default()
}

pub(super) fn add(config: &mut SessionConfig, extension: &str, rules: Vec<Rule>) {
    let mut all = rules_of(config);
    all.0.extend(rules.into_iter().map(|rule| (extension.to_owned(), Arc::new(rule))));
    config.set_extension(Arc::new(all));
}

pub(crate) fn has_rules(config: &SessionConfig) -> bool {
    !rules_of(config).0.is_empty()
}

pub(crate) fn apply_rules(mut plan: Plan, state: &SessionState, is_for_client: bool) -> Result<Plan> {
    for (extension, rule) in rules_of(state.config()).0 {
        if is_for_client || !rule.is_only_for_results() {
            plan = apply(&rule, &plan, state).map_err(|why| {
                plan_datafusion_err!("rule {} of extension {extension:?}: {why}", rule.name())
            })?;
        }
    }
    Ok(plan)
}

fn apply(rule: &Rule, plan: &Plan, state: &SessionState) -> Result<Plan, String> {
    let rewritten = rule.rewrite(plan, &state.task_ctx(), |node| unsendable::why(node).is_some())?;
    // The client already has the schema, so a rule must not change it.
    if !plan.schema().contains(&rewritten.schema()) {
        return Err("it changed the columns of the result".to_owned());
    }
    SanityCheckPlan::new()
        .optimize(rewritten, state.config_options())
        .map_err(|error| format!("it made a plan that {}", unmet_requirement(&message(error.find_root()))))
}
