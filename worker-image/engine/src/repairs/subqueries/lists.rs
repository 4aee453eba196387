//! `FROM t, UNNEST(t.tags)` needs no join: each outer row can carry its own items.

use std::sync::Arc;

use datafusion::common::{NullHandling, Result, UnnestOptions};
use datafusion::logical_expr::{Expr, LogicalPlan, Unnest};

use super::lift::Lifter;
use crate::repairs::expressions::{any_part, columns, project, substitute};

/// The outer rows, each once for each of its items, and the lateral table's columns in terms of them.
pub(super) struct WithItems {
    pub plan: LogicalPlan,
    pub output: Vec<Expr>,
}

impl Lifter<'_> {
    /// `None` unless the table only unnests lists. `keeps_rows` gives a row without items one of NULLs.
    pub(super) fn with_items(&self, table: &LogicalPlan, keeps_rows: bool) -> Result<Option<WithItems>> {
        let is_null_for_null = |expr: &Expr| {
            let is_plain = |part: &Expr| match part {
                Expr::ScalarFunction(call) => call.name() == "get_field",
                other => matches!(other, Expr::Alias(_) | Expr::Column(_) | Expr::Literal(..)),
            };
            expr.any_column_refs() && !any_part(expr, |part| !is_plain(part))
        };
        match table {
            LogicalPlan::Subquery(subquery) => self.with_items(&subquery.subquery, keeps_rows),
            LogicalPlan::SubqueryAlias(alias) => self.with_items(&alias.input, keeps_rows),
            LogicalPlan::Projection(node)
                if node
                    .expr
                    .iter()
                    .all(|expr| if keeps_rows { is_null_for_null(expr) } else { !expr.is_volatile() }) =>
            {
                let Some(WithItems { plan, output }) = self.with_items(&node.input, keeps_rows)? else {
                    return Ok(None);
                };
                let over = |expr: &Expr| {
                    self.seen_from_outer(substitute(expr.clone().unalias(), node.input.schema(), &output)?)
                };
                Ok(Some(WithItems { output: node.expr.iter().map(over).collect::<Result<_>>()?, plan }))
            }
            LogicalPlan::Unnest(node) => self.unnested(node, keeps_rows),
            _ => Ok(None),
        }
    }

    fn unnested(&self, node: &Unnest, keeps_rows: bool) -> Result<Option<WithItems>> {
        let LogicalPlan::Projection(lists) = node.input.as_ref() else { return Ok(None) };
        let has_one_row =
            matches!(lists.input.as_ref(), LogicalPlan::EmptyRelation(empty) if empty.produce_one_row);
        let is_each_once = node
            .list_type_columns
            .iter()
            .map(|(at, list)| (*at, list.depth))
            .eq((0..lists.expr.len()).map(|at| (at, 1)));
        if !has_one_row || !is_each_once {
            return Ok(None);
        }
        let names: Vec<_> = lists.expr.iter().map(|_| self.names.column("item")).collect();
        let mut values = columns(self.outer.schema());
        for (list, name) in lists.expr.iter().zip(&names) {
            values.push(self.seen_from_outer(list.clone().unalias())?.alias(&name.name));
        }
        let nulls =
            if keeps_rows { NullHandling::PreserveAndExpandEmpty } else { node.options.null_handling };
        let input = Arc::new(project(self.outer.clone(), values)?);
        let plan = LogicalPlan::Unnest(Unnest::try_new(
            input,
            names.clone(),
            UnnestOptions::new().with_null_handling(nulls),
        )?);
        Ok(Some(WithItems { plan, output: names.into_iter().map(Expr::Column).collect() }))
    }
}
