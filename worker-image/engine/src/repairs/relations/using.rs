//! `USING` and `NATURAL`. DataFusion reads the shared column from one side, even where an outer join has made that
//! side NULL. So such a query is written out with `ON`, which takes knowing its tables' columns.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard};

use datafusion::common::{Result, not_impl_err, plan_err};
use datafusion::logical_expr::planner::{
    PlannedRelation, RelationPlanner, RelationPlannerContext, RelationPlanning,
};
use datafusion::logical_expr::{LogicalPlan, LogicalPlanBuilder};
use datafusion::sql::sqlparser::ast::{
    Distinct, Expr, Ident, Join, JoinConstraint, JoinOperator, ObjectName, OrderBy, OrderByKind,
    PipeOperator, Query, Select, SelectItem, SetExpr, TableAlias, TableFactor, TableWithJoins,
};
use uuid::Uuid;

use super::shared_columns::{Columns, Visible, as_item, quoted, share};
use crate::repairs::ast::{query_of, select_all};

/// The alias of a query that is to be written out. No SQL spells a name with this quote.
fn marker() -> Ident {
    Ident { quote_style: Some('\0'), ..Ident::new("using") }
}

/// Only a table in `FROM` is offered to a planner of ours, so each such query becomes one.
pub(in crate::repairs) fn mark(query: &mut Query) -> Result<()> {
    for operator in &mut query.pipe_operators {
        if let PipeOperator::Join(join) = operator
            && !matches!(join.join_operator, JoinOperator::Join(_) | JoinOperator::Inner(_))
            && constraint(&mut join.join_operator).is_some_and(|constraint| shares_columns(constraint))
        {
            return not_impl_err!("an outer join after |> takes ON, not USING or NATURAL");
        }
    }
    let order_by = if matches!(*query.body, SetExpr::Select(_)) { &mut query.order_by } else { &mut None };
    let mut pending = vec![&mut *query.body];
    while let Some(body) = pending.pop() {
        match body {
            SetExpr::SetOperation { left, right, .. } => pending.extend([&mut **left, &mut **right]),
            SetExpr::Select(select) => {
                if !select.from.iter_mut().any(has_shared_columns) {
                    continue;
                }
                let around = Select { into: select.into.take(), ..select_all() };
                let inner = SetExpr::Select(Box::new(std::mem::replace(&mut **select, around)));
                let table = derived(Query { order_by: order_by.take(), ..query_of(inner) }, marker());
                select.from.push(TableWithJoins { relation: table, joins: Vec::new() });
            }
            _ => {}
        }
    }
    Ok(())
}

fn derived(query: Query, name: Ident) -> TableFactor {
    let alias = Some(TableAlias { explicit: true, name, columns: Vec::new(), at: None });
    TableFactor::Derived { lateral: false, subquery: Box::new(query), alias, sample: None }
}

fn constraint(operator: &mut JoinOperator) -> Option<&mut JoinConstraint> {
    use JoinOperator::*;
    match operator {
        Join(on) | Inner(on) | Left(on) | LeftOuter(on) | Right(on) | RightOuter(on) | FullOuter(on)
        | LeftSemi(on) | RightSemi(on) | LeftAnti(on) | RightAnti(on) => Some(on),
        _ => None,
    }
}

fn shares_columns(constraint: &JoinConstraint) -> bool {
    matches!(constraint, JoinConstraint::Using(_) | JoinConstraint::Natural)
}

fn has_shared_columns(tables: &mut TableWithJoins) -> bool {
    let is_within = |table: &mut TableFactor| match table {
        TableFactor::NestedJoin { table_with_joins, .. } => has_shared_columns(table_with_joins),
        _ => false,
    };
    is_within(&mut tables.relation)
        || tables.joins.iter_mut().any(|join| {
            is_within(&mut join.relation)
                || constraint(&mut join.join_operator).is_some_and(|on| shares_columns(on))
        })
}

/// Holds the tables that were planned to learn their columns, until their query is.
#[derive(Debug, Default)]
pub(super) struct UsingJoins(Mutex<HashMap<String, LogicalPlan>>);

impl UsingJoins {
    fn planned(&self) -> MutexGuard<'_, HashMap<String, LogicalPlan>> {
        self.0.lock().expect("no panic while locked")
    }
}

