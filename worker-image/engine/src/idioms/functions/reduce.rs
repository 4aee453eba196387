//! `qc_reduce(list, start, (state, item) -> …)`.

use std::sync::{Arc, LazyLock};

use datafusion::arrow::array::{Array, AsArray, UInt32Array, new_null_array};
use datafusion::arrow::compute::{interleave, take, take_arrays};
use datafusion::arrow::datatypes::{DataType, Field, FieldRef};
use datafusion::common::{Result, plan_err};
use datafusion::logical_expr::{
    ColumnarValue, HigherOrderFunctionArgs, HigherOrderReturnFieldArgs, HigherOrderSignature, HigherOrderUDF,
    HigherOrderUDFImpl, LambdaParametersProgress, ValueOrLambda, Volatility,
};

use super::cast;
use ValueOrLambda::{Lambda, Value};

const USAGE: &str = "reduce takes a list, a start and a lambda of two parameters";

pub(super) fn reduce() -> Arc<HigherOrderUDF> {
    static REDUCE: LazyLock<Arc<HigherOrderUDF>> = LazyLock::new(|| {
        let signature =
            HigherOrderSignature::exact(vec![Value(()), Value(()), Lambda(())], Volatility::Immutable);
        Arc::new(HigherOrderUDF::new_from_impl(Reduce(signature)))
    });
    Arc::clone(&REDUCE)
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Reduce(HigherOrderSignature);

fn nullable(field: &FieldRef) -> FieldRef {
    Arc::new(Field::new("", field.data_type().clone(), true))
}

impl HigherOrderUDFImpl for Reduce {
    fn name(&self) -> &str {
        "qc_reduce"
    }

    fn signature(&self) -> &HigherOrderSignature {
        &self.0
    }

    fn coerce_value_types(&self, types: &[DataType]) -> Result<Vec<DataType>> {
        match types {
            [DataType::List(item) | DataType::LargeList(item) | DataType::FixedSizeList(item, _), start] => {
                Ok(vec![DataType::List(Arc::clone(item)), start.clone()])
            }
            _ => plan_err!("{USAGE}"),
        }
    }

    /// The state has the type that the lambda gives it, so that a sum of doubles can start at 0.
    fn lambda_parameters(
        &self,
        _: usize,
        fields: &[ValueOrLambda<FieldRef, Option<FieldRef>>],
    ) -> Result<LambdaParametersProgress> {
        let [Value(list), Value(start), Lambda(result)] = fields else { return plan_err!("{USAGE}") };
        let DataType::List(item) = list.data_type() else { return plan_err!("{USAGE}") };
        Ok(match result {
            None => LambdaParametersProgress::Partial(vec![Some(vec![nullable(start), nullable(item)])]),
            Some(state) => LambdaParametersProgress::Complete(vec![vec![nullable(state), nullable(item)]]),
        })
    }

    fn return_field_from_args(&self, call: HigherOrderReturnFieldArgs) -> Result<FieldRef> {
        let [_, _, Lambda(result)] = call.arg_fields else { return plan_err!("{USAGE}") };
        Ok(nullable(result))
    }

    /// Each round takes the next item of every list that still has one.
    fn invoke_with_args(&self, call: HigherOrderFunctionArgs) -> Result<ColumnarValue> {
        let [Value(lists), Value(start), Lambda(step)] = &call.args[..] else { return plan_err!("{USAGE}") };
        let (lists, kind) = (lists.to_array(call.number_rows)?, call.return_type());
        let lists = lists.as_list::<i32>();
        let mut states = vec![new_null_array(kind, 1), cast(&start.to_array(lists.len())?, kind)?];
        // Where in `states` each row's latest one is.
        let mut latest: Vec<_> =
            (0..lists.len()).map(|row| if lists.is_valid(row) { (1, row) } else { (0, 0) }).collect();
        let mut open: Vec<_> = (0..lists.len()).filter(|row| lists.is_valid(*row)).collect();
        for position in 0.. {
            open.retain(|row| lists.value_length(*row) > position);
            if open.is_empty() {
                break;
            }
            let each = |index: &dyn Fn(usize) -> usize| {
                UInt32Array::from_iter_values(open.iter().map(|row| index(*row) as u32))
            };
            let state = || Ok(take(&states[states.len() - 1], &each(&|row| latest[row].1), None)?);
            let item = || {
                Ok(take(
                    lists.values(),
                    &each(&|row| (lists.value_offsets()[row] + position) as usize),
                    None,
                )?)
            };
            let next = step
                .evaluate(&[&state, &item], |captured| Ok(take_arrays(captured, &each(&|row| row), None)?))?;
            states.push(cast(&next.into_array(open.len())?, kind)?);
            open.iter().enumerate().for_each(|(at, row)| latest[*row] = (states.len() - 1, at));
        }
        Ok(ColumnarValue::Array(interleave(&states.iter().map(AsRef::as_ref).collect::<Vec<_>>(), &latest)?))
    }
}
