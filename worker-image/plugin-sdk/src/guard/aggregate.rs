use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, FieldRef};
use datafusion::common::Result;
use datafusion::logical_expr::function::{AccumulatorArgs, StateFieldsArgs};
use datafusion::logical_expr::utils::AggregateOrderSensitivity;
use datafusion::logical_expr::{Accumulator, AggregateUDF, AggregateUDFImpl, GroupsAccumulator, Signature};

use super::Guarded;

pub(crate) fn aggregate(bundle: &str, function: AggregateUDF) -> AggregateUDF {
    AggregateUDF::from(Aggregate {
        name: function.name().to_owned(),
        aliases: function.aliases().to_vec(),
        signature: function.signature().clone(),
        function: Guarded::function(bundle, function.name(), Arc::clone(function.inner())),
    })
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Aggregate {
    name: String,
    aliases: Vec<String>,
    signature: Signature,
    function: Guarded<Arc<dyn AggregateUDFImpl>>,
}

impl AggregateUDFImpl for Aggregate {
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

    fn return_type(&self, types: &[DataType]) -> Result<DataType> {
        self.function.call(|function| function.return_type(types))
    }

    fn return_field(&self, fields: &[FieldRef]) -> Result<FieldRef> {
        self.function.call(|function| function.return_field(fields))
    }

    fn state_fields(&self, call: StateFieldsArgs) -> Result<Vec<FieldRef>> {
        self.function.call(|function| function.state_fields(call))
    }

    fn is_nullable(&self) -> bool {
        self.function.ask(|function| function.is_nullable())
    }

    fn supports_null_handling_clause(&self) -> bool {
        self.function.ask(|function| function.supports_null_handling_clause())
    }

    /// A function that would only gain from an order gets it.
    fn order_sensitivity(&self) -> AggregateOrderSensitivity {
        match self.function.ask(|function| function.order_sensitivity().is_insensitive()) {
            true => AggregateOrderSensitivity::Insensitive,
            false => AggregateOrderSensitivity::HardRequirement,
        }
    }

    fn accumulator(&self, call: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        Ok(Box::new(self.function.make(|function| function.accumulator(call))?))
    }

    fn create_sliding_accumulator(&self, call: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        Ok(Box::new(self.function.make(|function| function.create_sliding_accumulator(call))?))
    }

    fn groups_accumulator_supported(&self, call: AccumulatorArgs) -> bool {
        self.function.ask(|function| function.groups_accumulator_supported(call))
    }

    fn create_groups_accumulator(&self, call: AccumulatorArgs) -> Result<Box<dyn GroupsAccumulator>> {
        Ok(Box::new(self.function.make(|function| function.create_groups_accumulator(call))?))
    }
}
