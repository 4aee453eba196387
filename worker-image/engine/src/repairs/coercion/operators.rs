//! One expression: its operands are prepared, DataFusion coerces them, and the result is repaired.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::mem::take;

use datafusion::arrow::datatypes::{DataType, IntervalUnit, TimeUnit};
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRewriter};
use datafusion::common::{Result, ScalarValue};
use datafusion::functions::{datetime, math};
use datafusion::logical_expr::binary::comparison_coercion;
use datafusion::logical_expr::expr::{InList, ScalarFunction};
use datafusion::logical_expr::{BinaryExpr, Case, Expr, Like, Operator, binary_expr, cast, lit};
use datafusion::optimizer::analyzer::type_coercion::TypeCoercionRewriter;

use super::Coercer;
use super::casts::values_of;
use super::common_type::{Use, as_time};
use super::output::output_type;
use super::zones::zone_of;
use crate::repairs::expressions::{any_part, is_constant, value_of};
use crate::repairs::functions::arithmetic::{ADD, DIVIDE, MULTIPLY, NEGATE, SUBTRACT};
use crate::repairs::functions::cast::NANOS_PER_DAY;
use crate::repairs::functions::date_trunc::DATE_TRUNC;
use crate::repairs::functions::epoch::EPOCH;
use crate::repairs::functions::opaque::OPAQUE;
use crate::repairs::functions::similar_to::SIMILAR_TO_REGEX;
use crate::repairs::functions::zones::{AT_TIME_ZONE, is_utc};

const INTERVAL: DataType = DataType::Interval(IntervalUnit::MonthDayNano);

