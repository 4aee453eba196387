//! The worker. It keeps no session: each task's is rebuilt from the metadata that comes with it.

use std::any::Any;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Instant;

use datafusion::common::Result;
use datafusion::error::DataFusionError;
use datafusion::execution::SendableRecordBatchStream;
use datafusion::physical_plan::scalar_subquery::ScalarSubqueryExec;
use datafusion_distributed::{
    BroadcastExec, DistributedExt, Worker, WorkerPlanRewriteEvent, WorkerPlanRewriteEventResponse,
    WorkerQueryContext,
};
use futures::{StreamExt, TryStreamExt};
use opentelemetry::trace::SpanKind;
use querycluster_engine::{
    Engine, ErrorKind, MapStreamExec, QueryMemory, compact_batch, pin_files, prepare_task,
    stop_early_only_unordered,
};

use super::codec::Codec;
use super::dispatch::Dispatcher;
use super::progress::{TaskExec, TaskId, operator_names};
use super::{Channels, Ids, Plan, Tasks, rewrite_body, session, task_error};
use crate::net::spans::Span;

pub fn worker(engine: Arc<Engine>, channels: Channels, tasks: Tasks) -> Worker {
    let worker = Worker::from_session_builder(move |WorkerQueryContext { mut builder, headers }| {
        let (start, tasks, own) = (Instant::now(), tasks.clone(), Arc::clone(&engine));
        let (config, task) = (builder.config().get_or_insert_default(), TaskId::receive(&headers));
        config.set_distributed_channel_resolver(Dispatcher::new(channels.clone()));
        config.set_distributed_user_codec(Codec);
        config.set_distributed_worker_plan_rewrite_handler(move |event: WorkerPlanRewriteEvent| {
            pin_files(&event.plan, event.session_config);
            let ids = session::ids(event.session_config);
            tracing::info!(query_id = ids.query_id, request_id = ids.request_id, "task started");
            let is_broadcast = event.plan.is::<BroadcastExec>();
            rewrite_body(event.plan, |body| {
                let body = prepare_task(stop_early_only_unordered(own.restore_scans(body)?)?)?;
                let body = if is_broadcast { compacted(body) } else { body };
                let body = TaskExec::around(guard(body, ids, QueryMemory::of(event.session_config)));
                tasks.add(task.clone(), &body);
                Ok(body)
            })
            .map(WorkerPlanRewriteEventResponse::new)
        });
        let spec = session::receive(config, &headers);
        // With one id, the tasks of a query share its memory.
        let id = session::ids(config).query_id;
        let builder = if id.is_empty() { builder } else { builder.with_session_id(id) };
        let state = spec.and_then(|spec| engine.session(builder, &spec));
        tracing::debug!(micros = start.elapsed().as_micros() as u64, "rebuilt a session");
        std::future::ready(state)
    });
    worker.with_version(session::BUILD)
}

/// A broadcast keeps every batch, and counts all the buffers that each is a slice of.
fn compacted(body: Plan) -> Plan {
    let change = |rows: SendableRecordBatchStream| rows.map(|batch| compact_batch(&batch?)).boxed();
    Arc::new(MapStreamExec { shows: shown(&body), runs: body, change: Box::new(change) })
}

fn shown(body: &Plan) -> Plan {
    Arc::clone(body.downcast_ref::<ScalarSubqueryExec>().map_or(body, ScalarSubqueryExec::input))
}

/// datafusion-distributed mistakes a stream that panics for one that has ended.
fn guard(body: Plan, ids: Ids, memory: Arc<QueryMemory>) -> Plan {
    let shows = shown(&body);
    let span = Arc::new(Span::start("task", SpanKind::Server, &ids.span));
    span.set("querycluster.query_id", || ids.query_id.clone());
    span.set("querycluster.operators", || operator_names(&body).join(", "));
    let change = move |rows| {
        let (Ids { query_id, request_id, .. }, work) = (ids.clone(), span.lasts_while());
        // The cause may quote a row, so it goes only to the query's owner.
        let log = move |_: &DataFusionError| {
            work.fail();
            tracing::warn!(query_id, request_id, "task failed");
        };
        StreamExt::catch_unwind(AssertUnwindSafe(memory.stoppable(rows)))
            .map(|item| item.unwrap_or_else(as_error))
            .inspect_err(log)
            .map_err(task_error::encode)
            .boxed()
    };
    Arc::new(MapStreamExec { runs: body, shows, change: Box::new(change) })
}

fn as_error<T>(panic: Box<dyn Any + Send>) -> Result<T> {
    Err(ErrorKind::Internal
        .error(format!("a task panicked: {}", querycluster_plugin_sdk::reason_of(&*panic)))
        .into())
}

