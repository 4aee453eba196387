//! A commit is the log's next file, put only if it is not there.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use datafusion::common::{DataFusionError, Result};
use object_store::path::Path;
use object_store::{Error, ObjectStoreExt, PutMode};
use serde_json::json;

use super::{DeltaDraft, DeltaTable, actions, features, kernel};
use crate::common::error::message;
use crate::io::storage::{DELTA_LOG, local_path, prune_local};
use crate::tables::lake::{Change, Operation, Outcome, Root};

const CHECKPOINT_INTERVAL: u64 = 10;
/// Between puts of which it is not known whether they have arrived.
const PAUSES_IN_MILLISECONDS: [u64; 4] = [50, 250, 1000, 4000];

impl DeltaDraft {
    fn version(&self) -> u64 {
        self.base.as_ref().map_or(0, |base| base.kernel.version() + 1)
    }

    /// `is_blind` if the statement has not read the table.
    pub async fn commit(&self, change: &Change, is_blind: bool, root: &Root) -> Result<Outcome> {
        let file = root.path().clone().join(DELTA_LOG).join(format!("{:020}.json", self.version()));
        let outcome = put_if_absent(&file, self.lines(change, is_blind, root).await?, root).await?;
        if let Outcome::Committed = outcome
            && let Some(base) = &self.base
            && base.was_dropped(root).await
        {
            root.location.store.delete(&file).await?;
            prune_local(&root.location, |_| false).await;
            return Ok(Outcome::Lost);
        }
        Ok(outcome)
    }

    async fn lines(&self, change: &Change, is_blind: bool, root: &Root) -> Result<Bytes> {
        let (time, changes_data) =
            (chrono::Utc::now().timestamp_millis(), change.operation != Operation::Optimize);
        let (mut info, mut removes) = (actions::commit_info(change, time, is_blind), Vec::new());
        if let Some(base) = &self.base {
            removes = actions::removes(base, &change.removed, time, changes_data, root).await?;
            info["readVersion"] = base.kernel.version().into();
            if features::has_commit_times(&self.protocol, &self.metadata) {
                let snapshot = Arc::clone(&base.kernel);
                let last = kernel::run(root, move |engine| snapshot.get_in_commit_timestamp(engine)).await?;
                info["inCommitTimestamp"] = time.max(last.unwrap_or_default() + 1).into();
            }
        }
        let mut text = String::new();
        for action in [json!({"commitInfo": info})].iter().chain(&self.actions).chain(&removes) {
            text += &format!("{action}\n");
        }
        for file in &change.added {
            text += &format!("{}\n", actions::add(file, &self.layout, time, changes_data)?);
        }
        Ok(text.into())
    }

    /// After the commit, which stands without it. If it fails, the next commit tries again.
    pub async fn checkpoint_if_due(&self, root: &Root) {
        let Some(base) = &self.base else { return };
        let interval =
            base.kernel.table_properties().checkpoint_interval.map_or(CHECKPOINT_INTERVAL, u64::from);
        if self.version() < base.kernel.log_segment().checkpoint_version.unwrap_or(0) + interval {
            return;
        }
        let write = async {
            let snapshot = Arc::clone(&DeltaTable::read(Some(self.version()), root).await?.kernel);
            kernel::run(root, move |engine| snapshot.checkpoint(engine, None).map(drop)).await
        };
        if let Err(error) = write.await {
            tracing::warn!(table = %root.url(), cause = message(&error), "cannot write a checkpoint");
        }
    }
}

/// Whatever a failed put says, the file itself tells whose commit it is: the client may have sent it twice.
async fn put_if_absent(file: &Path, lines: Bytes, root: &Root) -> Result<Outcome> {
    let (store, mut pauses) = (&root.location.store, PAUSES_IN_MILLISECONDS.into_iter());
    let mut is_first = true;
    loop {
        let Err(error) = store.put_opts(file, lines.clone().into(), PutMode::Create.into()).await else {
            return Ok(Outcome::Committed);
        };
        let is_final = local_path(&root.location.url).is_some()
            || matches!(
                error,
                Error::PermissionDenied { .. } | Error::Unauthenticated { .. } | Error::NotImplemented { .. }
            );
        match async { store.get(file).await?.bytes().await }.await {
            Ok(found) if found == lines => return Ok(Outcome::Committed),
            Ok(_) => return Ok(Outcome::Lost),
            Err(Error::NotFound { .. }) if is_final && is_first => return Err(error.into()),
            Err(_) => is_first = false,
        }
        match pauses.next() {
            Some(pause) => tokio::time::sleep(Duration::from_millis(pause)).await,
            None => return Ok(Outcome::Unknown(DataFusionError::from(error))),
        }
    }
}
