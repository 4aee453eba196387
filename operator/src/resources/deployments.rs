//! The coordinator's and the workers' Deployments.

use std::collections::BTreeMap;

use k8s_openapi::api::apps::v1::{Deployment, DeploymentSpec, DeploymentStrategy, RollingUpdateDeployment};
use k8s_openapi::api::core::v1::{
    ContainerPort, EnvVar, EnvVarSource, HTTPGetAction, Probe, ResourceFieldSelector,
    TopologySpreadConstraint, Volume, VolumeMount,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use querycluster_api::{QueryClusterSpec, WorkerPool, Workers};
use querycluster_config::wire::{FLIGHT_PORT, HTTP_PORT, PEER_PORT, REVISION_LABEL};
use querycluster_config::{Level, Problem, Source, digest};

use super::plugins::{self, add_plugins};
use super::pod_builder::{PROGRAM, PodBuilder, PodDefaults, PodFormat, field_env, grace_period_seconds};
use super::tls::{add_client_tls, add_mutual_tls};
use super::volumes::{CREDENTIALS_DIR, STATE_DIR, storage_volumes};
use crate::model::names::{COORDINATOR, MAIN_POOL, POOL_LABEL, TEMPLATE_ANNOTATION, WORKER};
use crate::model::parent::{Parent, label_map};

const SPILL_VOLUME: &str = "spill";

struct DeploymentBuilder<'a> {
    format: PodFormat,
    parent: &'a Parent,
    spec: &'a QueryClusterSpec,
    defaults: &'a PodDefaults,
    image: &'a str,
    revision: &'a str,
}

/// The coordinator's Deployment comes first.
pub fn deployments(
    parent: &Parent,
    spec: &QueryClusterSpec,
    defaults: &PodDefaults,
    image: &str,
    revision: &str,
    format: PodFormat,
) -> Result<Vec<Deployment>, Problem> {
    let builder = DeploymentBuilder { format, parent, spec, defaults, image, revision };
    let mut deployments = vec![builder.coordinator()?];
    if spec.workers.is_some() {
        deployments.push(builder.workers(None)?);
    }
    for pool in spec.worker_pools.iter().enumerate() {
        deployments.push(builder.workers(Some(pool))?);
    }
    Ok(deployments)
}

