//! Whether new files can be read as one table with those that are there.

use std::collections::BTreeMap;
use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Field, FieldRef, Schema};
use datafusion::common::{Result, plan_err};
use datafusion::execution::SessionState;
use object_store::ObjectMeta;
use querycluster_config::Format;

use super::schema::{check_compatible, merge_stored};
use super::{SchemaCache, layout};
use crate::common::error::find_cause;
use crate::io::file_kind::extension_of;
use crate::io::storage::Location;
use crate::io::text::{Options, common_type};

pub(crate) struct Append<'a> {
    pub location: &'a Location,
    pub format: Format,
    /// How the new files of text are to be read.
    pub options: BTreeMap<String, String>,
    pub existing: &'a [ObjectMeta],
    pub added: &'a [ObjectMeta],
    pub partition_by: &'a [String],
}

impl Append<'_> {
    pub async fn check(&self, schemas: &SchemaCache, state: &SessionState) -> Result<()> {
        match self.incompatibility(schemas, state).await? {
            Some(why) => plan_err!("cannot append to {}: {why}", self.location.url),
            None => Ok(()),
        }
    }

    async fn incompatibility(&self, schemas: &SchemaCache, state: &SessionState) -> Result<Option<String>> {
        let root = self.location.url.prefix().as_ref();
        let paths: Vec<_> = self
            .existing
            .iter()
            .map(|file| file.location.as_ref()[root.len()..].trim_start_matches('/'))
            .collect();
        if let Ok(partitions) = layout::partitions(&paths, &[])
            && partitions != self.partition_by
        {
            return Ok(Some(format!("it is partitioned by {partitions:?}, not by {:?}", self.partition_by)));
        }
        let columns = async |files: &[ObjectMeta]| match self.format {
            Format::Parquet => {
                let reader = state
                    .get_file_format_factory(extension_of(self.format))
                    .expect("a default format")
                    .default();
                schemas.parquet(self.location, files, reader.as_ref(), state).await
            }
            _ => {
                let found = schemas
                    .text(self.location, files, Options::parse(self.format, &self.options, false)?, state)
                    .await?;
                let as_read = |field: &FieldRef| match found.dates.get(field.name()) {
                    Some(dates) => Arc::new(Field::new(field.name(), dates.data_type.clone(), true)),
                    None => Arc::clone(field),
                };
                Ok(Arc::new(Schema::new(found.schema.fields().iter().map(as_read).collect::<Vec<_>>())))
            }
        };
        // Files that only declared columns or other options make a table of leave nothing to compare with.
        let (earlier, later) = match (columns(self.existing).await, columns(self.added).await) {
            (Ok(earlier), Ok(later)) => (earlier, later),
            (Err(error), _) | (_, Err(error)) if find_cause::<object_store::Error>(&error).is_some() => {
                return Err(error);
            }
            (Ok(_), Err(error)) => {
                return Ok(Some(format!(
                    "the new files could not be read: {}",
                    crate::common::error::message(&error)
                )));
            }
            (Err(_), _) => return Ok(None),
        };
        if self.format == Format::Parquet {
            return Ok(merge_stored(earlier.fields(), later.fields()).err());
        }
        let changed = earlier.fields().iter().find_map(|old| {
            let (name, kind) = (old.name(), old.data_type());
            let new = later.field_with_name(name).ok()?.data_type();
            let becomes_text = !matches!(kind, DataType::Utf8 | DataType::Null)
                && !kind.is_nested()
                && common_type(kind, new) == DataType::Utf8;
            (becomes_text || (kind.is_nested() != new.is_nested() && !kind.is_null() && !new.is_null()))
                .then(|| format!("the column {name:?} is {new}, but in earlier files {kind}"))
        });
        Ok(check_compatible(earlier.fields(), later.fields()).err().or(changed))
    }
}
