//! What a profile's users may read and write.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use url::Url;

use crate::storage::is_within;
use crate::{Problem, Storage, TableName, did_you_mean, parse_location};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Access {
    /// The declared tables and views that may be read: `name`, `schema.name`, `schema.*` or `*`.
    /// Absent: all of them. A view may read what its users may not.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tables: Option<Vec<String>>,
    /// Directories in `storage` that CREATE EXTERNAL TABLE may read, as URLs. Absent: none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub read: Vec<String>,
    /// Directories in writable `storage` that COPY may write, and that may be read too. Absent: none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub write: Vec<String>,
}

/// A parsed `Access`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Grants {
    tables: Vec<Pattern>,
    pub read: Vec<Url>,
    pub write: Vec<Url>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Pattern {
    All,
    Schema(String),
    Table(TableName),
}

impl Access {
    pub fn parse(&self) -> Result<Grants, Problem> {
        Ok(Grants {
            tables: match &self.tables {
                None => vec![Pattern::All],
                Some(patterns) => parse_each("tables", patterns, Pattern::parse)?,
            },
            read: parse_each("read", &self.read, parse_directory)?,
            write: parse_each("write", &self.write, parse_directory)?,
        })
    }

    /// A grant that matches nothing is probably a typo.
    pub(crate) fn validate(&self, names: &[TableName], storage: &[Storage]) -> Result<(), Problem> {
        let grants = self.parse()?;
        for (index, pattern) in grants.tables.iter().enumerate() {
            if *pattern != Pattern::All && !names.iter().any(|name| pattern.matches(name)) {
                let written = &self.tables.as_ref().expect("it has patterns")[index];
                let nearest = did_you_mean(written, names.iter().map(ToString::to_string));
                let message = format!("{written:?} matches no table or view{nearest}");
                return Err(Problem::new(format!("tables[{index}]"), message));
            }
        }
        for (field, urls) in [("read", &grants.read), ("write", &grants.write)] {
            let overlaps =
                |url: &Url| storage.iter().any(|entry| entry.contains(url) || is_within(&entry.url, url));
            if let Some(index) = urls.iter().position(|url| !overlaps(url)) {
                let message = format!("{} is outside every spec.storage entry", urls[index]);
                return Err(Problem::new(format!("{field}[{index}]"), message));
            }
        }
        Ok(())
    }
}

fn parse_each<T>(
    field: &str,
    texts: &[String],
    parse: fn(&str) -> Result<T, String>,
) -> Result<Vec<T>, Problem> {
    let one = |(index, text): (usize, &String)| {
        parse(text).map_err(|why| Problem::new(format!("{field}[{index}]"), why))
    };
    texts.iter().enumerate().map(one).collect()
}

fn parse_directory(text: &str) -> Result<Url, String> {
    if text.contains('*') {
        return Err(format!("{text:?} has a wildcard; name a directory, which grants all that is under it"));
    }
    parse_location(text)
}

impl Grants {
    pub fn has_table(&self, name: &TableName) -> bool {
        self.tables.iter().any(|pattern| pattern.matches(name))
    }
}

impl Pattern {
    fn parse(text: &str) -> Result<Self, String> {
        if text.trim() == "*" {
            return Ok(Self::All);
        }
        let name = TableName::parse(text)?;
        Ok(if text.trim_end().ends_with(".*") { Self::Schema(name.schema) } else { Self::Table(name) })
    }

    fn matches(&self, name: &TableName) -> bool {
        match self {
            Self::All => true,
            Self::Schema(schema) => *schema == name.schema,
            Self::Table(table) => table == name,
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn patterns_match_as_sql_names_do() {
        let names = ["orders", "sales.orders", "sales.\"Q1\""].map(|name| TableName::parse(name).unwrap());
        for (tables, expected) in [
            (json!(null), [true, true, true]),
            (json!([]), [false, false, false]),
            (json!(["*"]), [true, true, true]),
            (json!(["Public.Orders"]), [true, false, false]),
            (json!(["SALES.*"]), [false, true, true]),
            (json!(["sales.q1", "sales.\"*\""]), [false, false, false]),
        ] {
            let grants =
                serde_json::from_value::<Access>(json!({"tables": tables})).unwrap().parse().unwrap();
            assert_eq!(names.each_ref().map(|name| grants.has_table(name)), expected, "{tables}");
        }
    }
}