impl RelationPlanner for UsingJoins {
    fn plan_relation(
        &self,
        table: TableFactor,
        context: &mut dyn RelationPlannerContext,
    ) -> Result<RelationPlanning> {
        let plan = match table {
            TableFactor::Derived { mut subquery, alias: Some(alias), .. } if alias.name == marker() => {
                let mut writer =
                    Writer { context, tables: self, keys: Vec::new(), earlier: Vec::new(), width: 0 };
                writer.query(&mut subquery)?;
                writer.context.plan(TableFactor::Derived {
                    lateral: false,
                    subquery,
                    alias: None,
                    sample: None,
                })?
            }
            TableFactor::Derived { alias: Some(ref alias), .. }
                if let Some(plan) = self.planned().get(&alias.name.value) =>
            {
                plan.clone()
            }
            other => return Ok(RelationPlanning::Original(Box::new(other))),
        };
        Ok(RelationPlanning::Planned(Box::new(PlannedRelation::new(plan, None))))
    }
}

struct Writer<'a> {
    context: &'a mut dyn RelationPlannerContext,
    tables: &'a UsingJoins,
    /// Of the plans that it has put there.
    keys: Vec<String>,
    /// The tables so far, and the number of their columns.
    earlier: Vec<TableFactor>,
    width: usize,
}

