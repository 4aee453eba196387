//! The operator's Prometheus metrics.

use std::time::Duration;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

type KindLabel = [(&'static str, String); 1];

#[derive(Clone)]
pub struct Metrics {
    reconciles: Family<KindLabel, Counter>,
    errors: Family<KindLabel, Counter>,
    duration: Family<KindLabel, Histogram>,
}

impl Metrics {
    pub fn new() -> Self {
        let duration = Family::<_, _, fn() -> _>::new_with_constructor(|| {
            Histogram::new(exponential_buckets(0.001, 4.0, 8))
        });
        Self { reconciles: Family::default(), errors: Family::default(), duration }
    }

    pub fn record(&self, kind: &str, duration: Duration, failed: bool) {
        let labels = [("kind", kind.to_owned())];
        self.reconciles.get_or_create(&labels).inc();
        self.errors.get_or_create(&labels).inc_by(failed.into());
        self.duration.get_or_create(&labels).observe(duration.as_secs_f64());
    }

    pub fn encode(&self, is_leader: bool) -> String {
        let (mut registry, leader) = (Registry::with_prefix("querycluster_operator"), <Gauge>::default());
        leader.set(is_leader.into());
        registry.register("leader", "Whether this replica is the one that acts", leader);
        registry.register("reconciles", "Looks at one resource", self.reconciles.clone());
        registry.register(
            "reconcile_errors",
            "Those that failed, and will be tried again",
            self.errors.clone(),
        );
        registry.register("reconcile_duration_seconds", "How long they took", self.duration.clone());
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &registry).expect("a string takes any text");
        text
    }
}
