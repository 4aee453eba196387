use std::fmt;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// Something wrong with a manifest or a request, and the field that it is in.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Problem {
    pub path: String,
    pub message: String,
}

impl Problem {
    pub fn new(path: impl Into<String>, message: impl fmt::Display) -> Self {
        Self { path: path.into(), message: message.to_string() }
    }

    /// The same problem, seen from the object that holds `parent`.
    pub fn under(self, parent: &str) -> Self {
        let path = if self.path.is_empty() { parent.to_owned() } else { format!("{parent}.{}", self.path) };
        Self { path, ..self }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.path.as_str() {
            "" => f.write_str(&self.message),
            path => write!(f, "{path}: {}", self.message),
        }
    }
}

impl std::error::Error for Problem {}

/// Reads `value`, refusing any field that `T` would drop.
pub fn parse_strict<T: DeserializeOwned>(value: &serde_json::Value) -> Result<T, Problem> {
    let mut unknown = None;
    let mut note = |path: serde_ignored::Path| {
        unknown.get_or_insert_with(|| field_path(&path));
    };
    let parsed = serde_path_to_error::deserialize(serde_ignored::Deserializer::new(value, &mut note))
        .map_err(|error| Problem::new(error.path().to_string().trim_matches('.'), error.inner()))?;
    match unknown {
        Some(path) => Err(Problem::new(path.trim_start_matches('.'), "unknown field")),
        None => Ok(parsed),
    }
}

fn field_path(path: &serde_ignored::Path) -> String {
    use serde_ignored::Path;
    match path {
        Path::Root => String::new(),
        Path::Seq { parent, index } => format!("{}[{index}]", field_path(parent)),
        Path::Map { parent, key } => format!("{}.{key}", field_path(parent)),
        Path::Some { parent } | Path::NewtypeStruct { parent } | Path::NewtypeVariant { parent } => {
            field_path(parent)
        }
    }
}

/// The tail of a message about the unknown `name`: `; did you mean "…"?`, or nothing.
pub fn did_you_mean<S: AsRef<str>>(name: &str, known: impl IntoIterator<Item = S>) -> String {
    // Edit distance is quadratic, and no valid name is this long.
    let name: String = name.to_lowercase().chars().take(200).collect();
    let last_segment = format!(".{name}");
    known
        .into_iter()
        .min_by_key(|known| {
            let known = known.as_ref();
            (!known.ends_with(&last_segment), strsim::damerau_levenshtein(&name, known))
        })
        .filter(|nearest| {
            let nearest = nearest.as_ref().to_lowercase();
            let most_edits = (name.chars().count() / 3).min(4);
            nearest.ends_with(&last_segment) || strsim::damerau_levenshtein(&name, &nearest) <= most_edits
        })
        .map(|nearest| format!("; did you mean {:?}?", nearest.as_ref()))
        .unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::Layer;

    #[test]
    fn strict_parsing_names_the_field() {
        let path = |value| parse_strict::<Vec<Layer>>(&value).unwrap_err().path;
        assert_eq!(path(json!([{"locked": {"setings": []}}])), "[0].locked.setings");
        assert_eq!(path(json!([{}, {"extensions": [7]}])), "[1].extensions[0]");
    }

    #[test]
    fn suggests_the_nearest_name() {
        let known = ["datafusion.execution.batch_size", "qc.retries", "json"];
        assert_eq!(did_you_mean("JSNO", known), r#"; did you mean "json"?"#);
        assert_eq!(did_you_mean("batch_size", known), r#"; did you mean "datafusion.execution.batch_size"?"#);
        assert_eq!(did_you_mean("x", [""; 0]), "");
    }
}
