//! What a file's name says of its format and its compression.

use querycluster_config::Format;

const FORMATS: [(&str, Format); 8] = [
    ("parquet", Format::Parquet),
    ("parq", Format::Parquet),
    ("pq", Format::Parquet),
    ("csv", Format::Csv),
    ("tsv", Format::Csv),
    ("json", Format::Json),
    ("jsonl", Format::Json),
    ("ndjson", Format::Json),
];
const COMPRESSIONS: [(&str, &str); 5] =
    [("gz", "gzip"), ("zst", "zstd"), ("zstd", "zstd"), ("bz2", "bzip2"), ("xz", "xz")];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct FileKind {
    pub format: Option<Format>,
    pub has_extension: bool,
    pub tab_separated: bool,
    pub compression: Option<&'static str>,
}

pub(crate) fn format_named(name: &str) -> Option<Format> {
    FORMATS.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|(_, format)| *format)
}

/// Also one that only a whole table can have.
pub(crate) fn table_format_named(name: &str) -> Option<Format> {
    let lake = [Format::Delta, Format::Iceberg]
        .into_iter()
        .find(|format| format.to_string().eq_ignore_ascii_case(name));
    lake.or_else(|| format_named(name))
}

/// Whether its name is that of a Parquet, CSV or JSON file.
pub fn is_data_file(path: &str) -> bool {
    FileKind::of(path).format.is_some()
}

pub(crate) fn extension_of(format: Format) -> &'static str {
    FORMATS.iter().find(|(_, known)| *known == format).expect("every format is listed").0
}

impl FileKind {
    pub fn of(path: &str) -> Self {
        let name = path.rsplit('/').next().unwrap_or_default().to_ascii_lowercase();
        let mut extensions = name.split('.').skip(1).collect::<Vec<_>>();
        let compression = COMPRESSIONS.iter().find(|(known, _)| extensions.last() == Some(known));
        extensions.pop_if(|_| compression.is_some());
        let extension = extensions.pop().unwrap_or_default();
        Self {
            format: format_named(extension),
            has_extension: !extension.is_empty(),
            tab_separated: extension == "tsv",
            compression: compression.map(|(_, name)| *name),
        }
    }
}
