//! Small plans for the tests of this folder, made with the plain libraries.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, Int64Array, RecordBatch};
use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::memory::MemorySourceConfig;
use datafusion::datasource::physical_plan::{FileScanConfigBuilder, FileSource};
use datafusion::datasource::source::DataSourceExec;
use datafusion::execution::object_store::ObjectStoreUrl;
use datafusion::logical_expr::Operator;
use datafusion::physical_expr::expressions::{BinaryExpr, Column, lit};
use datafusion::physical_expr::{LexOrdering, PhysicalExpr, PhysicalSortExpr};
use datafusion::physical_plan::Partitioning;
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::prelude::{SessionConfig, SessionContext};
use datafusion_distributed::{DistributedLeafExec, NetworkCoalesceExec, NetworkShuffleExec};

use super::Plan;

/// The only column of these plans.
pub fn n() -> Arc<dyn PhysicalExpr> {
    Arc::new(Column::new("n", 0))
}

pub fn by_n() -> LexOrdering {
    [PhysicalSortExpr::new_default(n())].into()
}

pub fn schema(of_n: DataType) -> SchemaRef {
    Arc::new(Schema::new(vec![Field::new("n", of_n, true)]))
}

fn batch(values: &[i64]) -> RecordBatch {
    let values: ArrayRef = Arc::new(Int64Array::from(values.to_vec()));
    RecordBatch::try_new(schema(DataType::Int64), vec![values]).unwrap()
}

fn in_memory(partitions: &[&[i64]]) -> MemorySourceConfig {
    let batches: Vec<_> = partitions.iter().map(|values| vec![batch(values)]).collect();
    MemorySourceConfig::try_new(&batches, schema(DataType::Int64), None).unwrap()
}

pub fn table(partitions: &[&[i64]]) -> Plan {
    DataSourceExec::from_data_source(in_memory(partitions))
}

pub fn sorted_table(partitions: &[&[i64]]) -> Plan {
    DataSourceExec::from_data_source(in_memory(partitions).try_with_sort_information(vec![by_n()]).unwrap())
}

/// Of a file that need not exist.
pub fn scan(source: impl FileSource + 'static) -> FileScanConfigBuilder {
    FileScanConfigBuilder::new(ObjectStoreUrl::local_filesystem(), Arc::new(source))
        .with_file(PartitionedFile::new("file", 1))
}

/// A leaf that gives each of two tasks its share.
pub fn shares(first: Plan, second: Plan) -> Plan {
    Arc::new(DistributedLeafExec::try_new(Arc::clone(&first), [first, second]).unwrap())
}

/// Makes `n` a constant, which is in every order.
pub fn where_n_is_1(input: Plan) -> Plan {
    Arc::new(FilterExec::try_new(Arc::new(BinaryExpr::new(n(), Operator::Eq, lit(1_i64))), input).unwrap())
}

/// Runs `stage` as `tasks` tasks, and hashes their rows into one partition. It claims the order that they have.
pub fn shuffle(stage: Plan, tasks: usize) -> Plan {
    let hashed = RepartitionExec::try_new(stage, Partitioning::Hash(vec![n()], 1)).unwrap();
    Arc::new(NetworkShuffleExec::try_new(Arc::new(hashed.with_preserve_order()), tasks).unwrap())
}

/// Runs `stage` as `tasks` tasks, and takes their partitions as they are.
pub fn gather(stage: Plan, tasks: usize) -> Plan {
    Arc::new(NetworkCoalesceExec::try_new(stage, tasks, 1).unwrap())
}

/// Plans in one partition, and has a table `t` with the rows 1, 2 and 3.
pub fn local_session() -> SessionContext {
    let config = SessionConfig::new().with_target_partitions(1).with_information_schema(true);
    let session = SessionContext::new_with_config(config);
    session.register_batch("t", batch(&[1, 2, 3])).unwrap();
    session
}

pub async fn plan(session: &SessionContext, sql: &str) -> Plan {
    session.sql(sql).await.unwrap().create_physical_plan().await.unwrap()
}

/// The first node of this name, from the top.
pub fn find(plan: &Plan, name: &str) -> Option<Plan> {
    match plan.name() == name {
        true => Some(Arc::clone(plan)),
        false => plan.children().into_iter().find_map(|child| find(child, name)),
    }
}
