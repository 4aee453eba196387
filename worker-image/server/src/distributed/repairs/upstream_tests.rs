//! Each test shows that a fault is still in the plain libraries. One that fails after an upgrade names the
//! repair that can go. `docs/repairs.md` also lists the faults that have no test.

use std::sync::Arc;

use arrow_flight::encode::FlightDataEncoderBuilder;
use datafusion::arrow::array::{AsArray, RecordBatch};
use datafusion::arrow::datatypes::{DataType, Int64Type};
use datafusion::common::config::ConfigExtension;
use datafusion::common::tree_node::TreeNode;
use datafusion::common::{Result, extensions_options};
use datafusion::datasource::file_format::file_compression_type::FileCompressionType;
use datafusion::datasource::physical_plan::{CsvSource, JsonSource};
use datafusion::datasource::source::DataSourceExec;
use datafusion::error::DataFusionError;
use datafusion::execution::SessionStateBuilder;
use datafusion::logical_expr::{ColumnarValue, ScalarUDF, Volatility, create_udf};
use datafusion::physical_plan::union::UnionExec;
use datafusion::physical_plan::{ExecutionPlanProperties, collect};
use datafusion::prelude::{SessionConfig, SessionContext};
use datafusion_distributed::{
    DistributedCodec, DistributedExec, DistributedExt, NetworkBoundaryExt, SessionStateBuilderExt, Worker,
    WorkerQueryContext, WorkerResolver, display_plan_ascii,
};
use datafusion_proto::bytes::{
    physical_plan_from_bytes_with_extension_codec, physical_plan_to_bytes_with_extension_codec,
};
use querycluster_engine::{file_scan, find_cause};
use tempfile::TempDir;
use tonic::transport::Server;
use tonic::transport::server::TcpIncoming;
use url::Url;

use super::Plan;
use super::test_plans::*;

#[track_caller]
fn assert_fault(is_still_there: bool, repair: &str) {
    assert!(is_still_there, "Upstream has changed. If it is now right, remove {repair}.");
}

fn fails_with<T>(result: Result<T>, text: &str) -> bool {
    result.is_err_and(|error| error.to_string().contains(text))
}

/// The plan as a worker would decode it.
fn decoded(plan: &Plan) -> Result<Plan> {
    let bytes = physical_plan_to_bytes_with_extension_codec(Arc::clone(plan), &DistributedCodec)?;
    physical_plan_from_bytes_with_extension_codec(&bytes, &local_session().task_ctx(), &DistributedCodec)
}

/// The first column, which has integers.
async fn values(plan: Plan, session: &SessionContext) -> Result<Vec<Option<i64>>> {
    let batches = collect(plan, session.task_ctx()).await?;
    Ok(batches.iter().flat_map(|batch| batch.column(0).as_primitive::<Int64Type>()).collect())
}

async fn encoding_changes_the_answer(sql: &str) -> bool {
    let session = local_session();
    let plan = plan(&session, sql).await;
    let after = values(decoded(&plan).unwrap(), &session).await.ok();
    after != Some(values(plan, &session).await.unwrap())
}

extensions_options! {
    struct Greeting {
        /// Any text.
        pub text: String, default = String::new()
    }
}

impl ConfigExtension for Greeting {
    const PREFIX: &'static str = "greeting";
}

fn failing_functions() -> Vec<Arc<ScalarUDF>> {
    let function = |name, body: fn(&[ColumnarValue]) -> Result<ColumnarValue>| {
        Arc::new(create_udf(
            name,
            vec![DataType::Int64],
            DataType::Int64,
            Volatility::Volatile,
            Arc::new(body),
        ))
    };
    vec![
        function("panics", |_| panic!("on purpose")),
        function("fails", |_| Err(DataFusionError::External(Box::new(std::fmt::Error)))),
    ]
}

fn start_worker() -> Url {
    let worker = Worker::from_session_builder(|WorkerQueryContext { builder, headers }| async move {
        let builder = builder.with_distributed_option_extension_from_headers::<Greeting>(&headers)?;
        Ok(builder.with_scalar_functions(failing_functions()).build())
    });
    let incoming = TcpIncoming::bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let url = format!("http://{}", incoming.local_addr().unwrap()).parse().unwrap();
    tokio::spawn(Server::builder().serve_with_incoming(worker.into_worker_server(), incoming));
    url
}

struct Workers(Vec<Url>);

impl WorkerResolver for Workers {
    fn get_urls(&self) -> Result<Vec<Url>> {
        Ok(self.0.clone())
    }
}

