use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{headers, scalars};

/// One layer of a session. Layers are merged in the order platform, cluster, profile, job; an
/// absent or empty field changes nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Layer {
    /// Extensions to activate, after those of earlier layers. Built in: guardrails, json, spark, trino.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub extensions: Vec<String>,
    /// Extensions of earlier layers to leave out.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub without_extensions: Vec<String>,
    /// Settings by their full name, such as datafusion.execution.time_zone. A later layer wins.
    #[serde(default, deserialize_with = "scalars::deserialize", skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(schema_with = "scalars::schema")]
    pub settings: BTreeMap<String, String>,
    /// Fixed headers, sent to workers on every call. Names ignore case. A later layer wins.
    #[serde(default, deserialize_with = "scalars::deserialize", skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(schema_with = "headers::map_schema")]
    pub headers: BTreeMap<String, String>,
    /// Names of client headers that pass through to workers. No others do.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(schema_with = "headers::list_schema")]
    pub forward_headers: Vec<String>,
    /// What later layers may not change.
    #[serde(default, skip_serializing_if = "Locks::is_empty")]
    pub locked: Locks,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Locks {
    /// Extensions that stay active (or inactive) as they are. This locks their settings too.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub extensions: Vec<String>,
    /// Settings that keep their value. A trailing * matches every setting that starts the same way.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub settings: Vec<String>,
    /// Headers that keep their value.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub headers: Vec<String>,
}

impl Layer {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

impl Locks {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}
