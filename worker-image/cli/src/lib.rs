//! `qc`: the QueryCluster client.

mod client;
mod editor;
mod encoding;
mod job_runner;
mod kubernetes;
mod login;
mod output;
mod programs;
mod progress;
mod proxy;
mod queries;
mod run;
mod script;
mod session;
mod shell;
mod sql;
mod status;
mod target;

use std::fmt;
use std::io::{ErrorKind, stdout};
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, FromArgMatches, Parser};

/// As a shell reports a program that SIGINT or SIGPIPE has ended.
const INTERRUPTED: u8 = 130;
const BROKEN_PIPE: u8 = 141;

/// The QueryCluster client.
#[derive(Parser)]
#[command(name = "qc", version)]
enum Command {
    /// Open a SQL shell, or run SQL and print the rows of its last statement.
    Sql(sql::Args),
    /// Submit a QueryJob, and follow it to its end.
    Run(run::Args),
    /// Show a cluster's conditions, workers and merged session.
    Status(status::Args),
    /// List running and recent queries.
    Queries(queries::List),
    /// Cancel a query by its id.
    Cancel(queries::Cancel),
    /// Sign in at the cluster's identity provider. Later commands then use its token.
    Login(login::Args),
    /// Forget the token that `qc login` has got.
    Logout(target::Target),
    /// Print the token that `qc login` has got, for another client to use as its password.
    Token(target::Target),
    /// Print the script that has a shell complete qc's arguments.
    Completions { shell: clap_complete::Shell },
    /// Run a QueryJob. The operator starts this, in the job's pod.
    #[command(hide = true)]
    JobRunner(job_runner::Args),
}

/// The user pressed Ctrl-C.
#[derive(Debug)]
struct Interrupted(&'static str);

impl fmt::Display for Interrupted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0)
    }
}

impl std::error::Error for Interrupted {}

pub fn main(name: &'static str) -> ExitCode {
    let arguments = Command::command().bin_name(name).get_matches();
    let Err(error) = run(Command::from_arg_matches(&arguments).unwrap_or_else(|error| error.exit())) else {
        return ExitCode::SUCCESS;
    };
    if error.downcast_ref::<std::io::Error>().is_some_and(|error| error.kind() == ErrorKind::BrokenPipe) {
        return BROKEN_PIPE.into();
    }
    output::report(&error);
    if error.is::<Interrupted>() { INTERRUPTED.into() } else { ExitCode::FAILURE }
}

fn run(command: Command) -> Result<()> {
    // A thread of its own keeps the connection alive while the shell waits for a line.
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
    let outcome = runtime.block_on(perform(command));
    // After Ctrl-C, a write may still wait for its reader.
    runtime.shutdown_background();
    outcome
}

async fn perform(command: Command) -> Result<()> {
    match command {
        Command::Sql(args) => sql::run(args).await,
        Command::Run(args) => run::run(args).await,
        Command::Status(args) => status::run(args).await,
        Command::Queries(args) => queries::list(args).await,
        Command::Cancel(args) => queries::cancel(args).await,
        Command::Login(args) => login::login(args).await,
        Command::Logout(target) => login::logout(target).await,
        Command::Token(target) => login::token(target).await,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Command::command(), "qc", &mut script);
            Ok(std::io::Write::write_all(&mut stdout(), &script)?)
        }
        Command::JobRunner(args) => job_runner::run(args).await,
    }
}
