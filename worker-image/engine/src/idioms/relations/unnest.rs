//! `UNNEST` of lists and maps, with each item's number if that is asked for.

use datafusion::arrow::datatypes::DataType;
use datafusion::common::{DFSchema, Result, plan_err};
use datafusion::logical_expr::expr::Unnest;
use datafusion::logical_expr::planner::{PlannedRelation, RelationPlanning};
use datafusion::logical_expr::{Expr, ExprSchemable, LogicalPlanBuilder, cast, lit};
use datafusion::sql::sqlparser::ast::{self, TableFactor};

use super::{Planner, column, project, with_items};
use crate::common::ast::{any_expression, marker};
use crate::idioms::macros::name_of;
use crate::idioms::syntax::{AS_FIELDS, OFFSET_FIRST};

impl Planner<'_> {
    pub(super) fn unnest(&mut self, table: TableFactor) -> Result<RelationPlanning> {
        let TableFactor::UNNEST { alias, array_exprs, with_offset, with_offset_alias, with_ordinality } =
            &table
        else {
            unreachable!("it is an UNNEST")
        };
        let (none, mut lists) = (DFSchema::empty(), Vec::new());
        let is_nested = any_expression(
            array_exprs,
            |part| matches!(part, ast::Expr::Function(call) if name_of(call) == "unnest"),
        );
        for written in array_exprs.iter().filter(|_| !is_nested) {
            let value = self.0.sql_to_expr(written.clone(), &none)?;
            match value.get_type(&none)? {
                DataType::Map(..) => {
                    lists.push(("key".to_owned(), self.call("map_keys", vec![value.clone()])?));
                    lists.push(("value".to_owned(), self.call("map_values", vec![value])?));
                }
                // DataFusion gives a column for each field.
                DataType::Struct(_) => return Ok(RelationPlanning::Original(Box::new(table))),
                kind if kind.is_list() => {
                    lists.push((Expr::Unnest(Unnest::new(value.clone())).schema_name().to_string(), value))
                }
                kind => return plan_err!("UNNEST takes a list or a map, not {kind}"),
            }
        }
        if lists.is_empty() {
            return Ok(RelationPlanning::Original(Box::new(table)));
        }
        let offset_is_first = *with_offset_alias == Some(marker(OFFSET_FIRST));
        let as_fields = *with_offset_alias == Some(marker(AS_FIELDS));
        let counter = match with_offset_alias {
            _ if as_fields => None,
            _ if *with_ordinality => Some(("ordinality".to_owned(), 1)),
            Some(name) => Some((self.0.normalize_ident(name.clone()), 0)),
            None => with_offset.then(|| ("offset".to_owned(), 0)),
        };
        let (mut names, mut lists): (Vec<_>, Vec<_>) = lists.into_iter().unzip();
        let items = lists.len();
        if let Some((name, first)) = counter {
            lists.push(self.numbers(&lists, first)?);
            names.push(name);
        }
        let own = |position: usize| format!("__item_{position}");
        let one_row = LogicalPlanBuilder::empty(true).build()?;
        let rows = with_items(
            one_row,
            Vec::new(),
            lists.into_iter().enumerate().map(|(at, list)| (own(at), list)).collect(),
        )?;

        let given = alias.as_ref().map_or(&[][..], |alias| &alias.columns);
        let (mut columns, spreads) = (Vec::new(), as_fields || given.len() > names.len());
        for ((position, name), field) in names.into_iter().enumerate().zip(rows.schema().fields()) {
            match field.data_type() {
                // As in Trino, if the alias has names for them.
                DataType::Struct(fields) if spreads && position < items => {
                    for field in fields {
                        let value =
                            self.call("get_field", vec![column(&own(position)), lit(field.name())])?;
                        columns.push((field.name().clone(), value));
                    }
                }
                _ => columns.push((name, column(&own(position)))),
            }
        }
        columns.rotate_right(usize::from(offset_is_first));
        if given.len() > columns.len() {
            return plan_err!("this UNNEST has {} columns, but {} names", columns.len(), given.len());
        }
        for ((name, _), given) in columns.iter_mut().zip(given) {
            *name = self.0.normalize_ident(given.name.clone());
        }
        let plan = project(rows, columns.into_iter().map(|(name, value)| value.alias(name)).collect())?;
        let alias = alias.clone().map(|alias| ast::TableAlias { columns: Vec::new(), ..alias });
        Ok(RelationPlanning::Planned(Box::new(PlannedRelation::new(plan, alias))))
    }

    /// A list that counts the items of the longest.
    fn numbers(&self, lists: &[Expr], first: i64) -> Result<Expr> {
        let length = |list: &Expr| Ok(cast(self.call("array_length", vec![list.clone()])?, DataType::Int64));
        let longest = self.call("greatest", lists.iter().map(length).collect::<Result<_>>()?)?;
        self.call(if first == 0 { "range" } else { "generate_series" }, vec![lit(first), longest])
    }
}