impl Coercer<'_> {
    pub(super) fn expression(&self, expr: Expr) -> Result<Expr> {
        expr.transform_up(|part| self.part(part).map(Transformed::yes)).data()
    }

    fn part(&self, mut expr: Expr) -> Result<Expr> {
        match &mut expr {
            Expr::Between(test) => {
                self.compare_as_dates(&mut [&mut test.expr, &mut test.low, &mut test.high], true)?
            }
            Expr::InList(test) => self.compare_as_dates(
                &mut [&mut *test.expr].into_iter().chain(&mut test.list).collect::<Vec<_>>(),
                false,
            )?,
            Expr::AggregateFunction(call) => self.extreme_by_date(call)?,
            _ => {}
        }
        let prepared = match expr {
            Expr::Column(_)
            | Expr::Literal(..)
            | Expr::Alias(_)
            | Expr::ScalarSubquery(_)
            | Expr::Exists(_) => {
                return Ok(expr);
            }
            Expr::OuterReferenceColumn(planned, column) => {
                let field = self
                    .outer
                    .iter()
                    .rev()
                    .find_map(|schema| schema.maybe_index_of_column(&column).map(|at| schema.field(at)));
                return Ok(Expr::OuterReferenceColumn(field.cloned().unwrap_or(planned), column));
            }
            Expr::Cast(_) | Expr::TryCast(_) => return self.repair_cast(expr),
            // Typing a long chain at each link would take quadratic time. DataFusion's own rule follows.
            Expr::BinaryExpr(binary) if binary.op.is_logic_operator() => return Ok(keep_lists_apart(binary)),
            Expr::BinaryExpr(binary) => self.binary(binary)?,
            Expr::SimilarTo(like) => similar_to(like),
            Expr::ScalarFunction(call) => return self.function(call),
            Expr::Between(between) if self.mixes_times([&*between.expr, &between.low, &between.high])? => {
                let low = self.part(between.expr.as_ref().clone().gt_eq(*between.low))?;
                let within = low.and(self.part(between.expr.lt_eq(*between.high))?);
                return Ok(if between.negated { !within } else { within });
            }
            Expr::InList(test) => return self.in_list(test),
            Expr::Case(case) => self.case(case)?,
            other => self.with_operands_prepared(other)?,
        };
        self.finish(self.by_datafusion(prepared)?)
    }

    fn by_datafusion(&self, expr: Expr) -> Result<Expr> {
        let coerced = TypeCoercionRewriter::new(self.schema).f_up(expr)?.data;
        coerced.map_children(|operand| self.repair_cast(operand).map(Transformed::yes)).data()
    }

    fn with_operands_prepared(&self, mut expr: Expr) -> Result<Expr> {
        match &mut expr {
            Expr::Between(between) => {
                self.compare(&mut [&mut between.expr, &mut between.low, &mut between.high])?
            }
            Expr::InSubquery(test) => self.compare_with_rows(&mut test.expr, &mut test.subquery.subquery)?,
            Expr::SetComparison(test) => {
                self.compare_with_rows(&mut test.expr, &mut test.subquery.subquery)?
            }
            Expr::AggregateFunction(call) => {
                let (counts, params) = (call.func.name() == "count", &mut call.params);
                // With DISTINCT, the keys must stay the same as the argument.
                let keys = params.order_by.iter_mut().map(|key| &mut key.expr);
                if params.distinct || matches!(call.func.name(), "min" | "max") {
                    for operand in params.args.iter_mut().chain(keys) {
                        match counts {
                            true => self.make_comparable(operand)?,
                            false => *operand = self.plain(take(operand))?,
                        }
                    }
                } else if !call.func.supports_within_group_clause() {
                    keys.into_iter().try_for_each(|key| self.make_sortable(key))?;
                }
            }
            Expr::WindowFunction(window) => {
                self.window_keys(window)?;
                if matches!(window.fun.name(), "min" | "max") {
                    window.params.args.iter_mut().try_for_each(|arg| self.read_dates(arg))?;
                }
                if let ("lag" | "lead", [value, _, default]) =
                    (window.fun.name(), &mut window.params.args[..])
                {
                    self.fit_default(value, default)?;
                }
            }
            _ => {}
        }
        Ok(expr)
    }

    /// DataFusion casts the default of `lag` to the value's type, whatever that loses.
    fn fit_default(&self, value: &mut Expr, default: &mut Expr) -> Result<()> {
        if matches!(self.type_of(value)?, DataType::Timestamp(..)) {
            return self.unify(&mut [value, default], Use::Merged);
        }
        let (kind, other) = (self.type_of(value)?, self.type_of(default)?);
        let survives = |given: ScalarValue| {
            given.cast_to(&kind).and_then(|cast| cast.cast_to(&other)).is_ok_and(|back| back == given)
        };
        if kind.is_numeric()
            && other.is_numeric()
            && !value_of(default).is_some_and(survives)
            && let Some(common) = comparison_coercion(&kind, &other)
        {
            *value = self.cast(take(value), &common)?;
        }
        Ok(())
    }

    /// Such operands are compared in pairs, since each pair has its own best unit.
    fn mixes_times<'e>(&self, operands: impl IntoIterator<Item = &'e Expr>) -> Result<bool> {
        let types = operands.into_iter().map(|operand| self.type_of(operand)).collect::<Result<Vec<_>>>()?;
        Ok(types.iter().any(|kind| matches!(kind, DataType::Timestamp(..)))
            && types.iter().any(|kind| *kind != types[0]))
    }

    fn in_list(&self, mut test: InList) -> Result<Expr> {
        let all_constant = test.list.iter().all(is_constant);
        if !all_constant && self.mixes_times(test.list.iter().chain([&*test.expr]))? {
            let tests = test.list.into_iter().map(|item| self.part(test.expr.as_ref().clone().eq(item)));
            let found =
                tests.collect::<Result<Vec<_>>>()?.into_iter().reduce(Expr::or).expect("one is not constant");
            return Ok(if test.negated { !found } else { found });
        }
        let has_null = test.list.iter().any(|item| value_of(item).is_some_and(|value| value.is_null()));
        self.compare(&mut [&mut *test.expr].into_iter().chain(&mut test.list).collect::<Vec<_>>())?;
        if has_null || !all_constant {
            hide_operand(&mut test);
        }
        // An item counts as constant if it can be worked out for no rows, as a CASE can.
        for item in
            test.list.iter_mut().filter(|item| !matches!(item, Expr::Column(_)) && !OPAQUE.is_called_by(item))
        {
            let mut column = None;
            any_part(item, |part| {
                matches!(part, Expr::Column(_) | Expr::OuterReferenceColumn(..))
                    && column.replace(part.clone()).is_none()
            });
            if let Some(column) = column {
                *item = OPAQUE.call(vec![take(item), column]);
            }
        }
        self.by_datafusion(Expr::InList(test))
    }

    fn case(&self, mut case: Case) -> Result<Expr> {
        if let Some(operand) = &mut case.expr {
            let tested = case.when_then_expr.iter_mut().map(|(value, _)| &mut **value);
            self.compare(&mut [&mut **operand].into_iter().chain(tested).collect::<Vec<_>>())?;
        }
        let results = case.when_then_expr.iter_mut().map(|(_, result)| result).chain(&mut case.else_expr);
        self.unify(&mut results.map(|result| &mut **result).collect::<Vec<_>>(), Use::Merged)?;
        Ok(Expr::Case(case))
    }

    fn binary(&self, BinaryExpr { left, op, right }: BinaryExpr) -> Result<Expr> {
        use Operator::*;
        let (mut left, mut right) = (*left, *right);
        if op.is_numerical_operators() {
            self.sign_counts(&mut left, op, &mut right)?;
        }
        match op {
            Eq | NotEq | Lt | LtEq | Gt | GtEq | IsDistinctFrom | IsNotDistinctFrom => {
                self.compare_as_dates(&mut [&mut left, &mut right], matches!(op, Lt | LtEq | Gt | GtEq))?;
                self.compare(&mut [&mut left, &mut right])?;
            }
            Plus | Minus => {
                let is_time = |kind: &DataType| matches!(kind, DataType::Timestamp(..) | DataType::Date32);
                match (is_time(&self.type_of(&left)?), is_time(&self.type_of(&right)?)) {
                    (true, false) => return self.shift(left, op, right),
                    (false, true) if op == Plus => return self.shift(right, op, left),
                    (true, true) => self.unify(&mut [&mut left, &mut right], Use::Subtracted)?,
                    _ => {}
                }
            }
            // The optimizer would make it 0 for NULL.
            BitwiseXor if left == right => right = OPAQUE.call(vec![right]),
            RegexMatch | RegexIMatch | RegexNotMatch | RegexNotIMatch => keep_as_regex(&mut right),
            _ => {}
        }
        Ok(binary_expr(left, op, right))
    }

    /// `row_number()` and its like are unsigned, so beside a signed integer both would become decimals, and `/`
    /// would no longer truncate. A table's unsigned column may be too large for a signed type.
    fn sign_counts(&self, left: &mut Expr, op: Operator, right: &mut Expr) -> Result<()> {
        let kinds = (self.type_of(left)?, self.type_of(right)?);
        let (unsigned, signed) = match kinds {
            (DataType::UInt64, other) if other.is_signed_integer() => (left, right),
            (other, DataType::UInt64) if other.is_signed_integer() => (right, left),
            _ => return Ok(()),
        };
        let is_stored = |part: &Expr| match part {
            Expr::Column(column) | Expr::OuterReferenceColumn(_, column) => {
                self.unsigned_columns.contains(&column.name)
            }
            Expr::Cast(cast) => *cast.field.data_type() == DataType::UInt64,
            other => matches!(other, Expr::Literal(ScalarValue::UInt64(_), _)),
        };
        if op != Operator::Modulo && !any_part(unsigned, is_stored) {
            *unsigned = cast(take(unsigned), DataType::Int64);
        } else if matches!(op, Operator::Divide | Operator::Modulo)
            && let Some(Ok(value)) = value_of(signed).map(|value| value.cast_to(&DataType::UInt64))
        {
            *signed = lit(value);
        }
        Ok(())
    }

    /// A date or a timestamp, plus or minus `span`.
    fn shift(&self, mut time: Expr, op: Operator, mut span: Expr) -> Result<Expr> {
        let (kind, span_kind) = (self.type_of(&time)?, self.type_of(&span)?);
        if kind == DataType::Date32 && span_kind.is_integer() {
            let days = [cast(time, DataType::Int32), self.cast(span, &DataType::Int32)?];
            return Ok(cast(if op == Operator::Plus { &ADD } else { &SUBTRACT }.call(days.into()), kind));
        }
        if !matches!(span_kind, DataType::Interval(_) | DataType::Duration(_)) {
            self.unify(&mut [&mut time, &mut span], Use::Subtracted)?;
            return Ok(binary_expr(time, op, span));
        }
        span = self.cast(span, &INTERVAL)?;
        let is_whole = |nanos_per_unit: i64| match value_of(&span) {
            Some(ScalarValue::IntervalMonthDayNano(span)) => {
                span.is_none_or(|span| span.nanoseconds % nanos_per_unit == 0)
            }
            _ => false,
        };
        let is_too_coarse = match &kind {
            DataType::Timestamp(TimeUnit::Second, _) => !is_whole(1_000_000_000),
            DataType::Timestamp(TimeUnit::Millisecond, _) => !is_whole(1_000_000),
            DataType::Timestamp(..) => false,
            _ => !is_whole(NANOS_PER_DAY),
        };
        if is_too_coarse {
            time = self.cast(time, &DataType::Timestamp(TimeUnit::Microsecond, zone_of(&kind).cloned()))?;
        }
        let time = self.in_session_zone(time)?;
        if zone_of(&self.type_of(&time)?).is_none_or(|zone| is_utc(zone)) {
            return Ok(binary_expr(time, op, span));
        }
        Ok(ADD.call(vec![time, if op == Operator::Minus { NEGATE.call(vec![span]) } else { span }]))
    }

    fn function(&self, ScalarFunction { func, mut args }: ScalarFunction) -> Result<Expr> {
        let name = func.name();
        if matches!(name, "greatest" | "least") {
            self.compare_as_dates(&mut args.iter_mut().collect::<Vec<_>>(), true)?;
        }
        if matches!(name, "date_part" | "date_trunc" | "date_bin" | "to_char" | "date_format") {
            args.iter_mut().try_for_each(|arg| self.read_dates(arg))?;
        }
        match name {
            _ if name == AT_TIME_ZONE.name && self.type_of(&args[0])? == DataType::Date32 => {
                let midnight = DataType::Timestamp(TimeUnit::Microsecond, Some(self.zones.of_instants()));
                args[0] = self.cast(take(&mut args[0]), &midnight)?;
            }
            _ if name.starts_with("qc_") => return Ok(func.call(args)),
            "arrow_cast" | "arrow_try_cast" | "to_local_time" => {}
            "arrow_typeof" => self.without_internal_zone(&mut args)?,
            "coalesce" | "nvl" | "greatest" | "least" | "make_array" | "nullif" => {
                self.unify(&mut args.iter_mut().collect::<Vec<_>>(), Use::Merged)?;
                if let Some(by_comparing) = self.by_comparing(name, &mut args)? {
                    return Ok(by_comparing);
                }
            }
            _ => args = args.into_iter().map(|arg| self.in_session_zone(arg)).collect::<Result<_>>()?,
        }
        match &mut args[..] {
            [_, span] if name == "date_part" && matches!(self.type_of(span)?, DataType::Duration(_)) => {
                *span = self.cast(take(span), &INTERVAL)?;
            }
            [_, time] if name == "date_trunc" || name == "date_part" => {
                let is_far = |time: chrono::DateTime<_>| time.timestamp_nanos_opt().is_none();
                if zone_of(&self.type_of(time)?).is_none()
                    && value_of(time).as_ref().and_then(as_time).is_some_and(is_far)
                {
                    *time = self.cast(take(time), &DataType::Timestamp(TimeUnit::Microsecond, None))?;
                }
            }
            [text]
                if name.starts_with("to_timestamp")
                    && self.zones.is_set()
                    && self.type_of(text)?.is_string() =>
            {
                let returned = self.type_of(&func.call(vec![text.clone()]))?;
                if let DataType::Timestamp(TimeUnit::Microsecond | TimeUnit::Nanosecond, Some(_)) = returned {
                    return self.cast(take(text), &returned);
                }
            }
            _ => {}
        }
        // A function of zoneless times has always been given `now()`.
        let call = self.by_datafusion(func.call(args.clone())).or_else(|_| {
            self.without_internal_zone(&mut args)?;
            self.by_datafusion(func.call(args))
        })?;
        self.finish(call)
    }

    fn without_internal_zone(&self, args: &mut [Expr]) -> Result<()> {
        for arg in args {
            let kind = self.type_of(arg)?;
            if output_type(&kind) != kind {
                *arg = cast(take(arg), output_type(&kind));
            }
        }
        Ok(())
    }

    /// These functions compare floats and intervals by their bits.
    fn by_comparing(&self, function: &str, args: &mut [Expr]) -> Result<Option<Expr>> {
        let op = match function {
            "greatest" => Operator::GtEq,
            "least" => Operator::LtEq,
            "nullif" => Operator::Eq,
            _ => return Ok(None),
        };
        for arg in args.iter_mut() {
            *arg = self.plain(take(arg))?;
        }
        let is_span = |arg: &Expr| matches!(self.type_of(arg), Ok(DataType::Interval(_)));
        if !args.iter().any(is_span) {
            return Ok(None);
        }
        let test = |left: &Expr, right: &Expr| self.part(binary_expr(left.clone(), op, right.clone()));
        let (branches, otherwise) = match &*args {
            [value, other] if op == Operator::Eq => {
                (vec![(test(value, other)?, lit(ScalarValue::Null))], Some(value))
            }
            _ => {
                let wins = |arg: &Expr| {
                    let beats = args.iter().map(|other| Ok(test(arg, other)?.is_not_false()));
                    Ok((
                        beats
                            .collect::<Result<Vec<_>>>()?
                            .into_iter()
                            .fold(arg.clone().is_not_null(), Expr::and),
                        arg.clone(),
                    ))
                };
                (args.iter().map(wins).collect::<Result<_>>()?, None)
            }
        };
        let branches =
            branches.into_iter().map(|(test, result)| (Box::new(test), Box::new(result))).collect();
        self.part(Expr::Case(Case::new(None, branches, otherwise.cloned().map(Box::new)))).map(Some)
    }

    /// The operands now have their final types.
    fn finish(&self, expr: Expr) -> Result<Expr> {
        Ok(match expr {
            Expr::Negative(operand) if self.type_of(&operand)?.is_integer() => NEGATE.call(vec![*operand]),
            Expr::BinaryExpr(binary) if binary.op.is_numerical_operators() => self.checked(binary)?,
            Expr::ScalarFunction(call) if call.func == datetime::date_trunc() => {
                match self.type_of(&call.args[1])? {
                    DataType::Timestamp(..) => DATE_TRUNC.call(call.args),
                    _ => Expr::ScalarFunction(call),
                }
            }
            Expr::ScalarFunction(call) if is_epoch(&call) && self.type_of(&call.args[1])? == INTERVAL => {
                EPOCH.call(call.args[1..].to_vec())
            }
            // The quotient of two logarithms is just below 3 for 1000.
            Expr::ScalarFunction(call) if call.func == math::log() && call.args.len() == 1 => {
                match self.type_of(&call.args[0])?.is_floating() {
                    true => math::log10().call(call.args),
                    false => Expr::ScalarFunction(call),
                }
            }
            // Its type depends on its digits, which it knows only from a literal.
            Expr::ScalarFunction(mut call) if call.name() == "round" && call.args.len() == 2 => {
                call.args[1] = value_of(&call.args[1]).map_or_else(|| call.args[1].clone(), lit);
                Expr::ScalarFunction(call)
            }
            Expr::ScalarFunction(call) => self.as_instant(call)?,
            other => other,
        })
    }

    /// Some functions return an instant as a zoneless time in UTC.
    fn as_instant(&self, call: ScalarFunction) -> Result<Expr> {
        let is_instant = match (call.name(), &call.args[..]) {
            ("now", []) | ("from_unixtime", [_]) => true,
            (name, [seconds]) if name.starts_with("to_timestamp") => self.type_of(seconds)?.is_numeric(),
            _ => false,
        };
        let call = Expr::ScalarFunction(call);
        Ok(match is_instant.then(|| self.type_of(&call)).transpose()? {
            Some(DataType::Timestamp(unit, None)) => {
                let in_utc = DataType::Timestamp(unit, Some(super::zones::INTERNAL_ZONE.into()));
                self.cast(cast(call, in_utc), &DataType::Timestamp(unit, Some(self.zones.of_instants())))?
            }
            _ => call,
        })
    }

    fn checked(&self, binary: BinaryExpr) -> Result<Expr> {
        let kinds = [self.type_of(&binary.right)?, self.type_of(&binary.left)?];
        let is_integer = kinds.iter().all(|kind| kind.is_integer());
        let function = match binary.op {
            Operator::Divide if kinds.iter().all(|kind| matches!(kind, DataType::Decimal128(..))) => {
                return Ok(DIVIDE.call(vec![*binary.left, *binary.right]));
            }
            Operator::Plus if is_integer => &ADD,
            Operator::Minus if is_integer => &SUBTRACT,
            Operator::Multiply if is_integer => &MULTIPLY,
            _ => return Ok(Expr::BinaryExpr(binary)),
        };
        if kinds[0] == DataType::Int64
            && self.fits_32_bits(&binary.left)?
            && self.fits_32_bits(&binary.right)?
        {
            return Ok(Expr::BinaryExpr(binary));
        }
        Ok(function.call(match *binary.left {
            Expr::ScalarFunction(chain) if chain.name() == function.name => {
                [chain.args, vec![*binary.right]].concat()
            }
            left => vec![left, *binary.right],
        }))
    }

    fn fits_32_bits(&self, expr: &Expr) -> Result<bool> {
        Ok(match expr {
            Expr::Literal(ScalarValue::Int64(Some(value)), _) => i32::try_from(*value).is_ok(),
            Expr::Cast(cast) => matches!(
                values_of(&self.type_of(&cast.expr)?),
                DataType::Int8 | DataType::Int16 | DataType::Int32
            ),
            _ => false,
        })
    }
}

