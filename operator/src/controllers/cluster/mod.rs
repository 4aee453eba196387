//! The QueryCluster controller.

mod authority;
mod children;
mod converge;
mod references;
mod reports;
mod rollout;
mod scaling;
mod secrets;
mod status;
mod upkeep;

use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use kube::runtime::controller::Action;
use kube::runtime::reflector::ObjectRef;
use kube::{Api, Client, ResourceExt};
use querycluster_api::{QueryCluster, QueryClusterStatus};
use querycluster_config::wire::{AUTHORITY_KEY, CLUSTER_LABEL, ENDING_KEY, TOKEN_KEY};

use self::children::{Applied, Children};
use self::reports::{Heard, Keys, Reports};
use self::rollout::Rollout;
use self::scaling::Histories;
use self::status::Facts;
use crate::model::conditions::{Cause, ConditionState, Reason, find_condition};
use crate::model::names::{ADMIN_SUFFIX, COORDINATOR, MAIN_POOL, MUTUAL_TLS_SUFFIX, POOL_LABEL, WORKER};
use crate::model::parent::Parent;
use crate::model::raw::Raw;
use crate::resources::cluster_has_tls;
use crate::runtime::api::write_status;
use crate::runtime::cache::{Caches, GlobalCaches, list_cached};
use crate::runtime::events::publish;
use crate::runtime::queue::WorkQueue;

/// No watch tells of a Service that starts to answer, or of someone else's object that comes or goes.
const RECHECK_SERVICE: Duration = Duration::from_millis(50);
const RECHECK_UNSETTLED: Duration = Duration::from_secs(2);
const RECHECK_SETTLED: Duration = Duration::from_secs(300);

struct Context {
    client: Client,
    caches: Arc<Caches>,
    platform: Arc<GlobalCaches>,
    default_image: String,
    reports: Reports,
    applied: Applied,
    histories: Histories,
}

pub fn run(
    client: &Client,
    caches: &Arc<Caches>,
    platform: &Arc<GlobalCaches>,
    queue: WorkQueue<Raw<QueryCluster>>,
    default_image: &str,
) -> impl Future<Output = ()> + use<> {
    let (mut changes, trigger) = (platform.changes.clone(), queue.trigger());
    tokio::spawn(async move {
        while changes.changed().await.is_ok() {
            trigger.enqueue_all();
        }
    });
    let context = Arc::new(Context {
        client: client.clone(),
        caches: Arc::clone(caches),
        platform: Arc::clone(platform),
        default_image: default_image.to_owned(),
        reports: Reports::new(queue.trigger(), caches.pods.clone()),
        applied: Applied::default(),
        histories: Histories::default(),
    });
    queue.run(caches.clusters.clone(), move |cluster| reconcile(Arc::clone(&context), cluster))
}

