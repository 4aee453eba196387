//! Builds the copier and the console's script, and gives each build a fingerprint of its sources: plans are understood
//! only by the build that made them.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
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
    if env::var_os("CARGO_FEATURE_NETWORK").is_some() {
        bundle_console()?;
    }
    build_copier()
}

fn variable(name: &str) -> String {
    env::var(name).expect("cargo sets it")
}

fn run(command: &mut Command, failure: &str) -> io::Result<()> {
    match command.status() {
        Ok(status) if status.success() => Ok(()),
        other => Err(io::Error::other(format!("{failure} ({other:?})"))),
    }
}

/// Into one file with CodeMirror, whose packages stay outside the source tree.
fn bundle_console() -> io::Result<()> {
    println!("cargo::rerun-if-changed=console");
    let (out, lock) = (PathBuf::from(variable("OUT_DIR")), fs::read("console/package-lock.json")?);
    let (packages, installed) = (out.join("node_modules"), out.join("installed-lock.json"));
    if fs::read(&installed).ok().as_ref() != Some(&lock) {
        fs::copy("console/package.json", out.join("package.json"))?;
        fs::write(out.join("package-lock.json"), &lock)?;
        let flags = ["--omit=dev", "--ignore-scripts", "--prefer-offline", "--no-audit", "--no-fund"];
        run(
            Command::new("npm").arg("ci").args(flags).current_dir(&out).stdout(io::stderr()),
            "npm cannot install the console's editor; the build needs Node.js 20 or later, and npm's registry",
        )?;
        fs::write(installed, lock)?;
    }
    let license = fs::read_to_string(packages.join("@codemirror/view/LICENSE"))?;
    let mut esbuild = Command::new(packages.join(".bin/esbuild"));
    esbuild.args(["console/console.js", "--bundle", "--format=esm", "--minify", "--log-level=warning"]);
    esbuild.arg(format!("--banner:js=/* This includes CodeMirror and Lezer.\n\n{license}*/"));
    esbuild.arg(format!("--outfile={}/console.js", out.display())).env("NODE_PATH", packages);
    run(&mut esbuild, "the console's script did not build")
}

/// Cargo cannot link one program of a workspace statically and the others not.
fn build_copier() -> io::Result<()> {
    run(
        Command::new(variable("RUSTC"))
            .args(["copier/main.rs", "--edition=2024", "--target", &variable("TARGET")])
            .args(["-Ctarget-feature=+crt-static", "-Copt-level=s", "-Cpanic=abort", "-Cstrip=symbols"])
            .args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")))
            .args(["-o", &format!("{}/copier", variable("OUT_DIR"))]),
        "the copier did not build",
    )
}

fn digest(path: &Path, hasher: &mut DefaultHasher) -> io::Result<()> {
    if path.is_file() {
        return fs::read(path).map(|content| content.hash(hasher));
    }
    let mut entries = fs::read_dir(path)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    entries.sort();
    entries.iter().try_for_each(|entry| digest(entry, hasher))
}
