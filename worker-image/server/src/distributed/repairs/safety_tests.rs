//! The plans that `safety::check` lets through, and each of its refusals.

use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Field};
use datafusion::datasource::memory::MemorySourceConfig;
use datafusion::datasource::physical_plan::{CsvSource, FileScanConfigBuilder, JsonSource, ParquetSource};
use datafusion::datasource::source::DataSourceExec;
use datafusion::physical_plan::Partitioning;
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::joins::CrossJoinExec;
use datafusion::physical_plan::limit::{GlobalLimitExec, LocalLimitExec};
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion_distributed::{BroadcastExec, NetworkBroadcastExec};
use querycluster_engine::message;

use super::subqueries::Subqueries;
use super::test_plans::*;
use super::{Plan, safety, with_children};

/// Why `stage` may not run as `tasks` tasks.
fn refusal(stage: Plan, tasks: usize) -> Option<String> {
    let (subqueries, stage) = Subqueries::take_from(stage).unwrap();
    let checked = safety::check(&gather(stage, tasks), &subqueries, &local_session().task_ctx());
    checked.err().map(|error| message(&error))
}

#[track_caller]
fn assert_passes(stage: Plan, tasks: usize) {
    assert_eq!(refusal(stage, tasks), None);
}

#[track_caller]
fn assert_refused(stage: Plan, tasks: usize, why: &str) {
    let refusal = refusal(stage, tasks).expect("the plan passed");
    assert!(refusal.contains(why), "{refusal}");
}

fn shared(leaf: Plan) -> Plan {
    shares(Arc::clone(&leaf), leaf)
}

fn rows() -> Plan {
    shared(table(&[&[2, 1]]))
}

fn files(scan: FileScanConfigBuilder) -> Plan {
    shared(DataSourceExec::from_data_source(scan.build()))
}

fn sort(input: Plan) -> SortExec {
    SortExec::new(by_n(), input)
}

fn broadcast(fetch: Option<usize>) -> Plan {
    let to_all = NetworkBroadcastExec::try_new(Arc::new(BroadcastExec::new(rows(), 1)), 2).unwrap();
    Arc::new(CoalescePartitionsExec::new(Arc::new(to_all)).with_fetch(fetch))
}

/// The query's first node of this name, on another input.
async fn node_over(sql: &str, name: &str, input: Plan) -> Plan {
    with_children(find(&plan(&local_session(), sql).await, name).unwrap(), vec![input]).unwrap()
}

async fn window_over(input: Plan) -> Plan {
    node_over("SELECT sum(n) OVER (PARTITION BY n) FROM t", "WindowAggExec", input).await
}

#[test]
fn nodes_whose_partitions_are_independent_pass_as_several_tasks() {
    let sorted = Arc::new(sort(shuffle(rows(), 2)).with_preserve_partitioning(true));
    assert_passes(Arc::new(LocalLimitExec::new(where_n_is_1(sorted), 1)), 2);
}

#[test]
fn a_node_that_is_not_listed_passes_only_as_one_task() {
    let limit: Plan = Arc::new(GlobalLimitExec::new(rows(), 1, Some(1)));
    assert_passes(Arc::clone(&limit), 1);
    assert_refused(limit, 2, "GlobalLimitExec is not known to be safe");
}

#[test]
fn a_table_that_every_task_would_read_in_full_is_refused() {
    assert_refused(where_n_is_1(table(&[&[1]])), 2, "DataSourceExec is not known to be safe");
}

#[test]
fn each_stage_is_judged_by_its_own_number_of_tasks() {
    let limit = || Arc::new(GlobalLimitExec::new(rows(), 1, Some(1)));
    assert_passes(shuffle(limit(), 1), 2);
    assert_refused(shuffle(limit(), 2), 1, "GlobalLimitExec is not known to be safe");
}

#[test]
fn a_listed_node_that_needs_all_rows_passes_only_above_a_broadcast() {
    let join = |left| Arc::new(CrossJoinExec::new(left, rows()));
    assert_passes(join(broadcast(None)), 2);
    assert_refused(join(rows()), 2, "CrossJoinExec is not known to be safe");
    assert_refused(join(Arc::new(CoalescePartitionsExec::new(rows()))), 2, "CrossJoinExec is not known");
    assert_refused(Arc::new(sort(rows())), 2, "SortExec is not known to be safe");
}

