//! The coordinator's view of its workers.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Instant;

use async_trait::async_trait;
use datafusion::common::config::ConfigOptions;
use datafusion::common::{Result, plan_err};
use datafusion::error::DataFusionError;
use datafusion::execution::TaskContext;
use datafusion::prelude::SessionConfig;
use datafusion_distributed::{DistributedConfig, DistributedExt, NetworkBoundaryExt, RouteTasksEvent};
use futures::future::join_all;
use querycluster_engine::{
    BROADCAST_TOO_LARGE, Candidate, ErrorKind, QcOptions, Query, Workers, message, prepare_plan, scan_bytes,
};
use tokio::sync::watch;

use super::codec::Codec;
use super::dispatch::{Dispatcher, TaskProgress};
use super::lease::{Lease, Work};
use super::losses::Losses;
use super::planner::Planner;
use super::polling::Polling;
use super::progress::TaskExec;
use super::task_error::lost_member;
use super::{
    Channels, Demand, Load, Member, Membership, Plan, Trace, parse_worker_urls, render, routing, session,
};

/// For each call. It is counted against the memory pool but never refused, so it must be small.
const RECEIVE_BUFFER_BYTES: usize = 2 << 20;

#[derive(Clone)]
pub struct Cluster {
    pub(super) membership: watch::Receiver<Membership>,
    pub demand: Demand,
    channels: Channels,
    in_kubernetes: bool,
    /// These four are one request's.
    avoids_broadcasts: Arc<AtomicBool>,
    losses: Arc<Mutex<Losses>>,
    pub(super) has_awaited_growth: Arc<AtomicBool>,
    trace: Trace,
}

impl Cluster {
    pub fn new(membership: watch::Receiver<Membership>, channels: Channels, in_kubernetes: bool) -> Self {
        Self {
            membership,
            demand: Demand::default(),
            channels,
            in_kubernetes,
            avoids_broadcasts: Arc::default(),
            losses: Arc::default(),
            has_awaited_growth: Arc::default(),
            trace: Trace::default(),
        }
    }

    pub fn for_query(&self, trace: Trace) -> Self {
        let (avoids_broadcasts, losses, has_awaited_growth) = Default::default();
        Self { trace, avoids_broadcasts, losses, has_awaited_growth, ..self.clone() }
    }

    pub fn members(&self) -> Vec<Member> {
        self.membership.borrow().members.clone()
    }

    /// A worker that does not answer has no load.
    pub async fn loads(&self) -> Vec<(Member, Option<Load>)> {
        let ask = async |member: Member| {
            let load = Load::ask(&self.channels, &member).await;
            (member, load)
        };
        let unreachable = self.membership.borrow().unreachable();
        let mut loads = join_all(self.members().into_iter().map(ask)).await;
        loads.extend(unreachable.into_iter().map(|member| (member, None)));
        loads.sort_by(|(a, _), (b, _)| a.name.cmp(&b.name));
        loads
    }

    #[cfg(test)]
    pub(super) fn fixed(members: Vec<Member>, channels: Channels) -> Self {
        Self::new(watch::channel(Membership::fixed(members)).1, channels, false)
    }

    pub(super) fn usable(&self, membership: &Membership) -> Vec<Member> {
        self.losses().usable(membership, Instant::now())
    }

    pub(super) fn losses(&self) -> MutexGuard<'_, Losses> {
        self.losses.lock().expect("no panic while locked")
    }

    /// How many workers to plan for: those that are here or, if none is, those being waited for.
    fn expected(&self) -> usize {
        let membership = self.membership.borrow();
        Some(self.usable(&membership).len()).filter(|count| *count > 0).unwrap_or(membership.requested)
    }
}

#[async_trait]
impl Workers for Cluster {
    fn add_options(&self, config: &mut SessionConfig) {
        let mut options = DistributedConfig::default();
        // It runs the inputs of a union in differing numbers of tasks, which `safety` cannot follow.
        options.children_isolator_unions = false;
        options.worker_connection_buffer_budget_bytes = RECEIVE_BUFFER_BYTES;
        // Within a cluster, compressing takes longer than the bytes that it saves.
        options.compression = "none".to_owned();
        config.set_distributed_option_extension(options);
    }

