//! What a QueryJob's pod sends to the coordinator, and what it reports back. The operator may be of
//! another release than either, so fields are only ever added, and each has a default.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::Layer;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct JobRequest {
    pub name: String,
    pub query_id: String,
    pub user: Option<String>,
    pub profile: Option<String>,
    pub session: Layer,
    pub parameters: BTreeMap<String, serde_json::Value>,
    pub sql: String,
    pub preview_rows: usize,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct JobResult {
    /// Absent if the job succeeded.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// The connection broke before the answer came, so the SQL may have taken effect.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub outcome_unknown: bool,
    /// The rows that the last statement returned or wrote.
    pub rows: u64,
    pub preview: Vec<BTreeMap<String, String>>,
    pub preview_truncated: bool,
}

impl JobResult {
    /// Kubernetes keeps 4096 bytes of a container's termination message, and 12 KiB of a pod's.
    const MAX_MESSAGE_BYTES: usize = 4000;

    pub fn failed(error: impl Into<String>) -> Self {
        Self { error: Some(error.into()), ..Self::default() }
    }

    /// As JSON that fits a termination message. What had to be cut is marked.
    pub fn to_termination_message(mut self) -> String {
        loop {
            let json = serde_json::to_string(&self).expect("a result is plain data");
            if json.len() <= Self::MAX_MESSAGE_BYTES {
                return json;
            }
            if self.preview.pop().is_some() {
                self.preview_truncated = true;
            } else if let Some(error) = &mut self.error {
                error.truncate(error.floor_char_boundary(error.len() * 3 / 4));
                error.push('…');
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn through_message(result: JobResult) -> JobResult {
        let message = result.to_termination_message();
        assert!(message.len() <= 4096);
        serde_json::from_str(&message).unwrap()
    }

    #[test]
    fn a_long_result_is_cut_and_says_so() {
        let row = BTreeMap::from([("text".to_owned(), "é".repeat(500))]);
        let result = through_message(JobResult { rows: 9, preview: vec![row; 9], ..Default::default() });
        assert_eq!((result.rows, result.preview.len(), result.preview_truncated), (9, 3, true));
        assert!(through_message(JobResult::failed("é\n".repeat(9000))).error.unwrap().ends_with('…'));
    }
}
