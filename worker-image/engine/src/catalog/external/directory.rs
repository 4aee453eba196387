//! A catalog that is only directories: `LOCATION/SCHEMA/TABLE/`.

use std::sync::Arc;

use datafusion::common::{Result, internal_datafusion_err};
use futures::TryStreamExt;
use querycluster_config::{Catalog, Storage, TableName};
use url::Url;

use crate::io::storage::{Connections, DeclaredStores, Location};

pub(super) struct Directory<'a> {
    pub catalog: &'a Catalog,
    pub storage: &'a [Storage],
    pub connections: &'a Arc<Connections>,
}

/// As in Hive and Spark.
fn is_hidden(name: &str) -> bool {
    name.starts_with(['.', '_'])
}

impl Directory<'_> {
    async fn at(&self, names: &[&str]) -> Result<Location> {
        let url = self.catalog.directory(names.iter().copied());
        let url = url.ok_or_else(|| internal_datafusion_err!("a checked catalog has a location"))?;
        Location::connect(url, &DeclaredStores::new(self.storage, self.connections, None)).await
    }

    /// The directories within the one of these names.
    pub async fn children(&self, names: &[&str]) -> Result<Vec<String>> {
        let location = self.at(names).await?;
        let listed = location.store.list_with_delimiter(Some(location.url.prefix())).await?;
        let children = listed.common_prefixes.iter().filter_map(|path| path.filename());
        Ok(children.filter(|name| !is_hidden(name)).map(str::to_owned).collect())
    }

    pub async fn table(&self, name: &TableName) -> Result<Option<Url>> {
        if is_hidden(&name.schema) || is_hidden(&name.table) {
            return Ok(None);
        }
        let location = self.at(&[&name.schema, &name.table]).await?;
        let first = location.store.list(Some(location.url.prefix())).try_next().await?;
        Ok(first.map(|_| location.url.get_url().clone()))
    }
}
