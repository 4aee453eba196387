//! Manifest files, for `local` and `exec`.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use querycluster_api::Manifests;
use tempfile::TempDir;

/// Reads files, and the YAML and JSON files in directories, as `kubectl apply -f` does.
pub fn read(paths: &[PathBuf]) -> Result<Manifests> {
    let mut manifests = Manifests::default();
    for path in paths {
        for file in files_at(path).with_context(|| format!("cannot list {}", path.display()))? {
            let text =
                fs::read_to_string(&file).with_context(|| format!("cannot read {}", file.display()))?;
            manifests.add(&text).with_context(|| file.display().to_string())?;
        }
    }
    for object in &manifests.for_kubernetes {
        eprintln!("note: {object} has an effect only in Kubernetes");
    }
    Ok(manifests)
}

fn files_at(path: &Path) -> std::io::Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let mut files =
        fs::read_dir(path)?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>()?;
    files.retain(|file| {
        file.extension().is_some_and(|extension| ["yaml", "yml", "json"].iter().any(|e| extension == *e))
    });
    files.sort();
    Ok(files)
}

/// Lays the Secrets out as a pod would see them, in a directory that only this user can enter.
pub fn mount_secrets(manifests: &Manifests) -> Result<TempDir> {
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    let directory = builder.prefix("querycluster-").tempdir()?;
    for (name, data) in &manifests.secrets {
        fs::create_dir(directory.path().join(name))?;
        for (key, value) in data {
            fs::write(directory.path().join(name).join(key), value)?;
        }
    }
    Ok(directory)
}
