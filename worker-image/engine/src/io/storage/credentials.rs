//! Credentials, read from a directory that holds a Secret's keys as files.

use std::collections::BTreeMap;
use std::fs;
use std::io;
use std::path::Path;

use querycluster_config::normalise_option_name;

/// The Secret's values by normalised key.
pub(super) fn read(dir: &Path) -> io::Result<BTreeMap<String, String>> {
    let mut credentials = BTreeMap::new();
    for entry in fs::read_dir(dir)? {
        let entry = entry?;
        let key = entry.file_name().to_string_lossy().into_owned();
        // The kubelet keeps its own `..data` entries beside the keys.
        if !key.starts_with("..") {
            // `echo KEY | base64` leaves a line break that no key has.
            let value = String::from_utf8_lossy(&fs::read(entry.path())?).trim().to_owned();
            credentials.insert(normalise_option_name(&key), value);
        }
    }
    Ok(credentials)
}
