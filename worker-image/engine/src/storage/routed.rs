//! The one place where access to files is checked, on coordinators and workers alike.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use object_store::path::Path;
use object_store::{
    CopyOptions, Error, GetOptions, GetResult, ListResult, MultipartUpload, OBJECT_STORE_COALESCE_DEFAULT,
    ObjectMeta, ObjectStore, ObjectStoreExt, PutMultipartOptions, PutOptions, PutPayload, PutResult,
    RenameOptions, Result, coalesce_ranges,
};
use querycluster_config::Storage;

use super::versions::{Pins, distinguish};

/// One storage entry of a bucket.
#[derive(Clone, Debug)]
pub(super) struct Route {
    storage: Storage,
    root: Path,
    store: Arc<dyn ObjectStore>,
}

impl Route {
    pub fn new(storage: &Storage, store: Arc<dyn ObjectStore>) -> datafusion::common::Result<Self> {
        Ok(Self { storage: storage.clone(), root: Path::from_url_path(storage.url.path())?, store })
    }
}

/// Sends each request to the innermost storage entry that holds its path, and refuses the rest.
#[derive(Clone, Debug)]
pub(super) struct RoutedStore {
    routes: Arc<[Route]>,
    pins: Arc<Pins>,
}

impl RoutedStore {
    pub fn new(routes: Vec<Route>, pins: Arc<Pins>) -> Self {
        Self { routes: routes.into(), pins }
    }

    fn readable(&self, path: &Path) -> Result<&Route> {
        let holders = self.routes.iter().filter(|route| path.prefix_matches(&route.root));
        holders
            .max_by_key(|route| route.root.as_ref().len())
            .ok_or_else(|| denied(path, "it is outside the cluster's storage".to_owned()))
    }

    fn writable(&self, path: &Path) -> Result<&Arc<dyn ObjectStore>> {
        match self.readable(path)? {
            route if route.storage.writable => Ok(&route.store),
            route => Err(denied(path, format!("storage {:?} is read-only", route.storage.name))),
        }
    }
}

fn denied(path: &Path, why: String) -> Error {
    Error::PermissionDenied { path: path.to_string(), source: why.into() }
}

impl fmt::Display for RoutedStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.routes.iter().map(|route| &route.storage.name)).finish()
    }
}

#[async_trait]
impl ObjectStore for RoutedStore {
    async fn put_opts(&self, path: &Path, payload: PutPayload, options: PutOptions) -> Result<PutResult> {
        self.writable(path)?.put_opts(path, payload, options).await
    }

    async fn put_multipart_opts(
        &self,
        path: &Path,
        options: PutMultipartOptions,
    ) -> Result<Box<dyn MultipartUpload>> {
        self.writable(path)?.put_multipart_opts(path, options).await
    }

    async fn get_opts(&self, path: &Path, options: GetOptions) -> Result<GetResult> {
        let route = self.readable(path)?;
        let reads_content = !options.head;
        let result = route.store.get_opts(path, options).await?;
        let meta = distinguish(&route.storage, &route.store, result.meta).await?;
        if reads_content {
            self.pins.check(&meta)?;
        }
        Ok(GetResult { meta, ..result })
    }

    async fn get_ranges(&self, path: &Path, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        let route = self.readable(path)?;
        if route.storage.url.scheme() != "file" {
            return coalesce_ranges(
                ranges,
                |range| self.get_range(path, range),
                OBJECT_STORE_COALESCE_DEFAULT,
            )
            .await;
        }
        let bytes = route.store.get_ranges(path, ranges).await;
        self.pins.check(&self.head(path).await?)?;
        bytes
    }

    fn delete_stream(&self, paths: BoxStream<'static, Result<Path>>) -> BoxStream<'static, Result<Path>> {
        let this = self.clone();
        let delete = move |path: Path| {
            let this = this.clone();
            async move { this.writable(&path)?.delete(&path).await.map(|()| path) }
        };
        paths.map_ok(delete).try_buffered(16).boxed()
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        match self.readable(prefix.unwrap_or(&Path::default())) {
            Ok(route) => {
                let shared = Arc::new(route.clone());
                let versioned = move |meta| {
                    let route = Arc::clone(&shared);
                    async move { distinguish(&route.storage, &route.store, meta).await }
                };
                route.store.list(prefix).and_then(versioned).boxed()
            }
            Err(error) => stream::iter([Err(error)]).boxed(),
        }
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> Result<ListResult> {
        self.readable(prefix.unwrap_or(&Path::default()))?.store.list_with_delimiter(prefix).await
    }

    async fn copy_opts(&self, from: &Path, to: &Path, options: CopyOptions) -> Result<()> {
        self.readable(from)?;
        self.writable(to)?.copy_opts(from, to, options).await
    }

    async fn rename_opts(&self, from: &Path, to: &Path, options: RenameOptions) -> Result<()> {
        self.writable(from)?;
        self.writable(to)?.rename_opts(from, to, options).await
    }
}
