//! How much a node's expressions may make of a batch. Text and lists grow by being joined to each other, and a
//! constant by being repeated for each row.

use std::collections::BTreeMap;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::{DataType, Schema};
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::logical_expr::Operator;
use datafusion::physical_expr::expressions::{BinaryExpr, Column, Literal};
use datafusion::physical_expr::{PhysicalExpr, ScalarFunctionExpr};
use datafusion::physical_plan::ExecutionPlan;

use super::functions::can_grow;
use super::used_bytes;

const VALUE_BYTES: usize = 16;
/// What stays within these is left alone.
const FEW_COPIES: usize = 1;
const FEW_BYTES: usize = 1024;

#[derive(Default)]
pub(crate) struct Growth {
    /// How often each input column of varying width may be copied.
    copies: BTreeMap<usize, usize>,
    bytes_per_row: usize,
    calls_growing_function: bool,
}

impl Growth {
    /// For a node with one input. `None` if it makes about as much as it reads.
    pub fn of(node: &Arc<dyn ExecutionPlan>) -> Option<Self> {
        let (mut growth, schema) = (Self::default(), node.children().first()?.schema());
        let add = &mut |expr: &Arc<dyn PhysicalExpr>| {
            if !expr.is::<Column>() {
                growth.bytes_per_row += VALUE_BYTES;
                growth.add(expr, &schema, true);
            }
            Ok(TreeNodeRecursion::Continue)
        };
        node.apply_expressions(add).ok()?;
        let is_small =
            growth.copies.values().all(|copies| *copies <= FEW_COPIES) && growth.bytes_per_row <= FEW_BYTES;
        (growth.calls_growing_function || !is_small).then_some(growth)
    }

    /// `is_copied`: whether the value becomes part of a result.
    #[recursive::recursive]
    fn add(&mut self, expr: &Arc<dyn PhysicalExpr>, schema: &Schema, is_copied: bool) {
        let varies = |kind: DataType| !kind.is_primitive() && kind != DataType::Boolean;
        if let Some(column) = expr.downcast_ref::<Column>() {
            match schema.fields().get(column.index()).filter(|_| is_copied) {
                Some(field) if varies(field.data_type().clone()) => {
                    *self.copies.entry(column.index()).or_default() += 1
                }
                Some(_) => self.bytes_per_row += VALUE_BYTES,
                None => {}
            }
        } else if let Some(literal) = expr.downcast_ref::<Literal>().filter(|_| is_copied) {
            self.bytes_per_row += literal.value().size() - size_of_val(literal.value());
        } else if !expr.children().is_empty() {
            let call = expr.downcast_ref::<ScalarFunctionExpr>();
            self.calls_growing_function |= call.is_some_and(|call| can_grow(call.fun()));
            // Finding an operator's type walks all that is below it.
            let copies = match expr.downcast_ref::<BinaryExpr>() {
                Some(binary) => *binary.op() == Operator::StringConcat,
                None => expr.data_type(schema).is_ok_and(varies),
            };
            expr.children().into_iter().for_each(|operand| self.add(operand, schema, copies));
        }
    }

    pub fn bytes(&self, batch: &RecordBatch) -> usize {
        let copied = self.copies.iter().map(|(column, copies)| used_bytes(batch.column(*column)) * copies);
        copied.sum::<usize>() + self.bytes_per_row * batch.num_rows()
    }
}
