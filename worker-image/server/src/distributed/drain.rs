//! How a worker leaves without failing a query.
//!
//! Each coordinator keeps one call open to each worker, which sends heartbeats on it. A worker that is to
//! stop says so on that call.
//! The coordinator then plans no more queries on it, and ends the call once those that it has planned
//! have sent their tasks. The worker exits when it has no call and no task. No step waits for
//! Kubernetes, or for a fixed time.

use std::convert::Infallible;
use std::task::{Context, Poll};
use std::time::Duration;

use axum::response::IntoResponse;
use bytes::Bytes;
use futures::future::{self, BoxFuture};
use futures::{FutureExt, StreamExt, TryFutureExt, stream};
use http::{Request, Response, StatusCode};
use http_body_util::BodyExt;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tonic::body::Body;
use tower::Service;

use super::session::BUILD;
use super::{Gauges, load, progress};

const PATH: &str = "/querycluster.Worker/Attend/";
const HEARTBEAT_INTERVAL: Duration = Duration::from_millis(500);
const HEARTBEAT: &[u8] = b".";
pub(super) const STOPPING: u8 = b'x';
const IDLE_CHECK_INTERVAL: Duration = Duration::from_millis(20);

/// A worker's service, with the coordinators' standing calls added and all calls counted.
#[derive(Clone)]
pub struct Draining<S> {
    service: S,
    stopping: CancellationToken,
    calls: TaskTracker,
    gauges: Gauges,
}

impl<S> Draining<S> {
    pub fn new(service: S, stopping: CancellationToken, gauges: Gauges) -> Self {
        Self { service, stopping, calls: TaskTracker::new(), gauges }
    }

    /// Until this returns, other workers may still connect to read a task's output.
    pub fn drained(&self) -> impl Future<Output = ()> + use<S> {
        let (stopping, calls, tasks) = (self.stopping.clone(), self.calls.clone(), self.gauges.tasks.clone());
        async move {
            stopping.cancelled().await;
            while !calls.is_empty() || tasks.count() > 0 {
                tokio::time::sleep(IDLE_CHECK_INTERVAL).await;
            }
        }
    }

    fn watch_call(&self, build: &str) -> Response<Body> {
        let mut response = Response::new(Body::empty());
        if self.stopping.is_cancelled() || build != build_in_path() {
            *response.status_mut() = StatusCode::GONE;
        } else {
            let beats = stream::repeat(Bytes::from_static(HEARTBEAT))
                .then(|beat| tokio::time::sleep(HEARTBEAT_INTERVAL).map(|()| beat))
                .take_until(self.stopping.clone().cancelled_owned());
            let frames =
                beats.chain(stream::iter([Bytes::from_static(&[STOPPING])])).chain(stream::pending());
            *response.body_mut() = Body::new(axum::body::Body::from_stream(frames.map(Ok::<_, Infallible>)));
        }
        response
    }
}

pub(super) fn standing_call_path() -> String {
    format!("{PATH}{}", build_in_path())
}

fn build_in_path() -> String {
    hex::encode(BUILD)
}

impl<S> Service<Request<Body>> for Draining<S>
where
    S: Service<Request<Body>, Response = Response<Body>, Error = Infallible>,
    S::Future: Send + 'static,
{
    type Response = Response<Body>;
    type Error = Infallible;
    type Future = BoxFuture<'static, Result<Self::Response, Infallible>>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        self.service.poll_ready(context)
    }

    fn call(&mut self, request: Request<Body>) -> Self::Future {
        if request.uri().path() == load::PATH {
            return future::ok(axum::Json(self.gauges.load()).into_response().map(Body::new)).boxed();
        }
        if let Some(plan) = request.uri().path().strip_prefix(progress::PATH) {
            let readings = axum::Json(self.gauges.tasks.readings(plan));
            return future::ok(readings.into_response().map(Body::new)).boxed();
        }
        let counted = self.calls.token();
        let (response, gauges) = match request.uri().path().strip_prefix(PATH) {
            Some(build) => (future::ok(self.watch_call(build)).boxed(), None),
            None => (self.service.call(request).boxed(), Some(self.gauges.clone())),
        };
        let watch = move |body: Body| {
            Body::new(body.map_frame(move |frame| {
                let _while_open = &counted;
                gauges.iter().for_each(|gauges| gauges.count_sent(frame.data_ref().map_or(0, Bytes::len)));
                frame
            }))
        };
        response.map_ok(|response| response.map(watch)).boxed()
    }
}
