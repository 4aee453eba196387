//! `FROM t` means `SELECT * FROM t`. DataFusion takes it, and gives rows without columns.

use std::convert::Infallible;
use std::ops::ControlFlow;

use datafusion::sql::parser::{CopyToSource, CopyToStatement, Statement};
use datafusion::sql::sqlparser::ast::{Select, SelectFlavor, SelectItem, VisitMut, VisitorMut};

pub(super) fn select_all(statement: &mut Statement) {
    let ControlFlow::Continue(()) = match statement {
        Statement::Statement(statement) => statement.visit(&mut Wildcards),
        Statement::CopyTo(CopyToStatement { source: CopyToSource::Query(query), .. }) => {
            query.visit(&mut Wildcards)
        }
        Statement::Explain(explain) => return select_all(&mut explain.statement),
        _ => return,
    };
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