/// The library's planner and two of its workers. Every scan gets two tasks.
struct PlainCluster {
    session: SessionContext,
    workers: Vec<Url>,
    _files: TempDir,
}

impl PlainCluster {
    async fn start() -> Self {
        Self::with_config(SessionConfig::new()).await
    }

    /// The table `t` has three files in two folders, each with the rows 1 to 8. `one_file` is the last of them.
    async fn with_config(config: SessionConfig) -> Self {
        let workers = vec![start_worker(), start_worker()];
        let state = SessionStateBuilder::new_with_default_features()
            .with_config(config.with_target_partitions(2))
            .with_distributed_worker_resolver(Workers(workers.clone()))
            .with_distributed_desired_task_count_handler(2)
            .with_distributed_planner();
        let session = SessionContext::new_with_state(state.build());
        let files = tempfile::tempdir().unwrap();
        for name in ["p=1/a.csv", "p=1/b.csv", "p=2/a.csv"] {
            let path = files.path().join(name);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, "n\n1\n2\n3\n4\n5\n6\n7\n8\n").unwrap();
        }
        let folder = Url::from_directory_path(files.path()).unwrap();
        for table in [
            format!("t (n bigint, p bigint) STORED AS CSV PARTITIONED BY (p) LOCATION '{folder}'"),
            format!("one_file (n bigint) STORED AS CSV LOCATION '{folder}p=2/a.csv'"),
        ] {
            session.sql(&format!("CREATE EXTERNAL TABLE {table}")).await.unwrap();
        }
        Self { session, workers, _files: files }
    }

    async fn query(&self, sql: &str) -> Result<Vec<Option<i64>>> {
        values(plan(&self.session, sql).await, &self.session).await
    }

    /// A cluster runs only one such plan, since all of them have the same id.
    async fn run(&self, head: Plan) -> Result<Vec<Option<i64>>> {
        values(Arc::new(DistributedExec::new(head)), &self.session).await
    }

    async fn run_as_one_task(&self, sql: &str) -> Result<Vec<Option<i64>>> {
        let session = local_session();
        failing_functions().into_iter().for_each(|function| session.register_udf((*function).clone()));
        self.run(gather(plan(&session, sql).await, 1)).await
    }
}

// The encoding of plans and rows.

#[tokio::test]
async fn a_catalog_table_has_no_encoding() {
    let plan = plan(&local_session(), "SELECT * FROM information_schema.tables").await;
    assert_fault(fails_with(decoded(&plan), "StreamingTableExec"), "`read_catalog_tables` in rewrites.rs");
}

#[tokio::test]
async fn a_recursive_query_has_no_encoding() {
    let sql = "WITH RECURSIVE r AS (SELECT 1 AS n UNION ALL SELECT n + 1 FROM r WHERE n < 3) SELECT * FROM r";
    let plan = plan(&local_session(), sql).await;
    assert_fault(fails_with(decoded(&plan), "RecursiveQueryExec"), "recursive queries from unsendable.rs");
}

#[tokio::test]
async fn a_decoded_cast_is_no_longer_nullable() {
    let never_null = plan(&local_session(), "SELECT 1 AS n").await;
    let union = UnionExec::try_new(vec![never_null, table(&[&[1]])]).unwrap();
    let is_nullable = |plan: &Plan| plan.schema().field(0).is_nullable();
    let cast = union.children()[0];
    assert_fault(
        is_nullable(cast) && !is_nullable(&decoded(cast).unwrap()),
        "`stay_nullable` in rewrites.rs",
    );
}

#[tokio::test]
async fn a_decoded_series_has_lost_its_projection() {
    let session = local_session();
    let series =
        find(&plan(&session, "SELECT 1 FROM generate_series(1, 3)").await, "LazyMemoryExec").unwrap();
    let columns = async |plan| {
        let batches = collect(plan, session.task_ctx()).await.ok()?;
        batches.first().map(RecordBatch::num_columns)
    };
    let after = columns(decoded(&series).unwrap()).await;
    assert_eq!(columns(series).await, Some(0));
    assert_fault(after != Some(0), "`project_after_series` in rewrites.rs");
}

