//! What the names of a table's files say together: its format and its partitions.

use querycluster_config::Format;

use crate::io::file_kind::FileKind;

/// The format that the names of all the files tell. Athena's have no extension: such a file is taken to be like the
/// others if the table states its `format`, or if they are Parquet, which no other file can be mistaken for.
pub(super) fn common_format(paths: &[&str], is_stated: bool) -> Result<Option<Format>, String> {
    let is_parquet = paths.iter().any(|path| FileKind::of(path).format == Some(Format::Parquet));
    let paths: Vec<_> =
        paths.iter().filter(|path| FileKind::of(path).has_extension || !(is_stated || is_parquet)).collect();
    let Some(first) = paths.first() else { return Ok(None) };
    let format = FileKind::of(first).format;
    match paths.iter().find(|path| FileKind::of(path).format != format) {
        Some(other) => Err(format!(
            "{first:?} and {other:?} are different kinds of file; move one, or start its name with '_'"
        )),
        None => Ok(format),
    }
}

/// The names in the leading `name=value` directories of a path that is relative to the table.
fn partition_names(path: &str) -> Vec<&str> {
    let directories = path.rsplit_once('/').map_or("", |(directories, _)| directories);
    directories.split('/').map_while(|directory| Some(directory.split_once('=')?.0)).collect()
}

/// The table's partition columns. The reader would skip a file that lacks one, so that is refused.
pub(super) fn partitions<'a>(paths: &[&'a str], declared: &[&'a str]) -> Result<Vec<&'a str>, String> {
    let expected = match declared {
        [] => paths.iter().map(|path| partition_names(path)).max_by_key(Vec::len).unwrap_or_default(),
        declared => declared.to_vec(),
    };
    match paths.iter().find(|path| !partition_names(path).starts_with(&expected)) {
        Some(path) => {
            let directories: String = expected.iter().map(|name| format!("{name}=…/")).collect();
            Err(format!("{path:?} is not in the partition directories {directories}"))
        }
        None => Ok(expected),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_tells_the_format_and_compression() {
        for (path, format, compression) in [
            ("a/part-0.snappy.parquet", Some(Format::Parquet), None),
            ("a/part-0.gz.parquet", Some(Format::Parquet), None),
            ("RATES.CSV.GZ", Some(Format::Csv), Some("gzip")),
            ("x.ndjson.zst", Some(Format::Json), Some("zstd")),
            ("a.csv/000000_0", None, None),
            ("csv", None, None),
        ] {
            assert_eq!(
                FileKind::of(path),
                FileKind { has_extension: format.is_some(), format, compression, tab_separated: false },
                "{path}"
            );
        }
        assert!(common_format(&["a.csv", "README.md"], false).unwrap_err().contains("README.md"));
    }

    #[test]
    fn every_file_must_be_in_the_partition_directories() {
        assert_eq!(partitions(&["y=1/m=2/a", "y=2/m=1/x/b"], &[]).unwrap(), ["y", "m"]);
        assert_eq!(partitions(&["y=1/m=2/a"], &["y"]).unwrap(), ["y"]);
        assert_eq!(partitions(&["a=b.csv", "old/c.csv"], &[]).unwrap(), [""; 0]);
        assert!(partitions(&["stray", "y=1/a"], &[]).unwrap_err().starts_with("\"stray\""));
        assert!(partitions(&["y=1/m=2/a"], &["m"]).is_err());
    }
}