impl DeploymentBuilder<'_> {
    fn coordinator(&self) -> Result<Deployment, Problem> {
        let coordinator = self.spec.coordinator.clone().unwrap_or_default();
        let arguments =
            [format!("--cluster={}", self.parent.cluster), format!("--revision={}", self.revision)];
        let mut pod = self.pod(COORDINATOR, &arguments)?;
        self.spec.tls.iter().for_each(|tls| add_client_tls(&mut pod, tls, self.format));
        pod.spec().automount_service_account_token = Some(true);
        pod.spec().service_account_name = Some(self.parent.child_name(COORDINATOR));
        pod.merge_shared(&self.defaults.platform, self.spec)?;
        pod.merge("spec.coordinator", coordinator.resources.as_ref(), coordinator.pod_template.as_ref())?;
        let (name, replicas) = (self.parent.child_name(COORDINATOR), coordinator.replicas.unwrap_or(1));
        let mut deployment = self.deployment(name, COORDINATOR, BTreeMap::new(), replicas, pod);
        // A coordinator that never becomes ready must not take the place of one that serves.
        let rolling_update = RollingUpdateDeployment {
            max_surge: Some(IntOrString::Int(1)),
            max_unavailable: Some(IntOrString::Int(0)),
        };
        deployment.spec.get_or_insert_default().strategy = Some(DeploymentStrategy {
            type_: Some("RollingUpdate".to_owned()),
            rolling_update: Some(rolling_update),
        });
        Ok(deployment)
    }

    fn workers(&self, pool: Option<(usize, &WorkerPool)>) -> Result<Deployment, Problem> {
        let Workers { replicas, resources, pod_template, .. } = self.spec.workers.clone().unwrap_or_default();
        let mut pod = self.pod(WORKER, &[format!("--http-port={HTTP_PORT}")])?;
        pod.merge_shared(&self.defaults.platform, self.spec)?;
        pod.merge("spec.workers", resources.as_ref(), pod_template.as_ref())?;
        let (suffix, label, replicas) = match pool {
            None => (WORKER.to_owned(), MAIN_POOL, replicas.unwrap_or(0)),
            Some((index, pool)) => {
                pod.merge(
                    &format!("spec.workerPools[{index}]"),
                    pool.resources.as_ref(),
                    pool.pod_template.as_ref(),
                )?;
                (format!("{WORKER}-{}", pool.name), pool.name.as_str(), pool.replicas)
            }
        };
        let name = self.parent.child_name(&format!("{suffix}-{}", self.revision));
        Ok(self.deployment(
            name,
            WORKER,
            label_map([(POOL_LABEL, label), (REVISION_LABEL, self.revision)]),
            replicas,
            pod,
        ))
    }

    fn pod(&self, component: &str, arguments: &[String]) -> Result<PodBuilder, Problem> {
        let command = [&[PROGRAM.to_owned(), component.to_owned()], arguments].concat();
        let mut pod = PodBuilder::new(&self.parent.cluster, self.image, command, self.defaults.assigns_users);
        let port = |name: &str, port: u16| ContainerPort {
            name: Some(name.to_owned()),
            container_port: port.into(),
            ..Default::default()
        };
        pod.container().ports = Some(vec![port("grpc", FLIGHT_PORT), port("http", HTTP_PORT)]);
        // The period decides how soon a new pod is used.
        pod.container().readiness_probe = Some(probe("/readyz", 1));
        pod.container().liveness_probe = Some(probe("/healthz", 10));

        let spill_dir = format!("{STATE_DIR}/spill");
        pod.env(field_env("QC_NODE_NAME", "metadata.name"));
        pod.env(field_env("QC_POD_IP", "status.podIP"));
        pod.literal_env("QC_SPILL_DIR", &spill_dir);
        pod.literal_env("QC_CREDENTIALS_DIR", CREDENTIALS_DIR);
        if self.format != PodFormat::First {
            add_mutual_tls(&mut pod, self.parent);
            let source = Source::new(Level::Cluster, &self.parent.cluster);
            // A fault in the limits is the config's, and must not hold up the pods.
            let merged = self.defaults.platform.limits_with(&source, self.spec.limits.as_ref());
            let limits =
                merged.map(|merged| merged.limits).ok().or(self.spec.limits.clone()).unwrap_or_default();
            pod.spec().termination_grace_period_seconds = Some(grace_period_seconds(limits.query_timeout));
            pod.spec().topology_spread_constraints = Some(vec![self.topology_spread(component)]);
            let peers = (component == COORDINATOR).then(|| port("peers", PEER_PORT));
            pod.container().ports.get_or_insert_default().extend(peers);
        }
        pod.mount(
            Volume {
                name: SPILL_VOLUME.to_owned(),
                empty_dir: Some(Default::default()),
                ..Default::default()
            },
            VolumeMount { name: SPILL_VOLUME.to_owned(), mount_path: spill_dir, ..Default::default() },
        );
        for (volume, mount) in storage_volumes(self.spec, self.format, component == COORDINATOR)? {
            if mount.read_only == Some(false) {
                pod.own_volumes();
            }
            pod.mount(volume, mount);
        }
        add_plugins(&mut pod, &self.spec.plugins, self.image);
        Ok(pod)
    }

    fn topology_spread(&self, component: &str) -> TopologySpreadConstraint {
        let mut labels = self.parent.selector(component);
        labels.insert(REVISION_LABEL.to_owned(), self.revision.to_owned());
        TopologySpreadConstraint {
            label_selector: Some(LabelSelector { match_labels: Some(labels), match_expressions: None }),
            max_skew: 1,
            topology_key: "kubernetes.io/hostname".to_owned(),
            when_unsatisfiable: "ScheduleAnyway".to_owned(),
            ..Default::default()
        }
    }

    fn deployment(
        &self,
        name: String,
        component: &str,
        extra_selector: BTreeMap<String, String>,
        replicas: i32,
        mut pod: PodBuilder,
    ) -> Deployment {
        // Without a limit, Kubernetes gives the node's memory.
        pod.env(limit_env("QC_MEMORY_BYTES", "memory"));
        if self.format == PodFormat::Current {
            prepare_local_volumes(&mut pod);
        }
        for (variable, resource) in [("QC_THREADS", "cpu"), ("QC_SPILL_BYTES", "ephemeral-storage")] {
            if pod.limit(resource).is_some() {
                pod.env(limit_env(variable, resource));
            }
        }
        let mut metadata = self.parent.metadata(name, component);
        let labels = metadata.labels.get_or_insert_default();
        labels.extend(extra_selector.clone());
        labels.insert(REVISION_LABEL.to_owned(), self.revision.to_owned());
        let mut template = pod.finish(labels.clone());
        let template_digest = digest(serde_json::to_vec(&template).expect("plain data"));
        let annotations = template.metadata.get_or_insert_default().annotations.get_or_insert_default();
        annotations.insert(TEMPLATE_ANNOTATION.to_owned(), template_digest);
        let match_labels = self.parent.selector(component).into_iter().chain(extra_selector).collect();
        let spec = DeploymentSpec {
            replicas: Some(replicas),
            revision_history_limit: Some(2),
            selector: LabelSelector { match_labels: Some(match_labels), match_expressions: None },
            template,
            ..Default::default()
        };
        Deployment { metadata, spec: Some(spec), status: None }
    }
}

