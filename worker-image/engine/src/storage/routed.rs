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
    CopyOptions, Error, GetOptions, GetRange, GetResult, GetResultPayload, ListResult, MultipartUpload,
    OBJECT_STORE_COALESCE_DEFAULT, ObjectMeta, ObjectStore, ObjectStoreExt, PutMultipartOptions, PutOptions,
    PutPayload, PutResult, RenameOptions, Result, coalesce_ranges,
};
use querycluster_config::Storage;
use uuid::Uuid;

use super::Connections;
use super::fence::{Fence, Need};
use super::listing::is_hidden;
use super::redacted::{RedactedUpload, Secrets};
use super::versions::{Pins, distinguish};
use crate::error::Denied;

/// One storage entry of a bucket, with its client.
#[derive(Clone)]
pub(super) struct Route {
    pub storage: Storage,
    pub store: Arc<dyn ObjectStore>,
    pub secrets: Secrets,
    /// What one client has read is not kept for another, whose credentials might be refused.
    pub client: Uuid,
}

impl Route {
    fn is_remote(&self) -> bool {
        self.storage.url.scheme() != "file"
    }

    async fn call<T>(&self, request: impl Future<Output = Result<T>>) -> Result<T> {
        request.await.map_err(|error| self.secrets.redact(error))
    }
}

/// Sends each request to the innermost storage entry that holds its path, and refuses the rest.
#[derive(Clone)]
pub(super) struct RoutedStore {
    /// In the order of the fence's storage.
    pub routes: Arc<[Route]>,
    pub fence: Arc<Fence>,
    pub pins: Arc<Pins>,
    pub connections: Arc<Connections>,
}

impl RoutedStore {
    async fn fetch(&self, route: &Route, path: &Path, options: GetOptions) -> Result<GetResult> {
        let reads_content = !options.head;
        let result = route.call(route.store.get_opts(path, options)).await?;
        let meta = distinguish(&route.storage, &route.store, result.meta).await?;
        if reads_content {
            self.pins.check(&meta)?;
            self.connections.traffic.count_stored(result.range.end - result.range.start);
        }
        let payload = match (result.payload, route.secrets.clone()) {
            (GetResultPayload::Stream(bytes), secrets) => {
                GetResultPayload::Stream(bytes.map_err(move |error| secrets.redact(error)).boxed())
            }
            (file, _) => file,
        };
        Ok(GetResult { meta, payload, ..result })
    }

    /// Only a file whose version the query has pinned can come from the cache.
    async fn remote_ranges(&self, route: &Route, path: &Path, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        let (file, cache) = (self.pins.only_version(path), &self.connections.ranges);
        let kept: Vec<_> =
            ranges.iter().map(|range| cache.get(route.client, file.as_ref()?, range)).collect();
        self.connections.traffic.count_cached(kept.iter().flatten().map(|bytes| bytes.len() as u64).sum());
        let missing = ranges.iter().zip(&kept).filter(|(_, kept)| kept.is_none());
        let missing: Vec<_> = missing.map(|(range, _)| range.clone()).collect();
        let fetch = |range| async {
            self.fetch(route, path, GetOptions::new().with_range(Some(range))).await?.bytes().await
        };
        let fetched = coalesce_ranges(&missing, fetch, OBJECT_STORE_COALESCE_DEFAULT).await?;
        if let Some(file) = &file {
            missing
                .iter()
                .zip(&fetched)
                .for_each(|(range, bytes)| cache.put(route.client, file, range, bytes));
        }
        let mut fetched = fetched.into_iter();
        Ok(kept.into_iter().filter_map(|kept| kept.or_else(|| fetched.next())).collect())
    }

    fn route(&self, path: &Path, need: Need) -> Result<&Route> {
        self.fence.admit(path, need).map(|holder| &self.routes[holder]).map_err(|why| denied(path, why))
    }

    /// A listing follows links, and reaches into tables. The refusal names nothing that it found there.
    fn may_list(&self, root: &Path, found: &Path) -> Result<bool> {
        match self.fence.admit(found, Need::Read) {
            Ok(_) => Ok(true),
            Err(_) if is_hidden(root, found) => Ok(false),
            Err(why) => Err(denied(root, format!("a file under it may not be read: {why}"))),
        }
    }
}

