//! Loading the process's plugins. One that cannot be loaded is a problem to report, and is tried again.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use querycluster_config::wire::STAGING_ERROR_SUFFIX;
use querycluster_config::{Problem, digest};
use querycluster_plugin_sdk::abi::BundleDescription;
use querycluster_plugin_sdk::host::Library;

use super::bundle::Bundle;
use crate::extensions::Extensions;

/// The prefixes of settings that belong to no extension.
const RESERVED_NAMES: [&str; 5] = ["datafusion", "datafusion_ffi", "distributed", "qc", "querycluster"];

pub(super) struct Plugin {
    pub path: PathBuf,
    pub digest: String,
    pub library: Library,
}

/// Loads the file where a crash does no harm. An error says how it crashed.
pub type PluginTrial = fn(&Path) -> Result<(), String>;

pub(crate) struct PluginFiles {
    paths: Vec<PathBuf>,
    trial: PluginTrial,
    /// The plugins loaded so far: a prefix of `paths`.
    loaded: Mutex<Vec<Arc<Plugin>>>,
    extensions: OnceLock<Extensions>,
}

impl PluginFiles {
    pub fn new(paths: Vec<PathBuf>, trial: PluginTrial) -> Self {
        Self { paths, trial, loaded: Mutex::default(), extensions: OnceLock::new() }
    }

    /// The built-in ones, and those of every plugin.
    pub fn extensions(&self) -> Result<&Extensions, Problem> {
        if let Some(extensions) = self.extensions.get() {
            return Ok(extensions);
        }
        let mut loaded = self.loaded.lock().expect("no panic while locked");
        let mut extensions = Extensions::built_in();
        for (index, path) in self.paths.iter().enumerate() {
            let refuse = |why| {
                Problem::new(format!("spec.plugins[{index}]"), format!("plugin {}: {why}", path.display()))
            };
            if index == loaded.len() {
                loaded.push(Arc::new(load(path, self.trial).map_err(refuse)?));
            }
            for (position, described) in loaded[index].library.bundles.iter().enumerate() {
                check_names(described, &extensions).map_err(refuse)?;
                extensions.add(Arc::new(Bundle::new(Arc::clone(&loaded[index]), position)));
            }
        }
        Ok(self.extensions.get_or_init(|| extensions))
    }
}

fn load(path: &Path, trial: PluginTrial) -> Result<Plugin, String> {
    let unreadable = |error| {
        let staging_error = fs::read_to_string(format!("{}{STAGING_ERROR_SUFFIX}", path.display()));
        staging_error.unwrap_or_else(|_| format!("it cannot be read: {error}"))
    };
    // A bare name would be looked for among the system's libraries.
    let absolute = std::path::absolute(path).map_err(unreadable)?;
    let bytes = fs::read(&absolute).map_err(unreadable)?;
    trial(&absolute)?;
    Ok(Plugin { path: path.to_owned(), library: Library::load(&absolute, &bytes)?, digest: digest(&bytes) })
}

/// Names go into headers and SQL, which both lose their case.
fn check_names(bundle: &BundleDescription, earlier: &Extensions) -> Result<(), String> {
    let name = &bundle.name;
    let is_word = |word: &str| {
        word.starts_with(|first: char| first.is_ascii_lowercase())
            && word.chars().all(|next| matches!(next, 'a'..='z' | '0'..='9' | '_'))
    };
    let options = bundle.options.iter().flat_map(|option| option.key.split('.'));
    if let Some(word) = [name.as_str()].into_iter().chain(options).find(|word| !is_word(word)) {
        return Err(format!(
            "a bundle or an option cannot be named {word:?}: use a lower-case letter, then those, digits and _"
        ));
    }
    let owner = match earlier.find(name).as_ref().map(|other| other.plugin_file()) {
        Ok(Some((path, _))) => format!("plugin {}", path.display()),
        Err(_) if !RESERVED_NAMES.contains(&name.as_str()) => return Ok(()),
        _ => "QueryCluster itself".to_owned(),
    };
    Err(format!("the bundle name and option prefix {name:?} is already claimed by {owner}"))
}

#[cfg(test)]
mod tests {
    use querycluster_plugin_sdk::abi::OptionDescription;

    use super::*;

    #[test]
    fn a_name_must_be_free_and_survive_a_header() {
        let check = |name: &str, option: &str| {
            let (type_name, description) = (String::new(), String::new());
            let option =
                OptionDescription { key: format!("{name}.{option}"), type_name, default: None, description };
            let bundle = BundleDescription {
                name: name.to_owned(),
                description: String::new(),
                options: vec![option],
            };
            check_names(&bundle, &Extensions::built_in())
        };
        assert_eq!(check("acme_2", "max_rows"), Ok(()));
        for taken in ["json", "qc", "datafusion"] {
            assert!(check(taken, "a").unwrap_err().contains("claimed by QueryCluster itself"));
        }
        for (name, option) in [("Acme", "a"), ("a.b", "a"), ("a,b", "a"), ("", "a"), ("acme", "maxRows")] {
            assert!(check(name, option).unwrap_err().contains("cannot be named"));
        }
    }
}
