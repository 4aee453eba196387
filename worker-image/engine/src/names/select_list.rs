//! Writes a `SELECT` out, so that DataFusion finds each name and gives no two expressions the same one.

use std::collections::{HashMap, HashSet};

use datafusion::arrow::datatypes::DataType;
use datafusion::common::{Result, plan_err};
use datafusion::sql::sqlparser::ast::{
    Distinct, Expr, GroupByExpr, Ident, OrderBy, OrderByExpr, OrderByKind, Select, SelectItem,
    SelectItemQualifiedWildcardKind, VisitMut,
};

use super::column_sets::{column_set, members};
use super::lookup::{Alias, Resolver};
use super::shared_columns::{Columns, Visible};
use crate::common::ast::{
    any_expression, call, field_of, last_name, number, own_expressions, position, quoted, take, text,
};

/// The name that each result column should have, where the `SELECT` has had to give it another.
pub(super) type Renamed = Vec<Option<String>>;

impl Resolver<'_> {
    pub fn write_out(&self, select: &mut Select, order_by: &mut Option<OrderBy>) -> Result<Renamed> {
        let (mut items, mut aliases) = (Vec::new(), Vec::<Alias>::new());
        let written =
            std::mem::take(&mut select.projection).into_iter().map(|item| self.for_each_column(item));
        for mut item in written.collect::<Result<Vec<_>>>()?.into_iter().flatten() {
            let name = self.name_after_resolving(&item, &aliases)?;
            self.resolve(&mut item, &aliases)?;
            match (item, name) {
                (SelectItem::UnnamedExpr(expr), Some(name)) => {
                    items.push(SelectItem::ExprWithAlias { expr, alias: quoted(&name) });
                }
                (SelectItem::ExprWithAlias { expr, alias }, _) => {
                    aliases.push((self.context.normalize_ident(alias.clone()), expr.clone()));
                    items.push(SelectItem::ExprWithAlias { expr, alias });
                }
                (item, _) => items.extend(self.expand(item)?),
            }
        }
        select.projection = items;
        self.resolve(&mut select.selection, &aliases)?;
        self.with_aliases(&mut select.group_by, &aliases)?;
        self.with_aliases(&mut select.having, &aliases)?;
        self.with_aliases(&mut select.qualify, &aliases)?;
        if let Some(Distinct::On(keys)) = &mut select.distinct {
            keys.iter_mut().try_for_each(|key| self.sort_key(key, &select.projection, &aliases))?;
        }
        if let Some(order_by) = order_by {
            self.order_by_all(order_by, select.projection.len())?;
            if let OrderByKind::Expressions(keys) = &mut order_by.kind {
                for key in keys {
                    self.sort_key(&mut key.expr, &select.projection, &aliases)?;
                    if select.distinct == Some(Distinct::Distinct) {
                        by_position(&mut key.expr, &select.projection);
                    }
                    name_sorted_item(&key.expr, &mut select.projection);
                }
            }
        }
        let renamed = self.name_apart(&mut select.projection);
        tell_casts_apart(select, order_by)?;
        Ok(renamed)
    }

    /// DuckDB's `max(COLUMNS(*))` and `COLUMNS('regex')` are an item for each column.
    fn for_each_column(&self, item: SelectItem) -> Result<Vec<SelectItem>> {
        let SelectItem::UnnamedExpr(mut expr) = item.clone() else { return Ok(vec![item]) };
        let mut patterns = HashSet::new();
        own_expressions(&mut expr, |part| {
            patterns.extend(column_set(part).cloned());
            Ok(())
        })?;
        let own: Vec<_> = self.scopes.last().into_iter().flat_map(|scope| &scope.visible).collect();
        let chosen = match &Vec::from_iter(patterns)[..] {
            [] => return Ok(vec![item]),
            [only] => members(only, &Vec::from_iter(own.iter().map(|column| column.name.as_str())))?,
            _ => return plan_err!("an expression can have only one COLUMNS"),
        };
        let each = |column: &Visible| {
            let mut expr = expr.clone();
            own_expressions(&mut expr, |part| {
                if column_set(part).is_some() {
                    *part = column.value.clone();
                }
                Ok(())
            })?;
            Ok(SelectItem::ExprWithAlias { expr, alias: quoted(&column.name) })
        };
        chosen.into_iter().map(|at| each(own[at])).collect()
    }

    /// What an item must be called, where DataFusion would call it something else.
    fn name_after_resolving(&self, item: &SelectItem, aliases: &[Alias]) -> Result<Option<String>> {
        let parts = match item {
            SelectItem::UnnamedExpr(Expr::Identifier(name)) => std::slice::from_ref(name),
            SelectItem::UnnamedExpr(Expr::CompoundIdentifier(parts)) => parts,
            // DataFusion would name it after its inner column, or just `<subquery>`.
            SelectItem::UnnamedExpr(expr) if any_expression(expr, is_subquery) => {
                return Ok(Some("subquery".to_owned()));
            }
            _ => return Ok(None),
        };
        let last = &parts[parts.len() - 1];
        Ok(match self.find(parts, aliases)? {
            Some((value, _)) if last_name(&value).is_none_or(|own| !self.is_exactly(last, &own.value)) => {
                Some(self.context.normalize_ident(last.clone()))
            }
            _ => None,
        })
    }

    /// `table.*` and `struct.*`.
    fn expand(&self, item: SelectItem) -> Result<Vec<SelectItem>> {
        let SelectItem::QualifiedWildcard(SelectItemQualifiedWildcardKind::ObjectName(name), options) = &item
        else {
            return Ok(vec![item]);
        };
        let parts: Vec<_> = name.0.iter().filter_map(|part| part.as_ident().cloned()).collect();
        let own = self.scopes.last().map_or(&[][..], |scope| &scope.all);
        let mut columns: Vec<_> =
            own.iter().filter(|column| self.is_table_of(&parts, column)).cloned().collect();
        if columns.is_empty() {
            let Some((value, DataType::Struct(fields))) = self.find(&parts, &[])? else {
                return Ok(vec![item]);
            };
            let column =
                |name: &String, kind: &DataType| Visible::new(name, field_of(value.clone(), name), kind);
            columns = fields.iter().map(|field| column(field.name(), field.data_type())).collect();
        }
        Columns(self.context).wildcard(options.clone(), &columns)
    }

    /// Here a result column goes before a table's column of its name.
    fn sort_key(&self, key: &mut Expr, items: &[SelectItem], aliases: &[Alias]) -> Result<()> {
        let named: Vec<_> = items.iter().filter_map(|item| self.as_named(item)).collect();
        if let Expr::Identifier(name) = key
            && let Some((_, value)) = self.pick(name, &named, |(name, _)| name)
        {
            *key = value.clone();
            return Ok(());
        }
        self.resolve(key, aliases)
    }

    /// The name of an item that has one, and how a sort refers to it.
    fn as_named(&self, item: &SelectItem) -> Option<Alias> {
        match item {
            SelectItem::ExprWithAlias { alias, .. } => {
                let name = self.context.normalize_ident(alias.clone());
                Some((name.clone(), Expr::Identifier(quoted(&name))))
            }
            SelectItem::UnnamedExpr(expr) => {
                Some((self.context.normalize_ident(last_name(expr)?.clone()), expr.clone()))
            }
            _ => None,
        }
    }

    fn order_by_all(&self, order_by: &mut OrderBy, width: usize) -> Result<()> {
        let options = match &order_by.kind {
            OrderByKind::All(options) => *options,
            OrderByKind::Expressions(keys) => match &keys[..] {
                [OrderByExpr { expr: Expr::Identifier(name), options, .. }]
                    if self.may_be(name, "all") && self.find(std::slice::from_ref(name), &[])?.is_none() =>
                {
                    *options
                }
                _ => return Ok(()),
            },
        };
        let key = |position| OrderByExpr { expr: number(position), options, with_fill: None };
        order_by.kind = OrderByKind::Expressions((1..=width).map(key).collect());
        Ok(())
    }

    /// Of items with one name, a column keeps it, or else the first, since the other clauses may use it.
    fn name_apart(&self, items: &mut [SelectItem]) -> Renamed {
        let name = |item: &SelectItem| match item {
            SelectItem::UnnamedExpr(expr) => {
                let bare = without_casts(expr);
                last_name(&bare)
                    .map_or_else(|| bare.to_string(), |name| self.context.normalize_ident(name.clone()))
            }
            other => self.as_named(other).map_or_else(|| other.to_string(), |(name, _)| name),
        };
        let mut by_name = HashMap::<_, Vec<_>>::new();
        items.iter().enumerate().for_each(|(at, item)| by_name.entry(name(item)).or_default().push(at));
        let mut renamed = vec![None; items.len()];
        for (name, same) in by_name.into_iter().filter(|(_, same)| same.len() > 1) {
            let is_column = |at: &usize| matches!(&items[*at], SelectItem::UnnamedExpr(expr) if last_name(expr).is_some());
            let keeper = same.iter().copied().find(is_column).unwrap_or(same[0]);
            for at in same {
                if let SelectItem::UnnamedExpr(expr) | SelectItem::ExprWithAlias { expr, .. } = &mut items[at]
                    && at != keeper
                {
                    items[at] = SelectItem::ExprWithAlias {
                        expr: take(expr),
                        alias: quoted(&format!("{name}:{at}")),
                    };
                }
                renamed[at] = Some(name.clone());
            }
        }
        renamed
    }
}

