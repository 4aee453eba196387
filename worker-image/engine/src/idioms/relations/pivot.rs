//! `PIVOT` and `UNPIVOT`.

use std::collections::HashSet;

use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion};
use datafusion::common::{Column, Result, not_impl_err, plan_err};
use datafusion::logical_expr::utils::conjunction;
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, Operator, binary_expr, lit};
use datafusion::sql::sqlparser::ast::{
    self, ExprWithAlias, FunctionArguments, Ident, NullInclusion, PivotValueSource, TableFactor,
};

use super::{Planner, column, pivot_values, project, with_items};
use crate::common::ast::{PIVOT_GROUPS, plain_arguments, quoted, text, unquoted};
use crate::names::{column_set, members};

/// Each is an aggregate of its own.
const MAX_PIVOT_COLUMNS: usize = 2_000;

fn parts(expr: ast::Expr) -> Vec<ast::Expr> {
    match expr {
        ast::Expr::Tuple(parts) => parts,
        ast::Expr::Nested(inner) => parts(*inner),
        one => vec![one],
    }
}

/// The columns of the table that none of `exprs` uses.
fn others<'a>(table: &LogicalPlan, exprs: impl IntoIterator<Item = &'a Expr>) -> Vec<Expr> {
    let used: HashSet<_> = exprs.into_iter().flat_map(Expr::column_refs).collect();
    let is_other = |own: &Column| {
        !used.iter().any(|used| used.name == own.name && used.relation.as_ref().is_none_or(|_| *used == own))
    };
    table.schema().columns().into_iter().filter(is_other).map(Expr::Column).collect()
}

