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
use crate::memory::compact;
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
        let mut open: Vec<_> = (0..lists.len()).filter(|row| lists.is_valid(*row)).collect();
        let mut states =
            take(&cast(&start.to_array(lists.len())?, kind)?, &indices(open.iter().copied()), None)?;
        // The results of the rows that have ended, and where among them each row's is.
        let (mut results, mut places) = (vec![new_null_array(kind, 1)], vec![(0, 0); lists.len()]);
        for position in 0.. {
            let (going, ended): (Vec<_>, Vec<_>) =
                (0..open.len()).partition(|at| lists.value_length(open[*at]) > position);
            if !ended.is_empty() {
                ended.iter().enumerate().for_each(|(place, at)| places[open[*at]] = (results.len(), place));
                results.push(compact(&take(&states, &indices(ended), None)?)?);
                open = going.iter().map(|at| open[*at]).collect();
                states = take(&states, &indices(going), None)?;
            }
            if open.is_empty() {
                break;
            }
            let items = indices(open.iter().map(|row| (lists.value_offsets()[*row] + position) as usize));
            let (state, item) = (|| Ok(Arc::clone(&states)), || Ok(take(lists.values(), &items, None)?));
            let next = step.evaluate(&[&state, &item], |captured| {
                Ok(take_arrays(captured, &indices(open.iter().copied()), None)?)
            })?;
            states = cast(&next.into_array(open.len())?, kind)?;
        }
        Ok(ColumnarValue::Array(interleave(&results.iter().map(AsRef::as_ref).collect::<Vec<_>>(), &places)?))
    }
}

fn indices(positions: impl IntoIterator<Item = usize>) -> UInt32Array {
    UInt32Array::from_iter_values(positions.into_iter().map(|position| position as u32))
}
