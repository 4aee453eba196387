//! A path as a query names it: perhaps with wildcards, perhaps of a local file.

use datafusion::common::{Result, plan_datafusion_err};
use glob::{MatchOptions, Pattern};
use querycluster_config::Storage;
use url::Url;

/// The location to list, and what the paths within it must match.
pub(super) fn split(path: &str, storage: &[Storage]) -> Result<(String, Option<Pattern>)> {
    let wildcard = path.find(['*', '?', '[']);
    let (fixed, pattern) =
        path.split_at(wildcard.map_or(path.len(), |at| path[..at].rfind('/').map_or(0, |slash| slash + 1)));
    // To DuckDB, a last `**` means the files at any depth.
    let pattern = if pattern.ends_with("**") { format!("{pattern}/*") } else { pattern.to_owned() };
    let pattern = wildcard.map(|_| Pattern::new(&pattern)).transpose();
    let pattern =
        pattern.map_err(|why| plan_datafusion_err!("{path:?} is not a valid pattern: {}", why.msg))?;
    // Only a process that may read every local file has a use for its working directory.
    let reads_all = storage.iter().any(|entry| entry.url.as_str() == "file:///");
    if fixed.contains("://") || !(fixed.starts_with('/') || reads_all) {
        return Ok((if fixed.is_empty() { path } else { fixed }.to_owned(), pattern));
    }
    let absolute = std::path::absolute(if fixed.is_empty() { "." } else { fixed })?;
    let url = Url::from_file_path(absolute).map_err(|()| plan_datafusion_err!("{path:?} is not a path"))?;
    Ok((url.into(), pattern))
}

/// A directory that matches stands for the files within it.
pub(super) fn is_match(pattern: &Pattern, relative: &str) -> bool {
    let options = MatchOptions { require_literal_separator: true, ..MatchOptions::new() };
    let directories = relative.match_indices('/').flat_map(|(at, _)| [&relative[..at], &relative[..=at]]);
    directories.chain([relative]).any(|path| pattern.matches_with(path, options))
}
