//! `system.queries` and `system.workers`.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::array::{ArrayRef, Int64Array, RecordBatch, StringArray, TimestampMillisecondArray};
use datafusion::common::Result;
use datafusion::common::config::ConfigOptions;
use querycluster_config::{Caller, Progress};
use querycluster_engine::{QcOptions, SystemTables};

use super::{ClusterHistory, QueryRow};
use crate::distributed::{Cluster, Member, parse_worker_urls};

pub struct Tables {
    pub cluster: Cluster,
    pub history: ClusterHistory,
}

#[async_trait]
impl SystemTables for Tables {
    fn names(&self) -> &'static [&'static str] {
        &["queries", "workers"]
    }

    async fn rows(&self, name: &str, options: &ConfigOptions, caller: &Caller) -> Result<RecordBatch> {
        match (name, &QcOptions::of(options).worker_urls) {
            ("queries", _) => queries(&self.history.queries(caller).await?),
            (_, Some(list)) => {
                workers(&parse_worker_urls(list).expect("the session was built with it"), caller)
            }
            (_, None) => workers(&self.cluster.members(), caller),
        }
    }

    async fn cancel_query(&self, id: &str, caller: &Caller) -> Result<bool> {
        Ok(self.history.cancel(id, caller).await?)
    }
}

fn workers(members: &[Member], caller: &Caller) -> Result<RecordBatch> {
    let names = StringArray::from_iter_values(members.iter().map(|member| &member.name));
    let url = |member: &Member| (*caller == Caller::Admin).then(|| format!("grpc://{}", member.address));
    let urls = StringArray::from_iter(members.iter().map(url));
    Ok(RecordBatch::try_from_iter([("name", Arc::new(names) as ArrayRef), ("url", Arc::new(urls))])?)
}

fn queries(records: &[QueryRow]) -> Result<RecordBatch> {
    let text = |value: fn(&QueryRow) -> Option<&str>| -> ArrayRef {
        Arc::new(records.iter().map(value).collect::<StringArray>())
    };
    let number = |value: fn(&QueryRow) -> i64| Int64Array::from_iter_values(records.iter().map(value));
    let progress = |value: fn(&Progress) -> Option<i64>| -> ArrayRef {
        Arc::new(records.iter().map(|query| value(query.progress.as_ref()?)).collect::<Int64Array>())
    };
    let started_at: TimestampMillisecondArray =
        number(|query| query.started_at.as_millis() as i64).reinterpret_cast();
    Ok(RecordBatch::try_from_iter_with_nullable([
        ("query_id", text(|query| Some(&query.id)), false),
        ("user_name", text(|query| Some(&query.user)), false),
        ("sql", text(|query| Some(&query.sql)), false),
        ("state", text(|query| Some(&query.state)), false),
        ("placement", text(|query| query.placement.as_deref()), true),
        ("started_at", Arc::new(started_at.with_timezone("UTC")), false),
        ("elapsed_ms", Arc::new(number(|query| query.elapsed.as_millis() as i64)), false),
        ("rows", Arc::new(number(|query| query.rows as i64)), false),
        ("error", text(|query| query.error.as_deref()), true),
        ("coordinator", text(|query| Some(&query.coordinator)), false),
        ("attempts", Arc::new(number(QueryRow::attempts)), false),
        ("scan_percent", progress(|progress| progress.scan_percent), true),
        ("scanned_bytes", progress(|progress| Some(progress.scanned_bytes)), true),
        ("memory_bytes", progress(|progress| Some(progress.memory_bytes)), true),
        ("spilled_bytes", progress(|progress| Some(progress.spilled_bytes)), true),
        ("tasks", progress(|progress| Some(progress.tasks)), true),
        ("ended_tasks", progress(|progress| Some(progress.ended_tasks)), true),
    ])?)
}
