//! `querycluster`: the coordinator, the worker, and ways to run both without Kubernetes.
//!
//! The modules are layers, and `docs/architecture.md` gives the order in which they may import each other.

// Proving that the futures are `Send` goes deeper than the default, which crashes incremental builds.
#![recursion_limit = "512"]

mod allocator;
mod commands;
#[cfg(feature = "network")]
mod coordinator;
#[cfg(feature = "network")]
mod distributed;
mod manifests;
#[cfg(feature = "network")]
mod net;
mod process;
#[cfg(feature = "network")]
mod protocols;
#[cfg(feature = "network")]
mod service;

use std::process::ExitCode;

use clap::Parser;

/// Distributed SQL on DataFusion.
#[derive(Parser)]
#[command(version = env!("QC_BUILD"))]
enum Command {
    /// Serve Flight SQL in a pod, for a QueryCluster. The operator starts this.
    #[cfg(feature = "network")]
    Coordinator(commands::coordinator::Args),
    /// Run the tasks that a coordinator sends.
    #[cfg(feature = "network")]
    Worker(commands::worker::Args),
    /// Serve manifests on this machine, with worker processes and no Kubernetes.
    #[cfg(feature = "network")]
    Local(commands::local::Args),
    /// Write out the program that copies a plugin from its image. The operator starts this.
    #[cfg(feature = "network")]
    StageCopier(commands::stage_copier::Args),
    /// Run SQL in this process, and print the result.
    Exec(commands::exec::Args),
    #[command(hide = true)]
    TryPlugin(commands::try_plugin::Args),
    #[cfg(not(feature = "network"))]
    #[command(external_subcommand)]
    Other(Vec<String>),
}

fn main() -> ExitCode {
    process::exit_unless_cpu_fits();
    run()
}

/// Apart from `main`, so that none of it runs before the CPU is checked.
#[inline(never)]
fn run() -> ExitCode {
    let command = Command::parse();
    process::log_to_stderr();
    process::allow_many_open_files();
    let outcome = match command {
        #[cfg(feature = "network")]
        Command::Coordinator(args) => commands::coordinator::run(args),
        #[cfg(feature = "network")]
        Command::Worker(args) => commands::worker::run(args),
        #[cfg(feature = "network")]
        Command::Local(args) => commands::local::run(args),
        #[cfg(feature = "network")]
        Command::StageCopier(args) => commands::stage_copier::run(args),
        Command::Exec(args) => commands::exec::run(args),
        Command::TryPlugin(args) => commands::try_plugin::run(args),
        #[cfg(not(feature = "network"))]
        Command::Other(words) => {
            Err(anyhow::anyhow!("this build has no networking, so it has `exec` but no `{}`", words[0]))
        }
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
