//! The one place where access to files is checked, on coordinators and workers alike.

use std::fmt;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use object_store::path::Path;
use object_store::{
    CopyOptions, Error, GetOptions, GetResult, ListResult, MultipartUpload, ObjectMeta, ObjectStore,
    ObjectStoreExt, PutMultipartOptions, PutOptions, PutPayload, PutResult, RenameOptions, Result,
};
use querycluster_config::Storage;

/// One storage entry of a bucket.
#[derive(Debug)]
pub(super) struct Route {
    name: String,
    root: Path,
    writable: bool,
    identity: u64,
    store: Arc<dyn ObjectStore>,
}

impl Route {
    pub fn new(storage: &Storage, store: Arc<dyn ObjectStore>) -> datafusion::common::Result<Self> {
        Ok(Self {
            name: storage.name.clone(),
            root: Path::from_url_path(storage.url.path())?,
            writable: storage.writable,
            identity: hash((&storage.url, &storage.options)),
            store,
        })
    }
}

/// Sends each request to the innermost storage entry that holds its path, and refuses the rest.
#[derive(Clone, Debug)]
pub(super) struct RoutedStore(Arc<[Route]>);

impl RoutedStore {
    pub fn new(routes: Vec<Route>) -> Self {
        Self(routes.into())
    }

    fn readable(&self, path: &Path) -> Result<&Route> {
        let holders = self.0.iter().filter(|route| path.prefix_matches(&route.root));
        holders
            .max_by_key(|route| route.root.as_ref().len())
            .ok_or_else(|| denied(path, "it is outside the cluster's storage".to_owned()))
    }

    fn writable(&self, path: &Path) -> Result<&Arc<dyn ObjectStore>> {
        match self.readable(path)? {
            route if route.writable => Ok(&route.store),
            route => Err(denied(path, format!("storage {:?} is read-only", route.name))),
        }
    }
}

fn denied(path: &Path, why: String) -> Error {
    Error::PermissionDenied { path: path.to_string(), source: why.into() }
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// DataFusion's caches know a file by its path, size and time, without its bucket, and S3 gives
/// times in whole seconds. So the time also carries the store and the file's version.
fn distinguish(identity: u64, mut meta: ObjectMeta) -> ObjectMeta {
    meta.last_modified += Duration::from_nanos(hash((identity, &meta.e_tag)) % 1_000_000_000);
    meta
}

impl fmt::Display for RoutedStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.0.iter().map(|route| &route.name)).finish()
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
        let result = route.store.get_opts(path, options).await?;
        Ok(GetResult { meta: distinguish(route.identity, result.meta), ..result })
    }

    async fn get_ranges(&self, path: &Path, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        self.readable(path)?.store.get_ranges(path, ranges).await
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
            Ok(&Route { identity, ref store, .. }) => {
                store.list(prefix).map_ok(move |meta| distinguish(identity, meta)).boxed()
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