fn is_subquery(expr: &Expr) -> bool {
    matches!(expr, Expr::Subquery(_) | Expr::InSubquery { .. } | Expr::Exists { .. })
}

/// After `DISTINCT`, DataFusion does not find a sort key among the items that have an alias.
fn by_position(key: &mut Expr, items: &[SelectItem]) {
    let is_it = |item: &SelectItem| matches!(item, SelectItem::ExprWithAlias { expr, .. } if expr == key);
    if let Some(at) = items.iter().position(is_it).filter(|_| position(key).is_none()) {
        *key = number(at + 1);
    }
}

/// DataFusion sorts by an expression over an aggregate only if it has an alias.
fn name_sorted_item(key: &Expr, items: &mut [SelectItem]) {
    if let Some(item) = position(key).and_then(|position| items.get_mut(position.checked_sub(1)?))
        && let SelectItem::UnnamedExpr(expr) = item
        && last_name(&without_casts(expr)).is_none()
    {
        let mut shown = expr.clone();
        let _ = own_expressions(&mut shown, |part| {
            if let Some(name) = last_name(part) {
                *part = Expr::Identifier(Ident::new(&name.value));
            }
            Ok(())
        });
        *item = SelectItem::ExprWithAlias { alias: quoted(&shown.to_string()), expr: take(expr) };
    }
}

