//! The one place where access to files is checked, on coordinators and workers alike.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use futures::future::try_join_all;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use object_store::path::Path;
use object_store::{
    CopyOptions, Error, GetOptions, GetRange, GetResult, GetResultPayload, ListResult, MultipartUpload,
    OBJECT_STORE_COALESCE_DEFAULT, ObjectMeta, ObjectStore, ObjectStoreExt, PutMultipartOptions, PutOptions,
    PutPayload, PutResult, RenameOptions, Result, coalesce_ranges,
};
use querycluster_config::Storage;
use tokio::sync::OnceCell;
use uuid::Uuid;

use super::counted::ScanMemory;
use super::listing::is_hidden;
use super::path_policy::{Access, PathPolicy};
use super::redacted::{RedactedUpload, Secrets};
use super::uploads::AbortOnDrop;
use super::versions::{PinnedVersions, with_version};
use super::{Connections, local_offset};
use crate::common::error::{ErrorKind, QueryError};

/// How many listed files are checked in one go.
const LIST_BATCH_SIZE: usize = 1024;

/// One storage entry of a bucket, with its client.
#[derive(Clone)]
pub(super) struct Route {
    pub storage: Storage,
    pub store: Arc<dyn ObjectStore>,
    pub secrets: Secrets,
    /// Part of the cache key, so that data is not shared with a client whose credentials might be refused.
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
    /// In the same order as the policy has them.
    pub storage: Arc<[Storage]>,
    /// One for each storage entry.
    pub routes: Arc<OnceCell<Vec<Route>>>,
    pub policy: Arc<PathPolicy>,
    pub pins: Arc<PinnedVersions>,
    pub connections: Arc<Connections>,
    pub memory: Option<ScanMemory>,
}

impl RoutedStore {
    async fn fetch(&self, route: &Route, path: &Path, options: GetOptions) -> Result<GetResult> {
        let reads_content = !options.head;
        let result = route.call(route.store.get_opts(path, options)).await?;
        let meta = with_version(&route.storage, &route.store, result.meta).await?;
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
        let mut kept = vec![None; ranges.len()];
        if let Some(file) = &file {
            for (range, kept) in ranges.iter().zip(&mut kept) {
                *kept = cache.get(route.client, file, range).await;
            }
        }
        self.connections.traffic.count_cached(kept.iter().flatten().map(|bytes| bytes.len() as u64).sum());
        let missing = ranges.iter().zip(&kept).filter(|(_, kept)| kept.is_none());
        let missing: Vec<_> = missing.map(|(range, _)| range.clone()).collect();
        let fetch = |range| async {
            self.fetch(route, path, GetOptions::new().with_range(Some(range))).await?.bytes().await
        };
        let fetched = coalesce_ranges(&missing, fetch, OBJECT_STORE_COALESCE_DEFAULT).await?;
        if let Some(file) = &file {
            for (range, bytes) in missing.iter().zip(&fetched) {
                cache.put(route.client, file, range, bytes).await;
            }
        }
        let mut fetched = fetched.into_iter();
        Ok(kept.into_iter().filter_map(|kept| kept.or_else(|| fetched.next())).collect())
    }

    pub async fn admit_from_cache(&self, path: &Path) -> Result<Uuid> {
        let route = self.route(path, Access::Read).await?;
        if !route.is_remote() {
            self.pins.check(&self.head(path).await?)?;
        }
        Ok(route.client)
    }

    pub async fn routes(&self) -> datafusion::common::Result<&Vec<Route>> {
        let connect = || try_join_all(self.storage.iter().map(|entry| self.connections.connect(entry)));
        self.routes.get_or_try_init(connect).await
    }

    async fn route(&self, path: &Path, access: Access) -> Result<&Route> {
        let holder = self.policy.admit(path, access).await.map_err(|why| denied(path, why))?;
        let unusable = |error| Error::Generic { store: "storage", source: Box::new(QueryError::from(error)) };
        Ok(&self.routes().await.map_err(unusable)?[holder])
    }

