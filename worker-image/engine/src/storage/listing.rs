//! Which files a location holds.

use std::collections::HashSet;
use std::sync::Arc;

use datafusion::common::{Result, exec_err};
use datafusion::datasource::listing::ListingTableUrl;
use datafusion::execution::runtime_env::RuntimeEnv;
use futures::TryStreamExt;
use object_store::path::Path;
use object_store::{Error, GetOptions, ObjectMeta, ObjectStore, ObjectStoreExt};
use url::Url;

/// A write that is swapping files leaves a marker with this prefix in its directory: a JSON list of
/// the files, relative to it, that readers must leave out.
pub(crate) const SWAP_MARKER_PREFIX: &str = "_qc-swap-";
const ATTEMPTS: usize = 20;

/// A file or a directory, in its store.
#[derive(Clone, Debug)]
pub(crate) struct Place {
    pub url: ListingTableUrl,
    pub store: Arc<dyn ObjectStore>,
}

#[derive(Clone)]
pub(crate) struct Listing {
    /// Ends with a slash unless it is one file.
    pub url: ListingTableUrl,
    /// In name order.
    pub files: Vec<ObjectMeta>,
}

impl Place {
    pub fn new(url: Url, runtime: &RuntimeEnv) -> Result<Self> {
        let url = ListingTableUrl::try_new(url, None)?;
        Ok(Self { store: runtime.object_store(&url)?, url })
    }

    pub fn as_directory(&self) -> Result<Self> {
        let mut url = self.url.get_url().clone();
        url.set_path(&format!("{}/", url.path().trim_end_matches('/')));
        Ok(Self { url: ListingTableUrl::try_new(url, None)?, store: Arc::clone(&self.store) })
    }

    pub async fn file(&self) -> Result<Option<ObjectMeta>> {
        if self.url.is_collection() || self.url.prefix().as_ref().is_empty() {
            return Ok(None);
        }
        match self.store.head(self.url.prefix()).await {
            Ok(file) => Ok(Some(file)),
            Err(Error::NotFound { .. }) => Ok(None),
            Err(error) => Err(error.into()),
        }
    }

    /// The file that this names or, if there is none, the data files under it.
    pub async fn list(&self) -> Result<Listing> {
        if let Some(file) = self.file().await? {
            return Ok(Listing { url: self.url.clone(), files: vec![file] });
        }
        let root = self.url.prefix();
        for _ in 0..ATTEMPTS {
            let mut files: Vec<ObjectMeta> = self.store.list(Some(root)).try_collect().await?;
            let Some(swapping) = self.files_being_swapped(&files).await? else { continue };
            files.retain(|file| is_data(root, file) && !swapping.contains(file.location.as_ref()));
            files.sort_by(|a, b| a.location.cmp(&b.location));
            return Ok(Listing { url: self.as_directory()?.url, files });
        }
        exec_err!("{} kept changing while it was being listed; try again", self.url)
    }

    /// `None` if a swap has moved on since `listed` was taken.
    async fn files_being_swapped(&self, listed: &[ObjectMeta]) -> Result<Option<HashSet<String>>> {
        let mut swapping = HashSet::new();
        for marker in listed {
            let Some(name) = marker.location.filename().filter(|name| name.starts_with(SWAP_MARKER_PREFIX))
            else {
                continue;
            };
            let as_listed = GetOptions { if_match: marker.e_tag.clone(), ..Default::default() };
            let bytes = match self.store.get_opts(&marker.location, as_listed).await {
                Ok(result) => result.bytes().await?,
                Err(Error::NotFound { .. } | Error::Precondition { .. }) => return Ok(None),
                Err(error) => return Err(error.into()),
            };
            let files: Vec<String> = serde_json::from_slice(&bytes)
                .or_else(|error| exec_err!("cannot read the write marker {}: {error}", marker.location))?;
            let directory = marker.location.as_ref().strip_suffix(name).unwrap_or_default();
            swapping.extend(files.iter().map(|file| format!("{directory}{file}")));
        }
        Ok(Some(swapping))
    }
}

/// As in Hive and Spark, a name that starts with `.` or `_` is not data, unless it is a partition.
fn is_data(root: &Path, file: &ObjectMeta) -> bool {
    let hidden = |name: &str| name.starts_with('.') || (name.starts_with('_') && !name.contains('='));
    let parts = file.location.prefix_match(root);
    file.size > 0 && parts.is_some_and(|mut parts| !parts.any(|part| hidden(part.as_ref())))
}