    fn at_urls(&self, list: &str) -> Result<Arc<dyn Workers>> {
        if self.in_kubernetes {
            return plan_err!(
                "qc.worker_urls cannot be set in Kubernetes, where the workers are those of the QueryCluster"
            );
        }
        let members = parse_worker_urls(list).or_else(|why| plan_err!("qc.worker_urls: {why}"))?;
        let membership = watch::channel(Membership::fixed(members)).1;
        Ok(Arc::new(Self { membership, demand: Demand::default(), ..self.clone() }))
    }

    fn allow_retry(&self, error: DataFusionError, retries: usize) -> Result<()> {
        let is_too_large = ErrorKind::of(&error) == ErrorKind::OutOfResources
            && message(&error).contains(BROADCAST_TOO_LARGE);
        if is_too_large && !self.avoids_broadcasts.swap(true, Relaxed) {
            tracing::info!(
                query_id = self.trace.ids.query_id,
                "starting a statement over without broadcasts"
            );
            return Ok(());
        }
        let Some((worker, loss)) = lost_member(&error) else { return Err(error) };
        let added = self.losses().add(worker.clone(), loss, retries, Instant::now());
        let membership = self.membership.borrow();
        let refusal = match added {
            Err(why) => why,
            Ok(()) if membership.is_fixed && self.usable(&membership).is_empty() => {
                "no other is left".to_owned()
            }
            Ok(()) => {
                tracing::info!(
                    query_id = self.trace.ids.query_id,
                    worker,
                    ?loss,
                    "starting a statement over"
                );
                self.trace.started_over(worker);
                return Ok(());
            }
        };
        Err(ErrorKind::WorkerLost.error(format!("{}; {refusal}", message(&error))).into())
    }

    fn begin_statement(&self) {
        self.avoids_broadcasts.store(false, Relaxed);
        self.losses().begin_statement();
    }

    fn are_configured(&self) -> bool {
        self.membership.borrow().requested > 0
    }

    fn min_scan_bytes(&self, options: &ConfigOptions) -> u64 {
        let options = DistributedConfig::from_config_options(options);
        options.map_or(0, |options| options.file_scan_config_bytes_per_partition as u64)
    }

    async fn propose(&self, query: &Query) -> Result<Result<Candidate, String>> {
        let mut config = query.state.config().clone();
        session::send(&mut config, &query.spec, &self.trace.ids)?;
        if self.avoids_broadcasts.load(Relaxed) {
            DistributedConfig::from_config_options_mut(config.options_mut())?.broadcast_joins = false;
        }
        config.set_distributed_user_codec(Codec);
        let (options, workers) = (query.state.config_options(), self.expected());
        let work =
            Work { scan_bytes: scan_bytes(&query.local), bytes_per_task: self.min_scan_bytes(options) };
        let lease = Lease::new(self.clone(), work, workers);
        config.set_distributed_worker_resolver(lease.clone());
        let routed_to = lease.clone();
        config.set_distributed_route_tasks_handler(move |event: RouteTasksEvent| {
            routing::by_files(&event, &routed_to)
        });
        let mut planner = Planner::new(query, config, workers)?;
        let plan = match planner.plan().await {
            Ok(plan) => plan,
            Err(why) => return Ok(Err(message(&why))),
        };
        let mut config = planner.config().clone();
        lease.expect_tasks(planner.task_counts.iter().sum(), planner.is_narrowed);
        let progress = TaskProgress {
            lease: lease.clone(),
            trace: self.trace.clone(),
            polling: Polling::new(self.channels.clone(), self.trace.clone(), query.may_count),
            may_count: query.may_count,
            may_retry: QcOptions::of(options).retries > 0,
        };
        let dispatcher = Dispatcher::new(self.channels.clone()).for_query(planner.subqueries, progress);
        config.set_distributed_channel_resolver(dispatcher.clone());
        Ok(Ok(Candidate {
            crew: Box::new(lease),
            plan: dispatcher.fail_on_task_loss(prepare_plan(plan, |node| node.is_network_boundary())?),
            context: Arc::new(TaskContext::from(&query.state).with_session_config(config)),
            stages: planner.task_counts.len(),
            workers: planner.task_counts.into_iter().max().unwrap_or_default().min(workers),
        }))
    }

    fn measured(&self, plan: Plan) -> Plan {
        TaskExec::around(plan)
    }

    fn note_local(&self, plan: &Plan, may_count: bool) -> Box<dyn Send> {
        Box::new(self.trace.runs_here(plan, may_count))
    }

    async fn render(&self, plan: Plan, metrics: bool) -> Result<String> {
        render::render(plan, metrics).await
    }
}
