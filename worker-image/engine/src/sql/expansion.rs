//! Short SQL can stand for a vast plan: a view or a CTE that reads another twice doubles it, as does
//! each column of a `CUBE`. The planner cannot be stopped, so this is counted beforehand.

use std::collections::HashMap;
use std::ops::ControlFlow;

use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{Result, plan_err};
use datafusion::logical_expr::LogicalPlan;
use datafusion::sql::parser::{CopyToSource, Statement};
use datafusion::sql::sqlparser::ast::{Expr, ObjectName, Query, Select, TableFactor, Visit, Visitor};

const MAX_REFERENCES: usize = 2_000;
const MAX_CUBE_COLUMNS: usize = 16;
/// DataFusion plans a list of columns in one step, whose time grows with the square of their number.
const MAX_SELECTED_COLUMNS: usize = 10_000;

struct Counter {
    /// The references inside each view and CTE. Of two with one name, the larger stands for both.
    sizes: HashMap<String, usize>,
    cte_names: HashMap<*const Query, String>,
    /// Of the query that is being visited, and of those around it.
    counts: Vec<usize>,
}

/// `views` are the names and `count_references` of those that the statement reads.
pub(crate) fn check_expansion(statement: &Statement, views: &[(String, usize)]) -> Result<()> {
    let mut counter = Counter { sizes: HashMap::new(), cte_names: HashMap::new(), counts: vec![0] };
    views.iter().for_each(|(name, size)| counter.define(name, *size));
    let visited = match statement {
        Statement::Statement(statement) => statement.visit(&mut counter),
        Statement::Explain(explain) => return check_expansion(&explain.statement, views),
        Statement::CopyTo(copy) => match &copy.source {
            CopyToSource::Query(query) => query.visit(&mut counter),
            CopyToSource::Relation(_) => return Ok(()),
        },
        Statement::CreateExternalTable(_) | Statement::Reset(_) => return Ok(()),
    };
    visited.break_value().map_or(Ok(()), |why| plan_err!("{why}"))
}

pub(crate) fn count_references(view: &LogicalPlan) -> Result<usize> {
    let mut count = 0;
    view.apply_with_subqueries(|node| {
        count += usize::from(matches!(node, LogicalPlan::TableScan(_) | LogicalPlan::SubqueryAlias(_)));
        Ok(TreeNodeRecursion::Continue)
    })?;
    Ok(count)
}

impl Counter {
    fn define(&mut self, name: &str, size: usize) {
        let known = self.sizes.entry(name.to_lowercase()).or_default();
        *known = size.max(*known);
    }

    fn add(&mut self, references: usize) -> ControlFlow<String> {
        let count = self.counts.last_mut().expect("the statement has one");
        *count += references;
        if *count > MAX_REFERENCES {
            return ControlFlow::Break(format!(
                "with its views and CTEs written out, the query reads more than {MAX_REFERENCES} tables and subqueries"
            ));
        }
        ControlFlow::Continue(())
    }
}

impl Visitor for Counter {
    type Break = String;

    fn pre_visit_query(&mut self, query: &Query) -> ControlFlow<String> {
        let ctes = query.with.iter().flat_map(|with| &with.cte_tables);
        self.cte_names.extend(ctes.map(|cte| (&raw const *cte.query, cte.alias.name.value.clone())));
        self.counts.push(0);
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, query: &Query) -> ControlFlow<String> {
        let count = self.counts.pop().expect("its visit began");
        match self.cte_names.remove(&&raw const *query) {
            Some(name) => self.define(&name, count),
            None => self.add(count)?,
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_select(&mut self, select: &Select) -> ControlFlow<String> {
        match select.projection.len() > MAX_SELECTED_COLUMNS {
            true => ControlFlow::Break(format!("a SELECT may list at most {MAX_SELECTED_COLUMNS} columns")),
            false => ControlFlow::Continue(()),
        }
    }

    fn pre_visit_table_factor(&mut self, _: &TableFactor) -> ControlFlow<String> {
        self.add(1)
    }

    fn pre_visit_relation(&mut self, name: &ObjectName) -> ControlFlow<String> {
        let name = name.0.last().and_then(|part| part.as_ident());
        self.add(name.and_then(|name| self.sizes.get(&name.value.to_lowercase())).copied().unwrap_or(0))
    }

    fn pre_visit_expr(&mut self, expr: &Expr) -> ControlFlow<String> {
        match expr {
            Expr::Cube(columns) if columns.len() > MAX_CUBE_COLUMNS => {
                ControlFlow::Break(format!("a CUBE may have at most {MAX_CUBE_COLUMNS} columns"))
            }
            _ => ControlFlow::Continue(()),
        }
    }
}
