use std::cell::Cell;

use datafusion::common::Column;

/// Names for a subquery's columns that no column of the query around it has.
#[derive(Default)]
pub(super) struct Names(Cell<usize>);

impl Names {
    /// The hint is for whoever reads the plan.
    pub fn column(&self, hint: &str) -> Column {
        self.0.set(self.0.get() + 1);
        let hint: String = hint
            .trim_start_matches('_')
            .chars()
            .take_while(|c| c.is_ascii_alphabetic() || *c == '_')
            .collect();
        Column::new_unqualified(format!("__{}_{}", hint.trim_end_matches('_'), self.0.get()))
    }
}
