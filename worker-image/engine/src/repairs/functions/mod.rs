//! The scalar functions that repairs put into plans. Workers find them by name, as any other.

pub(super) mod arithmetic;
pub(super) mod cast;
pub(super) mod comparable;
pub(super) mod date_bin;
pub(super) mod date_trunc;
pub(super) mod epoch;
pub(super) mod iso_date;
pub(super) mod opaque;
pub(super) mod similar_to;
pub(super) mod single_row;
pub(super) mod whole;
pub(super) mod zones;

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use datafusion::arrow::array::ArrayRef;
use datafusion::arrow::datatypes::{DataType, Field, FieldRef};
use datafusion::arrow::error::ArrowError;
use datafusion::common::{DataFusionError, Result, ScalarValue, internal_err, plan_err};
use datafusion::logical_expr::preimage::PreimageResult;
use datafusion::logical_expr::simplify::SimplifyContext;
use datafusion::logical_expr::{
    ColumnarValue, Expr, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
};

pub(super) static ALL: [&Function; 18] = [
    &arithmetic::ADD,
    &arithmetic::SUBTRACT,
    &arithmetic::MULTIPLY,
    &arithmetic::DIVIDE,
    &arithmetic::NEGATE,
    &cast::CAST,
    &cast::SATURATING_CAST,
    &cast::TRY_CAST,
    &comparable::COMPARABLE,
    &date_bin::DATE_BIN,
    &date_trunc::DATE_TRUNC,
    &epoch::EPOCH,
    &iso_date::ISO_DATE,
    &opaque::NULLABLE,
    &opaque::OPAQUE,
    &similar_to::SIMILAR_TO_REGEX,
    &single_row::SINGLE_ROW,
    &zones::AT_TIME_ZONE,
];

type Preimage = fn(&[Expr], &Expr, &SimplifyContext) -> Result<PreimageResult>;

/// A function whose arguments already have the types that it needs. No setting changes what it does.
#[derive(Debug)]
pub(super) struct Function {
    pub name: &'static str,
    /// `None` if the arguments do not fit, as when someone calls it by name.
    returns: fn(&[&DataType], &ReturnFieldArgs) -> Option<DataType>,
    invoke: fn(ScalarFunctionArgs) -> Result<ColumnarValue>,
    preimage: Option<Preimage>,
}

impl Function {
    pub fn udf(&'static self) -> ScalarUDF {
        Udf(self, Signature::variadic_any(Volatility::Immutable)).into()
    }

    pub fn call(&'static self, args: Vec<Expr>) -> Expr {
        self.udf().call(args)
    }

    pub fn is_called_by(&self, expr: &Expr) -> bool {
        matches!(expr, Expr::ScalarFunction(call) if call.name() == self.name)
    }
}

/// The argument at `position`, if it is constant text.
fn text_argument<'a>(call: &ReturnFieldArgs<'a>, position: usize) -> Option<&'a str> {
    (*call.scalar_arguments.get(position)?)?.try_as_str()?
}

#[derive(Debug)]
struct Udf(&'static Function, Signature);

impl PartialEq for Udf {
    fn eq(&self, other: &Self) -> bool {
        self.name() == other.name()
    }
}

impl Eq for Udf {}

impl Hash for Udf {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name().hash(state);
    }
}

impl ScalarUDFImpl for Udf {
    fn name(&self) -> &str {
        self.0.name
    }

    fn schema_name(&self, args: &[Expr]) -> Result<String> {
        let names: Vec<_> = args.iter().map(|arg| arg.schema_name().to_string()).collect();
        Ok(match names.first() {
            // As a cast does, it keeps the name of its operand.
            Some(operand) if self.name() == zones::AT_TIME_ZONE.name => operand.clone(),
            _ => format!("{}({})", self.name(), names.join(",")),
        })
    }

    fn signature(&self) -> &Signature {
        &self.1
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        internal_err!("the type of {} depends on its constant arguments", self.name())
    }

    fn return_field_from_args(&self, call: ReturnFieldArgs) -> Result<FieldRef> {
        let types: Vec<_> = call.arg_fields.iter().map(|field| field.data_type()).collect();
        let Some(returned) = (self.0.returns)(&types, &call) else {
            let types: Vec<_> = types.iter().map(ToString::to_string).collect();
            return plan_err!("{} does not take ({})", self.name(), types.join(", "));
        };
        let may_be_null = [cast::TRY_CAST.name, opaque::NULLABLE.name].contains(&self.name())
            || call.arg_fields.iter().any(|field| field.is_nullable());
        Ok(Arc::new(Field::new(self.name(), returned, may_be_null)))
    }

    fn is_strict(&self) -> bool {
        true
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        (self.0.invoke)(call)
    }

    fn preimage(&self, args: &[Expr], value: &Expr, context: &SimplifyContext) -> Result<PreimageResult> {
        self.0.preimage.map_or(Ok(PreimageResult::None), |preimage| preimage(args, value, context))
    }
}

/// Applies a function of arrays. Constants give a constant.
pub(crate) fn on_arrays(
    args: &[ColumnarValue],
    function: impl FnOnce(&[ArrayRef]) -> Result<ArrayRef>,
) -> Result<ColumnarValue> {
    let result = function(&ColumnarValue::values_to_arrays(args)?)?;
    match args.iter().all(|arg| matches!(arg, ColumnarValue::Scalar(_))) {
        true => ScalarValue::try_from_array(&result, 0).map(ColumnarValue::Scalar),
        false => Ok(ColumnarValue::Array(result)),
    }
}

/// An error that the query's own values cause.
pub(crate) fn bad_value(why: impl Into<String>) -> DataFusionError {
    ArrowError::ComputeError(why.into()).into()
}
