//! `SHOW CATALOGS`, `SHOW SCHEMAS` and `SHOW TABLES`, as queries.

use datafusion::common::{Result, not_impl_err, plan_err};
use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast::{
    self, BinaryOperator, Expr, Ident, SetExpr, ShowStatementFilter, ShowStatementFilterPosition,
    ShowStatementOptions,
};
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::parser::Parser;
use querycluster_config::DEFAULT_CATALOG;

use super::Loader;
use crate::common::ast::{binary, text};

impl Loader<'_> {
    /// Any other statement stays as it is.
    pub(super) fn show_as_query(&self, statement: &mut Statement) -> Result<()> {
        use ast::Statement::{ShowCatalogs, ShowDatabases, ShowSchemas, ShowTables};
        let Statement::Statement(statement) = statement else { return Ok(()) };
        let current = &self.state.config_options().catalog;
        let (sql, name_column, options, equalities) = match &**statement {
            ShowCatalogs { show_options, .. } => {
                // A catalog's name has nothing that needs escaping.
                let rows: Vec<_> = self.catalog_names().map(|name| format!("('{name}')")).collect();
                let sql = format!(
                    "SELECT * FROM (VALUES {}) AS catalogs (catalog_name) ORDER BY 1",
                    rows.join(", ")
                );
                (sql, "catalog_name", show_options, Vec::new())
            }
            ShowSchemas { show_options, .. } | ShowDatabases { show_options, .. } => {
                let catalog = match &self.parent(show_options)[..] {
                    [] => current.default_catalog.clone(),
                    [catalog] => catalog.clone(),
                    _ => return plan_err!("SHOW SCHEMAS FROM takes a catalog"),
                };
                self.check_catalog(&catalog)?;
                let sql = "SELECT schema_name FROM information_schema.schemata ORDER BY 1";
                (sql.to_owned(), "schema_name", show_options, vec![("catalog_name", catalog)])
            }
            ShowTables { show_options, .. } => {
                let (catalog, schema) = match &self.parent(show_options)[..] {
                    [] if current.default_catalog == DEFAULT_CATALOG => (None, None),
                    [] => (Some(current.default_catalog.clone()), Some(current.default_schema.clone())),
                    parts => self.schema_named(parts).map(|(catalog, schema)| (Some(catalog), schema))?,
                };
                let named = [("table_catalog", catalog), ("table_schema", schema)];
                let sql = "SELECT * FROM information_schema.tables ORDER BY 1, 2, 3";
                (
                    sql.to_owned(),
                    "table_name",
                    show_options,
                    named.into_iter().filter_map(|(column, name)| Some((column, name?))).collect(),
                )
            }
            _ => return Ok(()),
        };
        let column = |name: &str| Expr::Identifier(Ident::new(name));
        let equalities =
            equalities.into_iter().map(|(name, value)| binary(column(name), BinaryOperator::Eq, text(value)));
        let conditions = equalities.chain(condition(options, column(name_column))?);
        let mut query = Parser::new(&GenericDialect).try_with_sql(&sql)?.parse_query()?;
        if let SetExpr::Select(select) = &mut *query.body {
            select.selection = conditions.reduce(|all, next| binary(all, BinaryOperator::And, next));
        }
        **statement = ast::Statement::Query(query);
        Ok(())
    }

    fn parent(&self, options: &ShowStatementOptions) -> Vec<String> {
        let name = options.show_in.iter().filter_map(|within| within.parent_name.as_ref());
        name.flat_map(|name| &name.0)
            .filter_map(|part| Some(self.normalizer().normalize(part.as_ident()?.clone())))
            .collect()
    }

    /// The catalog, and the schema if one is named. A single name is a catalog's if there is such a one.
    pub fn schema_named(&self, parts: &[String]) -> Result<(String, Option<String>)> {
        let current = &self.state.config_options().catalog.default_catalog;
        match parts {
            [catalog] if self.check_catalog(catalog).is_ok() => Ok((catalog.clone(), None)),
            [schema] => Ok((current.clone(), Some(schema.clone()))),
            [catalog, levels @ ..] => {
                self.check_catalog(catalog).map(|()| (catalog.clone(), Some(levels.join("."))))
            }
            [] => plan_err!("a catalog or a schema must be named"),
        }
    }
}

fn condition(options: &ShowStatementOptions, name: Expr) -> Result<Option<Expr>> {
    if options.starts_with.is_some() || options.limit.is_some() {
        return not_impl_err!("SHOW takes FROM, LIKE and WHERE; for more, query information_schema");
    }
    let Some(ShowStatementFilterPosition::Infix(filter) | ShowStatementFilterPosition::Suffix(filter)) =
        &options.filter_position
    else {
        return Ok(None);
    };
    let expr = Box::new(name);
    Ok(Some(match filter {
        ShowStatementFilter::Like(pattern) | ShowStatementFilter::NoKeyword(pattern) => Expr::Like {
            negated: false,
            any: false,
            expr,
            pattern: Box::new(text(pattern)),
            escape_char: None,
        },
        ShowStatementFilter::ILike(pattern) => Expr::ILike {
            negated: false,
            any: false,
            expr,
            pattern: Box::new(text(pattern)),
            escape_char: None,
        },
        ShowStatementFilter::Where(condition) => Expr::Nested(Box::new(condition.clone())),
    }))
}
