//! Leader election on a Lease. A leader that cannot renew stops by its own clock before another may
//! start, and waits for its next turn: exiting would leave it in back-off after an API server's restart.

use std::time::Duration;

use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use k8s_openapi::jiff::Timestamp;
use kube::api::{ObjectMeta, PostParams};
use kube::{Api, Client, ResourceExt};
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout, timeout_at};

const LEASE_DURATION: Duration = Duration::from_secs(15);
const LEADS_FOR: Duration = Duration::from_secs(10);
const RENEW_INTERVAL: Duration = Duration::from_secs(3);
const RETRY_INTERVAL: Duration = Duration::from_millis(500);

pub struct Election {
    api: Api<Lease>,
    name: String,
    identity: String,
    /// The Lease's version, and since when it has been that. No other machine's clock is trusted.
    seen: (Option<String>, Instant),
}

impl Election {
    pub fn new(client: Client, name: String, identity: String) -> Self {
        Self { api: Api::default_namespaced(client), name, identity, seen: (None, Instant::now()) }
    }

    /// Never returns.
    pub async fn run(&mut self, is_leader: &watch::Sender<bool>) {
        let announce = |leads: bool| {
            if is_leader.send_if_modified(|led| std::mem::replace(led, leads) != leads) {
                tracing::info!(leads, "the leadership has changed");
            }
        };
        loop {
            let began = Instant::now();
            if !self.try_to_hold(began + LEADS_FOR).await {
                sleep(RETRY_INTERVAL).await;
                continue;
            }
            announce(true);
            let (mut until, mut pause) = (began + LEADS_FOR, RENEW_INTERVAL);
            while timeout_at(until, sleep(pause)).await.is_ok() && Instant::now() < until {
                let began = Instant::now();
                (until, pause) = match self.try_to_hold(until).await {
                    true => (began + LEADS_FOR, RENEW_INTERVAL),
                    false => (until, RETRY_INTERVAL),
                };
            }
            announce(false);
        }
    }

    async fn try_to_hold(&mut self, deadline: Instant) -> bool {
        match timeout_at(deadline, self.hold()).await {
            Ok(Err(kube::Error::Api(status))) if status.code == 409 => false,
            Ok(Err(error)) => {
                tracing::warn!(%error, "cannot read or write the Lease");
                false
            }
            held => matches!(held, Ok(Ok(true))),
        }
    }

    async fn hold(&mut self) -> kube::Result<bool> {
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
        if self.seen.0 != lease.resource_version() {
            self.seen = (lease.resource_version(), Instant::now());
        }
        if holder(&lease).is_some_and(|holder| holder != self.identity)
            && self.seen.1.elapsed() < LEASE_DURATION
        {
            return Ok(false);
        }
        // It fails with a conflict unless the Lease is still as it was read.
        self.api.replace(&self.name, &PostParams::default(), &Lease { spec, ..lease }).await.map(|_| true)
    }

    /// Spares the next leader its wait. If it fails, the Lease runs out by itself.
    pub async fn resign(&self) {
        let give_back = async {
            let lease = self.api.get(&self.name).await?;
            if holder(&lease) == Some(&self.identity) {
                self.api.replace(&self.name, &PostParams::default(), &Lease { spec: None, ..lease }).await?;
            }
            Ok::<_, kube::Error>(())
        };
        if !matches!(timeout(RENEW_INTERVAL, give_back).await, Ok(Ok(()))) {
            tracing::warn!("cannot give the Lease back");
        }
    }
}

fn holder(lease: &Lease) -> Option<&str> {
    lease.spec.as_ref()?.holder_identity.as_deref().filter(|holder| !holder.is_empty())
}
