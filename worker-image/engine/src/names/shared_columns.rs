//! The columns that a join with `USING` shows, and what names and `*` then stand for.

use std::collections::HashMap;

use datafusion::arrow::datatypes::{DataType, FieldRef};
use datafusion::common::{DFSchema, Result, TableReference, plan_err};
use datafusion::logical_expr::planner::RelationPlannerContext;
use datafusion::sql::sqlparser::ast::{
    BinaryOperator, ExcludeSelectItem, Expr, Ident, JoinOperator, RenameSelectItem, SelectItem, Value,
    VisitMut, WildcardAdditionalOptions,
};

use super::lookup::Resolver;
use crate::common::ast::{binary, call, own_expressions, quoted};

/// Reads names as the planner does.
pub(super) struct Columns<'a>(pub &'a dyn RelationPlannerContext);

impl Columns<'_> {
    /// In `SELECT id, a.id`, the first may now be the second too. DataFusion wants two columns of one name to have
    /// a table each, and different ones.
    pub(super) fn name_apart(&self, items: &mut [SelectItem]) {
        let name = |item: &SelectItem| match item {
            SelectItem::UnnamedExpr(Expr::CompoundIdentifier(parts)) => {
                let mut parts = parts.iter().rev().map(|part| self.0.normalize_ident(part.clone()));
                Some((parts.next()?, parts.next()))
            }
            SelectItem::ExprWithAlias { alias, .. } => Some((self.0.normalize_ident(alias.clone()), None)),
            _ => None,
        };
        let names: Vec<_> = items.iter().map(name).collect();
        for (position, item) in items.iter_mut().enumerate() {
            if let (SelectItem::UnnamedExpr(expr), Some((column, Some(table)))) = (&*item, &names[position])
                && (names[..position].contains(&names[position])
                    || names.contains(&Some((column.clone(), None))))
            {
                *item = SelectItem::ExprWithAlias {
                    expr: expr.clone(),
                    alias: quoted(&format!("{table}.{column}")),
                };
            }
        }
    }

    /// The shared column that the name means, if it means just one column.
    pub(super) fn shared<'v>(&self, name: &Ident, visible: &'v [Visible]) -> Option<&'v Visible> {
        let name = self.0.normalize_ident(name.clone());
        let mut same = visible.iter().filter(|column| column.name == name);
        same.next().filter(|column| column.is_shared && same.next().is_none())
    }

    pub(super) fn resolve(&self, node: &mut impl VisitMut, visible: &[Visible]) -> Result<()> {
        own_expressions(node, |expr| {
            if let Expr::Identifier(name) = expr
                && let Some(column) = self.shared(name, visible)
            {
                *expr = column.value.clone();
            }
            Ok(())
        })
    }

    pub(super) fn wildcard(
        &self,
        options: WildcardAdditionalOptions,
        visible: &[Visible],
    ) -> Result<Vec<SelectItem>> {
        let names = Resolver { context: self.0, scopes: &[] };
        let spelt = |name: &Ident| match names.pick(name, visible, |column| &column.name) {
            Some(column) => Ok(column.name.clone()),
            None => plan_err!("* has no column {name}"),
        };
        let excluded = match options.opt_exclude {
            Some(ExcludeSelectItem::Single(name)) => vec![name],
            Some(ExcludeSelectItem::Multiple(names)) => names,
            None => Vec::new(),
        };
        let excepted = options
            .opt_except
            .into_iter()
            .flat_map(|except| [except.first_element].into_iter().chain(except.additional_elements));
        let mut kept = visible.to_vec();
        for name in excluded.into_iter().chain(excepted.map(|name| vec![name].into())) {
            let mut table: Vec<_> = name.0.iter().filter_map(|part| part.as_ident().cloned()).collect();
            let own = table.pop().and_then(|own| spelt(&own).ok());
            let is_meant = |column: &Visible| {
                Some(&column.name) == own.as_ref() && (table.is_empty() || names.is_table_of(&table, column))
            };
            if !visible.iter().any(is_meant) {
                return plan_err!("there is no column {name} to leave out");
            }
            kept.retain(|column| !is_meant(column));
        }
        let replaced = options.opt_replace.into_iter().flat_map(|replace| replace.items);
        let replaced = replaced
            .map(|item| Ok((spelt(&item.column_name)?, item.expr)))
            .collect::<Result<HashMap<_, _>>>()?;
        let renamed = match options.opt_rename {
            Some(RenameSelectItem::Single(pair)) => vec![pair],
            Some(RenameSelectItem::Multiple(pairs)) => pairs,
            None => Vec::new(),
        };
        let renamed = renamed
            .into_iter()
            .map(|pair| Ok((spelt(&pair.ident)?, pair.alias)))
            .collect::<Result<HashMap<_, _>>>()?;
        let item = |column: Visible| match (replaced.get(&column.name), renamed.get(&column.name)) {
            (None, None) => as_item(&column.name, column.value),
            (value, alias) => SelectItem::ExprWithAlias {
                expr: value.cloned().unwrap_or(column.value),
                alias: alias.cloned().unwrap_or_else(|| quoted(&column.name)),
            },
        };
        Ok(kept.into_iter().map(item).collect())
    }
}

