//! A `PIVOT` whose values are not written out. Its columns depend on rows, so planning stops and asks for them. The
//! session reads them, writes them into the statement, and plans it again.

use std::convert::Infallible;
use std::error::Error;
use std::fmt;
use std::ops::ControlFlow;

use datafusion::arrow::datatypes::DataType;
use datafusion::common::{DataFusionError, Result};
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, cast, col};
use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast::{
    self, CastKind, ExprWithAlias, Ident, OrderByExpr, PivotValueSource, TableFactor, VisitorMut,
};

use crate::common::ast::{marker, quoted, take, text};
use crate::common::visit::visit_statement;

#[derive(Debug)]
pub(crate) struct Question {
    mark: Ident,
    /// It gives the values as text, in order.
    pub plan: LogicalPlan,
}

impl fmt::Display for Question {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("this PIVOT needs its values written out")
    }
}

impl Error for Question {}

struct EachPivot<F>(F);

impl<F: FnMut(&mut Vec<ast::Expr>, &mut PivotValueSource)> VisitorMut for EachPivot<F> {
    type Break = Infallible;

    fn post_visit_table_factor(&mut self, table: &mut TableFactor) -> ControlFlow<Infallible> {
        if let TableFactor::Pivot { value_column, value_source, .. } = table {
            self.0(value_column, value_source);
        }
        ControlFlow::Continue(())
    }
}

/// Lets the statement's pivots ask. One in a view is not marked, and is refused.
pub(crate) fn mark_all(statement: &mut Statement) {
    let mut count = 0;
    let mark = |_: &mut Vec<ast::Expr>, values: &mut PivotValueSource| {
        if let PivotValueSource::Any(order) = values
            && order.is_empty()
        {
            count += 1;
            let expr = ast::Expr::Identifier(marker(&count.to_string()));
            order.push(OrderByExpr { expr, options: Default::default(), with_fill: None });
        }
    };
    let ControlFlow::Continue(()) = visit_statement(statement, &mut EachPivot(mark));
}

pub(super) fn mark(order: &[OrderByExpr]) -> Option<Ident> {
    match &order.first()?.expr {
        ast::Expr::Identifier(name) if name.quote_style.is_none() && name.value.starts_with('<') => {
            Some(name.clone())
        }
        _ => None,
    }
}

pub(super) fn ask(mark: Ident, table: LogicalPlan, key: Expr, most: usize) -> Result<DataFusionError> {
    let values = LogicalPlanBuilder::from(table).project([cast(key, DataType::Utf8View).alias("value")])?;
    let values = values.filter(col("value").is_not_null())?.distinct()?.sort_by([col("value")])?;
    Ok(DataFusionError::External(Box::new(Question { mark, plan: values.limit(0, Some(most))?.build()? })))
}

impl Question {
    pub fn answer(&self, statement: &mut Statement, values: &[String]) {
        let fill = |keys: &mut Vec<ast::Expr>, source: &mut PivotValueSource| {
            if matches!(source, PivotValueSource::Any(order) if mark(order).as_ref() == Some(&self.mark)) {
                let (expr, data_type) = (Box::new(take(&mut keys[0])), ast::DataType::Text);
                keys[0] =
                    ast::Expr::Cast { kind: CastKind::Cast, expr, data_type, array: false, format: None };
                let value = |value: &String| ExprWithAlias { expr: text(value), alias: Some(quoted(value)) };
                *source = PivotValueSource::List(values.iter().map(value).collect());
            }
        };
        let ControlFlow::Continue(()) = visit_statement(statement, &mut EachPivot(fill));
    }
}
