//! The catalogs of `spec.catalogs`. They are asked anew for each statement, so a new table is there at once.

mod directory;
mod rest;
mod sign_in;

use std::error::Error;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use datafusion::common::{DataFusionError, Result};
use querycluster_config::{Catalog, CatalogKind, Storage, TableName};
use url::Url;

use self::directory::Directory;
pub(crate) use self::rest::RestClients;
use super::INFORMATION_SCHEMA;
use crate::common::error::{ErrorKind, QueryError, find_cause, message};
use crate::io::storage::Connections;
use crate::tables::lake::IcebergMetadata;

const PING_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub(crate) enum Found {
    Directory(Url),
    Iceberg(Arc<IcebergMetadata>),
}

pub(super) struct External<'a> {
    pub catalog: &'a Catalog,
    pub storage: &'a [Storage],
    pub connections: &'a Arc<Connections>,
    pub clients: &'a RestClients,
}

impl External<'_> {
    /// Whether it answers at all. A store would be tried again for minutes.
    pub async fn ping(&self) -> Result<()> {
        let ping = async {
            match self.catalog.kind {
                CatalogKind::Directory => self.directory().children(&[]).await.map(drop),
                CatalogKind::Iceberg => self.client().await?.ping().await,
            }
        };
        let late =
            || Err(ErrorKind::Storage.error(format!("it has not answered in {PING_TIMEOUT:?}")).into());
        self.named(tokio::time::timeout(PING_TIMEOUT, ping).await.unwrap_or_else(|_| late()))
    }

    pub async fn schemas(&self) -> Result<Vec<String>> {
        let list = async {
            match self.catalog.kind {
                CatalogKind::Directory => self.directory().children(&[]).await,
                CatalogKind::Iceberg => self.client().await?.schemas().await,
            }
        };
        let mut schemas = self.named(list.await)?;
        schemas.retain(|schema| schema != INFORMATION_SCHEMA);
        Ok(schemas)
    }

    pub async fn tables(&self, schema: &str) -> Result<Vec<String>> {
        let list = async {
            match self.catalog.kind {
                CatalogKind::Directory => self.directory().children(&[schema]).await,
                CatalogKind::Iceberg => self.client().await?.tables(schema).await,
            }
        };
        self.named(list.await)
    }

    pub async fn find(&self, name: &TableName) -> Result<Option<Found>> {
        if ![&name.schema, &name.table].into_iter().all(|part| is_one_name(part)) {
            return Ok(None);
        }
        Ok(match self.catalog.kind {
            CatalogKind::Directory => self.named(self.directory().table(name).await)?.map(Found::Directory),
            CatalogKind::Iceberg => {
                let json = self.named(async { self.client().await?.table(name).await }.await)?;
                let metadata = json.map(IcebergMetadata::parse).transpose();
                metadata
                    .map_err(|error| error.context(format!("cannot read {name}")))?
                    .map(|found| Found::Iceberg(Arc::new(found)))
            }
        })
    }

    fn directory(&self) -> Directory<'_> {
        Directory { catalog: self.catalog, storage: self.storage, connections: self.connections }
    }

    async fn client(&self) -> Result<Arc<rest::Client>> {
        self.clients.get(self.catalog, self.connections).await
    }

    fn named<T>(&self, answer: Result<T>) -> Result<T> {
        answer.map_err(|error| {
            let why = format!("the catalog {:?} is unavailable: {}", self.catalog.name, message(&error));
            DataFusionError::External(Box::new(CatalogFailure(ErrorKind::Storage.error(why))))
        })
    }
}

/// Any other could be a second spelling of some table's name, which its grants and row filters would not match.
fn is_one_name(name: &str) -> bool {
    !name.split('.').any(str::is_empty)
        && name == name.trim()
        && !name.contains(|letter: char| letter.is_control() || "/\\%;".contains(letter))
}

#[derive(Debug)]
struct CatalogFailure(QueryError);

impl fmt::Display for CatalogFailure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl Error for CatalogFailure {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        Some(&self.0)
    }
}

pub(crate) fn is_catalog_failure(error: &DataFusionError) -> bool {
    find_cause::<CatalogFailure>(error).is_some()
}
