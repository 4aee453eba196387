//! Pod templates: ours, with the manifest's merged over it.

use std::collections::BTreeMap;

use k8s_openapi::DeepMerge;
use k8s_openapi::api::core::v1::{
    Container, EnvVar, EnvVarSource, ObjectFieldSelector, PodSpec, PodTemplateSpec, Volume, VolumeMount,
};
use querycluster_api::{PodTemplate, Resources};
use querycluster_config::Problem;
use serde_json::json;

pub(super) const CONTAINER: &str = "querycluster";
pub(super) const PROGRAM: &str = "/usr/local/bin/querycluster";
/// The images' user. Naming it here keeps an image that has no user from running as root.
pub(super) const USER: i64 = 65532;

/// How a spec becomes a pod. Any change to that replaces every pod, so it needs a new format. The pods of a
/// pinned image keep their format until something else replaces them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PodFormat {
    First,
    /// With mutual TLS, time to drain, and a spread over nodes.
    Current,
}

pub struct PodBuilder {
    template: PodTemplateSpec,
    own_init_containers: Vec<String>,
}

impl PodBuilder {
    /// A pod that passes the restricted Pod Security level and cannot reach the API server.
    pub fn new(image: &str, command: Vec<String>) -> Self {
        let template = json!({"spec": {
            "automountServiceAccountToken": false,
            "enableServiceLinks": false,
            "securityContext": {
                "runAsNonRoot": true,
                "runAsUser": USER,
                "runAsGroup": USER,
                "seccompProfile": {"type": "RuntimeDefault"},
            },
            "containers": [{
                "name": CONTAINER,
                "image": image,
                "command": command,
                "terminationMessagePolicy": "FallbackToLogsOnError",
                "securityContext": {
                    "allowPrivilegeEscalation": false,
                    "readOnlyRootFilesystem": true,
                    "capabilities": {"drop": ["ALL"]},
                },
            }],
        }});
        Self {
            template: serde_json::from_value(template).expect("a valid template"),
            own_init_containers: Vec::new(),
        }
    }

    pub fn spec(&mut self) -> &mut PodSpec {
        self.template.spec.get_or_insert_default()
    }

    pub fn container(&mut self) -> &mut Container {
        self.spec()
            .containers
            .iter_mut()
            .find(|container| container.name == CONTAINER)
            .expect("merging removes none")
    }

    /// Does nothing if the variable is set already.
    pub fn env(&mut self, variable: EnvVar) {
        let env = self.container().env.get_or_insert_default();
        if !env.iter().any(|other| other.name == variable.name) {
            env.push(variable);
        }
    }

    pub fn literal_env(&mut self, name: &str, value: &str) {
        self.env(EnvVar { name: name.to_owned(), value: Some(value.to_owned()), value_from: None });
    }

    pub fn mount(&mut self, volume: Volume, mount: VolumeMount) {
        let volumes = self.spec().volumes.get_or_insert_default();
        if !volumes.contains(&volume) {
            volumes.push(volume);
        }
        self.container().volume_mounts.get_or_insert_default().push(mount);
    }

    /// It is as restricted as the main container.
    pub fn init_container(&mut self, name: &str, image: &str, command: &[&str], mount: VolumeMount) {
        let Container { security_context, termination_message_policy, .. } = self.container().clone();
        self.spec().init_containers.get_or_insert_default().push(Container {
            name: name.to_owned(),
            image: Some(image.to_owned()),
            command: Some(command.iter().map(|word| (*word).to_owned()).collect()),
            volume_mounts: Some(vec![mount]),
            security_context,
            termination_message_policy,
            ..Default::default()
        });
        self.own_init_containers.push(name.to_owned());
    }

    /// Merges the `resources` and then the `podTemplate` of the object at `path`.
    pub fn merge(
        &mut self,
        path: &str,
        resources: Option<&Resources>,
        template: Option<&PodTemplate>,
    ) -> Result<(), Problem> {
        let resources = resources.map(Resources::parse).transpose();
        self.container()
            .resources
            .merge_from(resources.map_err(|problem| problem.under(&format!("{path}.resources")))?);
        let path = format!("{path}.podTemplate");
        let Some(template) =
            template.map(PodTemplate::parse).transpose().map_err(|problem| problem.under(&path))?
        else {
            return Ok(());
        };
        for (index, container) in template.spec.iter().flat_map(|spec| &spec.containers).enumerate() {
            let path = format!("{path}.spec.containers[{index}]");
            match (container.name == CONTAINER, container.image.is_some()) {
                (true, true) => {
                    return Err(Problem::new(path + ".image", "set spec.image, which all pods must share"));
                }
                (false, false)
                    if !self.spec().containers.iter().any(|known| known.name == container.name) =>
                {
                    return Err(Problem::new(
                        path,
                        format!("a new container needs an image; ours is named {CONTAINER:?}"),
                    ));
                }
                _ => {}
            }
        }
        self.replace_sources(&template);
        self.template.merge_from(template);
        Ok(())
    }

    /// A volume or a variable has one source, so one of the same name replaces it, and is not merged.
    fn replace_sources(&mut self, template: &PodTemplateSpec) {
        let Some(overrides) = &template.spec else { return };
        for volume in self.spec().volumes.iter_mut().flatten() {
            if let Some(replacement) =
                overrides.volumes.iter().flatten().find(|other| other.name == volume.name)
            {
                *volume = replacement.clone();
            }
        }
        for container in &mut self.spec().containers {
            let same = overrides.containers.iter().find(|other| other.name == container.name);
            for variable in container.env.iter_mut().flatten() {
                let mut replacements = same.iter().flat_map(|same| same.env.iter().flatten());
                if let Some(replacement) = replacements.find(|other| other.name == variable.name) {
                    *variable = replacement.clone();
                }
            }
        }
    }

    pub fn limit(&mut self, resource: &str) -> Option<String> {
        Some(self.container().resources.as_ref()?.limits.as_ref()?.get(resource)?.0.clone())
    }

    /// Our labels go last: selectors depend on them.
    pub fn finish(mut self, labels: BTreeMap<String, String>) -> PodTemplateSpec {
        let cores = |text: &str| {
            text.strip_suffix('m').map_or(text.parse(), |milli| milli.parse::<f64>().map(|n| n / 1000.0))
        };
        // A request above the limit would be refused.
        if !self.limit("cpu").is_some_and(|limit| cores(&limit).is_ok_and(|cores| cores < 0.1)) {
            let requests =
                self.container().resources.get_or_insert_default().requests.get_or_insert_default();
            requests
                .entry("cpu".to_owned())
                .or_insert(k8s_openapi::apimachinery::pkg::api::resource::Quantity("100m".to_owned()));
        }
        // A quota requires resources on every container. These do not raise the pod's total.
        let (main, own) = (self.container().clone(), self.own_init_containers.clone());
        for container in
            self.spec().init_containers.iter_mut().flatten().filter(|init| own.contains(&init.name))
        {
            container.resources = container.resources.take().or(main.resources.clone());
            if container.image == main.image {
                container.image_pull_policy =
                    container.image_pull_policy.take().or(main.image_pull_policy.clone());
            }
        }
        self.template.metadata.get_or_insert_default().labels.get_or_insert_default().extend(labels);
        self.template
    }
}

pub fn field_env(name: &str, field_path: &str) -> EnvVar {
    let field_ref = Some(ObjectFieldSelector { field_path: field_path.to_owned(), ..Default::default() });
    EnvVar {
        name: name.to_owned(),
        value_from: Some(EnvVarSource { field_ref, ..Default::default() }),
        value: None,
    }
}
