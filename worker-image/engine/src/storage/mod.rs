//! Object stores. A session reaches only the storage that its spec declares.

mod connect;
mod credentials;
mod listing;
mod recent;
mod routed;
mod versions;

use std::sync::Arc;

use datafusion::common::{Result, plan_datafusion_err, plan_err};
use datafusion::execution::object_store::ObjectStoreRegistry;
use object_store::ObjectStore;
use querycluster_config::{Storage, parse_location};
use url::Url;

pub(crate) use self::connect::Connections;
pub(crate) use self::listing::{Listing, Place, SWAP_MARKER_PREFIX, WRITTEN_PREFIX};
pub(crate) use self::recent::RecentListings;
use self::routed::{Route, RoutedStore};
pub(crate) use self::versions::Pins;
pub use self::versions::pin_files;

#[derive(Debug)]
pub(crate) struct DeclaredStores {
    storage: Vec<Storage>,
    connections: Arc<Connections>,
    pins: Arc<Pins>,
}

impl DeclaredStores {
    pub fn new(storage: Vec<Storage>, connections: Arc<Connections>, pins: Arc<Pins>) -> Self {
        Self { storage, connections, pins }
    }
}

impl ObjectStoreRegistry for DeclaredStores {
    fn register_store(&self, _: &Url, _: Arc<dyn ObjectStore>) -> Option<Arc<dyn ObjectStore>> {
        None
    }

    /// DataFusion asks by scheme and bucket alone, so the store checks each path.
    fn get_store(&self, url: &Url) -> Result<Arc<dyn ObjectStore>> {
        let same_bucket = |storage: &&Storage| {
            storage.url.scheme() == url.scheme() && storage.url.authority() == url.authority()
        };
        let route = |storage: &Storage| Route::new(storage, self.connections.connect(storage)?);
        let routes = self.storage.iter().filter(same_bucket).map(route).collect::<Result<Vec<_>>>()?;
        if routes.is_empty() {
            return Err(outside_storage(url));
        }
        Ok(Arc::new(RoutedStore::new(routes, Arc::clone(&self.pins))))
    }
}

/// Parses a location that SQL or a table names, and finds the innermost storage that holds it.
pub(crate) fn locate<'a>(location: &str, storage: &'a [Storage]) -> Result<(Url, &'a Storage)> {
    let url = parse_location(location).or_else(|why| plan_err!("{why}"))?;
    let holders = storage.iter().filter(|storage| storage.contains(&url));
    match holders.max_by_key(|storage| storage.url.path().len()) {
        Some(holder) => Ok((url, holder)),
        None => Err(outside_storage(&url)),
    }
}

fn outside_storage(url: &Url) -> datafusion::error::DataFusionError {
    plan_datafusion_err!("{url} is outside the cluster's storage; add it to spec.storage")
}
