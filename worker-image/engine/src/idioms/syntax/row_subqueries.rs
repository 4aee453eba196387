//! `(a, b) IN (SELECT …)`, and a row that is compared with a subquery's one row.

use datafusion::common::Result;
use datafusion::sql::sqlparser::ast::{
    BinaryOperator, Expr, Ident, Query, Select, SelectItem, SetExpr, UnaryOperator,
};

use super::Rewriter;
use super::unsupported::refuse;
use crate::common::ast::{alias, all_from, balanced, binary, derived, is_random, number, query_of};
use crate::idioms::macros::template;

const UNKNOWN_OR_TRUE: &str =
    "CASE WHEN is_found THEN true WHEN may_match_null OR null_may_match THEN NULL ELSE false END";

/// A subquery under names that no column of the query around it has.
struct Rows<'a> {
    query: &'a Query,
    columns: Vec<Expr>,
}

impl<'a> Rows<'a> {
    fn new(query: &'a Query, width: usize) -> Self {
        Self { query, columns: (0..width).map(|at| Expr::Identifier(Self::name(at))).collect() }
    }

    fn name(position: usize) -> Ident {
        Ident::new(format!("__item_{position}"))
    }

    fn select(&self, item: Expr, selection: Option<Expr>) -> Box<Query> {
        let names = alias(Ident::new("__rows"), (0..self.columns.len()).map(Self::name));
        let SetExpr::Select(all) = all_from(derived(self.query.clone(), Some(names))) else {
            unreachable!("it is a SELECT")
        };
        let select = Select { projection: vec![SelectItem::UnnamedExpr(item)], selection, ..*all };
        Box::new(query_of(SetExpr::Select(Box::new(select))))
    }

    fn exists(&self, conditions: impl IntoIterator<Item = Expr>) -> Expr {
        let all = balanced(conditions.into_iter().collect(), &|a, b| binary(a, BinaryOperator::And, b));
        Expr::Exists { subquery: self.select(number(1), Some(all)), negated: false }
    }

    fn equalities(&self, row: &[Expr]) -> impl Iterator<Item = Expr> {
        row.iter().zip(&self.columns).map(|(own, item)| binary(own.clone(), BinaryOperator::Eq, item.clone()))
    }
}

fn has_null(row: &[Expr]) -> Expr {
    let tests = row.iter().map(|column| Expr::IsNull(Box::new(column.clone())));
    balanced(tests.collect(), &|a, b| binary(a, BinaryOperator::Or, b))
}

/// The row, the subquery, and whether the test is negated.
fn as_search(expr: &Expr) -> Option<(&[Expr], &Query, bool)> {
    let (row, query, is_negated) = match expr {
        Expr::InSubquery { expr: row, subquery, negated } => (row, subquery, *negated),
        Expr::AnyOp { left, compare_op: BinaryOperator::Eq, right, .. }
            if let Expr::Subquery(query) = &**right =>
        {
            (left, query, false)
        }
        Expr::AllOp { left, compare_op: BinaryOperator::NotEq, right }
            if let Expr::Subquery(query) = &**right =>
        {
            (left, query, true)
        }
        _ => return None,
    };
    match &**row {
        Expr::Tuple(row) if !row.is_empty() && !has_one_column(query) => Some((row, query, is_negated)),
        _ => None,
    }
}

/// Its one column may be a struct, which DataFusion compares with a row.
fn has_one_column(query: &Query) -> bool {
    let items = query.body.as_select().map(|select| &select.projection[..]);
    matches!(items, Some([SelectItem::UnnamedExpr(_) | SelectItem::ExprWithAlias { .. }]))
}

impl Rewriter<'_> {
    /// Where NULL is as good as false, one search is enough.
    pub(super) fn rows_in_filter(&mut self, condition: &mut Expr) -> Result<()> {
        let mut pending = vec![condition];
        while let Some(part) = pending.pop() {
            if let Some((row, query, false)) = as_search(part) {
                let rows = Rows::new(query, row.len());
                *part = rows.exists(rows.equalities(row));
            } else if let Expr::Nested(inner) = part {
                pending.push(inner);
            } else if let Expr::BinaryOp { left, op: BinaryOperator::And | BinaryOperator::Or, right } = part
            {
                pending.extend([&mut **left, &mut **right]);
            }
        }
        Ok(())
    }

    pub(super) fn row_subquery(&mut self, expr: &Expr) -> Result<Option<Expr>> {
        if let Expr::BinaryOp { left, op, right } = expr
            && let (Expr::Tuple(row), Expr::Subquery(query)) = (&**left, &**right)
            && !has_one_column(query)
        {
            self.copy(expr, row.len())?;
            let rows = Rows::new(query, row.len());
            let items = rows.columns.iter().map(|item| Expr::Subquery(rows.select(item.clone(), None)));
            return Ok(Some(binary(Expr::Tuple(row.clone()), op.clone(), Expr::Tuple(items.collect()))));
        }
        let Some((row, query, is_negated)) = as_search(expr) else { return Ok(None) };
        self.copy(expr, 3)?;
        let rows = Rows::new(query, row.len());
        let may_match = || rows.equalities(row).map(|equality| Expr::IsNotFalse(Box::new(equality)));
        // An equality is a key of the join, so only the outer rows that have a NULL meet every row of the subquery.
        let key = template(
            "own = qc_opaque(true, item)",
            [("own", has_null(row)), ("item", has_null(&rows.columns))],
            self.state,
        )?;
        let searches = [
            ("is_found", rows.exists(rows.equalities(row))),
            ("may_match_null", rows.exists(may_match().chain([has_null(&rows.columns)]))),
            ("null_may_match", rows.exists(may_match().chain([key]))),
        ];
        let found = template(UNKNOWN_OR_TRUE, searches, self.state)?;
        Ok(Some(if is_negated {
            Expr::UnaryOp { op: UnaryOperator::Not, expr: Box::new(found) }
        } else {
            found
        }))
    }

    fn copy(&mut self, expr: &Expr, copies: usize) -> Result<()> {
        if is_random(expr) {
            return refuse("a random value in a comparison of a row with a subquery");
        }
        self.budget.spend(expr, copies)
    }
}
