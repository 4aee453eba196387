//! Expressions that DataFusion plans with another meaning.

use std::ops::ControlFlow;

use datafusion::common::{Result, plan_err};
use datafusion::sql::sqlparser::ast::helpers::attached_token::AttachedToken;
use datafusion::sql::sqlparser::ast::{
    BinaryOperator, CaseWhen, DataType, Expr, Function, Ident, UnaryOperator, Value, ValueWithSpan,
    visit_expressions,
};

use crate::common::ast::{balanced, binary, call, take};
use crate::repairs::functions::zones::AT_TIME_ZONE;

const MAX_ROW_COLUMNS: usize = 100;
/// A row is written again for each item of its `IN` list.
const MAX_WRITTEN_OUT_BYTES: usize = 1 << 20;

pub(super) fn repair(expr: &mut Expr) -> Result<()> {
    match expr {
        Expr::AtTimeZone { timestamp, time_zone } => {
            if !matches!(&**time_zone, Expr::Value(zone) if matches!(zone.value, Value::SingleQuotedString(_)))
            {
                return plan_err!("AT TIME ZONE takes the zone's name in single quotes");
            }
            *expr = call(AT_TIME_ZONE.name, vec![take(timestamp), take(time_zone)]);
        }
        Expr::Function(function) => {
            if let Some(whole) = with_missing_case(function)? {
                *expr = whole;
            }
        }
        // The sign would go to the interval's first field alone.
        Expr::UnaryOp { op: UnaryOperator::Minus, expr: operand } => {
            if let Expr::Interval(interval) = &**operand
                && !is_one_positive_field(&interval.value.to_string())
            {
                **operand = Expr::Nested(Box::new(take(operand)));
            }
        }
        // By way of a double, 1.005 would round down.
        Expr::Cast { expr: operand, data_type: DataType::Decimal(_) | DataType::Numeric(_), .. } => {
            if let Expr::Value(ValueWithSpan { value, .. }) = &mut **operand
                && let Value::Number(digits, _) = value
                && !digits.contains(['e', 'E'])
                && digits.parse::<f64>().is_ok_and(|_| digits.parse::<u64>().is_err() && !is_exact(digits))
            {
                *value = Value::SingleQuotedString(std::mem::take(digits));
            }
        }
        // Over an array, DataFusion's ANY gives false for NULL, and its ALL is right.
        Expr::AnyOp { left, compare_op, right, .. } if may_hold_null(right) => {
            if let Some(compare_op) = opposite(compare_op) {
                let all =
                    Expr::AllOp { left: Box::new(take(left)), compare_op, right: Box::new(take(right)) };
                *expr = not(all);
            }
        }
        _ => {}
    }
    Ok(())
}

/// `regr_r2` of a constant is 1, and a sliding `bit_xor` of only NULLs is NULL.
fn with_missing_case(function: &Function) -> Result<Option<Expr>> {
    let named =
        |name: &str| Expr::Function(Function { name: vec![Ident::new(name)].into(), ..function.clone() });
    let is = |name: &str, op| binary(named(name), op, Expr::value(Value::Number("0".to_owned(), false)));
    let (condition, result) = match function.name.to_string().to_lowercase().as_str() {
        "regr_r2" => {
            let is_constant = binary(
                is("regr_sxx", BinaryOperator::Gt),
                BinaryOperator::And,
                is("regr_syy", BinaryOperator::Eq),
            );
            (is_constant, Value::Number("1.0".to_owned(), false))
        }
        "bit_xor" if function.over.is_some() => (is("count", BinaryOperator::Eq), Value::Null),
        _ => return Ok(None),
    };
    // The call is written several times, which would multiply with each level.
    let is_either = |part: &Expr| match part {
        Expr::Function(inner)
            if ["regr_r2", "bit_xor"].contains(&inner.name.to_string().to_lowercase().as_str()) =>
        {
            ControlFlow::Break(())
        }
        _ => ControlFlow::Continue(()),
    };
    if visit_expressions(function, is_either).is_break() {
        return plan_err!(
            "{} cannot have regr_r2 or bit_xor within it; compute that in a CTE",
            function.name
        );
    }
    Ok(Some(Expr::Case {
        case_token: AttachedToken::empty(),
        end_token: AttachedToken::empty(),
        operand: None,
        conditions: vec![CaseWhen { condition, result: Expr::value(result) }],
        else_result: Some(Box::new(Expr::Function(function.clone()))),
    }))
}

