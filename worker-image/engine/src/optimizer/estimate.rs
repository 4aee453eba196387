//! How many rows a plan gives, from the row counts and ranges in its files' footers.

use datafusion::arrow::datatypes::{DataType, Schema};
use datafusion::common::stats::Precision;
use datafusion::common::{ColumnStatistics, JoinSide, JoinType, ScalarValue};
use datafusion::physical_expr::utils::collect_columns;
use datafusion::physical_plan::aggregates::AggregateExec;
use datafusion::physical_plan::execution_plan::CardinalityEffect;
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::joins::HashJoinExec;
use datafusion::physical_plan::joins::utils::build_join_schema;
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::statistics::{StatisticsArgs, StatisticsContext};
use datafusion::physical_plan::union::UnionExec;

use super::Plan;
use super::expressions::{Expr, position};
use super::selectivity::kept_by;
use crate::tables::row_filter::RowFilterExec;

/// The share of pairs that pass a join's condition, apart from its keys.
pub(super) const JOIN_FILTER_SELECTIVITY: f64 = 0.5;
/// Assume that an anti join keeps some rows even if all keys seem to match, or the query would be pointless.
const MIN_UNMATCHED_SHARE: f64 = 0.25;
/// A column of single letters is a flag or a state.
const FLAG_VALUES: f64 = 3.0;
/// A table is taken for a dimension if it is joined to so many times its rows.
const FACTS_PER_DIMENSION_ROW: f64 = 4.0;
/// The assumed width of a variable-length value: a string view and a short text.
const VARIABLE_WIDTH: usize = 32;

#[derive(Clone, Debug)]
pub(super) struct Estimate {
    pub rows: f64,
    /// The rows that all of its scans read.
    pub scanned: f64,
    pub columns: Vec<Values>,
}

/// A column as it is in its table, before any filter.
#[derive(Clone, Copy, Debug)]
pub(super) struct Values {
    pub table_rows: f64,
    /// The only figure that a filter changes.
    pub kept_rows: f64,
    pub distinct: Option<f64>,
    pub range: Option<(f64, f64)>,
    /// How many values its range allows or, for an expression, the ranges of its columns. `distinct` may be too low,
    /// since a footer counts each row group alone.
    pub possible: Option<f64>,
}

type Groups = fn(&Expr, &Estimate) -> f64;

impl Values {
    pub fn unknown(table_rows: f64) -> Self {
        Self { table_rows, kept_rows: table_rows, distinct: None, range: None, possible: None }
    }

    fn from_statistics(column: &ColumnStatistics, kind: &DataType, table_rows: f64) -> Self {
        let [least, most] =
            [&column.min_value, &column.max_value].map(|end| end.get_value().and_then(number));
        let range = least.zip(most).filter(|(least, most)| least <= most);
        let is_whole = kind.is_integer() || *kind == DataType::Date32;
        let possible = range.filter(|_| is_whole).map(|(least, most)| most - least + 1.0);
        let counted = column.distinct_count.get_value().map(|count| *count as f64);
        let letter = |end: &Precision<ScalarValue>| Some(end.get_value()?.try_as_str()??.len() == 1);
        let is_flag = letter(&column.min_value) == Some(true) && letter(&column.max_value) == Some(true);
        let distinct = counted.or(possible).or(is_flag.then_some(FLAG_VALUES));
        Self {
            range,
            possible,
            distinct: distinct.map(|count| count.clamp(1.0, table_rows)),
            ..Self::unknown(table_rows)
        }
    }

    pub fn is_nearly_unique(&self) -> bool {
        self.max_distinct() * 2.0 > self.table_rows
    }

    pub fn max_distinct(&self) -> f64 {
        self.distinct.unwrap_or(self.table_rows)
    }
}

pub(super) fn number(value: &ScalarValue) -> Option<f64> {
    let value = match value.data_type() {
        kind if kind.is_numeric() => value.clone(),
        kind if kind.is_temporal() => value.cast_to(&DataType::Int64).ok()?,
        _ => return None,
    };
    f64::try_from(value.cast_to(&DataType::Float64).ok()?).ok().filter(|number| number.is_finite())
}

pub(super) fn width(kind: &DataType) -> f64 {
    kind.primitive_width().unwrap_or(VARIABLE_WIDTH) as f64
}

pub(super) fn row_width(schema: &Schema) -> f64 {
    schema.fields().iter().map(|field| width(field.data_type())).sum()
}

