//! The share of rows that a predicate keeps. Footers hold no histogram, so values count as evenly spread.

use std::collections::BTreeMap;

use datafusion::logical_expr::Operator;
use datafusion::physical_expr::expressions::{
    BinaryExpr, InListExpr, IsNotNullExpr, IsNullExpr, LikeExpr, Literal, NotExpr,
};
use datafusion::physical_expr::split_conjunction;

use super::estimate::{Values, number};
use super::expressions::{Expr, position};
use crate::repairs::compared_float;

/// An equality, a pattern or a test for NULL, where nothing is known of the column.
const EQUALITY_SELECTIVITY: f64 = 0.1;
/// Codes such as 200, 404 and 500 are far fewer than their range suggests.
const RAREST_REPEATED_VALUE: f64 = 0.01;
const INEQUALITY_SELECTIVITY: f64 = 0.4;
const DEFAULT_SELECTIVITY: f64 = 0.5;

pub(super) fn kept_by(predicate: &Expr, columns: &[Values]) -> f64 {
    // Two bounds on one column are not independent.
    let mut bounds = BTreeMap::<usize, (f64, f64)>::new();
    let mut share = 1.0;
    for part in split_conjunction(predicate) {
        match bound(part).and_then(|(position, bound)| Some((position, bound, columns[position].range?))) {
            Some((position, (from, to), range)) => {
                let so_far = bounds.entry(position).or_insert(range);
                *so_far = (so_far.0.max(from), so_far.1.min(to));
            }
            None => share *= kept_by_one(part, columns),
        }
    }
    bounds.into_iter().map(|(position, bounds)| within(bounds, &columns[position])).product::<f64>() * share
}

/// The column and the interval of `x < 5` and its like.
fn bound(test: &Expr) -> Option<(usize, (f64, f64))> {
    let test = test.downcast_ref::<BinaryExpr>()?;
    let limit = number(test.right().downcast_ref::<Literal>()?.value())?;
    let interval = match test.op() {
        Operator::Lt | Operator::LtEq => (f64::NEG_INFINITY, limit),
        Operator::Gt | Operator::GtEq => (limit, f64::INFINITY),
        _ => return None,
    };
    Some((position(compared_float(test.left()).unwrap_or(test.left()))?, interval))
}

fn within((from, to): (f64, f64), column: &Values) -> f64 {
    let (least, most) = column.range.expect("only a column with a range is bounded");
    let spread = if most > least { (to - from).max(0.0) / (most - least) } else { 1.0 };
    (spread + 1.0 / column.max_distinct()).min(1.0)
}

fn kept_by_one(test: &Expr, columns: &[Values]) -> f64 {
    let unless = |negated: bool, share: f64| if negated { 1.0 - share } else { share };
    let one_value = |of: &Expr| match position(of).map(|position| columns[position]) {
        Some(values @ Values { distinct: Some(distinct), .. }) if values.is_nearly_unique() => 1.0 / distinct,
        Some(Values { distinct: Some(distinct), .. }) => (1.0 / distinct).max(RAREST_REPEATED_VALUE),
        _ => EQUALITY_SELECTIVITY,
    };
    if let Some(binary) = test.downcast_ref::<BinaryExpr>() {
        let dropped = |side| 1.0 - kept_by(side, columns);
        match binary.op() {
            Operator::Or => 1.0 - dropped(binary.left()) * dropped(binary.right()),
            op @ (Operator::Eq | Operator::NotEq) if binary.right().is::<Literal>() => {
                unless(*op == Operator::NotEq, one_value(binary.left()))
            }
            Operator::Lt | Operator::LtEq | Operator::Gt | Operator::GtEq => INEQUALITY_SELECTIVITY,
            _ => DEFAULT_SELECTIVITY,
        }
    } else if let Some(list) = test.downcast_ref::<InListExpr>() {
        unless(list.negated(), 1.0 - (1.0 - one_value(list.expr())).powf(list.list().len() as f64))
    } else if let Some(like) = test.downcast_ref::<LikeExpr>() {
        unless(like.negated(), EQUALITY_SELECTIVITY)
    } else if let Some(not) = test.downcast_ref::<NotExpr>() {
        (1.0 - kept_by(not.arg(), columns)).max(EQUALITY_SELECTIVITY)
    } else if test.is::<IsNullExpr>() || test.is::<IsNotNullExpr>() {
        unless(test.is::<IsNotNullExpr>(), EQUALITY_SELECTIVITY)
    } else {
        DEFAULT_SELECTIVITY
    }
}

#[cfg(test)]
mod tests {
    use datafusion::arrow::datatypes::{DataType, Field, Schema};
    use datafusion::common::DFSchema;
    use datafusion::prelude::SessionContext;

    use super::*;

    #[test]
    fn predicates_keep_their_share() {
        let fields = [("id", DataType::Int64), ("code", DataType::Int64), ("name", DataType::Utf8)];
        let schema = Schema::new(fields.map(|(name, kind)| Field::new(name, kind, true)).to_vec());
        let (schema, context) = (DFSchema::try_from(schema).unwrap(), SessionContext::new());
        let whole =
            |most: f64| Values { distinct: Some(most), range: Some((1.0, most)), ..Values::unknown(1e4) };
        let columns = [whole(1e4), whole(500.0), Values::unknown(1e4)];
        for (sql, expected) in [
            ("id = 7", 0.0001),
            ("code = 404", 0.01),
            ("id > 4000 AND id <= 5000", 0.1),
            ("id > 20000", 0.0001),
            ("id <= 5000 AND name = 'a'", 0.05),
            ("name = 'a' OR name = 'b'", 0.19),
            ("name NOT LIKE 'a%'", 0.9),
        ] {
            let logical = context.parse_sql_expr(sql, &schema).unwrap();
            let kept = kept_by(&context.create_physical_expr(logical, &schema).unwrap(), &columns);
            assert!((kept / expected - 1.0).abs() < 0.01, "{sql} keeps {kept}");
        }
    }
}
