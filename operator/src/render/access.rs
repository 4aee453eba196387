//! How clients reach the coordinator, and how it reaches Kubernetes.

use std::collections::BTreeMap;

use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::{Secret, Service, ServiceAccount, ServicePort, ServiceSpec};
use k8s_openapi::api::rbac::v1::{PolicyRule, Role, RoleBinding, RoleRef, Subject};
use querycluster_api::QueryClusterSpec;
use querycluster_config::wire::{FLIGHT_PORT, HTTP_PORT, ROSTER_SUFFIX};

use super::{ADMIN_SUFFIX, COORDINATOR, Parent};

pub struct Access {
    /// Absent if the spec names its own.
    pub service_account: Option<ServiceAccount>,
    pub role: Role,
    pub role_binding: RoleBinding,
}

/// The coordinator may watch its own ConfigMap and Secrets, and pods, which RBAC cannot narrow by label.
pub fn access(parent: &Parent, spec: &QueryClusterSpec) -> Access {
    let name = parent.child_name(COORDINATOR);
    let metadata = parent.metadata(name.clone(), COORDINATOR);
    let watch = |resource: &str, suffix: Option<&str>| PolicyRule {
        api_groups: Some(vec![String::new()]),
        resources: Some(vec![resource.to_owned()]),
        resource_names: suffix.map(|suffix| vec![parent.child_name(suffix)]),
        verbs: vec!["list".to_owned(), "watch".to_owned()],
        non_resource_urls: None,
    };
    let rules = vec![
        watch("pods", None),
        watch("configmaps", Some("config")),
        watch("secrets", Some(ADMIN_SUFFIX)),
        watch("secrets", Some(ROSTER_SUFFIX)),
    ];
    let subject = Subject {
        kind: "ServiceAccount".to_owned(),
        name: spec.service_account_name.clone().unwrap_or_else(|| name.clone()),
        namespace: Some(parent.namespace.clone()),
        api_group: None,
    };
    let role_ref =
        RoleRef { api_group: "rbac.authorization.k8s.io".to_owned(), kind: "Role".to_owned(), name };
    Access {
        service_account: spec
            .service_account_name
            .is_none()
            .then(|| ServiceAccount { metadata: metadata.clone(), ..Default::default() }),
        role: Role { metadata: metadata.clone(), rules: Some(rules) },
        role_binding: RoleBinding { metadata, role_ref, subjects: Some(vec![subject]) },
    }
}

pub fn secret(parent: &Parent, suffix: &str, data: BTreeMap<String, Vec<u8>>) -> Secret {
    Secret {
        metadata: parent.metadata(parent.child_name(suffix), COORDINATOR),
        data: Some(data.into_iter().map(|(key, value)| (key, ByteString(value))).collect()),
        ..Default::default()
    }
}

pub fn service(parent: &Parent, spec: &QueryClusterSpec) -> Service {
    let settings =
        spec.coordinator.as_ref().and_then(|coordinator| coordinator.service.clone()).unwrap_or_default();
    let port = |name: &str, port: u16| ServicePort {
        name: Some(name.to_owned()),
        port: port.into(),
        protocol: Some("TCP".to_owned()),
        ..Default::default()
    };
    let mut metadata = parent.metadata(parent.cluster.clone(), COORDINATOR);
    metadata.annotations = Some(settings.annotations).filter(|annotations| !annotations.is_empty());
    let spec = ServiceSpec {
        type_: Some(format!("{:?}", settings.service_type.unwrap_or_default())),
        selector: Some(parent.selector(COORDINATOR)),
        ports: Some(vec![port("grpc", FLIGHT_PORT), port("http", HTTP_PORT)]),
        ..Default::default()
    };
    Service { metadata, spec: Some(spec), status: None }
}
