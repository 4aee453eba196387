//! `FROM t` means `SELECT * FROM t`. DataFusion takes it, and gives rows without columns.

use std::convert::Infallible;
use std::ops::ControlFlow;

use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast::{Select, SelectFlavor, SelectItem, VisitorMut};

use crate::common::visit::visit_statement;

pub(super) fn select_all(statement: &mut Statement) {
    let ControlFlow::Continue(()) = visit_statement(statement, &mut Wildcards);
}

struct Wildcards;

impl VisitorMut for Wildcards {
    type Break = Infallible;

    fn pre_visit_select(&mut self, select: &mut Select) -> ControlFlow<Infallible> {
        if select.flavor == SelectFlavor::FromFirstNoSelect {
            (select.flavor, select.projection) =
                (SelectFlavor::Standard, vec![SelectItem::Wildcard(Default::default())]);
        }
        ControlFlow::Continue(())
    }
}
