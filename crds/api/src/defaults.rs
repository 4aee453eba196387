use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, LabelSelector, LabelSelectorRequirement};
use querycluster_config::{Layer, Level, Problem, Session, Source};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The platform's layer of every session. All QueryDefaults that match apply, in name order.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[cfg_attr(
    feature = "kube",
    derive(kube::CustomResource),
    kube(
        group = "querycluster.dev",
        version = "v1alpha1",
        kind = "QueryDefaults",
        plural = "querydefaults",
        doc = "Default extensions, settings and headers, merged into the sessions of QueryClusters.",
        category = "querycluster",
        status = "QueryDefaultsStatus",
        printcolumn(
            name = "Valid",
            type_ = "string",
            json_path = ".status.conditions[?(@.type=='Valid')].status"
        ),
        printcolumn(name = "Extensions", type_ = "string", json_path = ".spec.session.extensions"),
        printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"),
    )
)]
#[serde(rename_all = "camelCase")]
pub struct QueryDefaultsSpec {
    /// The namespaces whose QueryClusters get this layer. Absent or empty: all of them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace_selector: Option<LabelSelector>,
    /// The layer.
    #[serde(default, skip_serializing_if = "Layer::is_empty")]
    pub session: Layer,
}

/// What the operator has observed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct QueryDefaultsStatus {
    /// Valid, for the structure alone: each QueryCluster checks the names against its own image.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
}

impl QueryDefaultsSpec {
    pub fn validate(&self, name: &str) -> Result<(), Problem> {
        self.applies_to(&BTreeMap::new())?;
        let merged = Session::default().merge(&Source::new(Level::Platform, name), &self.session);
        merged.map(drop).map_err(|problem| problem.under("spec.session"))
    }

    pub fn applies_to(&self, namespace_labels: &BTreeMap<String, String>) -> Result<bool, Problem> {
        let Some(selector) = &self.namespace_selector else { return Ok(true) };
        let mut matches = selector
            .match_labels
            .iter()
            .flatten()
            .all(|(key, value)| namespace_labels.get(key) == Some(value));
        for (index, requirement) in selector.match_expressions.iter().flatten().enumerate() {
            matches &= satisfies(namespace_labels, requirement).map_err(|why| {
                Problem::new(format!("spec.namespaceSelector.matchExpressions[{index}]"), why)
            })?;
        }
        Ok(matches)
    }
}

fn satisfies(
    labels: &BTreeMap<String, String>,
    requirement: &LabelSelectorRequirement,
) -> Result<bool, &'static str> {
    let label = labels.get(&requirement.key);
    let values = requirement.values.as_deref().unwrap_or_default();
    let listed = label.is_some_and(|label| values.contains(label));
    match (requirement.operator.as_str(), values.is_empty()) {
        ("In", false) => Ok(listed),
        ("NotIn", false) => Ok(!listed),
        ("Exists", true) => Ok(label.is_some()),
        ("DoesNotExist", true) => Ok(label.is_none()),
        _ => Err("the operator is In or NotIn with values, or Exists or DoesNotExist without"),
    }
}
