//! Other spellings of a query's clauses: `FETCH FIRST`, `TOP`, `MINUS` and `SORT BY`.

use datafusion::common::{Result, plan_err};
use datafusion::sql::sqlparser::ast::{
    BinaryOperator, Expr, Fetch, Function, LimitClause, OrderBy, OrderByExpr, OrderByKind, Query, SelectItem,
    SetExpr, SetOperator, TopQuantity, WindowSpec, WindowType,
};

use super::Rewriter;
use super::unsupported::refuse;
use crate::common::ast::{binary, call, number, position};

impl Rewriter<'_> {
    pub(super) fn limit(&mut self, query: &mut Query) -> Result<()> {
        if let (SetExpr::Select(select), None) = (&mut *query.body, &query.fetch) {
            query.fetch = select.top.take().map(|top| {
                let quantity = top.quantity.map(|quantity| match quantity {
                    TopQuantity::Expr(count) => count,
                    TopQuantity::Constant(count) => number(count as usize),
                });
                Fetch { with_ties: top.with_ties, percent: top.percent, quantity }
            });
        }
        let Some(Fetch { with_ties, percent, quantity }) = query.fetch.take() else { return Ok(()) };
        let count = quantity.unwrap_or_else(|| number(1));
        let none = LimitClause::LimitOffset { limit: None, offset: None, limit_by: Vec::new() };
        match query.limit_clause.get_or_insert(none) {
            _ if percent => refuse("a limit in PERCENT"),
            LimitClause::LimitOffset { limit: None, offset: None, .. } if with_ties => {
                self.budget.spend(&query.body, 1)?;
                keep_ties(query, count)
            }
            _ if with_ties => refuse("WITH TIES beside OFFSET or LIMIT"),
            LimitClause::LimitOffset { limit: limit @ None, .. } => {
                *limit = Some(count);
                Ok(())
            }
            _ => plan_err!("a query has either LIMIT or FETCH FIRST"),
        }
    }
}

/// The rows whose rank is within the count.
fn keep_ties(query: &mut Query, count: Expr) -> Result<()> {
    let Some(OrderBy { kind: OrderByKind::Expressions(keys), .. }) = &query.order_by else {
        return plan_err!("WITH TIES needs an ORDER BY");
    };
    let select = match &mut *query.body {
        SetExpr::Select(select) if select.distinct.is_none() && select.qualify.is_none() => select,
        _ => return refuse("WITH TIES after DISTINCT, QUALIFY or a set operation"),
    };
    let mut order_by = keys.clone();
    for key in &mut order_by {
        let values = select.projection.iter().map_while(|item| match item {
            SelectItem::UnnamedExpr(expr) | SelectItem::ExprWithAlias { expr, .. } => Some(expr),
            _ => None,
        });
        let by_alias = select.projection.iter().find_map(|item| match (item, &key.expr) {
            (SelectItem::ExprWithAlias { expr, alias }, Expr::Identifier(name))
                if alias.value.eq_ignore_ascii_case(&name.value) =>
            {
                Some(expr)
            }
            _ => None,
        });
        key.expr = match position(&key.expr) {
            Some(position) => match values.zip(1..).find(|(_, own)| *own == position) {
                Some((value, _)) => value.clone(),
                None => return plan_err!("with WITH TIES, ORDER BY {position} must name its column"),
            },
            None => by_alias.unwrap_or(&key.expr).clone(),
        };
    }
    let Expr::Function(rank) = call("rank", Vec::new()) else { unreachable!("it is a call") };
    let window = WindowSpec { window_name: None, partition_by: Vec::new(), order_by, window_frame: None };
    let rank = Expr::Function(Function { over: Some(WindowType::WindowSpec(window)), ..rank });
    select.qualify = Some(binary(rank, BinaryOperator::LtEq, count));
    Ok(())
}

#[recursive::recursive]
pub(super) fn minus_as_except(body: &mut SetExpr) {
    if let SetExpr::SetOperation { op, left, right, .. } = body {
        if *op == SetOperator::Minus {
            *op = SetOperator::Except;
        }
        minus_as_except(left);
        minus_as_except(right);
    }
}

/// Spark's clauses ask for an order within each partition, and one partition meets them all.
pub(super) fn sort_all_rows(query: &mut Query) {
    let SetExpr::Select(select) = &mut *query.body else { return };
    select.distribute_by.clear();
    let ascending = |expr| OrderByExpr { expr, options: Default::default(), with_fill: None };
    let keys: Vec<_> = select.cluster_by.drain(..).map(ascending).chain(select.sort_by.drain(..)).collect();
    if !keys.is_empty() {
        query.order_by.get_or_insert(OrderBy { kind: OrderByKind::Expressions(keys), interpolate: None });
    }
}
