//! `local --data`: the tables that lie in a directory.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail};
use querycluster_config::{ClusterConfig, Storage, Table, TableName, is_iceberg_metadata};
use querycluster_engine::{DELTA_LOG, is_data_file};
use url::Url;

pub fn add_to(config: &mut ClusterConfig, directory: &Path) -> Result<()> {
    let directory = directory.canonicalize()?;
    let url = |path: &Path| {
        let url = if path.is_dir() { Url::from_directory_path(path) } else { Url::from_file_path(path) };
        url.map_err(|()| anyhow!("{} is not a path", path.display()))
    };
    let root = url(&directory)?;
    if !config.storage.iter().any(|entry| entry.contains(&root)) {
        let (name, options) = ("--data".to_owned(), Default::default());
        config.storage.push(Storage {
            name,
            url: root,
            options,
            credentials_secret: None,
            writable: false,
            copied_to_each_pod: false,
        });
    }
    let names =
        config.tables.iter().map(|table| &table.name).chain(config.views.iter().map(|view| &view.name));
    let mut taken: BTreeSet<_> = names.filter_map(|name| TableName::parse(name).ok()).collect();
    let found = tables_in(&directory)?;
    if found.is_empty() {
        bail!("it holds no table, and no Parquet, CSV or JSON file");
    }
    for (schema, path) in found {
        let (schema, stem) =
            (schema.map(|schema| plain_name(&schema) + ".").unwrap_or_default(), plain_name(&path));
        let numbered = (2..=99).map(|number| format!("{schema}{stem}_{number}"));
        let mut candidates = [format!("{schema}{stem}")].into_iter().chain(numbered);
        let Some(name) = candidates.find(|name| TableName::parse(name).is_ok_and(|name| taken.insert(name)))
        else {
            bail!("no name can be found for {}; rename it", path.display());
        };
        let table: Table =
            serde_json::from_value(serde_json::json!({"name": name, "location": url(&path)?}))?;
        config.tables.push(table);
    }
    Ok(())
}

/// Each with the directory that is its schema, if one is.
fn tables_in(directory: &Path) -> Result<Vec<(Option<PathBuf>, PathBuf)>> {
    if is_lake_table(directory)? || is_partitioned(directory)? {
        return Ok(vec![(None, directory.to_owned())]);
    }
    let mut found = Vec::new();
    for entry in visible(directory)? {
        if is_table(&entry)? {
            found.push((None, entry));
        } else if entry.is_dir() {
            for inner in visible(&entry)? {
                found.extend(is_table(&inner)?.then(|| (Some(entry.clone()), inner)));
            }
        }
    }
    Ok(found)
}

fn is_table(path: &Path) -> Result<bool> {
    let is_data = |path: &Path| path.is_file() && is_data_file(&path.to_string_lossy());
    Ok(is_data(path)
        || (path.is_dir()
            && (is_lake_table(path)?
                || is_partitioned(path)?
                || visible(path)?.iter().any(|file| is_data(file)))))
}

fn is_lake_table(directory: &Path) -> Result<bool> {
    let metadata = directory.join(querycluster_config::ICEBERG_METADATA);
    let is_iceberg = metadata.is_dir()
        && visible(&metadata)?.iter().any(|file| is_iceberg_metadata(&file.to_string_lossy()));
    Ok(is_iceberg || directory.join(DELTA_LOG).is_dir())
}

fn is_partitioned(directory: &Path) -> Result<bool> {
    Ok(visible(directory)?.iter().any(|entry| entry.is_dir() && file_name(entry).contains('=')))
}

/// In name order.
fn visible(directory: &Path) -> Result<Vec<PathBuf>> {
    let mut entries = fs::read_dir(directory)?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    entries.retain(|entry| !file_name(entry).starts_with(['.', '_']));
    entries.sort();
    Ok(entries)
}

fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// `Sales 2024.csv.gz` is `sales_2024`.
fn plain_name(path: &Path) -> String {
    let name = file_name(path).to_ascii_lowercase();
    name.split('.')
        .find(|part| !part.is_empty())
        .unwrap_or("data")
        .replace(|letter: char| !letter.is_alphanumeric(), "_")
}
