//! Which queries the list shows.

use std::cmp::Reverse;

use serde::Deserialize;

use crate::service::{QueryRow, shortened};

const MAX_QUERIES: usize = 200;
const MAX_ERROR_BYTES: usize = 300;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Listing {
    /// A part of the SQL, the user, the error or an id, in any case.
    text: String,
    /// Empty for all.
    state: String,
    offset: usize,
    limit: Option<usize>,
}

impl Listing {
    /// Those that have not ended, and then the newest.
    pub fn select(&self, mut rows: Vec<QueryRow>) -> Vec<QueryRow> {
        let text = self.text.to_lowercase();
        rows.retain(|row| {
            let mut searched =
                [&row.id, &row.user, &row.sql].into_iter().chain(&row.request_id).chain(&row.error);
            (self.state.is_empty() || self.state == row.state)
                && (text.is_empty() || searched.any(|field| field.to_lowercase().contains(&text)))
        });
        rows.sort_by_key(|row| Reverse((matches!(&*row.state, "queued" | "running"), row.started_at)));
        let page =
            rows.into_iter().skip(self.offset).take(self.limit.unwrap_or(MAX_QUERIES).min(MAX_QUERIES));
        page.map(|row| QueryRow { error: row.error.map(|error| shortened(&error, MAX_ERROR_BYTES)), ..row })
            .collect()
    }
}
