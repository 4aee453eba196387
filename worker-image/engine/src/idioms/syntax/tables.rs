//! What is in `FROM`. Whatever gives rows for a list becomes `UNNEST`.

use datafusion::common::{Result, plan_err};
use datafusion::sql::sqlparser::ast::{
    Expr, FunctionArg, FunctionArguments, Ident, Join, JoinConstraint, JoinOperator, LateralView, ObjectName,
    Select, SetExpr, TableAlias, TableFactor, TableWithJoins, Value,
};

use super::Rewriter;
use super::unsupported::refuse;
use crate::common::ast::{alias, any_expression, as_text, call, marker, plain_arguments, quoted};
use crate::idioms::macros::{self, name_of};

/// As the alias of an `UNNEST`'s offset, it puts that column before the items.
pub(in crate::idioms) const OFFSET_FIRST: &str = "offset first";

fn unnest(lists: Vec<Expr>, alias: Option<TableAlias>, with_ordinality: bool) -> TableFactor {
    TableFactor::UNNEST {
        alias,
        array_exprs: lists,
        with_offset: false,
        with_offset_alias: None,
        with_ordinality,
    }
}

/// Spark's `LATERAL VIEW explode(tags) t AS tag`.
pub(super) fn join_lateral_views(select: &mut Select) -> Result<()> {
    for LateralView { lateral_view, lateral_view_name, lateral_col_alias, outer } in
        std::mem::take(&mut select.lateral_views)
    {
        let (name, args) = match &lateral_view {
            Expr::Function(function) if let FunctionArguments::List(list) = &function.args => {
                (name_of(function), plain_arguments(&list.args))
            }
            _ => (lateral_view.to_string(), None),
        };
        let (kind, outer) = name.strip_suffix("_outer").map_or((name.as_str(), outer), |kind| (kind, true));
        let (Some(lists), "explode" | "posexplode" | "inline") = (args, kind) else {
            return refuse(&format!("LATERAL VIEW {name}"));
        };
        let defaults: &[&str] = if kind == "posexplode" { &["pos", "col"] } else { &["col"] };
        let table_name =
            lateral_view_name.0.last().and_then(|part| part.as_ident()).cloned().unwrap_or(quoted(kind));
        let columns = if lateral_col_alias.is_empty() && kind != "inline" {
            defaults.iter().map(|name| quoted(name)).collect()
        } else {
            lateral_col_alias
        };
        let relation = TableFactor::UNNEST {
            alias: Some(alias(table_name, columns)),
            array_exprs: lists,
            with_offset: kind == "posexplode",
            with_offset_alias: (kind == "posexplode").then(|| marker(OFFSET_FIRST)),
            with_ordinality: false,
        };
        match select.from.last_mut() {
            Some(last) if outer => {
                let join_operator = JoinOperator::Left(JoinConstraint::On(Expr::value(Value::Boolean(true))));
                last.joins.push(Join { relation, global: false, join_operator });
            }
            _ => select.from.push(TableWithJoins { relation, joins: Vec::new() }),
        }
    }
    Ok(())
}

/// An `ASOF JOIN` becomes a table of its own, with all that is before it, since only a table is offered to a planner.
pub(super) fn joins(tables: &mut TableWithJoins) -> Result<()> {
    use JoinOperator::*;
    for mut join in std::mem::take(&mut tables.joins) {
        join.join_operator = match join.join_operator {
            Semi(on) => LeftSemi(on),
            Anti(on) => LeftAnti(on),
            CrossApply | OuterApply => return refuse("APPLY (use JOIN LATERAL)"),
            StraightJoin(_) => return refuse("STRAIGHT_JOIN"),
            ArrayJoin | LeftArrayJoin | InnerArrayJoin => {
                return refuse("ARRAY JOIN (use CROSS JOIN UNNEST)");
            }
            other => other,
        };
        let is_as_of = matches!(join.join_operator, AsOf { .. });
        tables.joins.push(join);
        if is_as_of {
            let rest = TableWithJoins { relation: unnest(Vec::new(), None, false), joins: Vec::new() };
            tables.relation = TableFactor::NestedJoin {
                table_with_joins: Box::new(std::mem::replace(tables, rest)),
                alias: None,
            };
        }
    }
    Ok(())
}

fn uses_rows(exprs: &Vec<Expr>) -> bool {
    any_expression(exprs, |part| {
        matches!(part, Expr::Identifier(_) | Expr::CompoundIdentifier(_) | Expr::Subquery(_))
    })
}

