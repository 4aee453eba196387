//! Workers find a plan's functions by name. But operators and the simplifier put DataFusion's own
//! functions into plans even when an extension has taken their names, so a shadowed function keeps
//! a second name, and plans use that one.

use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, FieldRef};
use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion};
use datafusion::execution::{FunctionRegistry, SessionState};
use datafusion::logical_expr::expr::ScalarFunction;
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::{
    ColumnarValue, Expr, LogicalPlan, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl,
    Signature, WindowFunctionDefinition,
};

/// Registers a second name for each of the `earlier` functions that `extension` displaced.
pub(super) fn keep_reachable(
    state: &mut SessionState,
    earlier: Vec<Arc<ScalarUDF>>,
    extension: &str,
) -> Result<()> {
    for function in earlier {
        if !resolves(state, &function) {
            let name = format!("{}_before_{extension}", function.name());
            state.register_udf(Arc::new(ScalarUDF::from(Shadowed { name, function })))?;
        }
    }
    Ok(())
}

fn resolves(state: &SessionState, function: &Arc<ScalarUDF>) -> bool {
    state.scalar_functions().get(function.name()) == Some(function)
}

/// The function, under a name that means it in this session.
pub(crate) fn name_in(state: &SessionState, function: &Arc<ScalarUDF>) -> Option<Arc<ScalarUDF>> {
    if resolves(state, function) {
        return Some(Arc::clone(function));
    }
    let stands_for = |other: &&Arc<ScalarUDF>| {
        other.inner().downcast_ref::<Shadowed>().is_some_and(|shadowed| shadowed.function == *function)
    };
    state.scalar_functions().values().find(stands_for).cloned()
}

pub(crate) fn name_shadowed_functions(plan: LogicalPlan, state: &SessionState) -> Result<LogicalPlan> {
    let rename = |expr| match expr {
        Expr::ScalarFunction(ScalarFunction { func, args }) if !resolves(state, &func) => {
            let func = name_in(state, &func).unwrap_or(func);
            Ok(Transformed::yes(Expr::ScalarFunction(ScalarFunction { func, args })))
        }
        other => Ok(Transformed::no(other)),
    };
    plan.transform_up_with_subqueries(|node| {
        let names = NamePreserver::new(&node);
        node.map_expressions(|expr| {
            let name = names.save(&expr);
            Ok(expr.transform_up(rename)?.update_data(|expr| name.restore(expr)))
        })
    })
    .data()
}

/// A function of the plan whose name would mean another function to a worker.
pub(crate) fn misresolved_function(plan: &LogicalPlan, state: &SessionState) -> Result<Option<String>> {
    let other_aggregate =
        |function: &Arc<_>, name: &str| state.aggregate_functions().get(name) != Some(function);
    let mut found = None;
    let mut check = |expr: &Expr| {
        let name = match expr {
            Expr::ScalarFunction(call) if !resolves(state, &call.func) => Some(call.func.name()),
            Expr::AggregateFunction(call) if other_aggregate(&call.func, call.func.name()) => {
                Some(call.func.name())
            }
            Expr::WindowFunction(call) => match &call.fun {
                WindowFunctionDefinition::AggregateUDF(function) => {
                    other_aggregate(function, function.name()).then(|| function.name())
                }
                WindowFunctionDefinition::WindowUDF(function) => {
                    (state.window_functions().get(function.name()) != Some(function)).then(|| function.name())
                }
            },
            _ => None,
        };
        found = found.take().or(name.map(str::to_owned));
        Ok(TreeNodeRecursion::Continue)
    };
    plan.apply_with_subqueries(|node| node.apply_expressions(|expr| expr.apply(&mut check)))?;
    Ok(found)
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Shadowed {
    name: String,
    function: Arc<ScalarUDF>,
}

impl ScalarUDFImpl for Shadowed {
    fn name(&self) -> &str {
        &self.name
    }

    fn signature(&self) -> &Signature {
        self.function.signature()
    }

    fn coerce_types(&self, types: &[DataType]) -> Result<Vec<DataType>> {
        self.function.coerce_types(types)
    }

    fn return_type(&self, types: &[DataType]) -> Result<DataType> {
        self.function.return_type(types)
    }

    fn return_field_from_args(&self, args: ReturnFieldArgs) -> Result<FieldRef> {
        self.function.return_field_from_args(args)
    }

    fn invoke_with_args(&self, args: ScalarFunctionArgs) -> Result<ColumnarValue> {
        self.function.invoke_with_args(args)
    }
}
