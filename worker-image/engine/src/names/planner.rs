//! Plans a query's tables first, and then writes the query out with what is known of their columns.
//!
//! `USING` and `NATURAL` become `ON`: DataFusion reads the shared column from one side, even where an outer join has
//! made that side NULL.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard};

use datafusion::common::{Column, Result, not_impl_err, plan_err};
use datafusion::logical_expr::planner::{
    PlannedRelation, RelationPlanner, RelationPlannerContext, RelationPlanning,
};
use datafusion::logical_expr::{self, LogicalPlan, LogicalPlanBuilder, Projection};
use datafusion::sql::sqlparser::ast::{
    Distinct, Expr, Ident, Join, JoinConstraint, JoinOperator, ObjectName, OrderBy, OrderByKind,
    PipeOperator, Query, Select, SelectItem, SetExpr, TableFactor, TableWithJoins,
};
use uuid::Uuid;

use super::Lookup;
use super::lookup::{Resolver, Scope};
use super::select_list::Renamed;
use super::shared_columns::{Columns, Visible, as_item, columns_of, share};
use crate::common::ast::{
    alias, all_from, derived, each_expression, last_name, marker, query_of, quoted, select_all,
};

/// A lateral table is planned twice, and so is each within it.
const MAX_LATERAL_DEPTH: usize = 8;

thread_local! {
    /// Those of the queries that are being planned, the innermost last. The planner keeps its own to itself.
    static SCOPES: RefCell<Vec<Scope>> = const { RefCell::new(Vec::new()) };
}

/// The alias of a query that is to be written out.
fn marker_of(lookup: Lookup) -> Ident {
    marker(if lookup == Lookup::Exact { "exact" } else { "lenient" })
}

/// Only a table in `FROM` is offered to a planner of ours, so each such query becomes one.
pub(crate) fn mark(query: &mut Query, lookup: Lookup) -> Result<()> {
    let sorts_all = matches!(query.order_by, Some(OrderBy { kind: OrderByKind::All(_), .. }));
    if sorts_all && lookup == Lookup::Exact && query.body.as_select().is_none() {
        return not_impl_err!("ORDER BY ALL after a set operation is not supported");
    }
    if lookup == Lookup::Lenient && query.order_by.is_some() && query.body.as_select().is_none() {
        let mut unsorted =
            query_of(std::mem::replace(&mut *query.body, SetExpr::Select(Box::new(select_all()))));
        mark(&mut unsorted, lookup)?;
        *query.body = all_from(derived(unsorted, None));
    }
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
                if lookup == Lookup::Exact && !select.from.iter_mut().any(has_shared_columns) {
                    continue;
                }
                let around = Select { into: select.into.take(), ..select_all() };
                let inner = SetExpr::Select(Box::new(std::mem::replace(&mut **select, around)));
                let table = derived(
                    Query { order_by: order_by.take(), ..query_of(inner) },
                    Some(alias(marker_of(lookup), [])),
                );
                select.from.push(TableWithJoins { relation: table, joins: Vec::new() });
            }
            _ => {}
        }
    }
    Ok(())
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

pub(crate) fn has_shared_columns(tables: &mut TableWithJoins) -> bool {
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

/// PostgreSQL would not join by `Id` and `id`, and other engines would.
fn check_spelling(left: &[Visible], right: &[Visible]) -> Result<()> {
    let differs =
        |a: &Visible, b: &Visible| a.name != b.name && a.name.to_lowercase() == b.name.to_lowercase();
    match left.iter().find_map(|own| Some((own, right.iter().find(|other| differs(own, other))?))) {
        Some((a, b)) => plan_err!(
            "this NATURAL JOIN has {:?} on one side and {:?} on the other; use USING or ON",
            a.name,
            b.name
        ),
        None => Ok(()),
    }
}

/// Holds the tables that were planned to learn their columns, until their query is.
#[derive(Debug, Default)]
pub(crate) struct NamePlanner(Mutex<HashMap<String, LogicalPlan>>);

impl NamePlanner {
    fn planned(&self) -> MutexGuard<'_, HashMap<String, LogicalPlan>> {
        self.0.lock().expect("no panic while locked")
    }
}

