//! The nodes of a plan: their keys, and the types that their inputs or rows must share.

use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, FieldRef, TimeUnit};
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::common::{Column, DFSchema, DFSchemaRef, Result, plan_err};
use datafusion::logical_expr::expr::WindowFunction;
use datafusion::logical_expr::utils::merge_schema;
use datafusion::logical_expr::{
    Aggregate, Distinct, Expr, ExprSchemable, Join, LogicalPlan, Operator, SortExpr, Union, Values, Window,
    WindowFrameBound, WindowFrameUnits, WriteOp, binary_expr, lit,
};
use datafusion::optimizer::analyzer::type_coercion::TypeCoercionRewriter;

use super::common_type::Use;
use super::{Coercer, INTERVAL, with_columns};
use crate::repairs::expressions::{columns, is_constant, rewrite_expressions};
use crate::repairs::functions::cast::CAST;
use crate::repairs::functions::comparable::COMPARABLE;
use crate::repairs::functions::opaque::OPAQUE;

impl Coercer<'_> {
    /// `planned` are the schemas that the node's inputs had before.
    pub(super) fn node(&self, node: LogicalPlan, planned: &[DFSchemaRef]) -> Result<LogicalPlan> {
        let node = match node {
            LogicalPlan::Values(values) => return self.values(values),
            LogicalPlan::Union(union) => return self.union(union),
            LogicalPlan::Dml(ref dml) if matches!(dml.op, WriteOp::Insert(_) | WriteOp::Update) => {
                return self.with_planned_types(node, planned);
            }
            LogicalPlan::RecursiveQuery(ref query) => {
                check_recursive_casts(&query.recursive_term)?;
                return self.with_planned_types(node, planned);
            }
            LogicalPlan::Distinct(Distinct::All(input)) => return self.distinct(input),
            node => rewrite_expressions(node, |expr| self.expression(expr))?,
        };
        let node = match node {
            LogicalPlan::Join(join) => LogicalPlan::Join(self.join_keys(join)?),
            LogicalPlan::Sort(mut sort) => {
                sort.expr.iter().try_for_each(|key| self.check_sort_key(&key.expr))?;
                sort.expr.iter_mut().try_for_each(|key| self.make_sortable(&mut key.expr))?;
                LogicalPlan::Sort(sort)
            }
            LogicalPlan::Distinct(Distinct::On(mut on)) => {
                let later = on.sort_expr.iter_mut().flatten().skip(on.on_expr.len());
                later.into_iter().try_for_each(|key| self.read_dates(&mut key.expr))?;
                let sorted = on.sort_expr.iter_mut().flatten().map(|key| &mut key.expr);
                on.on_expr.iter_mut().chain(sorted).try_for_each(|key| self.make_comparable(key))?;
                LogicalPlan::Distinct(Distinct::On(on))
            }
            LogicalPlan::Aggregate(aggregate) => return self.group_keys(aggregate),
            LogicalPlan::Window(window) => return split_by_keys(window),
            other => other,
        };
        TypeCoercionRewriter::new(self.schema).coerce_plan(node)?.recompute_schema()
    }

    /// The planner takes a name that two of a subquery's tables have for the outer query's column.
    fn check_sort_key(&self, key: &Expr) -> Result<()> {
        match key {
            Expr::OuterReferenceColumn(_, column)
                if self.schema.has_column_with_unqualified_name(&column.name) =>
            {
                plan_err!(
                    "ORDER BY {} is ambiguous in this subquery; name one of its own tables",
                    column.name
                )
            }
            _ => Ok(()),
        }
    }

    fn group_keys(&self, mut aggregate: Aggregate) -> Result<LogicalPlan> {
        let aggregates = std::mem::take(&mut aggregate.aggr_expr);
        let only_keys = LogicalPlan::Aggregate(aggregate);
        let LogicalPlan::Aggregate(keyed) = rewrite_expressions(only_keys, |key| self.plain(key))? else {
            unreachable!("it stays an aggregate")
        };
        Aggregate::try_new(keyed.input, keyed.group_expr, aggregates).map(LogicalPlan::Aggregate)
    }

    fn distinct(&self, input: Arc<LogicalPlan>) -> Result<LogicalPlan> {
        let plain = columns(self.schema).into_iter().map(|column| self.plain(column));
        let plain = plain.collect::<Result<_>>()?;
        Ok(LogicalPlan::Distinct(Distinct::All(with_columns(input, plain)?)))
    }

    fn join_keys(&self, mut join: Join) -> Result<Join> {
        for (left, right) in &mut join.on {
            self.compare(&mut [left, right])?;
        }
        Ok(join)
    }

    /// The planner has cast each cell to a type that it chose by its own rules.
    fn values(&self, mut values: Values) -> Result<LogicalPlan> {
        let mut fields: Vec<_> =
            values.schema.iter().map(|(table, field)| (table.cloned(), Arc::clone(field))).collect();
        for (position, (_, field)) in fields.iter_mut().enumerate() {
            let mut cells: Vec<_> = values.values.iter_mut().map(|row| &mut row[position]).collect();
            for cell in &mut cells {
                **cell = self.expression(std::mem::take(*cell))?;
            }
            if field.data_type().is_temporal() {
                self.unify(&mut cells, Use::Merged)?;
                *field = Arc::new(field.as_ref().clone().with_data_type(self.type_of(cells[0])?));
            }
        }
        values.schema = Arc::new(DFSchema::new_with_metadata(fields, values.schema.metadata().clone())?);
        Ok(LogicalPlan::Values(values))
    }

    fn union(&self, union: Union) -> Result<LogicalPlan> {
        // What a projection computes says more than its column does: it may be a constant.
        let sources = |input: &Arc<LogicalPlan>| -> Vec<Expr> {
            let exprs = if let LogicalPlan::Projection(projection) = input.as_ref() {
                &projection.expr[..]
            } else {
                &[]
            };
            let source = |(position, field): (usize, &_)| match exprs.get(position) {
                Some(expr) if is_constant(expr) => expr.clone().unalias(),
                _ => stand_in(field, position),
            };
            input.schema().fields().iter().enumerate().map(source).collect()
        };
        let mut rows: Vec<_> = union.inputs.iter().map(sources).collect();
        let mut fields: Vec<_> =
            union.schema.iter().map(|(table, field)| (table.cloned(), Arc::clone(field))).collect();
        for (position, (_, field)) in fields.iter_mut().enumerate() {
            let mut cells: Vec<_> = rows.iter_mut().filter_map(|row| row.get_mut(position)).collect();
            self.unify_dates(&mut cells)?;
            self.unify(&mut cells, Use::Merged)?;
            *field = Arc::new(field.as_ref().clone().with_data_type(self.type_of(cells[0])?));
        }
        let rebuild = |(input, (row, before)): (Arc<LogicalPlan>, (Vec<Expr>, Vec<Expr>))| {
            let own = columns(input.schema());
            let cell = |((cell, before), own): ((Expr, Expr), &Expr)| match cell == before {
                true => Ok(own.clone()),
                false => for_stand_in(cell, own),
            };
            let cells = row.into_iter().zip(before).zip(&own).map(cell).collect::<Result<_>>()?;
            with_columns(input, cells)
        };
        let before: Vec<_> = union.inputs.iter().map(sources).collect();
        let inputs =
            union.inputs.into_iter().zip(rows.into_iter().zip(before)).map(rebuild).collect::<Result<_>>()?;
        let schema = Arc::new(DFSchema::new_with_metadata(fields, union.schema.metadata().clone())?);
        let LogicalPlan::Union(mut union) = TypeCoercionRewriter::coerce_union(Union { inputs, schema })?
        else {
            unreachable!("it stays a union")
        };
        for input in &mut union.inputs {
            if let LogicalPlan::Projection(_) = input.as_ref() {
                let schema = merge_schema(&input.inputs());
                let coercer = Coercer { schema: &schema, ..*self };
                let repair = |expr: Expr| {
                    expr.transform_up(|part| coercer.repair_cast(part).map(Transformed::yes)).data()
                };
                *input = Arc::new(rewrite_expressions(input.as_ref().clone(), repair)?);
            }
        }
        Ok(LogicalPlan::Union(union))
    }

    /// A table, or a recursive query's, has the types that the planner saw.
    fn with_planned_types(&self, node: LogicalPlan, planned: &[DFSchemaRef]) -> Result<LogicalPlan> {
        let (is_recursive, mut planned) =
            (matches!(node, LogicalPlan::RecursiveQuery(_)), planned.iter().cycle());
        let first = planned.clone().next().expect("it has an input");
        let node = node.map_children(|input| {
            let wanted = if is_recursive { first } else { planned.next().expect("they never end") };
            let coercer = Coercer { schema: input.schema(), ..*self };
            let cast = |(column, field): (Expr, &FieldRef)| {
                let (from, to) = (coercer.type_of(&column)?, field.data_type());
                let loses = matches!(from, DataType::Timestamp(..)) && *to == DataType::Date32;
                if is_recursive && loses {
                    return plan_err!(
                        "the recursive column {column} starts as {to} and goes on as {from}; cast its start"
                    );
                }
                coercer.cast(column, to)
            };
            let cells =
                columns(input.schema()).into_iter().zip(wanted.fields()).map(cast).collect::<Result<_>>()?;
            Ok(Transformed::yes(Arc::unwrap_or_clone(with_columns(Arc::new(input), cells)?)))
        })?;
        node.data.recompute_schema()
    }

    /// Compares `operand` with the one column of `subquery`.
    pub(super) fn compare_with_rows(
        &self,
        operand: &mut Expr,
        subquery: &mut Arc<LogicalPlan>,
    ) -> Result<()> {
        let [field] = &subquery.schema().fields()[..] else {
            return plan_err!("a subquery that is compared with a value must have one column");
        };
        let mut item = stand_in(field, 0);
        self.compare(&mut [operand, &mut item])?;
        let item = for_stand_in(item, &columns(subquery.schema())[0])?;
        *subquery = with_columns(Arc::clone(subquery), vec![item])?;
        Ok(())
    }

    pub(super) fn window_keys(&self, window: &mut WindowFunction) -> Result<()> {
        let params = &mut window.params;
        let bounds = [&params.window_frame.start_bound, &params.window_frame.end_bound];
        // The distance in a frame of intervals is one too.
        let measures = params.window_frame.units == WindowFrameUnits::Range
            && bounds.iter().any(|bound| !bound.is_unbounded() && **bound != WindowFrameBound::CurrentRow);
        for key in &mut params.order_by {
            match measures {
                // DataFusion finds no peers among durations.
                false if matches!(self.type_of(&key.expr)?, DataType::Duration(_)) => {
                    key.expr = COMPARABLE.call(vec![std::mem::take(&mut key.expr)]);
                }
                // Where a key plus the distance overflows, DataFusion's frame takes in the NULLs too.
                true if self.type_of(&key.expr)?.is_integer() => {
                    key.expr = self.cast(std::mem::take(&mut key.expr), &DataType::Decimal128(38, 10))?;
                }
                true if matches!(self.type_of(&key.expr)?, DataType::Timestamp(TimeUnit::Nanosecond, _)) => {
                    key.expr = failing_on_overflow(key, bounds)?;
                }
                true => key.expr = self.plain(std::mem::take(&mut key.expr))?,
                false => self.make_sortable(&mut key.expr)?,
            }
        }
        params.partition_by.iter_mut().try_for_each(|key| self.make_comparable(key))
    }
}

