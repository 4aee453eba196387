//! Refuses the clauses that DataFusion would plan as if they were not there.

use std::ops::ControlFlow;

use datafusion::common::{Result, not_impl_err};
use datafusion::execution::SessionState;
use datafusion::sql::planner::IdentNormalizer;
use datafusion::sql::sqlparser::ast::{
    ColumnOption, Cte, DuplicateTreatment, Expr, Function, FunctionArg, FunctionArgExpr,
    FunctionArgumentClause, FunctionArguments, JoinOperator, Query, Select, SelectItem, SetExpr, SetOperator,
    Statement, TableAlias, TableFactor, Value, visit_relations,
};

use crate::common::ast::{is_random, own_expressions};
use crate::repairs::sizes::check_arrow_type;

fn refuse<const N: usize>(clauses: [(bool, &str); N]) -> Result<()> {
    match clauses.into_iter().find(|(is_there, _)| *is_there) {
        Some((_, clause)) => not_impl_err!("{clause} is not supported"),
        None => Ok(()),
    }
}

pub(super) fn in_statement(statement: &Statement) -> Result<()> {
    match statement {
        Statement::CreateTable(create) => {
            let options = create.columns.iter().flat_map(|column| &column.options);
            let computes = |option: &&ColumnOption| {
                use ColumnOption::*;
                matches!(
                    option,
                    Generated { .. }
                        | Identity(_)
                        | Collation(_)
                        | Materialized(_)
                        | Alias(_)
                        | Ephemeral(_)
                        | OnUpdate(_)
                        | DialectSpecific(_)
                )
            };
            match options.map(|option| &option.option).find(computes) {
                Some(option) => not_impl_err!("a column with {option} is not supported"),
                None => Ok(()),
            }
        }
        Statement::CreateView(view) => refuse([(
            view.columns.iter().any(|column| column.data_type.is_some()),
            "a type in a view's list of columns",
        )]),
        Statement::Update(update) => {
            let targets: Vec<_> =
                update.assignments.iter().map(|set| set.target.to_string().to_lowercase()).collect();
            refuse([(
                (1..targets.len()).any(|at| targets[..at].contains(&targets[at])),
                "setting a column twice",
            )])
        }
        _ => Ok(()),
    }
}

pub(super) fn in_query(query: &Query, names: &IdentNormalizer) -> Result<()> {
    let is_select = matches!(*query.body, SetExpr::Select(_));
    refuse([
        (query.for_clause.is_some(), "FOR XML or FOR JSON"),
        (query.settings.is_some(), "SETTINGS (use SET)"),
        (query.format_clause.is_some(), "FORMAT"),
        (!is_select && selects_into(&query.body), "SELECT INTO within a set operation"),
    ])?;
    let Some(with) = &query.with else { return Ok(()) };
    for cte @ Cte { query: inner, .. } in &with.cte_tables {
        let has_clauses = inner.with.is_some()
            || inner.order_by.is_some()
            || inner.limit_clause.is_some()
            || inner.fetch.is_some()
            || !inner.pipe_operators.is_empty();
        let is_union = matches!(*inner.body, SetExpr::SetOperation { op: SetOperator::Union, .. });
        refuse([(
            with.recursive && is_union && has_clauses,
            "WITH, ORDER BY or LIMIT on the UNION of a recursive query",
        )])?;
        in_alias(Some(&cte.alias))?;
        if is_random(inner) && uses(query, cte, names) > 1 {
            return not_impl_err!(
                "{} is random, and would differ each time that it is used; store its rows with CREATE TABLE first",
                cte.alias.name
            );
        }
    }
    Ok(())
}

fn selects_into(body: &SetExpr) -> bool {
    let mut pending = vec![body];
    while let Some(body) = pending.pop() {
        match body {
            SetExpr::Select(select) if select.into.is_some() => return true,
            SetExpr::SetOperation { left, right, .. } => pending.extend([&**left, &**right]),
            _ => {}
        }
    }
    false
}

/// How often the query names the table, outside the table's own definition.
fn uses(query: &Query, cte: &Cte, names: &IdentNormalizer) -> usize {
    let name = names.normalize(cte.alias.name.clone());
    let count = |query: &Query| {
        let mut count = 0;
        let _ = visit_relations(query, |table| {
            count += usize::from(
                matches!(&table.0[..], [only] if only.as_ident().is_some_and(|only| names.normalize(only.clone()) == name)),
            );
            ControlFlow::<()>::Continue(())
        });
        count
    };
    count(query) - count(&cte.query)
}

pub(super) fn in_select(select: &mut Select) -> Result<()> {
    let has_pattern = |item: &SelectItem| matches!(item, SelectItem::Wildcard(options) | SelectItem::QualifiedWildcard(_, options) if options.opt_ilike.is_some());
    refuse([
        (select.prewhere.is_some(), "PREWHERE"),
        (!select.connect_by.is_empty(), "CONNECT BY"),
        (select.exclude.is_some(), "EXCLUDE after a list of columns"),
        (select.value_table_mode.is_some(), "SELECT AS STRUCT or AS VALUE"),
        (select.projection.iter().any(has_pattern), "* ILIKE"),
    ])?;
    let is_inner = |operator: &JoinOperator| {
        matches!(operator, JoinOperator::Join(_) | JoinOperator::Inner(_) | JoinOperator::CrossJoin(_))
    };
    if select.from.iter().flat_map(|table| &table.joins).all(|join| is_inner(&join.join_operator)) {
        return Ok(());
    }
    own_expressions(select, |expr| {
        let has_row =
            |call: &Function| arguments(call).any(|arg| matches!(arg, FunctionArgExpr::QualifiedWildcard(_)));
        refuse([(
            matches!(expr, Expr::Function(call) if has_row(call)),
            "count(table.*) over an outer join (count one of its columns)",
        )])
    })
}

