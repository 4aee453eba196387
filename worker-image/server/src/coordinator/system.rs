//! `system.queries` and `system.workers`.

use std::sync::Arc;
use std::time::UNIX_EPOCH;

use datafusion::arrow::array::{ArrayRef, Int64Array, RecordBatch, StringArray, TimestampMillisecondArray};
use datafusion::common::Result;
use datafusion::common::config::ConfigOptions;
use querycluster_config::Caller;
use querycluster_engine::{QcOptions, SystemTables};
use tokio::sync::watch;

use super::QueryLog;
use super::queries::QueryRecord;
use crate::distributed::{Member, Membership, parse_worker_urls};

pub struct Tables {
    pub membership: watch::Receiver<Membership>,
    pub queries: Arc<QueryLog>,
}

impl SystemTables for Tables {
    fn names(&self) -> &'static [&'static str] {
        &["queries", "workers"]
    }

    fn rows(&self, name: &str, options: &ConfigOptions, caller: &Caller) -> Result<RecordBatch> {
        match (name, &QcOptions::of(options).worker_urls) {
            ("queries", _) => queries(&self.queries.records(caller)),
            (_, Some(list)) => workers(&parse_worker_urls(list).expect("the session was built with it")),
            (_, None) => workers(&self.membership.borrow().members),
        }
    }

    fn cancel_query(&self, id: &str, caller: &Caller) -> bool {
        self.queries.cancel(id, caller)
    }
}

fn workers(members: &[Member]) -> Result<RecordBatch> {
    let names = StringArray::from_iter_values(members.iter().map(|member| &member.name));
    let urls =
        StringArray::from_iter_values(members.iter().map(|member| format!("grpc://{}", member.address)));
    Ok(RecordBatch::try_from_iter([("name", Arc::new(names) as ArrayRef), ("url", Arc::new(urls))])?)
}

fn queries(records: &[QueryRecord]) -> Result<RecordBatch> {
    let text = |value: fn(&QueryRecord) -> Option<&str>| -> ArrayRef {
        Arc::new(records.iter().map(value).collect::<StringArray>())
    };
    let number = |value: fn(&QueryRecord) -> i64| Int64Array::from_iter_values(records.iter().map(value));
    let started_at: TimestampMillisecondArray =
        number(|query| query.started_at.duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as i64)
            .reinterpret_cast();
    Ok(RecordBatch::try_from_iter_with_nullable([
        ("query_id", text(|query| Some(&query.id)), false),
        ("user_name", text(|query| Some(&query.user)), false),
        ("sql", text(|query| Some(&query.sql)), false),
        ("state", text(|query| Some(query.state)), false),
        ("placement", text(|query| query.placement.as_deref()), true),
        ("started_at", Arc::new(started_at.with_timezone("UTC")), false),
        ("elapsed_ms", Arc::new(number(|query| query.elapsed().as_millis() as i64)), false),
        ("rows", Arc::new(number(|query| query.rows as i64)), false),
        ("error", text(|query| query.error.as_deref()), true),
    ])?)
}
