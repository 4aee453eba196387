use datafusion::arrow::array::{ArrayRef, BooleanArray};
use datafusion::common::{Result, ScalarValue};
use datafusion::logical_expr::{Accumulator, EmitTo, GroupsAccumulator};

use super::Guarded;

impl Accumulator for Guarded<Box<dyn Accumulator>> {
    fn update_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        self.call_mut(|inner| inner.update_batch(values))
    }

    fn merge_batch(&mut self, states: &[ArrayRef]) -> Result<()> {
        self.call_mut(|inner| inner.merge_batch(states))
    }

    fn retract_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        self.call_mut(|inner| inner.retract_batch(values))
    }

    fn supports_retract_batch(&self) -> bool {
        self.ask(|inner| inner.supports_retract_batch())
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        self.call_mut(|inner| inner.state())
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        self.call_mut(|inner| inner.evaluate())
    }

    fn size(&self) -> usize {
        self.ask(|inner| inner.size())
    }
}

impl GroupsAccumulator for Guarded<Box<dyn GroupsAccumulator>> {
    fn update_batch(
        &mut self,
        values: &[ArrayRef],
        groups: &[usize],
        filter: Option<&BooleanArray>,
        group_count: usize,
    ) -> Result<()> {
        self.call_mut(|inner| inner.update_batch(values, groups, filter, group_count))
    }

    fn merge_batch(&mut self, states: &[ArrayRef], groups: &[usize], group_count: usize) -> Result<()> {
        self.call_mut(|inner| inner.merge_batch(states, groups, group_count))
    }

    fn convert_to_state(&self, values: &[ArrayRef], filter: Option<&BooleanArray>) -> Result<Vec<ArrayRef>> {
        self.call(|inner| inner.convert_to_state(values, filter))
    }

    fn state(&mut self, groups: EmitTo) -> Result<Vec<ArrayRef>> {
        self.call_mut(|inner| inner.state(groups))
    }

    fn evaluate(&mut self, groups: EmitTo) -> Result<ArrayRef> {
        self.call_mut(|inner| inner.evaluate(groups))
    }

    fn size(&self) -> usize {
        self.ask(|inner| inner.size())
    }
}