#[test]
fn a_limit_above_a_broadcast_is_refused() {
    let join = Arc::new(CrossJoinExec::new(broadcast(Some(1)), rows()));
    assert_refused(join, 2, "CrossJoinExec is not known to be safe");
}

#[test]
fn a_shuffle_may_claim_an_order_only_if_it_has_one_source() {
    let why = "a shuffle would lose the order";
    assert_passes(shuffle(sorted_table(&[&[1, 2]]), 1), 2);
    assert_refused(shuffle(shared(sorted_table(&[&[1, 2]])), 2), 2, why);
    assert_refused(shuffle(sorted_table(&[&[1, 3], &[2, 4]]), 1), 2, why);
}

#[test]
fn a_large_list_may_not_cross_the_network_at_any_depth() {
    let column = |of| MemorySourceConfig::try_new_exec(&[vec![]], schema(of), None).unwrap();
    let large = DataType::new_large_list(DataType::Int64, true);
    assert_passes(column(DataType::new_list(DataType::Int64, true)), 1);
    for of in [DataType::Struct(vec![Field::new("a", large.clone(), true)].into()), large] {
        assert_refused(column(of), 1, "which workers cannot send");
    }
}

#[test]
fn a_table_in_memory_is_refused_above_64_mib_in_all() {
    let over_half = vec![0; (32 << 20) / size_of::<i64>() + 1];
    assert_refused(table(&[&over_half, &over_half]), 1, "is too large to send");
}

#[test]
fn parquet_passes_and_the_text_formats_of_datafusion_do_not() {
    let columns = || schema(DataType::Int64);
    assert_passes(files(scan(ParquetSource::new(columns()))), 2);
    assert_refused(files(scan(CsvSource::new(columns()))), 1, "workers cannot read csv files");
    assert_refused(files(scan(JsonSource::new(columns()))), 2, "workers cannot read json files");
}

#[test]
fn a_scan_that_declares_its_partitioning_passes_only_as_one_task() {
    let parquet = scan(ParquetSource::new(schema(DataType::Int64)));
    let partitioned = files(parquet.with_output_partitioning(Some(Partitioning::Hash(vec![n()], 1))));
    assert_passes(Arc::clone(&partitioned), 1);
    assert_refused(partitioned, 2, "declared partitioning does not hold");
}

#[tokio::test]
async fn a_window_must_know_that_its_input_is_in_order() {
    assert_passes(window_over(Arc::new(sort(rows()))).await, 1);
    assert_refused(window_over(rows()).await, 1, "a window's input would not be known to be in order");
}

#[tokio::test]
async fn a_window_must_still_know_its_order_on_a_worker() {
    let constant = || where_n_is_1(table(&[&[1]]));
    assert_passes(window_over(constant()).await, 1);
    assert_refused(window_over(shuffle(constant(), 1)).await, 1, "WindowAggExec changes when it is sent");
}

#[tokio::test]
async fn an_aggregate_must_still_keep_its_order_on_a_worker() {
    let distinct = async |input| node_over("SELECT DISTINCT n FROM t", "AggregateExec", input).await;
    assert_passes(distinct(sorted_table(&[&[1]])).await, 1);
    assert_refused(
        distinct(shuffle(sorted_table(&[&[1]]), 1)).await,
        1,
        "AggregateExec changes when it is sent",
    );
}

#[tokio::test]
async fn a_stage_without_an_encoding_is_refused() {
    let catalog = plan(&local_session(), "SELECT * FROM information_schema.tables").await;
    assert_refused(catalog, 1, "a stage cannot be sent to a worker");
}

#[tokio::test]
async fn a_stage_that_reads_a_scalar_subquery_passes() {
    let stage = plan(&local_session(), "SELECT n FROM t WHERE n = (SELECT max(n) FROM t)").await;
    assert!(find(&stage, "ScalarSubqueryExec").is_some());
    assert_passes(stage, 1);
}
