//! Names that DataFusion would look for in the wrong catalog, or not take at all.

use std::convert::Infallible;
use std::ops::ControlFlow;

use datafusion::sql::parser::Statement;
use datafusion::sql::planner::IdentNormalizer;
use datafusion::sql::sqlparser::ast::{
    BinaryOperator, Expr, Ident, ObjectName, ObjectNamePart, SetExpr, TableFactor, VisitorMut,
};
use querycluster_config::{ClusterConfig, DEFAULT_CATALOG};

use super::{INFORMATION_SCHEMA, SYSTEM_SCHEMA};
use crate::common::ast::{alias, all_from, binary, derived, query_of, quoted, text};
use crate::common::visit::visit_statement;

pub(super) fn qualify(statement: &mut Statement, config: &ClusterConfig, names: IdentNormalizer) {
    let ControlFlow::Continue(()) = visit_statement(statement, &mut Qualifier { config, names });
}

struct Qualifier<'a> {
    config: &'a ClusterConfig,
    names: IdentNormalizer,
}

impl Qualifier<'_> {
    fn parts(&self, name: &ObjectName) -> Vec<String> {
        name.0.iter().filter_map(|own| Some(self.names.normalize(own.as_ident()?.clone()))).collect()
    }
}

impl VisitorMut for Qualifier<'_> {
    type Break = Infallible;

    fn pre_visit_relation(&mut self, name: &mut ObjectName) -> ControlFlow<Infallible> {
        match &self.parts(name)[..] {
            [schema, _] if schema == SYSTEM_SCHEMA => name.0.insert(0, part(DEFAULT_CATALOG)),
            // As in Spark, each level of a nested namespace may be a part.
            [catalog, levels @ .., table] if levels.len() > 1 && self.config.catalog(catalog).is_some() => {
                name.0 = vec![part(catalog), part(&levels.join(".")), part(table)];
            }
            _ => {}
        }
        ControlFlow::Continue(())
    }

    /// `wh.information_schema.tables` has that catalog's alone, as in Trino.
    fn post_visit_table_factor(&mut self, table: &mut TableFactor) -> ControlFlow<Infallible> {
        if let TableFactor::Table { name, alias: given, .. } = table
            && let [catalog, schema, listing] = &self.parts(name)[..]
            && schema == INFORMATION_SCHEMA
            && catalog != DEFAULT_CATALOG
            && let Some(column) = catalog_column(listing)
        {
            name.0[0] = part(DEFAULT_CATALOG);
            let own = given.take().unwrap_or_else(|| alias(quoted(listing), []));
            let mut rows = all_from(table.clone());
            if let SetExpr::Select(select) = &mut rows {
                select.selection =
                    Some(binary(Expr::Identifier(Ident::new(column)), BinaryOperator::Eq, text(catalog)));
            }
            *table = derived(query_of(rows), Some(own));
        }
        ControlFlow::Continue(())
    }
}

fn part(name: &str) -> ObjectNamePart {
    ObjectNamePart::Identifier(quoted(name))
}

fn catalog_column(listing: &str) -> Option<&'static str> {
    match listing {
        "schemata" => Some("catalog_name"),
        "columns" | "tables" | "views" => Some("table_catalog"),
        _ => None,
    }
}
