//! Builds the copier, and gives each build a fingerprint of its sources: plans are understood only by the
//! build that made them.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::process::Command;
use std::{env, fs, io};

const SOURCES: [&str; 6] =
    ["src", "copier", "../engine/src", "../plugin-sdk/src", "../../crds/config/src", "../../Cargo.lock"];

fn main() -> io::Result<()> {
    let mut hasher = DefaultHasher::new();
    for source in SOURCES {
        println!("cargo::rerun-if-changed={source}");
        digest(Path::new(source), &mut hasher)?;
    }
    println!("cargo::rustc-env=QC_BUILD={}+{:016x}", env!("CARGO_PKG_VERSION"), hasher.finish());
    build_copier()
}

/// Cargo cannot link one program of a workspace statically and the others not.
fn build_copier() -> io::Result<()> {
    let variable = |name| env::var(name).expect("cargo sets it");
    let status = Command::new(variable("RUSTC"))
        .args(["copier/main.rs", "--edition=2024", "--target", &variable("TARGET")])
        .args(["-Ctarget-feature=+crt-static", "-Copt-level=s", "-Cpanic=abort", "-Cstrip=symbols"])
        .args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")))
        .args(["-o", &format!("{}/copier", variable("OUT_DIR"))])
        .status()?;
    if status.success() { Ok(()) } else { Err(io::Error::other("the copier did not build")) }
}

fn digest(path: &Path, hasher: &mut DefaultHasher) -> io::Result<()> {
    if path.is_file() {
        return fs::read(path).map(|content| content.hash(hasher));
    }
    let mut entries = fs::read_dir(path)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    entries.sort();
    entries.iter().try_for_each(|entry| digest(entry, hasher))
}