/// How many values columns that are joined to each other draw on. Of those that are nearly unique, the one that fills
/// its range the least is taken for the primary key.
pub(super) fn shared_values(columns: &[Values]) -> f64 {
    let fewest = columns.iter().map(Values::max_distinct).fold(f64::INFINITY, f64::min);
    let (mut least, mut most, mut density) = (f64::INFINITY, f64::NEG_INFINITY, 1.0_f64);
    for column in columns {
        let (Some((from, to)), Some(distinct)) = (column.range, column.distinct) else { return fewest };
        (least, most) = (least.min(from), most.max(to));
        if column.is_nearly_unique() {
            density = density.min(distinct / (to - from + 1.0));
        }
    }
    // One stray value, such as 99991231 among dates, stretches a range without end.
    let plenty = columns.iter().map(Values::max_distinct).fold(0.0, f64::max);
    let in_range = ((most - least + 1.0) * density).clamp(fewest, plenty);
    // A calendar spans far more days than its facts do, and a filter on it is likely to pick among those.
    let in_use = |column: &Values| match column.is_nearly_unique() {
        true => column.kept_rows,
        false => column.possible.unwrap_or(f64::INFINITY),
    };
    match columns.iter().all(Values::is_nearly_unique) {
        true => in_range,
        false => in_range.min(columns.iter().map(in_use).fold(1.0, f64::max)),
    }
}

/// The same for a key of several columns, which has no more values than the smaller table has rows.
pub(super) fn shared_keys(keys: &[[Values; 2]]) -> f64 {
    let each = || keys.iter().map(|pair| shared_values(pair));
    let [left, right] = [0, 1].map(|side| keys.iter().map(|pair| pair[side].table_rows).fold(1.0, f64::max));
    each().product::<f64>().min(left.min(right)).max(each().fold(1.0, f64::max))
}

/// The share of one side's rows that find a partner among `other_rows`.
pub(super) fn matched(keys: &[[Values; 2]], other_rows: f64) -> f64 {
    (other_rows / shared_keys(keys)).min(1.0)
}

pub(super) fn unmatched(matched: f64) -> f64 {
    (1.0 - matched).max(MIN_UNMATCHED_SHARE)
}

/// `None` if the size of any input is unknown.
pub(super) fn estimate(plan: &Plan) -> Option<Estimate> {
    estimate_with(plan, |key, input| input.values(key).max_distinct())
}

/// The same, with the groups that an aggregate is likely to have in place of the most that it can have.
pub(super) fn likely(plan: &Plan) -> Option<Estimate> {
    estimate_with(plan, likely_groups)
}

fn likely_groups(key: &Expr, input: &Estimate) -> f64 {
    match input.values(key) {
        // A text of a dimension, such as a brand, repeats. One of the facts, such as a URL, may not.
        Values { distinct: None, possible: None, table_rows, .. }
            if table_rows * FACTS_PER_DIMENSION_ROW <= input.rows =>
        {
            table_rows.sqrt()
        }
        values => values.possible.unwrap_or(values.max_distinct()).min(values.table_rows),
    }
}

/// `groups` gives the number of values of an aggregate's key.
fn estimate_with(plan: &Plan, groups: Groups) -> Option<Estimate> {
    let estimate = |input: &Plan| estimate_with(input, groups);
    if let Some(join) = plan.downcast_ref::<HashJoinExec>() {
        return Some(of_join(join, estimate(join.left())?, estimate(join.right())?));
    }
    if plan.is::<UnionExec>() {
        let inputs: Vec<_> = plan.children().into_iter().map(estimate).collect::<Option<_>>()?;
        let rows = inputs.iter().map(|input| input.rows).sum();
        let columns = vec![Values::unknown(rows); plan.schema().fields().len()];
        return Some(Estimate { rows, scanned: inputs.iter().map(|input| input.scanned).sum(), columns });
    }
    let adds_no_rows =
        matches!(plan.cardinality_effect(), CardinalityEffect::Equal | CardinalityEffect::LowerEqual);
    // A plan that depended on the values of hidden rows would leak them.
    match plan.children().first().filter(|_| adds_no_rows && !plan.is::<RowFilterExec>()) {
        Some(input) => Some(above(plan, &input.schema(), estimate(input)?, groups)),
        None => of_source(plan),
    }
}

fn of_source(plan: &Plan) -> Option<Estimate> {
    let statistics = StatisticsContext::new().compute(plan.as_ref(), &StatisticsArgs::new()).ok()?;
    let (rows, schema) = ((*statistics.num_rows.get_value()? as f64).max(1.0), plan.schema());
    let columns = statistics.column_statistics.iter().zip(schema.fields());
    let columns = columns.map(|(column, field)| Values::from_statistics(column, field.data_type(), rows));
    Some(Estimate { rows, scanned: rows, columns: columns.collect() })
}

fn above(plan: &Plan, input_schema: &Schema, input: Estimate, groups: Groups) -> Estimate {
    let mut rows = input.rows;
    let mut columns = if let Some(filter) = plan.downcast_ref::<FilterExec>() {
        rows *= kept_by(filter.predicate(), &input.columns);
        let kept = |column: &Values| Values { kept_rows: column.kept_rows.min(rows), ..*column };
        projected(input.columns.iter().map(kept).collect(), filter.projection().as_deref())
    } else if let Some(projection) = plan.downcast_ref::<ProjectionExec>() {
        projection.expr().iter().map(|column| input.values(&column.expr)).collect()
    } else if let Some(aggregate) = plan.downcast_ref::<AggregateExec>() {
        let keys = aggregate.group_expr().expr().iter().map(|(key, _)| key);
        rows = rows.min(keys.clone().map(|key| groups(key, &input)).product());
        keys.map(|key| input.values(key)).collect()
    } else if plan.schema().fields().starts_with(input_schema.fields()) {
        input.columns
    } else {
        Vec::new()
    };
    rows = rows.min(plan.fetch().map_or(f64::INFINITY, |most| most as f64)).max(1.0);
    columns.resize(plan.schema().fields().len(), Values::unknown(rows));
    Estimate { rows, scanned: input.scanned, columns }
}