fn prepare_local_volumes(pod: &mut PodBuilder) {
    match pod.volume(SPILL_VOLUME).and_then(|volume| volume.empty_dir.clone()) {
        // The kubelet evicts a pod that outgrows the volume's size or its own limit, which a LimitRange may add.
        Some(directory) => {
            // A cache there would take the memory of queries.
            if directory.medium.as_deref() == Some("Memory") {
                pod.literal_env("QC_DISK_CACHE_BYTES", "0");
            }
            let sizes = [directory.size_limit.map(|size| size.0), pod.limit("ephemeral-storage")];
            let [size, limit] = sizes.map(|text| parse_size::parse_size(text?).ok());
            match size.filter(|size| limit.is_none_or(|limit| *size < limit)) {
                Some(bytes) => pod.literal_env("QC_SPILL_BYTES", &bytes.to_string()),
                None => pod.env(limit_env("QC_SPILL_BYTES", "ephemeral-storage")),
            }
        }
        // A new disk belongs to root.
        None => pod.own_volumes(),
    }
    // The Cluster Autoscaler keeps the node of a pod with any other local volume.
    let scratch = [SPILL_VOLUME, plugins::VOLUME].into_iter().filter(|name| pod.volume(name).is_some());
    let scratch = scratch.collect::<Vec<_>>().join(",");
    pod.annotate("cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes", scratch);
}

fn probe(path: &str, period_seconds: i32) -> Probe {
    let get = HTTPGetAction {
        path: Some(path.to_owned()),
        port: IntOrString::String("http".to_owned()),
        ..Default::default()
    };
    Probe {
        http_get: Some(get),
        period_seconds: Some(period_seconds),
        timeout_seconds: Some(3),
        ..Default::default()
    }
}

