//! How much a node may make of a batch. Text and lists grow by being joined to each other, a constant by being repeated
//! for each row, and a row by being repeated for each item of a list or each grouping set.

use std::collections::BTreeMap;
use std::sync::Arc;

use datafusion::arrow::array::{AsArray, RecordBatch};
use datafusion::arrow::compute::cast;
use datafusion::arrow::compute::kernels::length::length;
use datafusion::arrow::datatypes::{DataType, Int64Type, Schema};
use datafusion::common::Result;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::logical_expr::{ColumnarValue, Operator};
use datafusion::physical_expr::expressions::{BinaryExpr, Column, LambdaExpr, Literal};
use datafusion::physical_expr::scalar_subquery::ScalarSubqueryExpr;
use datafusion::physical_expr::utils::collect_columns;
use datafusion::physical_expr::{HigherOrderFunctionExpr, PhysicalExpr, ScalarFunctionExpr};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::aggregates::AggregateExec;
use datafusion::physical_plan::unnest::UnnestExec;

use super::batches::row_bytes;
use super::functions::can_grow;
use super::{SLICE_BYTES, used_bytes, used_bytes_of};

type Expr = Arc<dyn PhysicalExpr>;

const VALUE_BYTES: usize = 16;
/// What stays within these is left alone.
const FEW_COPIES: usize = 1;
const FEW_BYTES: usize = 1024;
const FEW_GROUPING_SETS: usize = 16;
/// Their time grows with the product of their arguments' lengths.
const SLOW_FUNCTIONS: [&str; 2] = ["levenshtein", "qc_similarity"];

#[derive(Default)]
pub(crate) struct Growth {
    /// How often each input column of varying width may be copied.
    copies: BTreeMap<usize, usize>,
    bytes_per_row: usize,
    /// Their values are repeated for each row, and are not known until the node runs.
    subqueries: Vec<Expr>,
    /// A list, and the columns that are repeated for each of its items.
    repeats: Vec<(Expr, Vec<usize>)>,
    grouping_sets: usize,
    calls_growing_function: bool,
    /// Whether one batch may take many seconds.
    pub is_slow: bool,
}

fn varies(kind: &DataType) -> bool {
    !kind.is_primitive() && *kind != DataType::Boolean
}

impl Growth {
    /// For a node with one input. `None` if it makes about as much as it reads.
    pub fn of(node: &Arc<dyn ExecutionPlan>) -> Option<Self> {
        let (mut growth, schema) = (Self::default(), node.children().first()?.schema());
        let add = &mut |expr: &Expr| {
            if !expr.is::<Column>() {
                growth.bytes_per_row += VALUE_BYTES;
                growth.add(expr, &schema, true);
            }
            Ok(TreeNodeRecursion::Continue)
        };
        node.apply_expressions(add).ok()?;
        if let Some(unnest) = node.downcast_ref::<UnnestExec>() {
            let lists: Vec<_> =
                unnest.list_column_indices().iter().map(|list| list.index_in_input_schema).collect();
            for list in &lists {
                let others = (0..schema.fields().len()).filter(|column| !lists.contains(column));
                growth.repeat(Arc::new(Column::new(schema.field(*list).name(), *list)), others, &schema);
            }
        }
        let sets = node.downcast_ref::<AggregateExec>().map(|exec| exec.group_expr().groups().len());
        growth.grouping_sets = sets.filter(|sets| *sets > FEW_GROUPING_SETS).unwrap_or(0);
        let is_small = growth.copies.values().all(|copies| *copies <= FEW_COPIES)
            && growth.bytes_per_row <= FEW_BYTES
            && growth.subqueries.is_empty()
            && growth.repeats.is_empty()
            && growth.grouping_sets == 0;
        (growth.calls_growing_function || growth.is_slow || !is_small).then_some(growth)
    }