impl RelationPlanner for NamePlanner {
    fn plan_relation(
        &self,
        table: TableFactor,
        context: &mut dyn RelationPlannerContext,
    ) -> Result<RelationPlanning> {
        let plan = match table {
            TableFactor::Derived { subquery, alias: Some(alias), .. }
                if let Some(lookup) = [Lookup::Exact, Lookup::Lenient]
                    .into_iter()
                    .find(|lookup| alias.name == marker_of(*lookup)) =>
            {
                Writer::new(context, self, lookup).plan(*subquery)?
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
    tables: &'a NamePlanner,
    /// Of the plans that it has put there.
    keys: Vec<String>,
    lookup: Lookup,
    /// The tables so far.
    earlier: Vec<TableFactor>,
    /// Their columns.
    all: Vec<Visible>,
    /// The names that the query has in quotes.
    quoted: HashSet<String>,
    /// How many scopes there are around this query's.
    depth: usize,
}

impl<'a> Writer<'a> {
    fn new(context: &'a mut dyn RelationPlannerContext, tables: &'a NamePlanner, lookup: Lookup) -> Self {
        let depth = SCOPES.with_borrow(Vec::len);
        Self {
            context,
            tables,
            keys: Vec::new(),
            lookup,
            earlier: Vec::new(),
            all: Vec::new(),
            quoted: HashSet::new(),
            depth,
        }
    }

    fn plan(mut self, mut query: Query) -> Result<LogicalPlan> {
        each_expression(&query, |part| {
            self.quoted.extend(
                last_name(part).filter(|name| name.quote_style.is_some()).map(|name| name.value.clone()),
            );
        });
        let renamed = self.query(&mut query)?;
        let plan = self.context.plan(derived(query, None))?;
        if renamed.iter().all(Option::is_none) {
            return Ok(plan);
        }
        // DataFusion allows columns of one name if each has another table.
        let restore =
            |(position, column): (usize, Column)| match renamed.get(position).and_then(Option::as_ref) {
                Some(name) => logical_expr::Expr::Column(column)
                    .alias_qualified(Some(format!("column_{position}")), name),
                None => column.into(),
            };
        let columns = plan.schema().columns().into_iter().enumerate().map(restore).collect();
        Projection::try_new(columns, Arc::new(plan)).map(LogicalPlan::Projection)
    }

    /// From now on, names here and in subqueries may mean these columns. `None` hides the query's own.
    fn enter(&self, visible: Option<&[Visible]>) {
        SCOPES.with_borrow_mut(|scopes| {
            scopes.truncate(self.depth);
            scopes.extend(visible.map(|visible| Scope {
                visible: visible.to_vec(),
                all: self.all.clone(),
                quoted: self.quoted.clone(),
            }));
        });
    }

    fn resolving<T>(&self, visible: &[Visible], work: impl FnOnce(Resolver) -> Result<T>) -> Result<T> {
        self.enter(Some(visible));
        SCOPES.with_borrow(|scopes| work(Resolver { context: self.context, scopes }))
    }

    fn query(&mut self, query: &mut Query) -> Result<Renamed> {
        let SetExpr::Select(select) = &mut *query.body else { unreachable!("only a SELECT is marked") };
        let mut visible = Vec::new();
        for tables in &mut select.from {
            visible.extend(self.joins(tables)?);
        }
        let mut items = Vec::new();
        for item in std::mem::take(&mut select.projection) {
            match item {
                SelectItem::Wildcard(options) if !select.from.is_empty() => {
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
        if self.lookup == Lookup::Lenient {
            return self.resolving(&visible, |names| names.write_out(select, &mut query.order_by));
        }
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
            .try_for_each(|key| Columns(self.context).resolve(key, &visible))?;
        Ok(Vec::new())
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
                        check_spelling(&left, &right)?;
                        let names = left.iter().map(|column| column.name.clone());
                        names.filter(|name| right.iter().any(|column| column.name == *name)).collect()
                    }
                    _ => Vec::new(),
                };
                match constraint {
                    JoinConstraint::On(condition) if self.lookup == Lookup::Lenient => {
                        self.resolving(&[&left[..], &right].concat(), |names| names.resolve(condition, &[]))?
                    }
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
        let is_as_of = |join: &Join| matches!(join.join_operator, JoinOperator::AsOf { .. });
        match table {
            // It has a planner of its own.
            TableFactor::NestedJoin { table_with_joins, .. }
                if table_with_joins.joins.iter().any(is_as_of) => {}
            TableFactor::NestedJoin { table_with_joins, alias: None } => return self.joins(table_with_joins),
            TableFactor::NestedJoin { table_with_joins, alias } => {
                let all = Select { from: vec![table_with_joins.as_ref().clone()], ..select_all() };
                let mut subquery = Box::new(query_of(SetExpr::Select(Box::new(all))));
                mark(&mut subquery, self.lookup)?;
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
        if is_lateral && self.depth > MAX_LATERAL_DEPTH {
            return plan_err!("LATERAL is nested more than {MAX_LATERAL_DEPTH} deep");
        }
        let other_names = self.function_names(table);
        self.enter(is_lateral.then_some(&self.all[..]));
        if is_lateral && self.lookup == Lookup::Lenient {
            self.resolving(&self.all, |names| names.resolve(table, &[]))?;
        }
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
                self.all.len(),
            )
        } else {
            let key = Uuid::new_v4().to_string();
            let handle =
                derived(query_of(SetExpr::Select(Box::new(select_all()))), Some(alias(Ident::new(&key), [])));
            let plan = self.context.plan(std::mem::replace(table, handle))?;
            self.tables.planned().insert(key.clone(), plan.clone());
            self.keys.push(key);
            (plan, 0)
        };
        let mut visible = columns_of(plan.schema()).split_off(skipped);
        if let Some(first) = visible.first_mut() {
            first.other_names = other_names;
        }
        if visible.iter().any(|column| matches!(column.value, Expr::Identifier(_))) && !is_lateral {
            self.qualify(&mut visible, plan)?;
        }
        self.earlier.push(table.clone());
        self.all.extend(visible.iter().cloned());
        Ok(visible)
    }

    fn function_names(&self, table: &TableFactor) -> Vec<String> {
        let (name, alias) = match table {
            TableFactor::UNNEST { alias, .. } => ("unnest".to_owned(), alias),
            TableFactor::Table { name, alias, args: Some(_), .. } => (name.to_string().to_lowercase(), alias),
            _ => return Vec::new(),
        };
        alias.iter().map(|alias| self.context.normalize_ident(alias.name.clone())).chain([name]).collect()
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
        self.enter(None);
        self.tables.planned().retain(|key, _| !self.keys.contains(key));
    }
}
