//! Whether a path in one bucket may be read or written.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use datafusion::common::Result;
use object_store::path::Path as StorePath;
use querycluster_config::Storage;
use url::Url;

use super::{blocking, same_bucket};
use crate::common::session_spec::Paths;

type Lazy<T> = LazyLock<T, Box<dyn FnOnce() -> T + Send>>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Access {
    Read,
    Write,
}

#[derive(Debug)]
pub(super) struct PathPolicy {
    as_named: Bounds,
    /// On a file system, with links resolved. Working that out blocks.
    real: Option<Lazy<Bounds>>,
    /// A link in a declared table may lead anywhere in the storage.
    tables: Vec<PathBuf>,
}

#[derive(Debug)]
struct Bounds {
    storage: Vec<(PathBuf, Storage)>,
    read: Vec<PathBuf>,
    write: Vec<PathBuf>,
    /// There may be thousands, and most stores never need them.
    withheld: Lazy<Vec<PathBuf>>,
    is_limited: bool,
}

impl PathPolicy {
    pub fn new(bucket: &Url, storage: &[Storage], paths: Option<&Paths>) -> Result<Self> {
        let unlimited = Paths::default();
        let Paths { read, write, tables, withheld } = paths.unwrap_or(&unlimited);
        let in_bucket =
            |urls: &[Url]| Vec::from_iter(urls.iter().filter(|url| same_bucket(url, bucket)).cloned());
        let roots = |urls: &[Url]| in_bucket(urls).iter().map(root).collect::<Result<Vec<_>>>();
        let entries = storage.iter().map(|entry| Ok((root(&entry.url)?, entry.clone())));
        let (storage, read, write) = (entries.collect::<Result<Vec<_>>>()?, roots(read)?, roots(write)?);
        let (withheld, is_limited) = (Arc::new(in_bucket(withheld)), paths.is_some());
        let bounds = move |normalize: fn(PathBuf) -> PathBuf| {
            let withheld = Arc::clone(&withheld);
            Bounds {
                storage: storage
                    .iter()
                    .map(|(root, entry)| (normalize(root.clone()), entry.clone()))
                    .collect(),
                read: read.iter().cloned().map(normalize).collect(),
                write: write.iter().cloned().map(normalize).collect(),
                withheld: LazyLock::new(Box::new(move || {
                    withheld.iter().filter_map(|url| root(url).ok()).map(normalize).collect()
                })),
                is_limited,
            }
        };
        let as_named = bounds(|root| root);
        // No path under a root that cannot be resolved can be resolved either.
        let real: Lazy<_> = LazyLock::new(Box::new(move || bounds(|root| resolve(&root).unwrap_or(root))));
        Ok(Self { as_named, real: (bucket.scheme() == "file").then_some(real), tables: roots(tables)? })
    }

    /// The position of the storage entry that serves the path, or why none may.
    pub async fn admit(self: &Arc<Self>, path: &StorePath, access: Access) -> Result<usize, String> {
        self.admit_all(vec![path.clone()], access).await.remove(0)
    }

    pub async fn admit_all(
        self: &Arc<Self>,
        paths: Vec<StorePath>,
        access: Access,
    ) -> Vec<Result<usize, String>> {
        let this = Arc::clone(self);
        let check_all = move || paths.iter().map(|path| this.check(path, access)).collect();
        if self.real.is_some() { blocking(check_all).await } else { check_all() }
    }

    fn check(&self, path: &StorePath, access: Access) -> Result<usize, String> {
        let path = absolute(path);
        let in_table = access == Access::Read && self.tables.iter().any(|table| path.starts_with(table));
        let holder = self.as_named.admit(&path, access, in_table).map_err(|why| format!("it is {why}"))?;
        if let Some(bounds) = &self.real {
            let real = resolve(&path).map_err(|error| error.to_string())?;
            bounds.admit(&real, access, in_table).map_err(|why| format!("a symbolic link leads {why}"))?;
        }
        Ok(holder)
    }
}

impl Bounds {
    fn admit(&self, path: &Path, access: Access, in_table: bool) -> Result<usize, String> {
        let holders = self.storage.iter().enumerate().filter(|(_, (root, _))| path.starts_with(root));
        let innermost = holders.max_by_key(|(_, (root, entry))| (root.as_os_str().len(), !entry.writable));
        let (holder, (_, entry)) = innermost.ok_or("outside the cluster's storage")?;
        if self.is_limited && !in_table {
            self.check_grants(path, access)?;
        }
        if access == Access::Write && !entry.writable {
            return Err(format!("inside storage {:?}, which is read-only", entry.name));
        }
        Ok(holder)
    }

    fn check_grants(&self, path: &Path, access: Access) -> Result<(), &'static str> {
        let grants = self.write.iter().chain(self.read.iter().filter(|_| access == Access::Read));
        let innermost =
            grants.filter(|grant| path.starts_with(grant)).max_by_key(|grant| grant.as_os_str().len());
        let grant = innermost.ok_or(match access {
            Access::Read => "outside the profile's access.read",
            Access::Write => "outside the profile's access.write",
        })?;
        match self.withheld.iter().any(|table| path.starts_with(table) && !grant.starts_with(table)) {
            true => Err("inside a table that has a rowFilter"),
            false => Ok(()),
        }
    }
}

fn root(url: &Url) -> Result<PathBuf> {
    Ok(absolute(&StorePath::from_url_path(url.path())?))
}

/// A store's path has no `.`, `..` or empty part.
fn absolute(path: &StorePath) -> PathBuf {
    Path::new("/").join(path.as_ref())
}

/// Follows links as far as the path exists.
fn resolve(path: &Path) -> io::Result<PathBuf> {
    let is_missing =
        |error: &io::Error| matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory);
    for existing in path.ancestors() {
        match existing.canonicalize() {
            Err(error) if is_missing(&error) => {}
            real => {
                return Ok(real?.iter().chain(path.strip_prefix(existing).expect("an ancestor")).collect());
            }
        }
    }
    Err(io::ErrorKind::NotFound.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_store_admits_only_what_both_storage_and_grants_do() {
        let url = |path: &str| Url::parse(&format!("s3://b/{path}")).unwrap();
        let storage = [("lake", true), ("lake/out/kept", false)].map(|(path, writable)| {
            serde_json::from_value(serde_json::json!({"name": path, "url": url(path), "writable": writable}))
                .unwrap()
        });
        let paths = Paths {
            read: vec![
                url("lake/in"),
                url("lake/in/rows/mine/"),
                url("loose"),
                "s3://other/lake".parse().unwrap(),
            ],
            write: vec![url("lake/%6Fut/")],
            tables: vec![url("lake/orders/")],
            withheld: vec![url("lake/in/rows/")],
        };
        let policy = PathPolicy::new(&url(""), &storage, Some(&paths)).unwrap();
        for (path, expected) in [
            ("lake/in/a", [true, false]),
            ("lake/input/a", [false, false]),
            ("lake", [false, false]),
            ("lake/in/rows/a", [false, false]),
            ("lake/in/rows/mine/a", [true, false]),
            ("lake/out/a", [true, true]),
            ("lake/out/kept/a", [true, false]),
            ("lake/orders/a", [true, false]),
            ("lake/orders2/a", [false, false]),
            ("loose/a", [false, false]),
        ] {
            let admitted =
                [Access::Read, Access::Write].map(|access| policy.check(&path.into(), access).is_ok());
            assert_eq!(admitted, expected, "{path}");
        }
    }
}
