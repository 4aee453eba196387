//! The names of tables, and the patterns that stand for several.

use std::fmt;

pub const DEFAULT_CATALOG: &str = "main";
pub const DEFAULT_SCHEMA: &str = "public";
pub(crate) const BUILT_IN_SCHEMAS: [&str; 2] = ["information_schema", "system"];

/// The name of a table or a view, resolved as SQL would resolve it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TableName {
    pub catalog: String,
    pub schema: String,
    pub table: String,
}

impl TableName {
    pub fn in_main(schema: &str, table: &str) -> Self {
        Self { catalog: DEFAULT_CATALOG.to_owned(), schema: schema.to_owned(), table: table.to_owned() }
    }

    pub fn is_in_main(&self) -> bool {
        self.catalog == DEFAULT_CATALOG
    }

    /// That of a declared table or view.
    pub fn parse(name: &str) -> Result<Self, String> {
        let parts = parts(name).filter(|parts| parts.iter().all(|part| !part.name.contains('.')));
        let (schema, table) = match parts.as_deref() {
            Some([table]) => (DEFAULT_SCHEMA, table),
            Some([schema, table]) => (schema.name.as_str(), table),
            _ => return Err(format!("{name:?} is neither `table` nor `schema.table`")),
        };
        if BUILT_IN_SCHEMAS.contains(&schema) {
            return Err(format!("the schema {schema:?} is built in; choose another"));
        }
        Ok(Self::in_main(schema, &table.name))
    }
}

impl fmt::Display for TableName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.is_in_main(), self.schema.as_str()) {
            (true, DEFAULT_SCHEMA) => f.write_str(&self.table),
            (true, schema) => write!(f, "{schema}.{}", self.table),
            (false, schema) => write!(f, "{}.{schema}.{}", self.catalog, self.table),
        }
    }
}

struct Part {
    name: String,
    is_wildcard: bool,
}

/// `None` if one is empty, or has a stray quote.
fn parts(text: &str) -> Option<Vec<Part>> {
    let mut is_quoted = false;
    let is_separator = |letter| {
        is_quoted ^= letter == '"';
        letter == '.' && !is_quoted
    };
    let part = |written: &str| {
        let quoted = written.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
        let name = quoted.map_or_else(|| written.trim().to_ascii_lowercase(), str::to_owned);
        (!name.is_empty() && !name.contains('"'))
            .then(|| Part { is_wildcard: quoted.is_none() && name == "*", name })
    };
    text.split(is_separator).map(part).collect()
}

/// Tables of one catalog. `None` stands for any.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TablePattern {
    pub catalog: String,
    pub schema: Option<String>,
    pub table: Option<String>,
}

impl TablePattern {
    /// As `access.tables` has it. `is_catalog` tells `catalog.*` from `schema.*`.
    pub(crate) fn parse(text: &str, is_catalog: impl Fn(&str) -> bool) -> Result<Self, String> {
        let parts = parts(text).unwrap_or_default();
        let (catalog, rest) = match &parts[..] {
            [catalog, all] if all.is_wildcard && is_catalog(&catalog.name) => {
                (catalog.name.as_str(), &parts[1..])
            }
            [catalog, _, _] if !catalog.is_wildcard => (catalog.name.as_str(), &parts[1..]),
            [table] if !table.is_wildcard => return TableName::parse(text).map(Self::only),
            _ => (DEFAULT_CATALOG, &parts[..]),
        };
        Self::of_parts(catalog, rest).ok_or_else(|| {
            format!("{text:?} is not like `table`, `schema.table`, `schema.*` or `catalog.schema.*`")
        })
    }

    /// `*`, `schema.*` or `schema.table`.
    pub(crate) fn parse_within(catalog: &str, text: &str) -> Result<Self, String> {
        let pattern = parts(text).and_then(|parts| Self::of_parts(catalog, &parts));
        pattern.ok_or_else(|| format!("{text:?} is not `*`, `schema.*` or `schema.table`"))
    }

    fn of_parts(catalog: &str, parts: &[Part]) -> Option<Self> {
        let named = |part: &Part| (!part.is_wildcard).then(|| part.name.clone());
        let (schema, table) = match parts {
            [all] if all.is_wildcard => (None, None),
            [schema, table] => (named(schema), named(table)),
            _ => return None,
        };
        Some(Self { catalog: catalog.to_owned(), schema, table })
    }

    pub(crate) fn all_in_main() -> Self {
        Self { catalog: DEFAULT_CATALOG.to_owned(), schema: None, table: None }
    }

    fn only(TableName { catalog, schema, table }: TableName) -> Self {
        Self { catalog, schema: Some(schema), table: Some(table) }
    }

    pub fn matches(&self, name: &TableName) -> bool {
        self.matches_schema(&name.catalog, &name.schema)
            && self.table.as_ref().is_none_or(|table| *table == name.table)
    }

    pub(crate) fn matches_schema(&self, catalog: &str, schema: &str) -> bool {
        self.catalog == catalog && self.schema.as_ref().is_none_or(|own| own == schema)
    }

    /// Some catalogs find a table by its name in any case.
    pub(crate) fn matches_in_any_case(&self, name: &TableName) -> bool {
        let fits = |own: &Option<String>, part: &str| {
            own.as_ref().is_none_or(|own| {
                own.to_lowercase() == part.to_lowercase() || own.to_uppercase() == part.to_uppercase()
            })
        };
        self.catalog == name.catalog && fits(&self.schema, &name.schema) && fits(&self.table, &name.table)
    }
}
