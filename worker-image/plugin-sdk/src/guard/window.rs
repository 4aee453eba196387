use std::ops::Range;
use std::sync::Arc;

use datafusion::arrow::array::ArrayRef;
use datafusion::arrow::datatypes::{DataType, FieldRef};
use datafusion::common::{Result, ScalarValue};
use datafusion::logical_expr::function::{PartitionEvaluatorArgs, WindowUDFFieldArgs};
use datafusion::logical_expr::{PartitionEvaluator, Signature, WindowUDF, WindowUDFImpl};

use super::Guarded;

pub(crate) fn window(bundle: &str, function: WindowUDF) -> WindowUDF {
    WindowUDF::from(Window {
        name: function.name().to_owned(),
        aliases: function.aliases().to_vec(),
        signature: function.signature().clone(),
        function: Guarded::function(bundle, function.name(), Arc::clone(function.inner())),
    })
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Window {
    name: String,
    aliases: Vec<String>,
    signature: Signature,
    function: Guarded<Arc<dyn WindowUDFImpl>>,
}

impl WindowUDFImpl for Window {
    fn name(&self) -> &str {
        &self.name
    }

    fn aliases(&self) -> &[String] {
        &self.aliases
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn coerce_types(&self, types: &[DataType]) -> Result<Vec<DataType>> {
        self.function.call(|function| function.coerce_types(types))
    }

    fn field(&self, call: WindowUDFFieldArgs) -> Result<FieldRef> {
        self.function.call(|function| function.field(call))
    }

    fn partition_evaluator(&self, call: PartitionEvaluatorArgs) -> Result<Box<dyn PartitionEvaluator>> {
        Ok(Box::new(self.function.make(|function| function.partition_evaluator(call))?))
    }
}

impl PartitionEvaluator for Guarded<Box<dyn PartitionEvaluator>> {
    fn get_range(&self, row: usize, rows: usize) -> Result<Range<usize>> {
        self.call(|inner| inner.get_range(row, rows))
    }

    fn evaluate(&mut self, values: &[ArrayRef], range: &Range<usize>) -> Result<ScalarValue> {
        self.call_mut(|inner| inner.evaluate(values, range))
    }

    fn evaluate_all(&mut self, values: &[ArrayRef], rows: usize) -> Result<ArrayRef> {
        self.call_mut(|inner| inner.evaluate_all(values, rows))
    }

    fn evaluate_all_with_rank(&self, rows: usize, ranks: &[Range<usize>]) -> Result<ArrayRef> {
        self.call(|inner| inner.evaluate_all_with_rank(rows, ranks))
    }

    fn is_causal(&self) -> bool {
        self.ask(|inner| inner.is_causal())
    }

    fn supports_bounded_execution(&self) -> bool {
        self.ask(|inner| inner.supports_bounded_execution())
    }

    fn uses_window_frame(&self) -> bool {
        self.ask(|inner| inner.uses_window_frame())
    }

    fn include_rank(&self) -> bool {
        self.ask(|inner| inner.include_rank())
    }
}