/// The optimizer turns a simple pattern into a `LIKE` without escaping it, and `.*` into a test for NULL.
fn keep_as_regex(pattern: &mut Expr) {
    const NEVER_OR: &str = "$.^|";
    if let Some(ScalarValue::Utf8(Some(text)) | ScalarValue::Utf8View(Some(text))) = value_of(pattern)
        && (text == ".*" || text.contains(['_', '%']) || text.contains(r"\\"))
        && !text.starts_with(NEVER_OR)
    {
        *pattern = lit(format!("{NEVER_OR}{text}"));
    }
}

fn is_epoch(call: &ScalarFunction) -> bool {
    let part = call.args.first().and_then(|part| part.as_literal()?.try_as_str()?);
    call.func == datetime::date_part() && part.is_some_and(|part| part.eq_ignore_ascii_case("epoch"))
}

fn similar_to(like: Like) -> Expr {
    let regex = SIMILAR_TO_REGEX.call(vec![*like.pattern, lit(like.escape_char.unwrap_or('\\').to_string())]);
    binary_expr(*like.expr, if like.negated { Operator::RegexNotMatch } else { Operator::RegexMatch }, regex)
}

/// The optimizer merges two lists for one operand as if they held only distinct constants, and it were not NULL.
fn hide_operand(test: &mut InList) {
    if !OPAQUE.is_called_by(&test.expr) {
        let mut hasher = DefaultHasher::new();
        test.list.hash(&mut hasher);
        *test.expr = OPAQUE.call(vec![take(&mut test.expr), lit(hasher.finish() as u32)]);
    }
}

fn keep_lists_apart(mut binary: BinaryExpr) -> Expr {
    if let (Expr::InList(left), Expr::InList(right)) = (&*binary.left, &mut *binary.right)
        && left.expr == right.expr
    {
        hide_operand(right);
    }
    Expr::BinaryExpr(binary)
}