#[cfg(test)]
mod tests {
    use datafusion::arrow::array::AsArray;
    use datafusion::arrow::datatypes::{DataType, Int64Type};
    use datafusion::logical_expr::{ColumnarValue, Volatility, create_udf};
    use querycluster_config::{Caller, ClusterConfig, Storage};
    use querycluster_engine::{Parameters, Resources, Services, SessionRequest, SqlSession, message};
    use tonic::transport::Server;
    use tonic::transport::server::TcpIncoming;

    use super::*;
    use crate::distributed::{Cluster, Member};

    fn engine() -> Arc<Engine> {
        let panics_on_7 = |arguments: &[ColumnarValue]| {
            let values = arguments[0].to_array(1)?;
            assert!(!values.as_primitive::<Int64Type>().values().contains(&7), "seven");
            Ok(ColumnarValue::Array(values))
        };
        let function = create_udf(
            "f",
            vec![DataType::Int64],
            DataType::Int64,
            Volatility::Immutable,
            Arc::new(panics_on_7),
        );
        let resources = Resources { threads: 2, ..Resources::default() };
        Arc::new(Engine::new("test", resources).unwrap().with_function(function))
    }

    fn start_worker(name: &str) -> Member {
        let incoming = TcpIncoming::bind("127.0.0.1:0".parse().unwrap()).unwrap();
        let address = incoming.local_addr().unwrap().to_string();
        let service =
            worker(engine(), Channels::on_this_runtime(None), Tasks::default()).into_worker_server();
        tokio::spawn(Server::builder().serve_with_incoming(service, incoming));
        Member { name: name.to_owned(), address }
    }

    #[tokio::test(flavor = "multi_thread")]
    async fn a_panic_in_any_kind_of_stage_fails_its_query_and_no_other() {
        let folder = tempfile::tempdir().unwrap();
        for part in 0..4 {
            std::fs::write(
                folder.path().join(format!("{part}.csv")),
                format!("n\n{}\n{}\n", part * 2, part * 2 + 1),
            )
            .unwrap();
        }
        let url = url::Url::from_directory_path(folder.path()).unwrap();
        let storage = Storage {
            name: "here".to_owned(),
            url: url.clone(),
            options: Default::default(),
            credentials_secret: None,
            writable: false,
            copied_to_each_pod: false,
        };
        let config = Arc::new(ClusterConfig { storage: vec![storage], ..Default::default() });
        let members = vec![start_worker("a"), start_worker("b")];
        let cluster = Cluster::fixed(members, Channels::on_this_runtime(None));
        let services = Services { engine: engine(), workers: Some(Arc::new(cluster)), system: None };
        let run = async |query: &str| {
            let script = format!(
                "SET qc.distribution = always; CREATE EXTERNAL TABLE t STORED AS CSV LOCATION '{url}'; {query}"
            );
            let mut session = SqlSession::new(
                services.clone(),
                Arc::clone(&config),
                Caller::Admin,
                SessionRequest::default(),
            )?;
            let outcome = session.run(&script, &Parameters::default()).await?;
            outcome.rows.try_fold(0, async |rows, batch| Ok(rows + batch.num_rows())).await
        };
        for query in [
            "SELECT count(*) FROM t WHERE f(n) > 0",
            "SELECT f(n) FROM t",
            "SELECT f(n), count(*) FROM t GROUP BY 1",
            "SELECT f(max(n)) FROM t GROUP BY n % 3",
            "SELECT count(*) FROM (SELECT f(n) AS n FROM t) a JOIN t b ON a.n < b.n",
            "SELECT n FROM t WHERE n = (SELECT min(f(n)) FROM t)",
        ] {
            let error = message(&run(query).await.unwrap_err());
            assert!(error.contains("on worker ") && error.contains("seven"), "{query}: {error}");
        }
        for (query, kind) in [
            ("SELECT f(n) FROM t", ErrorKind::Internal),
            ("SELECT n / (n - n), count(*) FROM t GROUP BY 1", ErrorKind::BadValue),
            ("SELECT to_timestamp(CAST(n AS text), '%Y-%m') FROM t", ErrorKind::BadValue),
            ("SELECT n FROM t WHERE n = (SELECT n FROM t)", ErrorKind::BadValue),
        ] {
            assert_eq!(ErrorKind::of(&run(query).await.unwrap_err()), kind, "{query}");
        }
        assert_eq!(run("SELECT f(n) FROM t WHERE n < 7").await.unwrap(), 7);
    }
}
