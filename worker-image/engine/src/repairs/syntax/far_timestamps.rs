//! `TIMESTAMP` is in nanoseconds, which reach from 1677 to 2262. Where the SQL itself names another year, such as
//! the 9999 that ends an open period, it means `TIMESTAMP(6)`.

use std::convert::Infallible;
use std::ops::ControlFlow;

use chrono::Utc;
use datafusion::arrow::compute::kernels::cast_utils::string_to_datetime;
use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast::{
    self, DataType, Expr, Query, SetExpr, TypedString, Value, ValueWithSpan, VisitMut, VisitorMut,
};

use crate::common::visit::visit_statement;

/// A script's own tables last only as long as it does, so it shows what they will hold.
pub(super) fn allow_far_timestamps(script: &mut [Statement]) {
    if script.iter_mut().any(|statement| visit_statement(statement, &mut FindFar).is_break()) {
        for statement in script {
            let ControlFlow::Continue(()) =
                visit_statement(statement, &mut Microseconds { everywhere: false });
        }
    }
}

fn is_far(text: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_digit())
        && string_to_datetime(&Utc, text).is_ok_and(|time| time.timestamp_nanos_opt().is_none())
}

struct FindFar;

impl VisitorMut for FindFar {
    type Break = ();

    fn pre_visit_value(&mut self, value: &mut ValueWithSpan) -> ControlFlow<()> {
        match &value.value {
            Value::SingleQuotedString(text) if is_far(text) => ControlFlow::Break(()),
            _ => ControlFlow::Continue(()),
        }
    }
}

fn names_far_time(node: &mut impl VisitMut) -> bool {
    node.visit(&mut FindFar).is_break()
}

fn in_microseconds(kind: &mut DataType) {
    if let DataType::Timestamp(digits @ None, _) = kind {
        *digits = Some(6);
    }
}

struct Microseconds {
    everywhere: bool,
}

impl VisitorMut for Microseconds {
    type Break = Infallible;

    fn pre_visit_statement(&mut self, statement: &mut ast::Statement) -> ControlFlow<Infallible> {
        if let ast::Statement::CreateTable(create) = statement {
            create.columns.iter_mut().for_each(|column| in_microseconds(&mut column.data_type));
        }
        ControlFlow::Continue(())
    }

    /// The cells of a column get the finest unit among them.
    fn pre_visit_query(&mut self, query: &mut Query) -> ControlFlow<Infallible> {
        if let SetExpr::Values(values) = &mut *query.body {
            for column in 0..values.rows.first().map_or(0, |row| row.len()) {
                if values.rows.iter_mut().filter_map(|row| row.get_mut(column)).any(names_far_time) {
                    for cell in values.rows.iter_mut().filter_map(|row| row.get_mut(column)) {
                        cell.visit(&mut Self { everywhere: true })?;
                    }
                }
            }
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Infallible> {
        match expr {
            Expr::Cast { expr, data_type: kind @ DataType::Timestamp(..), .. } => {
                (self.everywhere || names_far_time(expr)).then(|| in_microseconds(kind));
            }
            Expr::TypedString(TypedString { data_type, value, .. }) => {
                (self.everywhere || names_far_time(value)).then(|| in_microseconds(data_type));
            }
            _ => {}
        }
        ControlFlow::Continue(())
    }
}
