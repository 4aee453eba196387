//! From rows to the bytes of a file.

use std::collections::HashMap;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::arrow::{csv, json};
use datafusion::common::config::{ConfigFileType, ConfigOptions, TableOptions};
use datafusion::common::file_options::csv_writer::CsvWriterOptions;
use datafusion::common::{GetExt, Result};
use datafusion::datasource::file_format::file_compression_type::FileCompressionType;
use datafusion::parquet::arrow::AsyncArrowWriter;
use datafusion::parquet::arrow::arrow_writer::ArrowWriterOptions;
use datafusion::parquet::file::metadata::ParquetMetaData;
use datafusion::parquet::file::properties::WriterPropertiesBuilder;
use object_store::buffered::BufWriter;
use querycluster_config::Format;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncWrite, AsyncWriteExt};

use super::csv_quotes::Quoting;
use crate::io::file_kind::extension_of;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Encoding {
    pub format: Format,
    /// As `COPY` takes them. They go over the session's settings.
    pub options: HashMap<String, String>,
}

/// An encoding with its options parsed.
pub(super) enum Encoder {
    Parquet(Box<ArrowWriterOptions>),
    Text {
        csv: Option<Box<(csv::WriterBuilder, Quoting)>>,
        compression: FileCompressionType,
        level: Option<u32>,
    },
}

pub(super) enum FileWriter {
    Parquet(Box<AsyncArrowWriter<BufWriter>>),
    Text {
        csv: Option<Box<(csv::WriterBuilder, Quoting)>>,
        file: Box<dyn AsyncWrite + Send + Unpin>,
        bytes: u64,
    },
}

impl Encoding {
    pub fn check(&self, session: &ConfigOptions) -> Result<()> {
        self.encoder(session).map(drop)
    }

    pub(super) fn encoder(&self, session: &ConfigOptions) -> Result<Encoder> {
        let (mut given, mut options) =
            (self.options.clone(), TableOptions::default_from_session_config(session));
        let quoting = (self.format == Format::Csv).then(|| Quoting::choose(&mut given));
        options.set_config_format(match self.format {
            Format::Csv => ConfigFileType::CSV,
            Format::Json => ConfigFileType::JSON,
            _ => ConfigFileType::PARQUET,
        });
        options.alter_with_string_hash_map(&given)?;
        let TableOptions { mut csv, json, mut parquet, .. } = options;
        Ok(match (self.format, quoting) {
            (_, Some(quoting)) => {
                csv.has_header.get_or_insert(session.catalog.has_header);
                let parsed = CsvWriterOptions::try_from(&csv)?;
                let (compression, level) = (parsed.compression.into(), parsed.compression_level);
                Encoder::Text { csv: Some(Box::new((parsed.writer_options, quoting))), compression, level }
            }
            (Format::Json, _) => Encoder::Text {
                csv: None,
                compression: json.compression.into(),
                level: json.compression_level,
            },
            _ => {
                // A Bloom filter is allocated whole, and never sees more values than its row group has rows.
                let (global, columns) = (&mut parquet.global, parquet.column_specific_options.values_mut());
                let rows = global.max_row_group_size as u64;
                for values in
                    columns.map(|own| &mut own.bloom_filter_ndv).chain([&mut global.bloom_filter_ndv])
                {
                    *values = values.map(|values| values.min(rows));
                }
                // The writer adds Arrow's schema itself.
                let skips = parquet.global.skip_arrow_metadata;
                let properties = WriterPropertiesBuilder::try_from(&parquet.with_skip_arrow_metadata(true))?;
                let options = ArrowWriterOptions::new().with_properties(properties.build());
                Encoder::Parquet(Box::new(options.with_skip_arrow_metadata(skips)))
            }
        })
    }
}

impl Encoder {
    pub fn extension(&self, format: Format) -> String {
        match self {
            Self::Parquet(_) => extension_of(format).to_owned(),
            Self::Text { compression, .. } => format!("{}{}", extension_of(format), compression.get_ext()),
        }
    }

    pub fn open(&self, file: BufWriter, schema: SchemaRef) -> Result<FileWriter> {
        Ok(match self {
            Self::Parquet(options) => FileWriter::Parquet(Box::new(AsyncArrowWriter::try_new_with_options(
                file,
                schema,
                *options.clone(),
            )?)),
            Self::Text { csv, compression, level } => FileWriter::Text {
                csv: csv.clone(),
                file: compression.convert_async_writer_with_level(file, *level)?,
                bytes: 0,
            },
        })
    }
}

impl FileWriter {
    pub async fn write(&mut self, rows: &RecordBatch) -> Result<()> {
        match self {
            Self::Parquet(writer) => writer.write(rows).await?,
            Self::Text { csv, file, bytes } => {
                let mut text = Vec::new();
                match csv.as_deref() {
                    Some((builder, quoting)) => {
                        let builder = builder.clone().with_header(builder.header() && *bytes == 0);
                        builder.build(&mut text).write(&quoting.apply(rows)?)?;
                    }
                    None => json::LineDelimitedWriter::new(&mut text).write(rows)?,
                }
                *bytes += text.len() as u64;
                file.write_all(&text).await?;
            }
        }
        Ok(())
    }

    /// An estimate. That of text is before compression.
    pub fn size(&self) -> u64 {
        match self {
            Self::Parquet(writer) => (writer.bytes_written() + writer.in_progress_size()) as u64,
            Self::Text { bytes, .. } => *bytes,
        }
    }

    /// What [`Self::flush`] would free.
    pub fn buffered(&self) -> usize {
        if let Self::Parquet(writer) = self { writer.memory_size() } else { 0 }
    }

    /// Ends the row group.
    pub async fn flush(&mut self) -> Result<()> {
        if let Self::Parquet(writer) = self {
            writer.flush().await?;
        }
        Ok(())
    }

    /// Afterwards, the size of Parquet is exact.
    pub async fn finish(&mut self) -> Result<Option<ParquetMetaData>> {
        Ok(match self {
            Self::Parquet(writer) => Some(writer.finish().await?),
            Self::Text { file, .. } => file.shutdown().await.map(|()| None)?,
        })
    }
}