    fn list_after(
        &self,
        prefix: Option<Path>,
        offset: Option<Path>,
    ) -> BoxStream<'static, Result<ObjectMeta>> {
        let this = self.clone();
        let list = async move {
            let root = prefix.clone().unwrap_or_default();
            let route = this.route(&root, Access::Read).await?.clone();
            let listed = match &offset {
                Some(offset) if route.is_remote() => route.store.list_with_offset(prefix.as_ref(), offset),
                Some(offset) => match local_offset::files_after(route.store.as_ref(), &root, offset).await {
                    Some(files) => stream::iter(files).map(Ok).boxed(),
                    None => route.store.list_with_offset(prefix.as_ref(), offset),
                },
                None => route.store.list(prefix.as_ref()),
            };
            let check = move |found: Vec<Result<ObjectMeta>>| {
                let (this, route, root) = (this.clone(), route.clone(), root.clone());
                async move {
                    let found = found
                        .into_iter()
                        .collect::<Result<_>>()
                        .map_err(|error| route.secrets.redact(error))?;
                    this.readable(&route, &root, found).await.map(|files| stream::iter(files).map(Ok))
                }
            };
            Result::<_>::Ok(listed.ready_chunks(LIST_BATCH_SIZE).then(check).try_flatten())
        };
        stream::once(list).try_flatten().boxed()
    }

    /// Checks each listed file, since a listing follows links and descends into tables. The error names no file.
    async fn readable(&self, route: &Route, root: &Path, found: Vec<ObjectMeta>) -> Result<Vec<ObjectMeta>> {
        let paths = found.iter().map(|file| file.location.clone()).collect();
        let mut readable = Vec::new();
        for (file, verdict) in found.into_iter().zip(self.policy.admit_all(paths, Access::Read).await) {
            match verdict {
                Ok(_) => readable.push(with_version(&route.storage, &route.store, file).await?),
                Err(_) if is_hidden(root, &file.location) => {}
                Err(why) => return Err(denied(root, format!("a file under it may not be read: {why}"))),
            }
        }
        Ok(readable)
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
    Error::PermissionDenied { path: path.to_string(), source: Box::new(ErrorKind::Denied.error(why)) }
}

impl fmt::Display for RoutedStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.storage.iter().map(|entry| &entry.name)).finish()
    }
}

/// A derived `Debug` would print the clients' credentials.
impl fmt::Debug for RoutedStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[async_trait]
impl ObjectStore for RoutedStore {
    async fn put_opts(&self, path: &Path, payload: PutPayload, options: PutOptions) -> Result<PutResult> {
        let route = self.route(path, Access::Write).await?;
        route.call(route.store.put_opts(path, payload, options)).await
    }

    async fn put_multipart_opts(
        &self,
        path: &Path,
        options: PutMultipartOptions,
    ) -> Result<Box<dyn MultipartUpload>> {
        let route = self.route(path, Access::Write).await?;
        let upload = route.call(route.store.put_multipart_opts(path, options)).await?;
        Ok(Box::new(AbortOnDrop(Some(Box::new(RedactedUpload(upload, route.secrets.clone()))))))
    }

    async fn get_opts(&self, path: &Path, options: GetOptions) -> Result<GetResult> {
        let route = self.route(path, Access::Read).await?;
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
        let route = self.route(path, Access::Read).await?;
        let fetch = async {
            if route.is_remote() {
                return self.remote_ranges(route, path, ranges).await;
            }
            self.connections.traffic.count_stored(ranges.iter().map(|range| range.end - range.start).sum());
            let bytes = route.store.get_ranges(path, ranges).await;
            self.pins.check(&self.head(path).await?)?;
            bytes
        };
        match &self.memory {
            Some(memory) => memory.count(path, ranges, fetch).await,
            None => fetch.await,
        }
    }

    fn delete_stream(&self, paths: BoxStream<'static, Result<Path>>) -> BoxStream<'static, Result<Path>> {
        let this = self.clone();
        let delete = move |path: Path| {
            let this = this.clone();
            async move {
                let route = this.route(&path, Access::Write).await?;
                route.call(route.store.delete(&path)).await.map(|()| path)
            }
        };
        paths.map_ok(delete).try_buffered(16).boxed()
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        self.list_after(prefix.cloned(), None)
    }

    fn list_with_offset(
        &self,
        prefix: Option<&Path>,
        offset: &Path,
    ) -> BoxStream<'static, Result<ObjectMeta>> {
        self.list_after(prefix.cloned(), Some(offset.clone()))
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> Result<ListResult> {
        let route = self.route(prefix.unwrap_or(&Path::default()), Access::Read).await?;
        route.call(route.store.list_with_delimiter(prefix)).await
    }

    async fn copy_opts(&self, from: &Path, to: &Path, options: CopyOptions) -> Result<()> {
        self.route(from, Access::Read).await?;
        let route = self.route(to, Access::Write).await?;
        route.call(route.store.copy_opts(from, to, options)).await
    }

    async fn rename_opts(&self, from: &Path, to: &Path, options: RenameOptions) -> Result<()> {
        self.route(from, Access::Write).await?;
        let route = self.route(to, Access::Write).await?;
        route.call(route.store.rename_opts(from, to, options)).await
    }
}