/// Whether a double is close enough for any rounding. The others change their column's name, so few are chosen.
fn is_exact(digits: &str) -> bool {
    digits.len() < 16
        && (!digits.ends_with('5')
            || digits.parse::<f64>().is_ok_and(|number| (number * 1024.0).fract() == 0.0))
}

fn may_hold_null(array: &Expr) -> bool {
    match array {
        Expr::Subquery(_) => false,
        Expr::Array(array) => {
            !array.elem.iter().all(|item| matches!(item, Expr::Value(item) if item.value != Value::Null))
        }
        _ => true,
    }
}

fn opposite(op: &BinaryOperator) -> Option<BinaryOperator> {
    use BinaryOperator::*;
    let pairs = [(Eq, NotEq), (Lt, GtEq), (Gt, LtEq)];
    pairs.into_iter().find_map(|(a, b)| if *op == a { Some(b) } else { (*op == b).then_some(a) })
}

fn not(expr: Expr) -> Expr {
    Expr::UnaryOp { op: UnaryOperator::Not, expr: Box::new(expr) }
}

/// DataFusion compares rows as structs, in which a NULL equals a NULL.
pub(super) fn compare_rows_by_column(expr: &mut Expr) -> Result<()> {
    let (row, copies) = match &*expr {
        Expr::BinaryOp { left, .. } => (left, 1),
        Expr::InList { expr, list, .. } => (expr, list.len()),
        Expr::IsNull(row) | Expr::IsNotNull(row) => (row, 1),
        _ => return Ok(()),
    };
    if let Expr::Tuple(columns) = &**row
        && (columns.len() > MAX_ROW_COLUMNS
            || row.to_string().len().saturating_mul(copies) > MAX_WRITTEN_OUT_BYTES)
    {
        return plan_err!("this comparison of rows is too large; join with VALUES instead");
    }
    let by_column = match &*expr {
        Expr::BinaryOp { left, op, right } => compare(left, op, right),
        Expr::IsNull(row) | Expr::IsNotNull(row)
            if let Expr::Tuple(columns) = &**row
                && !columns.is_empty() =>
        {
            let test = if matches!(expr, Expr::IsNull(_)) { Expr::IsNull } else { Expr::IsNotNull };
            let tests = columns.iter().map(|column| test(Box::new(column.clone())));
            Some(balanced(tests.collect(), &|a, b| binary(a, BinaryOperator::And, b)))
        }
        Expr::InList { expr: row, list, negated } if matches!(**row, Expr::Tuple(_)) && !list.is_empty() => {
            let tests: Option<Vec<_>> =
                list.iter().map(|item| compare(row, &BinaryOperator::Eq, item)).collect();
            let found = tests.map(|tests| balanced(tests, &|a, b| binary(a, BinaryOperator::Or, b)));
            found.map(|found| if *negated { not(found) } else { found })
        }
        _ => None,
    };
    if let Some(by_column) = by_column {
        *expr = by_column;
    }
    Ok(())
}

fn compare(left: &Expr, op: &BinaryOperator, right: &Expr) -> Option<Expr> {
    use BinaryOperator::*;
    let (Expr::Tuple(left), Expr::Tuple(right)) = (left, right) else { return None };
    // Each column is written twice, which would double with each level.
    let is_row = |part: &Expr| {
        if let Expr::Tuple(_) = part { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    };
    if left.len() != right.len() || [left, right].iter().any(|row| visit_expressions(*row, is_row).is_break())
    {
        return None;
    }
    let test = |at: usize, op: &BinaryOperator| binary(left[at].clone(), op.clone(), right[at].clone());
    let last = left.len().checked_sub(1)?;
    let before = |rest: Expr, at: usize| match op {
        Eq => Some(binary(test(at, op), And, rest)),
        NotEq => Some(binary(test(at, op), Or, rest)),
        Lt | LtEq => Some(binary(test(at, &Lt), Or, binary(test(at, &Eq), And, rest))),
        Gt | GtEq => Some(binary(test(at, &Gt), Or, binary(test(at, &Eq), And, rest))),
        _ => None,
    };
    (0..last).rev().try_fold(test(last, op), before)
}

fn is_one_positive_field(interval: &str) -> bool {
    !interval.contains('-')
        && interval
            .split(|c: char| !c.is_ascii_digit() && c != '.')
            .filter(|digits| !digits.is_empty())
            .count()
            == 1
}
