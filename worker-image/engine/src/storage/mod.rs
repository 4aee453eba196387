//! Object stores. A session reaches only the storage that its spec declares.

mod connect;
mod credentials;
mod fence;
mod listing;
mod paths;
mod ranges;
mod recent;
mod redacted;
mod requests;
mod routed;
mod traffic;
mod versions;

use std::sync::Arc;

use datafusion::common::{Result, plan_datafusion_err, plan_err};
use datafusion::execution::object_store::ObjectStoreRegistry;
use object_store::ObjectStore;
use object_store::path::Path;
use querycluster_config::{Storage, parse_location};
use url::Url;

pub(crate) use self::connect::Connections;
use self::fence::{Fence, Need};
pub(crate) use self::listing::{Listing, Place, SWAP_MARKER_PREFIX, WRITTEN_PREFIX};
pub use self::paths::Paths;
pub(crate) use self::paths::Reach;
pub(crate) use self::recent::RecentListings;
use self::routed::RoutedStore;
pub use self::traffic::Traffic;
pub(crate) use self::versions::Pins;
pub use self::versions::pin_files;
use crate::error::denied;

#[derive(Debug)]
pub(crate) struct DeclaredStores {
    pub storage: Vec<Storage>,
    pub connections: Arc<Connections>,
    pub pins: Arc<Pins>,
    pub reach: Arc<Reach>,
}

impl ObjectStoreRegistry for DeclaredStores {
    fn register_store(&self, _: &Url, _: Arc<dyn ObjectStore>) -> Option<Arc<dyn ObjectStore>> {
        None
    }

    /// DataFusion asks by scheme and bucket alone, so the store checks each path.
    fn get_store(&self, url: &Url) -> Result<Arc<dyn ObjectStore>> {
        let storage = in_bucket(&self.storage, url);
        if storage.is_empty() {
            return Err(outside_storage(url));
        }
        Ok(Arc::new(RoutedStore {
            routes: storage.iter().map(|entry| self.connections.connect(entry)).collect::<Result<_>>()?,
            fence: Arc::new(Fence::new(url, &storage, self.reach.paths().as_ref())?),
            pins: Arc::clone(&self.pins),
            connections: Arc::clone(&self.connections),
        }))
    }
}

fn same_bucket(a: &Url, b: &Url) -> bool {
    a.scheme() == b.scheme() && a.authority() == b.authority()
}

fn in_bucket(storage: &[Storage], url: &Url) -> Vec<Storage> {
    storage.iter().filter(|entry| same_bucket(&entry.url, url)).cloned().collect()
}

/// Parses a location that SQL or a table names for reading, and finds the innermost storage that holds it.
pub(crate) fn locate<'a>(
    location: &str,
    storage: &'a [Storage],
    paths: Option<&Paths>,
) -> Result<(Url, &'a Storage)> {
    locate_for(Need::Read, location, storage, paths)
}

pub(crate) fn locate_target(location: &str, storage: &[Storage], paths: Option<&Paths>) -> Result<Url> {
    locate_for(Need::Write, location, storage, paths).map(|(url, _)| url)
}

/// The store would refuse the same, but only once work has been done.
fn locate_for<'a>(
    need: Need,
    location: &str,
    storage: &'a [Storage],
    paths: Option<&Paths>,
) -> Result<(Url, &'a Storage)> {
    let url = parse_location(location).or_else(|why| plan_err!("{why}"))?;
    let holders = storage.iter().filter(|storage| storage.contains(&url));
    let holder = holders.max_by_key(|storage| storage.url.path().len());
    match (holder, paths) {
        (None, None) => return Err(outside_storage(&url)),
        (Some(Storage { name, writable: false, .. }), None) if need == Need::Write => {
            return plan_err!("cannot write {url}: storage {name:?} is read-only; set `writable: true`");
        }
        _ => {}
    }
    let path = Path::from_url_path(url.path()).or_else(|error| plan_err!("{url} is not a path: {error}"))?;
    let verb = if need == Need::Write { "write" } else { "read" };
    let refuse = |why: String| denied(format!("cannot {verb} {url}: {why}"));
    Fence::new(&url, &in_bucket(storage, &url), paths)?.admit(&path, need).map_err(refuse)?;
    let holder = holder.ok_or_else(|| outside_storage(&url))?;
    Ok((url, holder))
}

fn outside_storage(url: &Url) -> datafusion::error::DataFusionError {
    plan_datafusion_err!("{url} is outside the cluster's storage; add it to spec.storage")
}
