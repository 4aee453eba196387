//! Whether a file is a plugin for this process, told from its bytes. To load it would run its code, and
//! to load one that is cut short ends the process.

use std::env::consts::ARCH;

use object::{Architecture, File, Object, ObjectKind, ObjectSection};

use crate::abi::{VERSION, VERSION_SYMBOL};

pub(super) fn check(bytes: &[u8]) -> Result<(), String> {
    let file = File::parse(bytes).map_err(|error| format!("it is not a whole shared library ({error})"))?;
    let architecture = match file.architecture() {
        Architecture::X86_64 => "x86_64".to_owned(),
        other => format!("{other:?}").to_lowercase(),
    };
    if architecture != ARCH {
        return Err(format!("it is built for {architecture}, and this process runs on {ARCH}"));
    }
    match version(&file).filter(|_| file.kind() == ObjectKind::Dynamic) {
        None => {
            Err("it is not a QueryCluster plugin: it was not built with the SDK's plugin! macro".to_owned())
        }
        Some(version) if version != VERSION => Err(format!(
            "it is built for {}, and this QueryCluster has {}; build it again with this release's SDK",
            text(version),
            text(&VERSION)
        )),
        Some(_) => Ok(()),
    }
}

fn version<'a>(file: &File<'a>) -> Option<&'a [u8]> {
    // macOS puts an underscore before the name.
    let is_version = |name: &[u8]| name.strip_prefix(b"_").unwrap_or(name) == VERSION_SYMBOL.as_bytes();
    let symbol = file.exports().ok()?.into_iter().find(|symbol| is_version(symbol.name()))?;
    file.sections().find_map(|section| section.data_range(symbol.address(), VERSION.len() as u64).ok()?)
}

fn text(version: &[u8]) -> String {
    String::from_utf8_lossy(version).trim_end_matches('\0').to_owned()
}