impl Writer<'_> {
    fn query(&mut self, query: &mut Query) -> Result<()> {
        let SetExpr::Select(select) = &mut *query.body else { unreachable!("only a SELECT is marked") };
        let mut visible = Vec::new();
        for tables in &mut select.from {
            visible.extend(self.joins(tables)?);
        }
        let mut items = Vec::new();
        for item in std::mem::take(&mut select.projection) {
            match item {
                SelectItem::Wildcard(options) => {
                    items.extend(Columns(self.context).wildcard(options, &visible)?)
                }
                SelectItem::UnnamedExpr(Expr::Identifier(name))
                    if let Some(column) = Columns(self.context).shared(&name, &visible) =>
                {
                    items.push(as_item(&column.name, column.value.clone()));
                }
                other => items.push(other),
            }
        }
        select.projection = items;
        Columns(self.context).name_apart(&mut select.projection);
        Columns(self.context).resolve(&mut select.projection, &visible)?;
        Columns(self.context).resolve(&mut select.selection, &visible)?;
        Columns(self.context).resolve(&mut select.group_by, &visible)?;
        Columns(self.context).resolve(&mut select.having, &visible)?;
        Columns(self.context).resolve(&mut select.qualify, &visible)?;
        let is_alias = |expr: &Expr| {
            let Expr::Identifier(name) = expr else { return false };
            let name = self.context.normalize_ident(name.clone());
            let has_it = |item: &SelectItem| matches!(item, SelectItem::ExprWithAlias { alias, .. } if self.context.normalize_ident(alias.clone()) == name);
            select.projection.iter().any(has_it)
        };
        let mut keys = Vec::new();
        if let Some(OrderBy { kind: OrderByKind::Expressions(order), .. }) = &mut query.order_by {
            keys.extend(order.iter_mut().map(|key| &mut key.expr));
        }
        if let Some(Distinct::On(on)) = &mut select.distinct {
            keys.extend(on);
        }
        keys.into_iter()
            .filter(|key| !is_alias(key))
            .try_for_each(|key| Columns(self.context).resolve(key, &visible))
    }

    fn joins(&mut self, tables: &mut TableWithJoins) -> Result<Vec<Visible>> {
        let mut left = self.table(&mut tables.relation)?;
        for join in &mut tables.joins {
            let mut right = self.table(&mut join.relation)?;
            let operator = join.join_operator.clone();
            if let Some(constraint) = constraint(&mut join.join_operator) {
                let names: Vec<_> = match constraint {
                    JoinConstraint::Using(names) => {
                        let name = |name: &ObjectName| match &name.0[..] {
                            [only] if let Some(only) = only.as_ident() => {
                                Ok(self.context.normalize_ident(only.clone()))
                            }
                            _ => plan_err!("USING takes the name of a column, not {name}"),
                        };
                        names.iter().map(name).collect::<Result<_>>()?
                    }
                    JoinConstraint::Natural => {
                        let names = left.iter().map(|column| column.name.clone());
                        names.filter(|name| right.iter().any(|column| column.name == *name)).collect()
                    }
                    _ => Vec::new(),
                };
                match constraint {
                    JoinConstraint::On(condition) => {
                        Columns(self.context).resolve(condition, &[&left[..], &right].concat())?
                    }
                    JoinConstraint::None => {}
                    _ => *constraint = JoinConstraint::On(share(&names, &operator, &mut left, &mut right)?),
                }
            }
            match operator {
                JoinOperator::LeftSemi(_) | JoinOperator::LeftAnti(_) => {}
                JoinOperator::RightSemi(_) | JoinOperator::RightAnti(_) => left = right,
                _ => left.extend(right),
            }
        }
        Ok(left)
    }

    fn table(&mut self, table: &mut TableFactor) -> Result<Vec<Visible>> {
        match table {
            TableFactor::NestedJoin { table_with_joins, alias: None } => return self.joins(table_with_joins),
            TableFactor::NestedJoin { table_with_joins, alias } => {
                let all = Select { from: vec![table_with_joins.as_ref().clone()], ..select_all() };
                let mut subquery = Box::new(query_of(SetExpr::Select(Box::new(all))));
                mark(&mut subquery)?;
                *table = TableFactor::Derived { lateral: false, subquery, alias: alias.take(), sample: None };
            }
            _ => {}
        }
        let is_lateral = matches!(
            table,
            TableFactor::Derived { lateral: true, .. }
                | TableFactor::Function { .. }
                | TableFactor::UNNEST { .. }
        );
        let (plan, skipped) = if is_lateral {
            // It can be planned only beside the tables before it, and is planned again with its query.
            let cross = |relation: &TableFactor| Join {
                relation: relation.clone(),
                global: false,
                join_operator: JoinOperator::CrossJoin(JoinConstraint::None),
            };
            let mut joins: Vec<_> = self.earlier.iter().chain([&*table]).map(cross).collect();
            let all = TableWithJoins { relation: joins.remove(0).relation, joins };
            (
                self.context
                    .plan(TableFactor::NestedJoin { table_with_joins: Box::new(all), alias: None })?,
                self.width,
            )
        } else {
            let key = Uuid::new_v4().to_string();
            let handle = derived(query_of(SetExpr::Select(Box::new(select_all()))), Ident::new(&key));
            let plan = self.context.plan(std::mem::replace(table, handle))?;
            self.tables.planned().insert(key.clone(), plan.clone());
            self.keys.push(key);
            (plan, 0)
        };
        let visible = plan.schema().iter().skip(skipped).map(|(table, field)| {
            let parts = table
                .map(|table| table.to_vec())
                .unwrap_or_default()
                .into_iter()
                .chain([field.name().clone()]);
            let mut parts: Vec<_> = parts.map(|part| quoted(&part)).collect();
            let value = if parts.len() == 1 {
                Expr::Identifier(parts.remove(0))
            } else {
                Expr::CompoundIdentifier(parts)
            };
            Visible { name: field.name().clone(), value, is_shared: false }
        });
        let mut visible: Vec<_> = visible.collect();
        if visible.iter().any(|column| matches!(column.value, Expr::Identifier(_))) && !is_lateral {
            self.qualify(&mut visible, plan)?;
        }
        self.earlier.push(table.clone());
        self.width += visible.len();
        Ok(visible)
    }

    /// Gives an alias to the subquery that was planned last, so that its columns can be told from others.
    fn qualify(&self, visible: &mut [Visible], plan: LogicalPlan) -> Result<()> {
        let alias = format!("subquery_{}", self.keys.len());
        let aliased = LogicalPlanBuilder::from(plan).alias(alias.as_str())?.build()?;
        for (column, field) in visible.iter_mut().zip(aliased.schema().fields()) {
            column.value = Expr::CompoundIdentifier(vec![quoted(&alias), quoted(field.name())]);
        }
        self.tables.planned().insert(self.keys.last().expect("it was just planned").clone(), aliased);
        Ok(())
    }
}

impl Drop for Writer<'_> {
    fn drop(&mut self) {
        self.tables.planned().retain(|key, _| !self.keys.contains(key));
    }
}
