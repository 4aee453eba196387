use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// A number of bytes as manifests write it: `2Gi`, `500M`, `1000000`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "Value")]
pub struct Quantity(u64);

impl Quantity {
    pub fn bytes(self) -> usize {
        self.0 as usize
    }
}

impl TryFrom<Value> for Quantity {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        // To Kubernetes, 500m is half a byte.
        let text = value.as_str().filter(|text| !text.ends_with('m'));
        let bytes = value.as_u64().or_else(|| parse_size::parse_size(text?).ok());
        bytes.map(Self).ok_or_else(|| format!("{value} is not a number of bytes such as 500M or 2Gi"))
    }
}

impl JsonSchema for Quantity {
    fn schema_name() -> Cow<'static, str> {
        "Quantity".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "x-kubernetes-int-or-string": true,
            "minimum": 0,
            "pattern": r"^[0-9]{1,6}(\.[0-9]{1,6})?(k|[KMGT]i?)$|^[0-9]{1,18}$",
        })
    }
}
