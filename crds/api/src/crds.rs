//! The CustomResourceDefinitions, as files.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{
    CustomResourceDefinition, JSONSchemaProps, JSONSchemaPropsOrArray, ValidationRule,
};
use kube::CustomResourceExt;

use crate::{QueryCluster, QueryDefaults, QueryJob, QuerySchedule};

const HEADER: &str = "# Generated from crds/api by `make crds`. Do not edit.\n";

/// The name and content of each file.
pub fn crd_files() -> [(String, String); 4] {
    crds().map(file)
}

pub fn crds() -> [CustomResourceDefinition; 4] {
    let mut cluster = QueryCluster::crd();
    add_rule(
        root(&mut cluster),
        "self.metadata.name.matches('^[a-z]([-a-z0-9]{0,61}[a-z0-9])?$')",
        "the name also names a Service: at most 63 lower-case letters, digits and '-', starting with a letter",
    );
    let mut job = QueryJob::crd();
    add_rule(root(&mut job), "size(self.metadata.name) <= 63", "the name may have at most 63 characters");
    let spec = field(root(&mut job), "spec");
    let fields: Vec<String> = spec.properties.iter().flatten().map(|(name, _)| name.clone()).collect();
    for field in fields.iter().filter(|field| *field != "cancel") {
        let message = format!("{field} is immutable: only cancel can be changed; make a new QueryJob");
        // The API server takes comparing optional values to cost without bound.
        let rule = format!(
            "has(self.{field}) ? has(oldSelf.{field}) && self.{field} == oldSelf.{field} : !has(oldSelf.{field})"
        );
        add_rule(spec, &rule, &message);
    }
    // A selector that cannot be read would hold up the clusters of every namespace.
    let mut defaults = QueryDefaults::crd();
    let expressions = field(root(&mut defaults), "spec.namespaceSelector.matchExpressions");
    expressions.max_items = Some(64);
    let Some(JSONSchemaPropsOrArray::Schema(expression)) = &mut expressions.items else {
        unreachable!("a list has one schema for its items")
    };
    add_rule(
        expression,
        "has(self.values) && size(self.values) > 0 ? self.operator in ['In', 'NotIn'] \
         : self.operator in ['Exists', 'DoesNotExist']",
        "the operator is In or NotIn with values, or Exists or DoesNotExist without",
    );
    let mut schedule = QuerySchedule::crd();
    add_rule(
        root(&mut schedule),
        "size(self.metadata.name) <= 52",
        "the name may have at most 52 characters, since its jobs' names add a number to it",
    );
    [cluster, defaults, job, schedule]
}

fn root(crd: &mut CustomResourceDefinition) -> &mut JSONSchemaProps {
    let schema = crd.spec.versions[0].schema.as_mut();
    schema.and_then(|schema| schema.open_api_v3_schema.as_mut()).expect("a derived CRD has a schema")
}

fn field<'a>(schema: &'a mut JSONSchemaProps, path: &str) -> &'a mut JSONSchemaProps {
    let found = path.split('.').try_fold(schema, |schema, name| schema.properties.as_mut()?.get_mut(name));
    found.expect("a field of the resource")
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