/// One of the columns that `*` stands for.
#[derive(Clone)]
pub(super) struct Visible {
    pub name: String,
    pub value: Expr,
    pub kind: DataType,
    pub is_shared: bool,
    /// The column of a function in `FROM` also goes by the function's name, and by its alias.
    pub other_names: Vec<String>,
}

impl Visible {
    pub fn new(name: &str, value: Expr, kind: &DataType) -> Self {
        Self { name: name.to_owned(), value, kind: kind.clone(), is_shared: false, other_names: Vec::new() }
    }
}

pub(super) fn columns_of(schema: &DFSchema) -> Vec<Visible> {
    let column = |(table, field): (Option<&TableReference>, &FieldRef)| {
        let value = match table {
            Some(table) => Expr::CompoundIdentifier(
                table.to_vec().iter().chain([field.name()]).map(|part| quoted(part)).collect(),
            ),
            None => Expr::Identifier(quoted(field.name())),
        };
        Visible::new(field.name(), value, field.data_type())
    };
    schema.iter().map(column).collect()
}

pub(super) fn as_item(name: &str, value: Expr) -> SelectItem {
    match value {
        Expr::CompoundIdentifier(_) => SelectItem::UnnamedExpr(value),
        _ => SelectItem::ExprWithAlias { expr: value, alias: quoted(name) },
    }
}

/// Makes one column of each pair, in the place of the left one, and returns the join's condition.
pub(super) fn share(
    names: &[String],
    operator: &JoinOperator,
    left: &mut [Visible],
    right: &mut Vec<Visible>,
) -> Result<Expr> {
    let find = |side: &[Visible], name: &str, which: &str| {
        let has_exact = side.iter().any(|column| column.name == name);
        let is_it = |own: &str| own == name || (!has_exact && own.to_lowercase() == name);
        let mut same = (0..side.len()).filter(|at| is_it(&side[*at].name));
        match (same.next(), same.next()) {
            (Some(at), None) => Ok(at),
            (None, _) => plan_err!("the join's {which} side has no column {name:?}"),
            _ => plan_err!("the join's {which} side has more than one column {name:?}"),
        }
    };
    let mut equalities = Vec::new();
    for name in names {
        let (kept, at) = (&mut left[find(left, name, "left")?], find(right, name, "right")?);
        let other = right[at].value.clone();
        equalities.push(binary(kept.value.clone(), BinaryOperator::Eq, other.clone()));
        match operator {
            JoinOperator::RightSemi(_) | JoinOperator::RightAnti(_) => continue,
            JoinOperator::Right(_) | JoinOperator::RightOuter(_) => kept.value = other,
            JoinOperator::FullOuter(_) => kept.value = call("coalesce", vec![kept.value.clone(), other]),
            _ => {}
        }
        kept.is_shared = true;
        right.remove(at);
    }
    let all = equalities.into_iter().reduce(|all, next| binary(all, BinaryOperator::And, next));
    Ok(all.unwrap_or(Expr::value(Value::Boolean(true))))
}
