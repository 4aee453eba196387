//! How a worker leaves without failing a query.
//!
//! Each coordinator keeps one call open to each worker. A worker that is to stop says so on that call.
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
use tokio::sync::watch;
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::TaskTracker;
use tonic::body::Body;
use tower::Service;

use super::session::BUILD;
use super::{Channels, Gauges, Member, Membership, load};

const PATH: &str = "/querycluster.Worker/Attend/";
const RETRY_PAUSE: Duration = Duration::from_millis(250);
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
            let notice = self
                .stopping
                .clone()
                .cancelled_owned()
                .map(|()| Ok::<_, Infallible>(Bytes::from("stopping")));
            *response.body_mut() =
                Body::new(axum::body::Body::from_stream(notice.into_stream().chain(stream::pending())));
        }
        response
    }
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
        let (counted, gauges) = (self.calls.token(), self.gauges.clone());
        let response = match request.uri().path().strip_prefix(PATH) {
            Some(build) => future::ok(self.watch_call(build)).boxed(),
            None => self.service.call(request).boxed(),
        };
        let watch = move |body: Body| {
            Body::new(body.map_frame(move |frame| {
                let _while_open = &counted;
                gauges.count_sent(frame.data_ref().map_or(0, Bytes::len));
                frame
            }))
        };
        response.map_ok(|response| response.map(watch)).boxed()
    }
}

/// Whether a worker that does not answer stays a member.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum IfUnreachable {
    /// Kubernetes reports it as ready, so its queries fail with an error that names it.
    Keep,
    Remove,
}

/// Keeps the worker among the members until it stops, or until the guard is dropped.
pub fn track_worker(
    channels: Channels,
    membership: watch::Sender<Membership>,
    member: Member,
    if_unreachable: IfUnreachable,
) -> DropGuard {
    let (dropped, holds) = (CancellationToken::new(), TaskTracker::new());
    let guard = dropped.clone().drop_guard();
    holds.close();
    tokio::spawn(async move {
        let set_present = |is_present| {
            membership.send_modify(|all| {
                if is_present { all.add(&member, &holds) } else { all.remove(&member, &holds) }
            })
        };
        let (path, mut is_leaving) = (format!("{PATH}{}", build_in_path()), false);
        while let Some(answer) = dropped.run_until_cancelled(channels.post(&member, &path, Vec::new())).await
        {
            is_leaving = match answer {
                Ok(mut call) if call.status().is_success() => {
                    set_present(true);
                    let notice = dropped.run_until_cancelled(call.body_mut().frame()).await;
                    let is_leaving = matches!(notice, None | Some(Some(Ok(_))));
                    if is_leaving {
                        set_present(false);
                        holds.wait().await;
                    }
                    is_leaving
                }
                Ok(_) => true,
                Err(_) => is_leaving,
            };
            set_present(!is_leaving && if_unreachable == IfUnreachable::Keep);
            dropped.run_until_cancelled(tokio::time::sleep(RETRY_PAUSE)).await;
        }
        set_present(false);
    });
    guard
}
