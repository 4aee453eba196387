//! Building and walking syntax trees.

use std::ops::ControlFlow;

use datafusion::common::{DataFusionError, Result};
use datafusion::sql::sqlparser::ast::{
    BinaryOperator, Expr, Function, FunctionArg, FunctionArgumentList, FunctionArguments, Ident, Query,
    Select, SetExpr, Value, VisitMut, VisitorMut,
};
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::parser::Parser;

pub(super) fn take(expr: &mut Expr) -> Expr {
    std::mem::replace(expr, Expr::value(Value::Null))
}

pub(super) fn binary(left: Expr, op: BinaryOperator, right: Expr) -> Expr {
    Expr::BinaryOp { left: Box::new(left), op, right: Box::new(right) }
}

pub(super) fn call(name: &str, args: Vec<Expr>) -> Expr {
    let args = args.into_iter().map(|arg| FunctionArg::Unnamed(arg.into())).collect();
    Expr::Function(Function {
        name: vec![Ident::new(name)].into(),
        uses_odbc_syntax: false,
        parameters: FunctionArguments::None,
        args: FunctionArguments::List(FunctionArgumentList {
            duplicate_treatment: None,
            args,
            clauses: Vec::new(),
        }),
        filter: None,
        null_treatment: None,
        over: None,
        within_group: Vec::new(),
    })
}

/// `SELECT *`, to be filled in.
pub(super) fn select_all() -> Select {
    let parsed =
        Parser::new(&GenericDialect).try_with_sql("SELECT *").and_then(|mut parser| parser.parse_select());
    parsed.expect("it is valid")
}

pub(super) fn query_of(body: SetExpr) -> Query {
    Query {
        with: None,
        body: Box::new(body),
        order_by: None,
        limit_clause: None,
        fetch: None,
        locks: Vec::new(),
        for_clause: None,
        settings: None,
        format_clause: None,
        pipe_operators: Vec::new(),
    }
}

/// Joins the items in a tree of little depth, since whatever walks it recurses.
pub(super) fn balanced<T>(mut items: Vec<T>, join: &impl Fn(T, T) -> T) -> T {
    if items.len() == 1 {
        return items.remove(0);
    }
    let second = items.split_off(items.len() / 2);
    join(balanced(items, join), balanced(second, join))
}

/// Visits the expressions of `node`, inner ones first, but not those of its subqueries.
pub(super) fn own_expressions(
    node: &mut impl VisitMut,
    visit: impl FnMut(&mut Expr) -> Result<()>,
) -> Result<()> {
    node.visit(&mut Own { depth: 0, visit }).break_value().map_or(Ok(()), Err)
}

struct Own<F> {
    depth: usize,
    visit: F,
}

impl<F: FnMut(&mut Expr) -> Result<()>> VisitorMut for Own<F> {
    type Break = DataFusionError;

    fn pre_visit_query(&mut self, _: &mut Query) -> ControlFlow<DataFusionError> {
        self.depth += 1;
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, _: &mut Query) -> ControlFlow<DataFusionError> {
        self.depth -= 1;
        ControlFlow::Continue(())
    }

    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<DataFusionError> {
        match self.depth {
            0 => (self.visit)(expr).map_or_else(ControlFlow::Break, ControlFlow::Continue),
            _ => ControlFlow::Continue(()),
        }
    }
}
