//! Writes the CRDs into each directory that is given.

use std::path::Path;

fn main() -> std::io::Result<()> {
    for directory in std::env::args_os().skip(1) {
        for (name, yaml) in querycluster_api::crd_files() {
            std::fs::write(Path::new(&directory).join(name), yaml)?;
        }
    }
    Ok(())
}