/// The name that DataFusion gives an expression leaves out its casts.
fn without_casts(expr: &Expr) -> Expr {
    let mut bare = expr.clone();
    let _ = own_expressions(&mut bare, |part| {
        if let Expr::Cast { expr: inner, .. } | Expr::Nested(inner) = part {
            *part = take(inner);
        }
        Ok(())
    });
    bare
}

/// `min(ts)` and `min(ts::date)` would be two columns of one name, and so would the keys `ts` and `ts::date`.
fn tell_casts_apart(select: &mut Select, order_by: &mut Option<OrderBy>) -> Result<()> {
    let value = |item: &SelectItem| match item {
        SelectItem::UnnamedExpr(expr) | SelectItem::ExprWithAlias { expr, .. } => Some(expr.clone()),
        _ => None,
    };
    let is_grouped = !matches!(&select.group_by, GroupByExpr::Expressions(keys, _) if keys.is_empty());
    let mut named: Vec<_> = select.projection.iter().filter(|_| is_grouped).filter_map(value).collect();
    if let GroupByExpr::Expressions(keys, _) = &select.group_by {
        named.extend(keys.iter().cloned());
    }
    after_where(select, order_by, &mut |expr| {
        named.extend(matches!(expr, Expr::Function(_)).then(|| expr.clone()))
    })?;
    let mut first = HashMap::new();
    if named.iter().all(|expr| *first.entry(without_casts(expr)).or_insert(expr) == expr) {
        return Ok(());
    }
    for item in &mut select.projection {
        if let SelectItem::UnnamedExpr(expr @ Expr::Cast { .. }) = item
            && let Some(name) = last_name(&without_casts(expr))
        {
            *item = SelectItem::ExprWithAlias { alias: name.clone(), expr: take(expr) };
        }
    }
    after_where(select, order_by, &mut |expr| {
        if let Expr::Cast { data_type, .. } = expr {
            let name = text(data_type.to_string());
            *expr = call("qc_opaque", vec![take(expr), name]);
        }
    })
}

/// Visits the expressions of the clauses that follow `WHERE`.
fn after_where(
    select: &mut Select,
    order_by: &mut Option<OrderBy>,
    visit: &mut dyn FnMut(&mut Expr),
) -> Result<()> {
    fn each(node: &mut impl VisitMut, visit: &mut dyn FnMut(&mut Expr)) -> Result<()> {
        own_expressions(node, |expr| {
            visit(expr);
            Ok(())
        })
    }
    each(&mut select.projection, visit)?;
    each(&mut select.group_by, visit)?;
    each(&mut select.having, visit)?;
    each(&mut select.qualify, visit)?;
    each(&mut select.distinct, visit)?;
    each(order_by, visit)
}
