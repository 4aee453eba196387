//! A Parquet scan that finds columns by the table's mapping, and leaves out deleted rows.
//!
//! DataFusion encodes neither a file's row selection nor a scan's adapter. But it does encode partition columns. So
//! the scan has hidden ones: the first has each file's deletes as its values, and the rest of the `ScanSpec` as its
//! metadata. A worker makes a `LakeSource` again of any Parquet scan that has this column.

mod deletes;
mod mapping;
mod opener;
mod positions;
mod source;
mod vectors;

use std::collections::BTreeMap;
use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Field, Fields};
use datafusion::common::{Result, ScalarValue, internal_datafusion_err};
use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::table_schema::TableSchema;
use object_store::ObjectMeta;
use roaring::RoaringTreemap;
use serde::{Deserialize, Serialize};

pub(super) use self::deletes::FILE_PATH_ID;
pub(super) use self::source::LakeSource;
pub use self::source::is_lake_scan;
pub(crate) use self::source::{count_deletes, restore_scans};
use super::columns::{Column, schema_of};
use crate::common::cache::LruCache;
use crate::tables::writer::RowSet;

const SPEC_KEY: &str = "querycluster.lake";

/// By data file and deletes.
pub(super) type DeletedRows = Arc<LruCache<Arc<RoaringTreemap>>>;

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct ScanSpec {
    columns: Vec<Column>,
    /// The positions of the columns that have a hidden one, with their value where a file lacks them.
    partitioned: Vec<usize>,
    equality_deletes: Vec<EqualityDeletes>,
}

/// A file in the scan's bucket.
#[derive(Clone, Debug, Hash, Serialize, Deserialize)]
pub(super) struct DeleteFile {
    pub path: String,
    pub size: u64,
}

/// Rows are deleted if they have the keys of one in this file.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct EqualityDeletes {
    pub file: DeleteFile,
    /// A key within a struct is that struct with just this field.
    pub keys: Vec<Column>,
}

/// Where the deletes of one data file are.
#[derive(Debug, Default, Hash, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Deletes {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub rows: Vec<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub vector: Option<Vector>,
    /// Files of position deletes, and what they call the data file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub positions: Option<(Vec<DeleteFile>, String)>,
    /// Those that the running statement has deleted or updated.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub changed: Option<RowSet>,
    /// Positions among the spec's.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub equalities: Vec<usize>,
}

#[derive(Debug, Hash, Serialize, Deserialize)]
pub(super) struct Vector {
    pub path: String,
    pub offset: u64,
    /// With the length before the bitmap, and the checksum after it.
    pub size: u64,
    pub rows: u64,
}

impl Deletes {
    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
            && self.vector.is_none()
            && self.positions.is_none()
            && self.changed.is_none()
            && self.equalities.is_empty()
    }
}

impl ScanSpec {
    pub fn new(columns: &[Column], partitioned: &[String], equality_deletes: Vec<EqualityDeletes>) -> Self {
        let partitioned = (0..columns.len()).filter(|at| partitioned.contains(&columns[*at].name)).collect();
        Self { columns: columns.to_vec(), partitioned, equality_deletes }
    }

    pub fn hidden_columns(partitioned: &[String]) -> usize {
        1 + partitioned.len()
    }

    fn table_schema(&self) -> TableSchema {
        let spec = [(SPEC_KEY.to_owned(), serde_json::to_string(self).expect("a spec is plain data"))];
        let deletes = Field::new("<deletes>", DataType::Utf8, true).with_metadata(spec.into());
        let values = self
            .partitioned
            .iter()
            .map(|at| self.columns[*at].field().with_name(format!("<partition {at}>")));
        TableSchema::builder(Arc::new(schema_of(&self.columns)))
            .with_table_partition_cols([deletes].into_iter().chain(values).collect::<Fields>())
            .build()
    }

    /// `None` for any other scan.
    fn of(table: &TableSchema) -> Option<Result<Self>> {
        Some(decode(table.table_partition_cols().first()?.metadata().get(SPEC_KEY)?))
    }

    pub fn file(
        &self,
        meta: ObjectMeta,
        deletes: &Deletes,
        mut partition: BTreeMap<String, ScalarValue>,
    ) -> Result<PartitionedFile> {
        let deletes =
            (!deletes.is_empty()).then(|| serde_json::to_string(deletes).expect("they are plain data"));
        let mut values = vec![ScalarValue::Utf8(deletes)];
        for column in self.partitioned.iter().map(|at| &self.columns[*at]) {
            values.push(partition.remove(&column.name).map_or_else(|| mapping::default_of(column), Ok)?);
        }
        Ok(PartitionedFile::new_from_meta(meta).with_partition_values(values))
    }

    fn deletes_of(file: &PartitionedFile) -> Result<Option<Deletes>> {
        file.partition_values[0].try_as_str().flatten().map(decode).transpose()
    }

    /// The value of the column where the file lacks it, if its partition decides that.
    fn partition_value<'a>(&self, file: &'a PartitionedFile, column: &Column) -> Option<&'a ScalarValue> {
        let is_it = |at: &usize| self.columns[*at].name == column.name && self.columns[*at].id == column.id;
        file.partition_values.get(1 + self.partitioned.iter().position(is_it)?)
    }
}

fn decode<T: serde::de::DeserializeOwned>(json: &str) -> Result<T> {
    serde_json::from_str(json).map_err(|why| internal_datafusion_err!("a scan did not arrive whole: {why}"))
}
