//! The Prometheus metrics that every server exports.

use axum::response::{IntoResponse, Response};
use http::header::CONTENT_TYPE;
use prometheus_client::metrics::counter::ConstCounter;
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::registry::Registry;
use querycluster_engine::Engine;

use crate::allocator::allocated_bytes;

/// One answer of `/metrics`.
pub struct Scrape(pub Registry);

impl Scrape {
    pub fn of(engine: &Engine) -> Self {
        let (mut scrape, traffic) = (Self(Registry::with_prefix("querycluster")), engine.traffic());
        scrape.gauge("memory_allocated_bytes", "What the process has allocated", allocated_bytes());
        scrape.gauge(
            "memory_reserved_bytes",
            "What queries hold of the memory pool",
            engine.reserved_bytes(),
        );
        scrape.gauge(
            "column_cache_bytes",
            "What the cache of decoded columns holds",
            engine.cached_column_bytes(),
        );
        scrape.gauge("spill_bytes", "The size of the spill files", engine.spilled_bytes() as usize);
        scrape.counter("scanned_bytes", "Read from stores", traffic.stored_bytes());
        scrape.counter("cache_hit_bytes", "Read from the cache instead", traffic.cached_bytes());
        scrape
    }

    pub fn gauge(&mut self, name: &str, help: &str, value: usize) {
        self.0.register(name, help, ConstGauge::new(value as i64));
    }

    pub fn counter(&mut self, name: &str, help: &str, value: u64) {
        self.0.register(name, help, ConstCounter::new(value));
    }
}

impl IntoResponse for Scrape {
    fn into_response(self) -> Response {
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &self.0).expect("a string takes any text");
        ([(CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], text).into_response()
    }
}
