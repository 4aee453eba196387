//! Leader election on a Lease. A leader that cannot renew goes on standby and does not exit, so that an
//! API server restart does not leave it in CrashLoopBackOff.

mod rules;

use std::time::Duration;

use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use k8s_openapi::jiff::Timestamp;
use kube::api::{ObjectMeta, PostParams};
use kube::{Api, Client};
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until, timeout, timeout_at};

use self::rules::{LEASE_DURATION, LeaseObserver, Role, holder};

const RELEASE_TIMEOUT: Duration = Duration::from_secs(3);

pub struct LeaderElector {
    api: Api<Lease>,
    name: String,
    identity: String,
    observer: LeaseObserver,
}

impl LeaderElector {
    pub fn new(client: Client, name: String, identity: String) -> Self {
        Self {
            api: Api::default_namespaced(client),
            name,
            identity,
            observer: LeaseObserver::new(Instant::now()),
        }
    }

    /// Never returns.
    pub async fn run(&mut self, is_leader: &watch::Sender<bool>) {
        let set_role = |role: Role| {
            let leads = role.is_leader();
            if is_leader.send_if_modified(|current| std::mem::replace(current, leads) != leads) {
                tracing::info!(leads, "the leadership has changed");
            }
        };
        let mut role = Role::Standby;
        loop {
            let started = Instant::now();
            role = role.at(started);
            set_role(role);
            let acquired = self.try_acquire_or_renew(role.attempt_deadline(started)).await;
            let next_attempt;
            (role, next_attempt) = role.after_attempt(acquired, started, Instant::now());
            set_role(role);
            sleep_until(next_attempt).await;
        }
    }

    async fn try_acquire_or_renew(&mut self, deadline: Instant) -> bool {
        match timeout_at(deadline, self.acquire_or_renew()).await {
            // Another replica wrote first.
            Ok(Err(kube::Error::Api(status))) if status.is_conflict() || status.is_already_exists() => false,
            Ok(Err(error)) => {
                tracing::warn!(%error, "cannot read or write the Lease");
                false
            }
            result => matches!(result, Ok(Ok(true))),
        }
    }

    async fn acquire_or_renew(&mut self) -> kube::Result<bool> {
        let spec = Some(LeaseSpec {
            holder_identity: Some(self.identity.clone()),
            lease_duration_seconds: Some(LEASE_DURATION.as_secs() as i32),
            renew_time: Some(MicroTime(Timestamp::now())),
            ..Default::default()
        });
        let Some(lease) = self.api.get_opt(&self.name).await? else {
            let metadata = ObjectMeta { name: Some(self.name.clone()), ..Default::default() };
            return self.api.create(&PostParams::default(), &Lease { metadata, spec }).await.map(|_| true);
        };
        if !self.observer.may_acquire(&lease, &self.identity, Instant::now()) {
            return Ok(false);
        }
        // Fails with a conflict if the Lease has changed since it was read.
        self.api.replace(&self.name, &PostParams::default(), &Lease { spec, ..lease }).await.map(|_| true)
    }

    /// Lets the next leader start at once. If this fails, the Lease expires by itself.
    pub async fn release(&self) {
        let release = async {
            let lease = self.api.get(&self.name).await?;
            if holder(&lease) == Some(&self.identity) {
                self.api.replace(&self.name, &PostParams::default(), &Lease { spec: None, ..lease }).await?;
            }
            Ok::<_, kube::Error>(())
        };
        if !matches!(timeout(RELEASE_TIMEOUT, release).await, Ok(Ok(()))) {
            tracing::warn!("cannot give the Lease back");
        }
    }
}
