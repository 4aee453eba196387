use std::collections::HashMap;
use std::sync::Arc;

use datafusion::common::config::ConfigOptions;
use datafusion::execution::TaskContext;
use datafusion::logical_expr::{AggregateUDF, ScalarUDF, WindowUDF};
use datafusion::physical_optimizer::PhysicalOptimizerRule;

use super::{Guarded, catch};
use crate::abi::{Functions, Rule, sent};
use crate::plans::Copied;

pub(crate) fn rule(
    rule: Box<dyn PhysicalOptimizerRule + Send + Sync>,
    only_for_results: bool,
    config: &Arc<ConfigOptions>,
) -> Rule {
    let (name, config) = (rule.name().to_owned(), Arc::clone(config));
    let rule = Guarded::new(name.as_str().into(), rule);
    Rule::new(&name, only_for_results, move |tree: &[u8], functions: &Functions| {
        sent(catch(|| {
            let copied = Copied::decode(tree, &context(functions, &config))?;
            let plan = rule.value.as_ref().expect("not dropped").optimize(copied.root(), &config)?;
            Ok(copied.encode_changes(&plan)?.as_slice().into())
        }))
    })
}

fn context(functions: &Functions, config: &ConfigOptions) -> TaskContext {
    let scalar = functions.scalar.iter().map(|function| ScalarUDF::new_from_shared_impl(function.into()));
    let aggregate =
        functions.aggregate.iter().map(|function| AggregateUDF::new_from_shared_impl(function.into()));
    let window = functions.window.iter().map(|function| WindowUDF::new_from_shared_impl(function.into()));
    TaskContext::new(
        None,
        String::new(),
        config.clone().into(),
        by_name(scalar, ScalarUDF::name),
        HashMap::new(),
        by_name(aggregate, AggregateUDF::name),
        by_name(window, WindowUDF::name),
        Arc::default(),
    )
}

fn by_name<F>(functions: impl Iterator<Item = F>, name: fn(&F) -> &str) -> HashMap<String, Arc<F>> {
    functions.map(|function| (name(&function).to_owned(), Arc::new(function))).collect()
}