impl Planner<'_> {
    pub(super) fn pivot(
        &mut self,
        table: TableFactor,
        aggregates: Vec<ExprWithAlias>,
        keys: Vec<ast::Expr>,
        values: PivotValueSource,
        default: Option<ast::Expr>,
    ) -> Result<LogicalPlan> {
        let table = self.0.plan(table)?;
        let schema = table.schema().clone();
        let keys = keys
            .into_iter()
            .flat_map(parts)
            .map(|key| self.expression(key, &schema))
            .collect::<Result<Vec<_>>>()?;
        let values = match (values, &keys[..]) {
            (PivotValueSource::List(values), _) => values,
            (PivotValueSource::Any(mark), [key]) if let Some(mark) = pivot_values::mark(&mark) => {
                return Err(pivot_values::ask(mark, table, key.clone(), MAX_PIVOT_COLUMNS + 1)?);
            }
            _ => return not_impl_err!("this PIVOT needs its values written out, as in year IN (2024, 2025)"),
        };
        if values.len() * aggregates.len() > MAX_PIVOT_COLUMNS {
            return plan_err!("a PIVOT may make at most {MAX_PIVOT_COLUMNS} columns");
        }
        let (named_groups, default) = match default {
            Some(ast::Expr::Function(ref call))
                if let (PIVOT_GROUPS, FunctionArguments::List(list)) =
                    (call.name.to_string().as_str(), &call.args) =>
            {
                (plain_arguments(&list.args), None)
            }
            other => (None, other),
        };
        let default = default.map(|default| self.expression(default, &schema)).transpose()?;
        let (mut planned, has_several) = (Vec::new(), aggregates.len() > 1);
        for ExprWithAlias { expr, alias } in aggregates {
            let suffix = alias
                .map(|alias| self.0.normalize_ident(alias))
                .or_else(|| has_several.then(|| expr.to_string()));
            planned.push((self.expression(expr, &schema)?, suffix));
        }
        let groups = match named_groups {
            Some(groups) => {
                groups.into_iter().map(|group| self.expression(group, &schema)).collect::<Result<_>>()?
            }
            None => others(&table, keys.iter().chain(planned.iter().map(|(call, _)| call))),
        };
        let (mut calls, mut columns) = (Vec::new(), groups.clone());
        for ExprWithAlias { expr, alias } in values {
            let as_value =
                |part| if let ast::Expr::Identifier(word) = part { text(word.value) } else { part };
            let value: Vec<_> = parts(expr).into_iter().map(as_value).collect();
            if value.len() != keys.len() {
                return plan_err!("each value of this PIVOT must have {} parts", keys.len());
            }
            let words: Vec<_> = value.iter().map(unquoted).collect();
            let name = alias.map_or_else(|| words.join("_"), |alias| self.0.normalize_ident(alias));
            let test = |(key, part): (&Expr, _)| {
                Ok(binary_expr(key.clone(), Operator::IsNotDistinctFrom, self.expression(part, &schema)?))
            };
            let tests = keys.iter().zip(value).map(test).collect::<Result<Vec<_>>>()?;
            for (call, suffix) in &planned {
                let mut cell = only_where(call.clone(), &tests, &mut calls)?;
                if let Some(default) = &default {
                    cell = self.call("coalesce", vec![cell, default.clone()])?;
                }
                columns.push(cell.alias(
                    suffix.as_ref().map_or_else(|| name.clone(), |suffix| format!("{name}_{suffix}")),
                ));
            }
        }
        project(LogicalPlanBuilder::from(table).aggregate(groups, calls)?.build()?, columns)
    }

    pub(super) fn unpivot(
        &mut self,
        table: TableFactor,
        value: ast::Expr,
        name: Ident,
        columns: Vec<ExprWithAlias>,
        nulls: Option<NullInclusion>,
    ) -> Result<LogicalPlan> {
        let table = self.0.plan(table)?;
        let named = |part| match part {
            ast::Expr::Identifier(name) => Ok(self.0.normalize_ident(name)),
            other => plan_err!("UNPIVOT takes a name for its values, not {other}"),
        };
        let values = parts(value).into_iter().map(named).collect::<Result<Vec<_>>>()?;
        let (mut labels, mut lists) = (Vec::new(), vec![Vec::new(); values.len()]);
        let own: Vec<_> = table.schema().fields().iter().map(|field| field.name().as_str()).collect();
        let each = |entry: ExprWithAlias| -> Result<Vec<_>> {
            let Some(set) = column_set(&entry.expr) else { return Ok(vec![entry]) };
            let named =
                |at: usize| ExprWithAlias { expr: ast::Expr::Identifier(quoted(own[at])), alias: None };
            Ok(members(set, &own)?.into_iter().map(named).collect())
        };
        for ExprWithAlias { expr, alias } in
            columns.into_iter().map(each).collect::<Result<Vec<_>>>()?.concat()
        {
            let cells = parts(expr)
                .into_iter()
                .map(|part| self.expression(part, table.schema()))
                .collect::<Result<Vec<_>>>()?;
            if cells.len() != values.len() {
                return plan_err!("each entry of this UNPIVOT must have {} columns", values.len());
            }
            let own: Vec<_> =
                cells.iter().flat_map(Expr::column_refs).map(|column| column.name.as_str()).collect();
            labels.push(lit(alias.map_or_else(|| own.join("_"), |alias| alias.value)));
            lists.iter_mut().zip(cells).for_each(|(list, cell)| list.push(cell));
        }
        let kept = others(&table, lists.iter().flatten());
        let names = [self.0.normalize_ident(name)].into_iter().chain(values.clone());
        let lists = names
            .zip([labels].into_iter().chain(lists))
            .map(|(name, items)| Ok((name, self.call("make_array", items)?)));
        let rows = LogicalPlanBuilder::from(with_items(table, kept, lists.collect::<Result<_>>()?)?);
        match values.iter().map(|name| column(name).is_not_null()).reduce(Expr::or) {
            Some(has_value) if nulls != Some(NullInclusion::IncludeNulls) => rows.filter(has_value)?.build(),
            _ => rows.build(),
        }
    }
}

/// Adds the expression's aggregates to `calls`, over the rows that pass the `tests`, and gives it in terms of them.
fn only_where(expr: Expr, tests: &[Expr], calls: &mut Vec<Expr>) -> Result<Expr> {
    let before = calls.len();
    let cell = expr.transform_down(|part| {
        let Expr::AggregateFunction(mut call) = part else { return Ok(Transformed::no(part)) };
        call.params.filter =
            conjunction(call.params.filter.map(|own| *own).into_iter().chain(tests.iter().cloned()))
                .map(Box::new);
        let name = format!("__pivot_{}", calls.len());
        calls.push(Expr::AggregateFunction(call).alias(&name));
        Ok(Transformed::new(column(&name), true, TreeNodeRecursion::Jump))
    });
    if calls.len() == before { plan_err!("PIVOT takes aggregates, such as sum(amount)") } else { cell.data() }
}
