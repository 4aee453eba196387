//! Clauses of a query that DataFusion plans with another meaning.

use std::convert::Infallible;
use std::ops::ControlFlow;

use datafusion::common::{Result, not_impl_err, plan_err};
use datafusion::sql::planner::IdentNormalizer;
use datafusion::sql::sqlparser::ast::{
    Distinct, Expr, GroupByExpr, GroupByWithModifier, Ident, OrderBy, OrderByKind, Query, Select, SelectItem,
    SetExpr, SetOperator, SetQuantifier, Statement, VisitMut, VisitorMut,
};

use crate::common::ast::{balanced, call, position, select_all, take};
use crate::repairs::functions::opaque::OPAQUE;

pub(super) fn repair_select(select: &mut Select, names: &IdentNormalizer) -> Result<()> {
    apply_group_modifiers(&mut select.group_by)?;
    for item in &mut select.projection {
        if let SelectItem::Wildcard(options) | SelectItem::QualifiedWildcard(_, options) = item {
            for replaced in options.opt_replace.iter_mut().flat_map(|replace| &mut replace.items) {
                replaced.column_name.value = names.normalize(replaced.column_name.clone());
            }
        }
    }
    let Some(Distinct::On(keys)) = &mut select.distinct else { return Ok(()) };
    for key in keys {
        let Some(position) = position(key) else { continue };
        let before = select.projection.get(..position).unwrap_or_default();
        let has_wildcard = before
            .iter()
            .any(|item| matches!(item, SelectItem::Wildcard(_) | SelectItem::QualifiedWildcard(..)));
        match before.last().filter(|_| !has_wildcard) {
            Some(SelectItem::UnnamedExpr(expr) | SelectItem::ExprWithAlias { expr, .. }) => {
                *key = expr.clone()
            }
            _ => {
                return plan_err!(
                    "DISTINCT ON ({position}) is not the position of an expression in the select list"
                );
            }
        }
    }
    Ok(())
}

/// `ORDER BY (1)` is by the first column.
pub(super) fn unwrap_positions(query: &mut Query) {
    if let Some(OrderBy { kind: OrderByKind::Expressions(keys), .. }) = &mut query.order_by {
        for key in keys {
            if let Expr::Nested(inner) = &mut key.expr
                && position(inner).is_some()
            {
                key.expr = take(inner);
            }
        }
    }
}

/// In `SELECT b.x FROM a, b ORDER BY x` the key is `b.x`. If `a` has an `x` too, the planner finds the name ambiguous,
/// and takes an outer query's `x` instead.
pub(super) fn qualify_sort_keys(query: &mut Query, names: &IdentNormalizer) {
    let (SetExpr::Select(select), Some(OrderBy { kind: OrderByKind::Expressions(keys), .. })) =
        (&*query.body, &mut query.order_by)
    else {
        return;
    };
    for key in keys {
        let Expr::Identifier(name) = &key.expr else { continue };
        let is_it = |other: &Ident| names.normalize(other.clone()) == names.normalize(name.clone());
        let is_its_column =
            |expr: &Expr| matches!(expr, Expr::CompoundIdentifier(parts) if parts.last().is_some_and(is_it));
        let named = select.projection.iter().filter_map(|item| match item {
            SelectItem::UnnamedExpr(expr) if is_its_column(expr) => Some(expr),
            SelectItem::ExprWithAlias { expr, alias } if is_it(alias) => Some(expr),
            _ => None,
        });
        if let [only] = named.collect::<Vec<_>>()[..]
            && is_its_column(only)
            && (select.from.len() > 1 || select.from.iter().any(|from| !from.joins.is_empty()))
        {
            key.expr = only.clone();
        }
    }
}

/// Tells the casts of a recursive step from those that the planner adds, which must lose nothing.
pub(super) fn hide_recursive_casts(query: &mut Query) {
    for table in query.with.iter_mut().filter(|with| with.recursive).flat_map(|with| &mut with.cte_tables) {
        if let SetExpr::SetOperation { right, .. } = &mut *table.query.body
            && let SetExpr::Select(step) = &mut **right
        {
            for item in &mut step.projection {
                if let SelectItem::UnnamedExpr(expr @ (Expr::Cast { .. } | Expr::Nested(_)))
                | SelectItem::ExprWithAlias {
                    expr: expr @ (Expr::Cast { .. } | Expr::Nested(_)), ..
                } = item
                {
                    *expr = call(OPAQUE.name, vec![take(expr)]);
                }
            }
        }
    }
}

fn apply_group_modifiers(group_by: &mut GroupByExpr) -> Result<()> {
    match group_by {
        GroupByExpr::All(modifiers) | GroupByExpr::Expressions(_, modifiers) if modifiers.is_empty() => {}
        GroupByExpr::Expressions(keys, modifiers) => {
            let each = keys.drain(..).map(|key| vec![key]).collect();
            keys.push(match &modifiers[..] {
                [GroupByWithModifier::Rollup] => Expr::Rollup(each),
                [GroupByWithModifier::Cube] => Expr::Cube(each),
                [GroupByWithModifier::GroupingSets(sets)] => sets.clone(),
                [.., last] => return not_impl_err!("GROUP BY … {last} is not supported"),
                [] => unreachable!("the case above has it"),
            });
            modifiers.clear();
        }
        GroupByExpr::All(modifiers) => {
            return not_impl_err!("GROUP BY ALL {} is not supported", modifiers[0]);
        }
    }
    Ok(())
}

/// DataFusion gives the target's types to every `VALUES` within the source, not only to the source itself.
pub(super) fn keep_types_of_inner_values(statement: &mut Statement) {
    let source = match statement {
        Statement::Insert(insert) => insert.source.as_mut(),
        Statement::CreateTable(create) if !create.columns.is_empty() => create.query.as_mut(),
        _ => None,
    };
    if let Some(source) = source.filter(|source| !matches!(*source.body, SetExpr::Values(_))) {
        let ControlFlow::Continue(()) = source.visit(&mut ValuesAsUnion);
    }
}

struct ValuesAsUnion;

impl VisitorMut for ValuesAsUnion {
    type Break = Infallible;

    fn post_visit_query(&mut self, query: &mut Query) -> ControlFlow<Infallible> {
        if let SetExpr::Values(values) = &mut *query.body
            && !values.rows.is_empty()
        {
            let cell = |(expr, number): (&Expr, usize)| SelectItem::ExprWithAlias {
                expr: expr.clone(),
                alias: Ident::new(format!("column{number}")),
            };
            let empty = select_all();
            let rows = values.rows.iter().map(|row| {
                SetExpr::Select(Box::new(Select {
                    projection: row.iter().zip(1..).map(cell).collect(),
                    ..empty.clone()
                }))
            });
            let union = |left, right| SetExpr::SetOperation {
                left: Box::new(left),
                op: SetOperator::Union,
                set_quantifier: SetQuantifier::All,
                right: Box::new(right),
            };
            *query.body = balanced(rows.collect(), &union);
        }
        ControlFlow::Continue(())
    }
}
