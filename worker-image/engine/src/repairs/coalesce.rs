//! `coalesce(valid_to, '9999-12-31')`. DataFusion finds no common type for a date or a timestamp and text, and says so
//! before any rule of ours could cast the text.

use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, FieldRef};
use datafusion::common::Result;
use datafusion::execution::{FunctionRegistry, SessionState};
use datafusion::logical_expr::simplify::{ExprSimplifyResult, SimplifyContext};
use datafusion::logical_expr::{
    ColumnarValue, Documentation, Expr, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl,
    Signature,
};

pub(super) fn install(state: &mut SessionState) -> Result<()> {
    for name in ["coalesce", "greatest", "least"] {
        let original = state.udf(name)?;
        state.register_udf(Arc::new(ScalarUDF::from(TextCoalesce(original))))?;
    }
    Ok(())
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct TextCoalesce(Arc<ScalarUDF>);

impl ScalarUDFImpl for TextCoalesce {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn signature(&self) -> &Signature {
        self.0.signature()
    }

    fn coerce_types(&self, types: &[DataType]) -> Result<Vec<DataType>> {
        let time = types.iter().find(|kind| matches!(kind, DataType::Timestamp(..)));
        let time = time.or_else(|| types.iter().find(|kind| **kind == DataType::Date32));
        let as_time = |kind: &DataType| time.filter(|_| kind.is_string()).unwrap_or(kind).clone();
        self.0.coerce_types(&types.iter().map(as_time).collect::<Vec<_>>())
    }

    fn return_type(&self, types: &[DataType]) -> Result<DataType> {
        self.0.return_type(types)
    }

    fn return_field_from_args(&self, args: ReturnFieldArgs) -> Result<FieldRef> {
        self.0.return_field_from_args(args)
    }

    fn simplify(&self, args: Vec<Expr>, context: &SimplifyContext) -> Result<ExprSimplifyResult> {
        self.0.simplify(args, context)
    }

    fn short_circuits(&self) -> bool {
        self.0.short_circuits()
    }

    fn conditional_arguments<'a>(&self, args: &'a [Expr]) -> Option<(Vec<&'a Expr>, Vec<&'a Expr>)> {
        self.0.conditional_arguments(args)
    }

    fn invoke_with_args(&self, args: ScalarFunctionArgs) -> Result<ColumnarValue> {
        self.0.invoke_with_args(args)
    }

    fn documentation(&self) -> Option<&Documentation> {
        self.0.documentation()
    }
}