fn limit_env(name: &str, resource: &str) -> EnvVar {
    let resource_field_ref =
        Some(ResourceFieldSelector { resource: format!("limits.{resource}"), ..Default::default() });
    EnvVar {
        name: name.to_owned(),
        value_from: Some(EnvVarSource { resource_field_ref, ..Default::default() }),
        value: None,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::model::fixtures::yaml as spec;
    use crate::resources::revision;

    fn render(yaml: &str) -> Result<Value, Problem> {
        let parent = Parent { cluster: "a".to_owned(), ..Default::default() };
        deployments(&parent, &spec(yaml), &PodDefaults::default(), "image", "r1", PodFormat::Current)
            .map(|deployments| json!(deployments))
    }

    #[test]
    fn a_pool_inherits_from_workers_and_every_pod() {
        let rendered = render(
            "
            podTemplate:
              metadata: {labels: {team: x, querycluster.dev/cluster: other}}
              spec:
                volumes: [{name: spill, hostPath: {path: /nvme}}]
                containers: [{name: querycluster, env: [{name: A, value: all}, {name: QC_NODE_NAME, value: n1}]}]
            workers: {replicas: 2, resources: {limits: {cpu: 2, memory: 1Gi}}}
            workerPools:
              - name: spot
                replicas: 4
                resources: {limits: {memory: 2Gi}}
                podTemplate: {spec: {containers: [{name: querycluster, env: [{name: A, value: spot}]}]}}",
        );
        let pool = &rendered.unwrap()[2];
        assert_eq!(pool["metadata"]["name"], "a-worker-spot-r1");
        assert_eq!(pool["spec"]["selector"]["matchLabels"][REVISION_LABEL], "r1");
        let pod = &pool["spec"]["template"];
        assert_eq!(pod["metadata"]["labels"]["team"], "x");
        assert_eq!(pod["metadata"]["labels"]["querycluster.dev/cluster"], "a");
        assert_eq!(pod["spec"]["volumes"][1], json!({"name": "spill", "hostPath": {"path": "/nvme"}}));
        let container = &pod["spec"]["containers"][0];
        assert_eq!(
            container["resources"],
            json!({"limits": {"cpu": "2", "memory": "2Gi"}, "requests": {"cpu": "100m"}})
        );
        let env = container["env"].as_array().unwrap();
        assert!(env.contains(&json!({"name": "A", "value": "spot"})));
        assert!(env.contains(&json!({"name": "QC_NODE_NAME", "value": "n1"})));
        assert!(env.iter().any(|variable| variable["name"] == "QC_THREADS"));
    }

    #[test]
    fn a_plugins_path_stays_text_and_its_container_has_the_pods_resources() {
        let yaml = "{plugins: [{path: /own.so}, {image: p, path: /a/$(HOME).so}], coordinator: {resources: {limits: {cpu: 1}}}}";
        let pod = &render(yaml).unwrap()[0]["spec"]["template"]["spec"];
        let (main, copy) = (&pod["containers"][0], &pod["initContainers"][1]);
        let staged = "/var/lib/querycluster/plugins/1-$$(HOME).so";
        assert_eq!(
            main["command"].as_array().unwrap()[4..],
            ["--plugin=/own.so", &format!("--plugin={staged}")]
        );
        assert_eq!(copy["command"].as_array().unwrap()[1..3], ["/a/$$(HOME).so", staged]);
        assert_eq!((&copy["image"], &copy["resources"]["limits"]), (&json!("p"), &json!({"cpu": "1"})));
    }

    #[test]
    fn a_released_pod_format_never_changes() {
        let spec =
            spec("{workers: {replicas: 1}, storage: [{name: s, url: 's3://b', credentialsSecret: keys}]}");
        let parent = Parent { cluster: "a".to_owned(), ..Default::default() };
        for (format, expected) in [
            (PodFormat::First, "6b37090f7f5069c0 71117a6a0a4d61d1"),
            (PodFormat::Current, "0f453c3100ddafe1 1ed41fb281e20426"),
            (PodFormat::Second, "efd945e45cf0ca1f 89c2acb28007b000"),
        ] {
            let rendered =
                json!(deployments(&parent, &spec, &PodDefaults::default(), "image", "r1", format).unwrap());
            let digests = [0, 1]
                .map(|at| &rendered[at]["spec"]["template"]["metadata"]["annotations"][TEMPLATE_ANNOTATION]);
            assert_eq!(digests.map(|digest| digest.as_str().unwrap()).join(" "), expected, "{format:?}");
        }
    }

    #[test]
    fn an_error_is_named_by_its_path() {
        for (yaml, path) in [
            ("podTemplate: {spec: {nodeSelecter: {}}}", "spec.podTemplate.spec.nodeSelecter"),
            ("workers: {resources: {limits: {memory: 4GB}}}", "spec.workers.resources.limits.memory"),
            (
                "coordinator: {podTemplate: {spec: {containers: [{name: main}]}}}",
                "spec.coordinator.podTemplate.spec.containers[0]",
            ),
            (
                "podTemplate: {spec: {containers: [{name: querycluster, image: x}]}}",
                "spec.podTemplate.spec.containers[0].image",
            ),
            ("storage: [{name: s, url: 'file:///', volume: {hostPath: {path: /x}}}]", "spec.storage[0].url"),
        ] {
            assert_eq!(render(yaml).unwrap_err().path, path);
        }
    }

    #[test]
    fn only_the_image_the_plugins_and_the_mounts_make_a_revision() {
        let of = |yaml, image| revision(&Parent::default(), &spec(yaml), image);
        let plain = of("{}", "v1");
        assert_eq!(plain, "863b425d", "a new digest would replace every pod");
        assert_eq!(
            plain,
            of(
                "{workers: {replicas: 3}, session: {extensions: [json]}, storage: [{name: s, url: 's3://b'}]}",
                "v1"
            )
        );
        assert_ne!(plain, of("{}", "v2"));
        assert_ne!(
            of("plugins: [{path: /p.so, image: a}]", "v1"),
            of("plugins: [{path: /p.so, image: b}]", "v1")
        );
        assert_ne!(plain, of("storage: [{name: s, url: 's3://b', credentialsSecret: keys}]", "v1"));
    }
}
