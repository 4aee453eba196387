//! Object stores. A session can access only the storage that its spec declares.

mod connect;
mod counted;
mod credentials;
mod decoded_size;
mod disk_cache;
mod lake_tables;
mod lease;
mod listing;
mod listing_cache;
mod local_offset;
mod location;
mod lock;
mod path_policy;
mod paths;
mod range_cache;
mod redacted;
mod removal;
mod requests;
mod routed;
mod traffic;
mod uploads;
mod versions;

use std::sync::Arc;

use datafusion::catalog::Session;
use datafusion::common::{Result, plan_datafusion_err, plan_err};
use datafusion::execution::object_store::ObjectStoreRegistry;
use object_store::ObjectStore;
use object_store::path::Path;
use querycluster_config::{Storage, StorageKind, parse_location};
use url::Url;
use uuid::Uuid;

pub(crate) use self::connect::Connections;
pub(crate) use self::counted::ScanMemory;
pub use self::lake_tables::DELTA_LOG;
pub(crate) use self::lake_tables::LakeDirectory;
pub(crate) use self::lease::Lease;
pub(crate) use self::listing::{Listing, Location, SWAP_MARKER_PREFIX, WRITTEN_PREFIX, is_hidden};
pub(crate) use self::listing_cache::ListingCache;
pub(crate) use self::location::{join, local_path, parents};
pub(crate) use self::lock::Lock;
use self::path_policy::{Access, PathPolicy};
pub(crate) use self::paths::SessionPaths;
pub(crate) use self::redacted::Secrets;
pub(crate) use self::removal::{
    delete, files_under, local_uploads, prune_local, prune_remote, remove_directory,
};
use self::routed::RoutedStore;
pub use self::traffic::Traffic;
pub(crate) use self::uploads::{LARGE_PART_BYTES, PART_BYTES, upload};
pub use self::versions::pin_files;
pub(crate) use self::versions::{PinnedVersions, immutable_file};
use crate::common::error::denied;
use crate::common::session_spec::Paths;

#[derive(Debug)]
pub(crate) struct DeclaredStores {
    pub storage: Vec<Storage>,
    pub connections: Arc<Connections>,
    pub pins: Arc<PinnedVersions>,
    pub paths: Arc<SessionPaths>,
    /// Of the query that holds what is read.
    pub memory: Option<ScanMemory>,
}

impl DeclaredStores {
    pub fn new(storage: &[Storage], connections: &Arc<Connections>, paths: Option<Paths>) -> Self {
        Self {
            storage: storage.to_vec(),
            connections: Arc::clone(connections),
            pins: Arc::default(),
            paths: SessionPaths::new(paths),
            memory: None,
        }
    }

    pub fn of(state: &dyn Session) -> Arc<Self> {
        state.config().get_extension().expect("every session has its stores")
    }

    /// The URL of a key, which is not encoded. Spark writes `s3a` for the bucket that others call `s3`.
    pub fn url_of(&self, bucket: &Url, key: &str) -> Url {
        let is_same = |other: &&Url| {
            StorageKind::of(other) == StorageKind::of(bucket) && other.authority() == bucket.authority()
        };
        let declared = || self.storage.iter().map(|entry| &entry.url);
        let mut url = declared()
            .find(|other| same_bucket(other, bucket))
            .or_else(|| declared().find(is_same))
            .unwrap_or(bucket)
            .clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.clear().extend(key.split('/').filter(|segment| !segment.is_empty()));
        }
        url
    }

    /// Makes the clients at once, so that a fault in a storage's definition is reported as that.
    async fn connect(&self, url: &Url) -> Result<Arc<dyn ObjectStore>> {
        let store = self.store(url)?;
        store.routes().await?;
        Ok(Arc::new(store))
    }

    /// Makes the checks of a read, for one that a cache will answer. The result tells the store's client from others,
    /// whose credentials might be refused.
    pub async fn admit_from_cache(&self, bucket: &Url, file: &Path) -> Result<Uuid> {
        Ok(self.store(bucket)?.admit_from_cache(file).await?)
    }

    fn store(&self, url: &Url) -> Result<RoutedStore> {
        let storage = in_bucket(&self.storage, url);
        if storage.is_empty() {
            return Err(outside_storage(url));
        }
        Ok(RoutedStore {
            policy: Arc::new(PathPolicy::new(url, &storage, self.paths.paths().as_ref())?),
            storage: storage.into(),
            routes: Arc::default(),
            pins: Arc::clone(&self.pins),
            memory: self.memory.clone(),
            connections: Arc::clone(&self.connections),
        })
    }
}

impl ObjectStoreRegistry for DeclaredStores {
    fn register_store(&self, _: &Url, _: Arc<dyn ObjectStore>) -> Option<Arc<dyn ObjectStore>> {
        None
    }

    /// DataFusion asks by scheme and bucket alone, so the store checks each path. It connects on its first request,
    /// since that reads files.
    fn get_store(&self, url: &Url) -> Result<Arc<dyn ObjectStore>> {
        Ok(Arc::new(self.store(url)?))
    }
}

/// Runs work that reads local files, off the threads that run queries.
pub(crate) async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await.map_err(tokio::task::JoinError::try_into_panic) {
        Ok(done) => done,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is shutting down, and will drop this task too.
        Err(Err(_)) => std::future::pending().await,
    }
}

fn same_bucket(a: &Url, b: &Url) -> bool {
    a.scheme() == b.scheme() && a.authority() == b.authority()
}

fn in_bucket(storage: &[Storage], url: &Url) -> Vec<Storage> {
    storage.iter().filter(|entry| same_bucket(&entry.url, url)).cloned().collect()
}

/// Parses a location that SQL or a table names for reading, and finds the innermost storage that holds it.
pub(crate) async fn locate<'a>(
    location: &str,
    storage: &'a [Storage],
    paths: Option<&Paths>,
) -> Result<(Url, &'a Storage)> {
    locate_for(Access::Read, location, storage, paths).await
}

pub(crate) async fn locate_target(location: &str, storage: &[Storage], paths: Option<&Paths>) -> Result<Url> {
    locate_for(Access::Write, location, storage, paths).await.map(|(url, _)| url)
}

/// The store would refuse the same, but only once work has been done.
async fn locate_for<'a>(
    access: Access,
    location: &str,
    storage: &'a [Storage],
    paths: Option<&Paths>,
) -> Result<(Url, &'a Storage)> {
    let url = parse_location(location).or_else(|why| plan_err!("{why}"))?;
    let holders = storage.iter().filter(|storage| storage.contains(&url));
    let holder = holders.max_by_key(|storage| storage.url.path().len());
    match (holder, paths) {
        (None, None) => return Err(outside_storage(&url)),
        (Some(Storage { name, writable: false, .. }), None) if access == Access::Write => {
            return plan_err!("cannot write {url}: storage {name:?} is read-only; set `writable: true`");
        }
        _ => {}
    }
    let path = Path::from_url_path(url.path()).or_else(|error| plan_err!("{url} is not a path: {error}"))?;
    let verb = if access == Access::Write { "write" } else { "read" };
    let refuse = |why: String| denied(format!("cannot {verb} {url}: {why}"));
    Arc::new(PathPolicy::new(&url, &in_bucket(storage, &url), paths)?)
        .admit(&path, access)
        .await
        .map_err(refuse)?;
    let holder = holder.ok_or_else(|| outside_storage(&url))?;
    Ok((url, holder))
}

fn outside_storage(url: &Url) -> datafusion::error::DataFusionError {
    plan_datafusion_err!("{url} is outside the cluster's storage; add it to spec.storage")
}
