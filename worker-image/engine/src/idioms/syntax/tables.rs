//! What is in `FROM`. Whatever gives rows for a list becomes `UNNEST`.

use datafusion::common::{Result, plan_err};
use datafusion::sql::sqlparser::ast::{
    Expr, FunctionArg, FunctionArguments, Ident, JoinConstraint, JoinOperator, ObjectName, SetExpr,
    TableAlias, TableFactor, TableWithJoins,
};

use super::Rewriter;
use super::unsupported::refuse;
use crate::common::ast::{alias, any_expression, as_text, call, plain_arguments, quoted};
use crate::idioms::macros::{self, name_of};

fn unnest(lists: Vec<Expr>, alias: Option<TableAlias>, with_ordinality: bool) -> TableFactor {
    TableFactor::UNNEST {
        alias,
        array_exprs: lists,
        with_offset: false,
        with_offset_alias: None,
        with_ordinality,
    }
}

/// An `ASOF JOIN` becomes a table of its own, with all that is before it, since only a table is offered to a planner.
pub(super) fn joins(tables: &mut TableWithJoins) -> Result<()> {
    use JoinOperator::*;
    for mut join in std::mem::take(&mut tables.joins) {
        join.join_operator = match join.join_operator {
            // The parser reads the keyword as the alias of the table before it.
            Join(JoinConstraint::None) if is_positional(tables) => return refuse("POSITIONAL JOIN"),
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

fn is_positional(before: &TableWithJoins) -> bool {
    match before.joins.last().map_or(&before.relation, |join| &join.relation) {
        TableFactor::Table { alias: Some(own), .. } | TableFactor::Derived { alias: Some(own), .. } => {
            !own.explicit && own.name.value.eq_ignore_ascii_case("positional")
        }
        _ => false,
    }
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
        let named = |columns: &[&str]| {
            let mut named = given.clone().unwrap_or_else(|| alias(quoted(&name), []));
            if named.columns.is_empty() {
                named.columns = alias(quoted(""), columns.iter().map(|column| quoted(column))).columns;
            }
            Some(named)
        };
        if ["generate_series", "range"].contains(&name.as_str()) {
            // Constant bounds are left to DataFusion, which needs no list of all the values.
            let is_computed = with_ordinality || uses_rows(&args);
            return Ok(
                is_computed.then(|| unnest(vec![call(&name, args)], named(&["value"]), with_ordinality))
            );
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
                    let columns: &[_] = match lists.len() {
                        2 => &["key", "value"],
                        _ if name == "explode" => &["col"],
                        _ => &["value"],
                    };
                    unnest(lists, named(columns), with_ordinality)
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