impl Rewriter<'_> {
    pub(super) fn table(&mut self, table: &mut TableFactor) -> Result<()> {
        if let TableFactor::Table { name, args: Some(args), .. } = table
            && ["generate_series", "range"].contains(&name.to_string().to_lowercase().as_str())
            && let Some([first, last, step]) = plain_arguments(&args.args).as_deref()
            && (as_text(step).is_some() || as_text(last).is_some())
        {
            let cast = |value: &Expr, kind| {
                macros::template(&format!("CAST(value AS {kind})"), [("value", value.clone())], self.state)
            };
            let typed = [cast(first, "TIMESTAMP")?, cast(last, "TIMESTAMP")?, cast(step, "INTERVAL")?];
            args.args = typed.map(|arg| FunctionArg::Unnamed(arg.into())).into();
        }
        let rewritten = match table {
            TableFactor::NestedJoin { table_with_joins, .. } => return joins(table_with_joins),
            TableFactor::Table { name, args: Some(args), alias, with_ordinality, sample: None, .. } => {
                self.function(name, &args.args, alias, *with_ordinality)?
            }
            TableFactor::Function { name, args, alias, with_ordinality, .. } => {
                self.function(name, args, alias, *with_ordinality)?
            }
            TableFactor::Derived { subquery, alias: Some(own), sample: None, .. }
                if let SetExpr::Values(values) = &*subquery.body
                    && subquery.order_by.is_none()
                    && subquery.limit_clause.is_none() =>
            {
                values_of_outer_columns(values.rows.iter().map(|row| &**row).collect(), own)?
            }
            _ => None,
        };
        if let Some(rewritten) = rewritten {
            *table = rewritten;
        }
        Ok(())
    }

    fn function(
        &mut self,
        name: &ObjectName,
        args: &[FunctionArg],
        given: &Option<TableAlias>,
        with_ordinality: bool,
    ) -> Result<Option<TableFactor>> {
        let (name, Some(args)) = (name.to_string().to_lowercase(), plain_arguments(args)) else {
            return Ok(None);
        };
        let named = |column: &str| {
            let mut named = given.clone().unwrap_or_else(|| alias(quoted(&name), []));
            if named.columns.is_empty() {
                named.columns = alias(quoted(""), [quoted(column)]).columns;
            }
            Some(named)
        };
        if ["generate_series", "range"].contains(&name.as_str()) {
            // Constant bounds are left to DataFusion, which needs no list of all the values.
            let is_computed = with_ordinality || uses_rows(&args);
            return Ok(is_computed.then(|| unnest(vec![call(&name, args)], named("value"), with_ordinality)));
        }
        if name == "unnest" {
            return Ok(Some(unnest(args, given.clone(), with_ordinality)));
        }
        let Expr::Function(function) = call(&name, args) else { unreachable!("it is a call") };
        if !macros::is_macro(&function, self.state) {
            return Ok(None);
        }
        Ok(match &macros::rewrite(&function, self.state, &mut self.budget)? {
            Some(Expr::Function(inner))
                if let (FunctionArguments::List(list), "unnest") = (&inner.args, name_of(inner).as_str()) =>
            {
                plain_arguments(&list.args).map(|lists| {
                    unnest(lists, named(if name == "explode" { "col" } else { "value" }), with_ordinality)
                })
            }
            _ => None,
        })
    }
}

/// DataFusion allows no outer column in `VALUES`, so each of its columns becomes a list.
fn values_of_outer_columns(rows: Vec<&Vec<Expr>>, given: &TableAlias) -> Result<Option<TableFactor>> {
    let has_name = |part: &Expr| matches!(part, Expr::Identifier(_) | Expr::CompoundIdentifier(_));
    let is_subquery = |part: &Expr| {
        matches!(part, Expr::Subquery(_) | Expr::Exists { .. } | Expr::InSubquery { .. } | Expr::Lambda(_))
    };
    if !rows
        .iter()
        .copied()
        .flatten()
        .any(|cell| any_expression(cell, has_name) && !any_expression(cell, is_subquery))
    {
        return Ok(None);
    }
    if rows.iter().any(|row| row.len() != rows[0].len()) {
        return plan_err!("the rows of VALUES must have the same number of columns");
    }
    let lists =
        (0..rows[0].len()).map(|at| call("make_array", rows.iter().map(|row| row[at].clone()).collect()));
    let name = |at: usize| {
        given
            .columns
            .get(at)
            .map_or_else(|| Ident::new(format!("column{}", at + 1)), |column| column.name.clone())
    };
    let names = alias(given.name.clone(), (0..rows[0].len().max(given.columns.len())).map(name));
    Ok(Some(unnest(lists.collect(), Some(names), false)))
}