/// The range of a request that asks for nothing else.
fn plain_range(options: &GetOptions) -> Option<Range<u64>> {
    match options {
        GetOptions {
            range: Some(GetRange::Bounded(range)),
            if_match: None,
            if_none_match: None,
            if_modified_since: None,
            if_unmodified_since: None,
            version: None,
            head: false,
            ..
        } => Some(range.clone()),
        _ => None,
    }
}

fn denied(path: &Path, why: String) -> Error {
    Error::PermissionDenied { path: path.to_string(), source: Box::new(Denied(why)) }
}

impl fmt::Display for RoutedStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.routes.iter().map(|route| &route.storage.name)).finish()
    }
}

/// The clients' own would show their credentials.
impl fmt::Debug for RoutedStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[async_trait]
impl ObjectStore for RoutedStore {
    async fn put_opts(&self, path: &Path, payload: PutPayload, options: PutOptions) -> Result<PutResult> {
        let route = self.route(path, Need::Write)?;
        route.call(route.store.put_opts(path, payload, options)).await
    }

    async fn put_multipart_opts(
        &self,
        path: &Path,
        options: PutMultipartOptions,
    ) -> Result<Box<dyn MultipartUpload>> {
        let route = self.route(path, Need::Write)?;
        let upload = route.call(route.store.put_multipart_opts(path, options)).await?;
        Ok(Box::new(RedactedUpload(upload, route.secrets.clone())))
    }

    async fn get_opts(&self, path: &Path, options: GetOptions) -> Result<GetResult> {
        let route = self.route(path, Need::Read)?;
        let pinned = route.is_remote().then(|| self.pins.only_version(path)).flatten();
        let (Some(meta), Some(range)) = (pinned, plain_range(&options)) else {
            return self.fetch(route, path, options).await;
        };
        let bytes = self.remote_ranges(route, path, std::slice::from_ref(&range)).await?.remove(0);
        let range = range.start..range.start + bytes.len() as u64;
        let payload = GetResultPayload::Stream(stream::iter([Ok(bytes)]).boxed());
        Ok(GetResult { payload, meta, range, attributes: Default::default() })
    }

    async fn get_ranges(&self, path: &Path, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        let route = self.route(path, Need::Read)?;
        if route.is_remote() {
            return self.remote_ranges(route, path, ranges).await;
        }
        self.connections.traffic.count_stored(ranges.iter().map(|range| range.end - range.start).sum());
        let bytes = route.store.get_ranges(path, ranges).await;
        self.pins.check(&self.head(path).await?)?;
        bytes
    }

    fn delete_stream(&self, paths: BoxStream<'static, Result<Path>>) -> BoxStream<'static, Result<Path>> {
        let this = self.clone();
        let delete = move |path: Path| {
            let this = this.clone();
            async move {
                let route = this.route(&path, Need::Write)?;
                route.call(route.store.delete(&path)).await.map(|()| path)
            }
        };
        paths.map_ok(delete).try_buffered(16).boxed()
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        let (this, root) = (self.clone(), prefix.cloned().unwrap_or_default());
        let route = match self.route(&root, Need::Read) {
            Ok(route) => Arc::new(route.clone()),
            Err(error) => return stream::iter([Err(error)]).boxed(),
        };
        let listed = route.store.list(prefix);
        let admit = move |found: Result<ObjectMeta>| {
            let found = found.map_err(|error| route.secrets.redact(error));
            let found = found.and_then(|meta| Ok(this.may_list(&root, &meta.location)?.then_some(meta)));
            let route = Arc::clone(&route);
            async move {
                match found.transpose()? {
                    Ok(meta) => Some(distinguish(&route.storage, &route.store, meta).await),
                    Err(error) => Some(Err(error)),
                }
            }
        };
        listed.filter_map(admit).boxed()
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> Result<ListResult> {
        let route = self.route(prefix.unwrap_or(&Path::default()), Need::Read)?;
        route.call(route.store.list_with_delimiter(prefix)).await
    }

    async fn copy_opts(&self, from: &Path, to: &Path, options: CopyOptions) -> Result<()> {
        self.route(from, Need::Read)?;
        let route = self.route(to, Need::Write)?;
        route.call(route.store.copy_opts(from, to, options)).await
    }

    async fn rename_opts(&self, from: &Path, to: &Path, options: RenameOptions) -> Result<()> {
        self.route(from, Need::Write)?;
        let route = self.route(to, Need::Write)?;
        route.call(route.store.rename_opts(from, to, options)).await
    }
}