impl Estimate {
    pub fn values(&self, expr: &Expr) -> Values {
        position(expr).map_or_else(|| self.computed(expr), |position| self.columns[position])
    }

    fn computed(&self, expr: &Expr) -> Values {
        let operands = collect_columns(expr).into_iter();
        let combinations = |values: &Values| values.possible.or(values.distinct);
        let possible = operands.map(|operand| combinations(self.columns.get(operand.index())?)).product();
        Values { possible, ..Values::unknown(self.rows) }
    }
}

fn key_values(join: &HashJoinExec, left: &Estimate, right: &Estimate) -> Vec<[Values; 2]> {
    join.on().iter().map(|(left_key, right_key)| [left.values(left_key), right.values(right_key)]).collect()
}

fn of_join(join: &HashJoinExec, left: Estimate, right: Estimate) -> Estimate {
    let keys = key_values(join, &left, &right);
    let passed = if join.filter().is_some() { JOIN_FILTER_SELECTIVITY } else { 1.0 };
    let pairs = left.rows * right.rows / shared_keys(&keys) * passed;
    let [left_matched, right_matched] = [right.rows, left.rows].map(|other| matched(&keys, other * passed));
    let rows = match join.join_type() {
        JoinType::Inner => pairs,
        JoinType::Left => pairs.max(left.rows),
        JoinType::Right => pairs.max(right.rows),
        JoinType::Full => pairs.max(left.rows).max(right.rows),
        JoinType::LeftSemi => left.rows * left_matched,
        JoinType::RightSemi => right.rows * right_matched,
        JoinType::LeftAnti => left.rows * unmatched(left_matched),
        JoinType::RightAnti => right.rows * unmatched(right_matched),
        JoinType::LeftMark => left.rows,
        JoinType::RightMark => right.rows,
    }
    .max(1.0);
    let values = |origin: Option<(usize, usize)>| {
        origin.map_or(Values::unknown(rows), |(side, position)| [&left, &right][side].columns[position])
    };
    let columns = origins(join).into_iter().map(values).collect();
    Estimate { rows, scanned: left.scanned + right.scanned, columns }
}

/// For each column of a join, its side and its position there. A mark has neither.
pub(super) fn origins(join: &HashJoinExec) -> Vec<Option<(usize, usize)>> {
    let (_, columns) = build_join_schema(&join.left().schema(), &join.right().schema(), join.join_type());
    let origins = columns.iter().map(|column| match column.side {
        JoinSide::Left => Some((0, column.index)),
        JoinSide::Right => Some((1, column.index)),
        JoinSide::None => None,
    });
    projected(origins.collect(), join.projection.as_deref())
}

fn projected<T: Copy>(all: Vec<T>, projection: Option<&[usize]>) -> Vec<T> {
    projection.map_or_else(|| all.clone(), |kept| kept.iter().map(|position| all[*position]).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn whole(table_rows: f64, most: f64) -> Values {
        Values {
            distinct: Some(most.min(table_rows)),
            range: Some((1.0, most)),
            possible: Some(most),
            ..Values::unknown(table_rows)
        }
    }

    #[test]
    fn a_foreign_key_draws_on_the_values_of_its_primary_key() {
        let (sparse_key, its_references) = (whole(250.0, 1000.0), whole(1000.0, 1000.0));
        assert_eq!(shared_values(&[sparse_key, its_references]), 250.0);
        let (calendar, a_few_of_its_days) = (whole(1000.0, 1000.0), whole(1e6, 10.0));
        assert_eq!(shared_values(&[calendar, a_few_of_its_days]), 1000.0);
        let counted_by_row_group = Values { distinct: Some(20.0), ..whole(1e6, 500.0) };
        assert_eq!(shared_values(&[calendar, counted_by_row_group]), 1000.0);
        let one_year = Values { kept_rows: 365.0, ..calendar };
        assert_eq!(shared_values(&[one_year, counted_by_row_group]), 500.0);
        assert_eq!(shared_values(&[Values::unknown(20.0), Values::unknown(1e6)]), 20.0);
    }

    #[test]
    fn a_key_of_two_columns_has_no_more_values_than_its_table_has_rows() {
        let pair = |most| [whole(800.0, most), whole(6000.0, most)];
        assert_eq!(shared_keys(&[pair(200.0), pair(100.0)]), 800.0);
        assert_eq!(shared_keys(&[pair(20.0), pair(10.0)]), 200.0);
    }
}
