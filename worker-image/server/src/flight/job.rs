//! A QueryJob's SQL. Its rows stay here; only their number and a preview go back.

use std::collections::BTreeMap;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::util::display::array_value_to_string;
use datafusion::common::ScalarValue;
use querycluster_config::{JobRequest, JobResult};
use querycluster_engine::{Job, Parameters};
use serde_json::Value;
use tonic::Status;

use super::call::Call;
use super::logged::Logged;
use super::status;

/// A job that fails is an answer too. That tells it from a call that broke, whose outcome is unknown.
pub(super) async fn run(call: Call, body: &[u8]) -> Result<Vec<u8>, Status> {
    let request = serde_json::from_slice(body)
        .map_err(|error| Status::invalid_argument(format!("not a job: {error}")))?;
    let result = perform(call, request).await.unwrap_or_else(|error| JobResult::failed(error.message()));
    Ok(result.to_termination_message().into_bytes())
}

async fn perform(call: Call, request: JobRequest) -> Result<JobResult, Status> {
    let JobRequest { name, query_id, user, profile, session, parameters, sql, preview_rows } = request;
    let call = call.for_job(user.as_deref())?;
    let parameters = Parameters(parameters.into_iter().map(parameter).collect::<Result<_, _>>()?);
    let job = Job { name, profile, layer: session, ..Job::default() };
    let mut rows = Logged::run(&call, Some(query_id), job, &sql, &parameters).await?;
    let mut result = JobResult::default();
    while let Some(batch) = rows.next().await? {
        result.rows += rows.written.unwrap_or(batch.num_rows() as u64);
        for row in (0..batch.num_rows()).take(preview_rows - result.preview.len()) {
            result.preview.push(as_text(&batch, row)?);
        }
    }
    Ok(result)
}

fn parameter((name, value): (String, Value)) -> Result<(String, ScalarValue), Status> {
    let value = match value {
        Value::Null => ScalarValue::Null,
        Value::Bool(value) => value.into(),
        Value::String(text) => text.into(),
        Value::Number(number) => number.as_i64().map_or_else(|| number.as_f64().into(), ScalarValue::from),
        Value::Array(_) | Value::Object(_) => {
            return Err(Status::invalid_argument(format!(
                "spec.parameters.{name}: expected text, a number or true/false"
            )));
        }
    };
    Ok((name, value))
}

fn as_text(batch: &RecordBatch, row: usize) -> Result<BTreeMap<String, String>, Status> {
    let mut values = BTreeMap::new();
    let mut seen = BTreeMap::new();
    for (field, column) in batch.schema_ref().fields().iter().zip(batch.columns()) {
        // A join may give two columns the same name.
        let name = match *seen.entry(field.name()).and_modify(|count| *count += 1).or_insert(1) {
            1 => field.name().clone(),
            count => format!("{}:{count}", field.name()),
        };
        if column.logical_nulls().is_none_or(|nulls| nulls.is_valid(row)) {
            values.insert(name, array_value_to_string(column, row).map_err(status)?);
        }
    }
    Ok(values)
}