/// The calls of one node must have the same keys, which those of a `RANGE` frame may no longer be.
fn split_by_keys(window: Window) -> Result<LogicalPlan> {
    let keys = |call: &Expr| match call.clone().unalias_nested().data {
        Expr::WindowFunction(call) => Some((call.params.partition_by, call.params.order_by)),
        _ => None,
    };
    let mut runs = window.window_expr.chunk_by(|a, b| keys(a) == keys(b));
    runs.try_fold(Arc::unwrap_or_clone(window.input), |input, calls| {
        Window::try_new(calls.to_vec(), Arc::new(input)).map(LogicalPlan::Window)
    })
}

/// No wider type holds nanoseconds, so the key computes its frame's ends, which fails where one does not fit.
fn failing_on_overflow(key: &SortExpr, bounds: [&WindowFrameBound; 2]) -> Result<Expr> {
    let mut parts = vec![key.expr.clone()];
    for bound in bounds.into_iter().filter(|bound| !bound.is_unbounded()) {
        let (distance, is_later) = match bound {
            WindowFrameBound::Preceding(distance) => (distance, !key.asc),
            WindowFrameBound::Following(distance) => (distance, key.asc),
            WindowFrameBound::CurrentRow => continue,
        };
        let op = if is_later { Operator::Plus } else { Operator::Minus };
        parts.push(binary_expr(key.expr.clone(), op, lit(distance.cast_to(&INTERVAL)?)));
    }
    Ok(OPAQUE.call(parts))
}