fn in_alias(alias: Option<&TableAlias>) -> Result<()> {
    refuse([
        (
            alias.is_some_and(|alias| alias.columns.iter().any(|column| column.data_type.is_some())),
            "a type in an alias's list of columns",
        ),
        (alias.is_some_and(|alias| alias.at.is_some()), "AT after an alias"),
    ])
}

pub(super) fn in_table(table: &TableFactor) -> Result<()> {
    match table {
        TableFactor::Table { name, alias, args, version, with_ordinality, partitions, json_path, .. } => {
            in_alias(alias.as_ref())?;
            refuse([
                (version.is_some(), "reading an earlier version of a table"),
                (*with_ordinality, "WITH ORDINALITY"),
                (!partitions.is_empty(), "PARTITION after a table (use WHERE)"),
                (json_path.is_some(), "a path after a table"),
                (args.as_ref().is_some_and(|args| args.settings.is_some()), "SETTINGS (use SET)"),
                (args.is_some() && name.0.len() > 1, "a table function in a schema"),
            ])
        }
        TableFactor::Function { args, with_ordinality, alias, .. } => {
            in_alias(alias.as_ref())?;
            refuse([
                (*with_ordinality, "WITH ORDINALITY"),
                (
                    args.iter().any(|arg| !matches!(arg, FunctionArg::Unnamed(_))),
                    "a named argument of a table function",
                ),
            ])
        }
        TableFactor::Derived { alias, .. }
        | TableFactor::UNNEST { alias, .. }
        | TableFactor::NestedJoin { alias, .. } => in_alias(alias.as_ref()),
        _ => Ok(()),
    }
}

fn arguments(call: &Function) -> impl Iterator<Item = &FunctionArgExpr> {
    let listed = if let FunctionArguments::List(list) = &call.args { &list.args[..] } else { &[] };
    listed.iter().map(
        |(FunctionArg::Unnamed(arg)
         | FunctionArg::Named { arg, .. }
         | FunctionArg::ExprNamed { arg, .. })| arg,
    )
}

pub(super) fn in_expression(expr: &Expr, state: &SessionState, names: &IdentNormalizer) -> Result<()> {
    match expr {
        Expr::Trim { trim_characters: Some(characters), .. } => {
            refuse([(characters.len() > 1, "trim with a third argument")])
        }
        Expr::Function(call) => in_call(call, state, names),
        _ => Ok(()),
    }
}

fn in_call(call: &Function, state: &SessionState, names: &IdentNormalizer) -> Result<()> {
    let name = match &call.name.0[..] {
        [only] if let Some(name) = only.as_ident() => names.normalize(name.clone()),
        _ => return Ok(()),
    };
    if matches!(name.as_str(), "arrow_cast" | "arrow_try_cast")
        && let Some(kind) = arguments(call).nth(1)
    {
        check_arrow_type(&kind.to_string())?;
    }
    let list = if let FunctionArguments::List(list) = &call.args { Some(list) } else { None };
    let is_distinct = list.is_some_and(|list| list.duplicate_treatment == Some(DuplicateTreatment::Distinct));
    let clauses = list.map_or(&[][..], |list| &list.clauses);
    let is_scalar = state.scalar_functions().contains_key(&name)
        || state.higher_order_functions().contains_key(&name)
        || name == "unnest";
    let has_clause = call.over.is_some()
        || call.filter.is_some()
        || call.null_treatment.is_some()
        || !call.within_group.is_empty();
    if is_scalar && (has_clause || is_distinct || !clauses.is_empty()) {
        return not_impl_err!(
            "{name} is neither an aggregate nor a window function, so it takes no OVER, FILTER, DISTINCT or ORDER BY"
        );
    }
    let order = clauses
        .iter()
        .flat_map(|clause| if let FunctionArgumentClause::OrderBy(keys) = clause { &keys[..] } else { &[] });
    let order: Vec<_> = order.map(|key| &key.expr).collect();
    let is_percentile = name.contains("percentile_cont") || name == "quantile_cont";
    let is_first_argument =
        |key: &&Expr| matches!(arguments(call).next(), Some(FunctionArgExpr::Expr(first)) if first == *key);
    let has_two_inputs = name == "corr" || name.starts_with("covar") || name.starts_with("regr_");
    refuse([
        (call.parameters != FunctionArguments::None, "a second list of arguments"),
        (
            is_distinct && arguments(call).any(|arg| !matches!(arg, FunctionArgExpr::Expr(_))),
            "DISTINCT * in an aggregate",
        ),
        (
            matches!(name.as_str(), "lag" | "lead")
                && matches!(arguments(call).nth(1), Some(FunctionArgExpr::Expr(Expr::Value(offset))) if offset.value == Value::Null),
            "an offset of NULL",
        ),
        (is_distinct && has_two_inputs, "DISTINCT in an aggregate of two columns"),
        (
            order.iter().any(|key| matches!(key, Expr::Value(key) if matches!(key.value, Value::Number(..)))),
            "a position in an aggregate's ORDER BY",
        ),
        (
            is_percentile && arguments(call).count() > 1 && !order.iter().all(is_first_argument),
            "a percentile in the order of another column",
        ),
    ])
}
