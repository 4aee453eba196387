//! DataFusion takes what it knows of an aggregate's keys (constant, equal, sorted) to hold for its output,
//! though the subtotals of a grouping set make them null. It then returns a group twice, or leaves out a
//! sort. So each key goes through a function that the optimizer can conclude nothing about.

use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, FieldRef};
use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TransformedResult};
use datafusion::execution::{FunctionRegistry, SessionState};
use datafusion::logical_expr::{
    Aggregate, ColumnarValue, Expr, GroupingSet, LogicalPlan, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF,
    ScalarUDFImpl, Signature, Volatility, lit,
};

pub(crate) const GROUPING_KEY: &str = "qc_grouping_key";

/// Goes after the optimizer, which would push filters no further than the function.
pub(crate) fn hide_grouping_keys(plan: LogicalPlan, state: &SessionState) -> Result<LogicalPlan> {
    plan.transform_up_with_subqueries(|node| {
        let LogicalPlan::Aggregate(Aggregate { input, group_expr, aggr_expr, schema, .. }) = &node else {
            return Ok(Transformed::no(node));
        };
        let [Expr::GroupingSet(set)] = &group_expr[..] else { return Ok(Transformed::no(node)) };
        let (keys, function) = (set.distinct_expr(), state.udf(GROUPING_KEY)?);
        // Any function of constants counts as constant, unless it has no arguments.
        let unknown = state.udf("node_name")?.call(Vec::new());
        let hide = |key: &Expr| {
            // Its position keeps it apart from a key that it is known to equal.
            let position = keys.iter().position(|other| *other == key).expect("it is one of the keys");
            let (table, name) = key.qualified_name();
            let arguments = vec![key.clone().unalias(), lit(position as u64), unknown.clone()];
            function.call(arguments).alias_qualified(table, name)
        };
        let hide_all = |keys: &Vec<Expr>| keys.iter().map(hide).collect();
        let set = match set {
            GroupingSet::Rollup(keys) => GroupingSet::Rollup(hide_all(keys)),
            GroupingSet::Cube(keys) => GroupingSet::Cube(hide_all(keys)),
            GroupingSet::GroupingSets(sets) => GroupingSet::GroupingSets(sets.iter().map(hide_all).collect()),
        };
        let (input, keys) = (Arc::clone(input), vec![Expr::GroupingSet(set)]);
        let aggregate = Aggregate::try_new_with_schema(input, keys, aggr_expr.clone(), Arc::clone(schema))?;
        Ok(Transformed::yes(LogicalPlan::Aggregate(aggregate)))
    })
    .data()
}

pub(crate) fn grouping_key() -> ScalarUDF {
    GroupingKey(Signature::any(3, Volatility::Volatile)).into()
}

/// Returns its first argument.
#[derive(Debug, PartialEq, Eq, Hash)]
struct GroupingKey(Signature);

impl ScalarUDFImpl for GroupingKey {
    fn name(&self) -> &str {
        GROUPING_KEY
    }

    fn signature(&self) -> &Signature {
        &self.0
    }

    fn return_type(&self, types: &[DataType]) -> Result<DataType> {
        Ok(types[0].clone())
    }

    fn return_field_from_args(&self, call: ReturnFieldArgs) -> Result<FieldRef> {
        Ok(Arc::clone(&call.arg_fields[0]))
    }

    fn invoke_with_args(&self, mut call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        Ok(call.args.swap_remove(0))
    }
}