/// The planner casts each step to the types of the start. A cast that the SQL has is hidden by now.
fn check_recursive_casts(step: &LogicalPlan) -> Result<()> {
    let LogicalPlan::Projection(step) = step else { return Ok(()) };
    for (value, column) in step.expr.iter().zip(step.schema.fields()) {
        let operand = match value.clone().unalias_nested().data {
            Expr::Cast(cast) => *cast.expr,
            Expr::ScalarFunction(mut call) if call.name() == CAST.name => call.args.remove(0),
            _ => continue,
        };
        let (from, to) = (operand.get_type(step.input.schema())?, column.data_type());
        if to.is_integer() && (from.is_floating() || matches!(from, DataType::Decimal128(_, 1..))) {
            return plan_err!("a recursive column starts as {to} and goes on as {from}; cast its start");
        }
    }
    Ok(())
}

/// A column of another plan, as an expression that knows its own type.
fn stand_in(field: &FieldRef, position: usize) -> Expr {
    Expr::OuterReferenceColumn(Arc::clone(field), Column::new_unqualified(position.to_string()))
}

fn for_stand_in(expr: Expr, column: &Expr) -> Result<Expr> {
    expr.transform_up(|part| match part {
        Expr::OuterReferenceColumn(..) => Ok(Transformed::yes(column.clone())),
        other => Ok(Transformed::no(other)),
    })
    .data()
}