#[tokio::test]
async fn a_decoded_window_function_has_lost_its_modifiers() {
    assert!(!encoding_changes_the_answer("SELECT lag(n) OVER (ORDER BY n) FROM t").await);
    for (call, modifier) in [
        ("sum(n) FILTER (WHERE n > 1) OVER (ORDER BY n)", "FILTER"),
        ("lag(nullif(n, 2)) IGNORE NULLS OVER (ORDER BY n)", "IGNORE NULLS"),
        ("lag(n) OVER (ORDER BY n) * 10 + lag(n) OVER (ORDER BY n DESC)", "a reversed order"),
    ] {
        let changes = encoding_changes_the_answer(&format!("SELECT {call} FROM t")).await;
        assert_fault(changes, &format!("{modifier} from `has_window_modifier`, which unsendable.rs calls"));
    }
}

#[tokio::test]
async fn decoded_grouping_sets_are_lost_if_all_are_empty() {
    assert!(
        !encoding_changes_the_answer("SELECT sum(n) FROM t GROUP BY GROUPING SETS ((n), ()) ORDER BY 1")
            .await
    );
    let changes = encoding_changes_the_answer("SELECT sum(n) FROM t GROUP BY GROUPING SETS (())").await;
    assert_fault(changes, "empty grouping sets from unsendable.rs");
}

#[test]
fn a_decoded_scan_of_text_has_lost_its_compression() {
    let columns = || schema(DataType::Int64);
    for text in [scan(CsvSource::new(columns())), scan(JsonSource::new(columns()))] {
        let gzipped = text.with_file_compression_type(FileCompressionType::GZIP).build();
        let after = decoded(&(DataSourceExec::from_data_source(gzipped) as Plan)).unwrap();
        let compression = file_scan(after.as_ref()).unwrap().file_compression_type;
        assert_fault(!compression.is_compressed(), "the refusal of that format in safety.rs");
    }
}

#[test]
fn a_decoded_shuffle_knows_neither_its_constants_nor_its_order() {
    let has_constants = |plan: &Plan| !plan.equivalence_properties().constants().is_empty();
    let constant = shuffle(where_n_is_1(table(&[&[1]])), 1);
    assert_fault(has_constants(&constant) && !has_constants(&decoded(&constant).unwrap()), "windows.rs");
    let sorted = shuffle(sorted_table(&[&[1]]), 1);
    assert_fault(
        sorted.output_ordering().is_some() && decoded(&sorted).unwrap().output_ordering().is_none(),
        "`is_ordered_before_a_shuffle` in windows.rs, and the comparison of orders in round_trip.rs",
    );
}

#[test]
fn flight_announces_a_large_list_as_a_list() {
    let large = schema(DataType::new_large_list(DataType::Int64, true));
    let encoder = FlightDataEncoderBuilder::new().with_schema(large).build(futures::stream::empty());
    let is_list = matches!(encoder.known_schema().unwrap().field(0).data_type(), DataType::List(_));
    assert_fault(is_list, "`survives_flight_encoding` in safety.rs");
}

// Planning.

#[tokio::test]
async fn a_limit_above_a_scan_of_one_partition_is_applied_by_each_task() {
    let sql = "SELECT count(*) FROM (SELECT n FROM one_file LIMIT 2 OFFSET 1) GROUP BY n";
    let groups = PlainCluster::start().await.query(sql).await.unwrap();
    assert_fault(groups.len() > 2, "`is_safe_as_many_tasks` in safety.rs, if no other node needs it");
}

#[tokio::test]
async fn a_declared_partitioning_is_trusted_across_tasks() {
    let config = SessionConfig::new().set_usize("datafusion.optimizer.preserve_file_partitions", 1);
    let groups =
        PlainCluster::with_config(config).await.query("SELECT sum(n) FROM t GROUP BY p").await.unwrap();
    assert_fault(groups.len() > 2, "the refusal of a declared partitioning in safety.rs");
}

#[tokio::test]
async fn a_limit_is_applied_after_its_broadcast() {
    let cluster = PlainCluster::start().await;
    let plan = plan(&cluster.session, "SELECT a.n, t.n FROM (SELECT n FROM t LIMIT 2) a CROSS JOIN t").await;
    let limits_a_broadcast = |node: &Plan| {
        Ok(node.fetch().is_some()
            && node.children().iter().any(|child| child.name() == "NetworkBroadcastExec"))
    };
    assert_fault(plan.exists(limits_a_broadcast).unwrap(), "`limit_before_broadcast` in rewrites.rs");
}