    /// `is_copied`: whether the value becomes part of a result.
    #[recursive::recursive]
    fn add(&mut self, expr: &Expr, schema: &Schema, is_copied: bool) {
        if let Some(column) = expr.downcast_ref::<Column>() {
            match schema.fields().get(column.index()).filter(|_| is_copied) {
                Some(field) if varies(field.data_type()) => {
                    *self.copies.entry(column.index()).or_default() += 1
                }
                Some(_) => self.bytes_per_row += VALUE_BYTES,
                None => {}
            }
        } else if let Some(literal) = expr.downcast_ref::<Literal>().filter(|_| is_copied) {
            self.bytes_per_row += literal.value().size() - size_of_val(literal.value());
        } else if is_copied
            && expr.is::<ScalarSubqueryExpr>()
            && expr.data_type(schema).is_ok_and(|kind| varies(&kind))
        {
            self.subqueries.push(Arc::clone(expr));
        } else if !expr.children().is_empty() {
            let call = expr.downcast_ref::<ScalarFunctionExpr>();
            self.calls_growing_function |= call.is_some_and(|call| can_grow(call.fun()));
            self.is_slow |= call.is_some_and(|call| SLOW_FUNCTIONS.contains(&call.name()));
            if let Some(call) = expr.downcast_ref::<HigherOrderFunctionExpr>() {
                let captured =
                    call.args().iter().filter(|arg| arg.is::<LambdaExpr>()).flat_map(collect_columns);
                self.repeat(Arc::clone(&call.args()[0]), captured.map(|column| column.index()), schema);
            }
            // Finding an operator's type walks all that is below it.
            let copies = match expr.downcast_ref::<BinaryExpr>() {
                Some(binary) => *binary.op() == Operator::StringConcat,
                None => expr.data_type(schema).is_ok_and(|kind| varies(&kind)),
            };
            for operand in expr.children() {
                // Whatever it returns, a function may first repeat a constant for each row.
                let is_constant = operand.is::<Literal>() || operand.is::<ScalarSubqueryExpr>();
                self.add(operand, schema, copies || (call.is_some() && is_constant));
            }
        }
    }

    fn repeat(&mut self, list: Expr, columns: impl Iterator<Item = usize>, schema: &Schema) {
        let is_copied =
            |kind: &DataType| varies(kind) && !matches!(kind, DataType::Utf8View | DataType::BinaryView);
        let copied =
            columns.filter(|at| schema.fields().get(*at).is_some_and(|field| is_copied(field.data_type())));
        self.repeats
            .extend(Some((list, copied.collect::<Vec<_>>())).filter(|(_, copied)| !copied.is_empty()));
    }

    pub fn bytes(&self, batch: &RecordBatch) -> usize {
        let copied = self.copies.iter().map(|(column, copies)| used_bytes(batch.column(*column)) * copies);
        // What fails here is for the node itself to report, if it gets that far.
        let subqueries = self.subqueries.iter().filter_map(|subquery| match subquery.evaluate(batch) {
            Ok(ColumnarValue::Scalar(value)) => Some(value.size()),
            _ => None,
        });
        let repeated = self.repeats.iter().filter_map(|(list, columns)| repeated(list, columns, batch).ok());
        let sets = (self.grouping_sets > 0).then(|| self.grouping_sets * 4 * used_bytes_of(batch));
        let per_row = self.bytes_per_row + subqueries.sum::<usize>();
        copied.chain(repeated).chain(sets).fold(per_row * batch.num_rows(), usize::saturating_add)
    }
}

fn repeated(list: &Expr, columns: &[usize], batch: &RecordBatch) -> Result<usize> {
    let lists = list.evaluate(batch)?.into_array(batch.num_rows())?;
    let items = cast(&length(&lists)?, &DataType::Int64)?;
    let items = items.as_primitive::<Int64Type>().iter().map(|items| items.unwrap_or(0) as usize);
    let (items, columns) = (Vec::from_iter(items), columns.iter().map(|column| batch.column(*column)));
    // Measuring each row takes a while, and is seldom needed.
    let at_most = columns.clone().map(|column| used_bytes(column)).sum::<usize>();
    let at_most = at_most.saturating_mul(items.iter().copied().max().unwrap_or(0));
    if at_most <= SLICE_BYTES {
        return Ok(at_most);
    }
    let each = columns.flat_map(|column| row_bytes(column).into_iter().zip(&items));
    Ok(each.map(|(bytes, items)| bytes.saturating_mul(*items)).fold(0, usize::saturating_add))
}
