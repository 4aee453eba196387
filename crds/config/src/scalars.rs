//! Maps whose values people type with or without quotes: `8192` and `"8192"` are the same.

use std::collections::BTreeMap;

use schemars::{Schema, SchemaGenerator, json_schema};
use serde::de::Error;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

struct Scalar(Option<String>);

impl<'de> Deserialize<'de> for Scalar {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Value::deserialize(deserializer)? {
            Value::Null => Ok(Self(None)),
            Value::String(text) => Ok(Self(Some(text))),
            scalar @ (Value::Bool(_) | Value::Number(_)) => Ok(Self(Some(scalar.to_string()))),
            Value::Array(_) | Value::Object(_) => {
                Err(D::Error::custom("expected text, a number or true/false, not a list or a map"))
            }
        }
    }
}

/// Null entries change nothing, so they are dropped.
pub fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<BTreeMap<String, String>, D::Error> {
    let entries = BTreeMap::<String, Scalar>::deserialize(input)?;
    Ok(entries.into_iter().filter_map(|(key, Scalar(value))| Some((key, value?))).collect())
}

/// Kubernetes has no type for "any scalar"; `deserialize` refuses the rest.
pub fn schema(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": "object", "additionalProperties": {"x-kubernetes-preserve-unknown-fields": true}})
}