#[tokio::test]
async fn a_scalar_subquery_cannot_cross_stages_and_as_a_join_may_have_several_rows() {
    let sql = "SELECT n FROM t WHERE n = (SELECT n FROM t)";
    let local = find(&plan(&local_session(), sql).await, "ScalarSubqueryExec").unwrap();
    assert_fault(fails_with(decoded(local.children()[0]), "ScalarSubqueryExec"), "subqueries.rs");
    assert_fault(PlainCluster::start().await.query(sql).await.is_ok(), "subqueries.rs");
}

#[test]
fn the_planner_changes_the_options_of_its_session() {
    let state = SessionStateBuilder::new().with_distributed_planner().build();
    let is_changed = state.config_options().optimizer != SessionConfig::new().options().optimizer;
    assert_fault(is_changed, "the separate session in planner.rs");
}

#[tokio::test]
async fn a_scan_with_one_task_is_left_to_the_coordinator() {
    let cluster = PlainCluster::start().await;
    let uses_workers = async || plan(&cluster.session, "SELECT n FROM t").await.is::<DistributedExec>();
    assert!(uses_workers().await);
    cluster.session.sql("SET distributed.max_tasks_per_stage = 1").await.unwrap();
    assert_fault(!uses_workers().await, "`scans_here` in planner.rs");
}

#[test]
fn every_boundary_that_is_made_by_hand_has_the_same_query_id() {
    let id = || gather(table(&[&[1]]), 1).as_network_boundary().unwrap().input_stage().query_id();
    assert_fault(id() == id(), "the new id in `on_one_worker` in planner.rs");
}

#[test]
fn the_display_leaves_out_a_stage_that_nothing_stands_above() {
    let stage = || gather(table(&[&[1]]), 1);
    let shows_stage =
        |head| display_plan_ascii(&DistributedExec::new(head), false).contains("DataSourceExec");
    assert!(shows_stage(where_n_is_1(stage())));
    assert_fault(!shows_stage(stage()), "the `CooperativeExec` in planner.rs");
}

// Execution.

#[tokio::test]
async fn a_shuffle_claims_an_order_that_it_does_not_keep() {
    // No sequence of these batches is in order.
    let sorted = shuffle(shares(sorted_table(&[&[1, 5], &[3, 7]]), sorted_table(&[&[2, 6], &[4, 8]])), 2);
    let claims_order = sorted.output_ordering().is_some();
    let rows = PlainCluster::start().await.run(sorted).await.unwrap();
    assert_eq!(rows.len(), 8);
    assert_fault(
        claims_order && !rows.is_sorted(),
        "`sort_after_shuffle` in rewrites.rs, and the refusal of an ordered shuffle in safety.rs",
    );
}

#[tokio::test]
async fn a_limited_distinct_fails_if_its_input_is_in_order() {
    let session = local_session();
    let limited = find(&plan(&session, "SELECT DISTINCT n FROM t LIMIT 2").await, "AggregateExec").unwrap();
    let ordered = super::with_children(limited, vec![sorted_table(&[&[1, 2, 3]])]).unwrap();
    assert_fault(fails_with(values(ordered, &session).await, "Ordering direction required"), "early_stop.rs");
}

#[tokio::test]
async fn a_task_that_panics_seems_to_have_ended() {
    let rows = PlainCluster::start().await.run_as_one_task("SELECT panics(n) FROM t").await;
    assert_fault(rows.is_ok_and(|rows| rows.is_empty()), "the `catch_unwind` in worker.rs");
}

#[tokio::test]
async fn the_error_of_a_task_loses_its_type_and_names_no_worker() {
    let cluster = PlainCluster::start().await;
    let error = cluster.run_as_one_task("SELECT fails(n) FROM t").await.unwrap_err();
    let text = error.to_string();
    assert!(text.contains(&std::fmt::Error.to_string()), "{text}");
    assert_fault(find_cause::<std::fmt::Error>(&error).is_none(), "`encode` and `decode` in task_error.rs");
    let names_worker = cluster.workers.iter().any(|url| text.contains(url.authority()));
    assert_fault(!names_worker, "the worker's name from `received` in task_error.rs");
}

#[tokio::test]
async fn an_option_that_is_not_ascii_does_not_reach_a_worker() {
    let run = async |text: &str| {
        let config =
            SessionConfig::new().with_distributed_option_extension(Greeting { text: text.to_owned() });
        PlainCluster::with_config(config).await.run_as_one_task("SELECT n FROM t").await
    };
    assert_eq!(run("hello").await.unwrap().len(), 3);
    assert_fault(fails_with(run("grüezi").await, "parse header value"), "the base64 in session.rs");
}
