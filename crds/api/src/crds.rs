//! The CustomResourceDefinitions, as files.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{
    CustomResourceDefinition, JSONSchemaProps, ValidationRule,
};
use kube::CustomResourceExt;

use crate::{QueryCluster, QueryDefaults, QueryJob};

const HEADER: &str = "# Generated from crds/api by `make crds`. Do not edit.\n";

/// The name and content of each file.
pub fn crd_files() -> [(String, String); 3] {
    crds().map(file)
}

pub fn crds() -> [CustomResourceDefinition; 3] {
    let mut cluster = QueryCluster::crd();
    add_rule(
        root(&mut cluster),
        "self.metadata.name.matches('^[a-z]([-a-z0-9]{0,61}[a-z0-9])?$')",
        "the name also names a Service: at most 63 lower-case letters, digits and '-', starting with a letter",
    );
    let mut job = QueryJob::crd();
    add_rule(root(&mut job), "size(self.metadata.name) <= 63", "the name may have at most 63 characters");
    let spec = root(&mut job).properties.as_mut().and_then(|fields| fields.get_mut("spec")).expect("a spec");
    let fields: Vec<String> = spec.properties.iter().flatten().map(|(name, _)| name.clone()).collect();
    for field in fields.iter().filter(|field| *field != "cancel") {
        let message = format!("{field} is immutable: only cancel can be changed; make a new QueryJob");
        add_rule(spec, &format!("self.?{field} == oldSelf.?{field}"), &message);
    }
    // A selector that cannot be read would hold up the clusters of every namespace.
    let mut defaults = QueryDefaults::crd();
    add_rule(
        root(&mut defaults),
        "self.?spec.?namespaceSelector.?matchExpressions.orValue([]).all(e, e.operator in \
         (has(e.values) && size(e.values) > 0 ? ['In', 'NotIn'] : ['Exists', 'DoesNotExist']))",
        "spec.namespaceSelector: an operator is In or NotIn with values, or Exists or DoesNotExist without",
    );
    [cluster, defaults, job]
}

fn root(crd: &mut CustomResourceDefinition) -> &mut JSONSchemaProps {
    let schema = crd.spec.versions[0].schema.as_mut();
    schema.and_then(|schema| schema.open_api_v3_schema.as_mut()).expect("a derived CRD has a schema")
}

fn add_rule(schema: &mut JSONSchemaProps, rule: &str, message: &str) {
    let rule =
        ValidationRule { rule: rule.to_owned(), message: Some(message.to_owned()), ..Default::default() };
    schema.x_kubernetes_validations.get_or_insert_default().push(rule);
}

fn file(crd: CustomResourceDefinition) -> (String, String) {
    let yaml = serde_saphyr::to_string(&crd).expect("a CRD is plain data");
    (format!("{}.yaml", crd.spec.names.plural), format!("{HEADER}{yaml}"))
}