async fn reconcile(context: Arc<Context>, cluster: Arc<Raw<QueryCluster>>) -> anyhow::Result<Action> {
    if cluster.metadata.deletion_timestamp.is_some() {
        return Ok(Action::await_change());
    }
    let parent = Parent::new(&*cluster, &cluster.name_any());
    if context.platform.is_namespace_terminating(&parent.namespace) {
        return announce_the_end(&context, &parent).await;
    }
    let pods = list_cached(&context.caches.pods, &parent.namespace, CLUSTER_LABEL, &parent.cluster);
    let own_value = |suffix, key| {
        let name = ObjectRef::new(&parent.child_name(suffix)).within(&parent.namespace);
        let value =
            context.caches.secrets.get(&name).and_then(|secret| Some(secrets::value(&secret, key)?.to_vec()));
        String::from_utf8_lossy(&value.unwrap_or_default()).trim().to_owned()
    };
    let keys = Keys {
        token: own_value(ADMIN_SUFFIX, TOKEN_KEY),
        authority: own_value(MUTUAL_TLS_SUFFIX, AUTHORITY_KEY),
    };
    let heard = context.reports.listen(&pods, &keys);
    let has_tls = cluster_has_tls(&pods, !cluster.spec["tls"].is_null());
    let state = converge::converge(&context, &parent, &cluster, &pods, &heard).await?;

    let earlier: QueryClusterStatus = cluster.status().unwrap_or_default();
    let was_ready = find_condition(&earlier.conditions, "Ready").is_some_and(|ready| ready.status == "True");
    let coordinators = Rollout::observe(&context.client, COORDINATOR, &state.deployments, &pods).await?;
    // Until a ready coordinator has been heard, its silence would read as a fault.
    if coordinators.ready.iter().any(|pod| heard.get(pod) == Some(&Heard::NotYet)) {
        return Ok(Action::requeue(RECHECK_UNSETTLED));
    }
    let mut facts = Facts {
        suspended: state.suspended,
        autoscales: state.autoscales,
        refusal: state.refusal,
        configs: state.configs,
        coordinators,
        workers: Rollout::observe(&context.client, WORKER, &state.deployments, &pods).await?,
        heard,
        has_been_ready: earlier.has_been_ready,
        service_answers: true,
    };
    if !was_ready && facts.is_ready() {
        facts.service_answers =
            context.reports.answers(state.service.as_deref(), has_tls.then_some(&keys.authority)).await;
    }

    let findings = facts.findings();
    let main_pool = pods.iter().filter(|pod| facts.workers.wanted_pods.contains(&pod.name_any()));
    let main_pool =
        main_pool.filter(|pod| pod.labels().get(POOL_LABEL).is_some_and(|pool| pool == MAIN_POOL));
    let selector = parent.selector(WORKER).into_iter().chain([(POOL_LABEL.to_owned(), MAIN_POOL.to_owned())]);
    let accepted = facts.configs.accepted();
    let (generation, now) = (cluster.metadata.generation, Timestamp::now());
    let status = QueryClusterStatus {
        observed_generation: generation,
        conditions: findings
            .iter()
            .map(|finding| finding.to_condition(&earlier.conditions, generation, now))
            .collect(),
        endpoint: Some(parent.endpoint(has_tls)),
        workers: Some(format!("{}/{}", facts.members(), facts.workers.wanted)),
        replicas: Some(main_pool.count() as i32),
        selector: Some(
            selector.map(|(label, value)| format!("{label}={value}")).collect::<Vec<_>>().join(","),
        ),
        has_been_ready: facts.is_ready() || (facts.has_been_ready && !facts.suspended),
        effective_session: accepted.as_ref().map(|config| (&config.session).into()),
        revision: accepted.map(|config| config.revision),
    };
    if status != earlier {
        write_status(&Api::namespaced(context.client.clone(), &parent.namespace), &*cluster, &status).await?;
        for cause in news(&findings, &earlier) {
            publish(&context.client, &*cluster, cause).await;
        }
    }
    let recheck = match findings.last().map(|progressing| progressing.cause.reason) {
        _ if !facts.service_answers => RECHECK_SERVICE,
        Some(Reason::Settled | Reason::Suspended) => RECHECK_SETTLED,
        _ => RECHECK_UNSETTLED,
    };
    Ok(Action::requeue(state.recheck.map_or(recheck, |scaling| scaling.min(recheck))))
}

/// A namespace loses its pods first, and would wait for a coordinator's longest query.
async fn announce_the_end(context: &Context, parent: &Parent) -> anyhow::Result<Action> {
    let children = Children { client: &context.client, parent, applied: &context.applied };
    let map = context
        .caches
        .config_maps
        .get(&ObjectRef::new(&parent.child_name("config")).within(&parent.namespace));
    if let Some(map) = map.filter(|map| parent.owns(&**map)) {
        children.amend(&*map, serde_json::json!({"data": {ENDING_KEY: "true"}})).await?;
    }
    Ok(Action::await_change())
}

/// The changes that are worth an Event, each once.
fn news<'a>(findings: &'a [ConditionState], earlier: &QueryClusterStatus) -> Vec<&'a Cause> {
    let mut causes: Vec<&Cause> = Vec::new();
    for finding in findings.iter().filter(|finding| finding.has_changed(&earlier.conditions)) {
        let notable = finding.type_ == "Ready" || finding.cause.reason.is_warning();
        if notable && !causes.iter().any(|cause| cause.reason == finding.cause.reason) {
            causes.push(&finding.cause);
        }
    }
    causes
}
