//! The interactive shell.

use std::fs::File;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result, anyhow, bail};
use clap::ValueEnum;
use indicatif::HumanCount;
use querycluster_config::wire::RESENDS_DEFINITIONS;
use rustyline::error::ReadlineError;
use rustyline::history::FileHistory;
use rustyline::{CompletionType, Config, Editor};

use crate::client::Client;
use crate::editor::{SqlHelper, fetch_names};
use crate::encoding::{Expanded, Format, sanitize};
use crate::output::{self, Shown, View};
use crate::session::Session;
use crate::sql::BYTE_ORDER_MARK;
use crate::{programs, script, sql};

const HISTORY_ENTRIES: usize = 5000;
const MAX_ROWS: u64 = 1000;
const HELP: &str = r"End a statement with ; to run it. Tab completes names, and Ctrl-C cancels a query.
  \d          list the tables
  \d TABLE    list a table's columns
  \e          edit the last statement in your editor, and run it
  \i FILE     run the statements in a file
  \o FILE     write rows to a file; \o alone prints them again
  \format F   print rows as table, csv or json
  \x MODE     print each value on a line of its own: on, off or auto; \x alone switches
  \limit N    stop a query once its table has N rows; 0 shows all
  \reset      forget the temporary tables and views that were made here
  \q          leave, as Ctrl-D does";
const LIST_TABLES: &str = "SELECT concat(nullif(table_catalog, 'main') || '.', table_schema) AS table_schema, table_name, \
    table_type FROM information_schema.tables AS t WHERE t.table_schema <> 'information_schema' ORDER BY 1, 2";

struct Shell {
    client: Client,
    editor: Editor<SqlHelper, FileHistory>,
    history: Option<PathBuf>,
    view: View,
    session: Session,
    /// The lines of a statement that has not ended yet.
    unfinished: String,
    /// The SQL that was entered last.
    latest: String,
}

pub async fn run(mut client: Client, name: &str, format: Format) -> Result<()> {
    client.keeps_cookies = true;
    client.add_header(RESENDS_DEFINITIONS.0, RESENDS_DEFINITIONS.1)?;
    // This also finds a wrong token before the first prompt.
    let assistant = SqlHelper { names: fetch_names(&mut client).await? };
    let config = Config::builder().completion_type(CompletionType::List).history_ignore_space(true);
    let mut editor = Editor::with_config(config.max_history_size(HISTORY_ENTRIES)?.build())?;
    editor.set_helper(Some(assistant));
    let history = history_file();
    if let Some(path) = history.as_ref().filter(|path| path.exists()) {
        editor.load_history(path)?;
    }
    eprintln!(r"End a statement with ; to run it. \? helps, and \q leaves.");
    let view = View { format, expanded: Some(Expanded::default()), max_rows: Some(MAX_ROWS), file: None };
    let (session, unfinished, latest) = Default::default();
    let mut shell = Shell { client, editor, history, view, session, unfinished, latest };
    loop {
        let prompt = format!("{name}{}> ", if shell.unfinished.is_empty() { "" } else { "-" });
        let line = match shell.editor.readline(&prompt) {
            Err(ReadlineError::Interrupted) => {
                shell.unfinished.clear();
                continue;
            }
            Err(ReadlineError::Eof) => return Ok(()),
            line => line?,
        };
        let handled = match command(&line, &shell.unfinished) {
            Some("q") => return Ok(()),
            Some(command) => shell.run_command(&line, command).await,
            None => shell.add_sql(&line).await,
        };
        handled.unwrap_or_else(|error| output::report(&error));
    }
}

fn history_file() -> Option<PathBuf> {
    std::env::var_os("QC_HISTORY")
        .map(PathBuf::from)
        .or_else(|| Some(std::env::home_dir()?.join(".qc_history")))
}

/// What follows the backslash, if the line is for the shell and not SQL.
fn command<'a>(line: &'a str, unfinished: &str) -> Option<&'a str> {
    let line = line.trim().trim_end_matches(';');
    match line.to_lowercase().as_str() {
        "exit" | "quit" if unfinished.is_empty() => Some("q"),
        "help" if unfinished.is_empty() => Some("?"),
        // Unless it is within quotes or a comment.
        _ => line.strip_prefix('\\').filter(|_| script::is_complete(&format!("{unfinished};"))),
    }
}

/// As a system's shell would read it.
fn path(typed: &str) -> PathBuf {
    let typed = ['\'', '"']
        .iter()
        .find_map(|quote| typed.strip_prefix(*quote)?.strip_suffix(*quote))
        .unwrap_or(typed);
    match (typed.strip_prefix("~/"), std::env::home_dir()) {
        (Some(rest), Some(home)) => home.join(rest),
        _ => typed.into(),
    }
}

impl Shell {
    fn remember(&mut self, input: &str) -> Result<()> {
        self.editor.add_history_entry(input)?;
        if let Some(Err(error)) = self.history.as_ref().map(|path| self.editor.append_history(path)) {
            eprintln!("The history is not saved: {error}");
            self.history = None;
        }
        Ok(())
    }

    async fn add_sql(&mut self, lines: &str) -> Result<()> {
        self.unfinished += &format!("{}\n", lines.strip_suffix('\n').unwrap_or(lines));
        if !script::is_complete(&self.unfinished) {
            return Ok(());
        }
        let sql = std::mem::take(&mut self.unfinished);
        self.remember(sql.trim_end())?;
        if !sql.trim().is_empty() {
            self.latest.clone_from(&sql);
        }
        self.run_each(&sql).await
    }

    async fn run_command(&mut self, line: &str, command: &str) -> Result<()> {
        self.remember(line)?;
        match command.split_once(' ').map_or((command, ""), |(name, rest)| (name, rest.trim())) {
            ("?", _) => eprintln!("{HELP}"),
            ("reset", "") => self.session.reset(&mut self.client),
            ("d", "") => {
                self.run_each(LIST_TABLES).await?;
                self.learn_tables().await?;
            }
            ("d", table) => self.run_each(&format!("DESCRIBE {table}")).await?,
            ("e", "") => {
                let edited =
                    programs::edit(if self.unfinished.is_empty() { &self.latest } else { &self.unfinished })?;
                self.unfinished.clear();
                self.add_sql(edited.trim_start_matches(BYTE_ORDER_MARK)).await?;
            }
            ("i", "") => bail!(r"\i needs the name of a file"),
            ("i", file) => {
                self.run_each(sql::read_file(&path(file))?.trim_start_matches(BYTE_ORDER_MARK)).await?
            }
            ("o", "") => self.view.file = None,
            ("o", file) => {
                self.view.file =
                    Some(File::create(path(file)).with_context(|| format!("cannot write {file}"))?)
            }
            ("format", name) => {
                self.view.format = Format::from_str(name, true)
                    .map_err(|_| anyhow!("the formats are table, csv and json"))?
            }
            ("x", "") => {
                let was_on = self.view.expanded == Some(Expanded::On);
                self.view.expanded = Some(if was_on { Expanded::Off } else { Expanded::On });
                eprintln!("Expanded rows are {}.", if was_on { "off" } else { "on" });
            }
            ("x", mode) => {
                let mode =
                    Expanded::from_str(mode, true).map_err(|_| anyhow!("the modes are on, off and auto"))?;
                self.view.expanded = Some(mode);
            }
            ("limit", rows) => {
                let rows =
                    rows.parse().map_err(|_| anyhow!(r"\limit needs a number of rows, or 0 for all"))?;
                self.view.max_rows = Some(rows).filter(|rows| *rows > 0);
            }
            _ => bail!(r"unknown command \{command}; \? lists them"),
        }
        Ok(())
    }

    async fn run_each(&mut self, input: &str) -> Result<()> {
        for statement in script::split(input) {
            let start = Instant::now();
            let Shown { rows, is_whole, ended } =
                self.session.run(&mut self.client, &statement, &self.view).await?;
            let (noun, seconds) = (if rows == 1 { "row" } else { "rows" }, (ended - start).as_secs_f64());
            let (first, hint) = if is_whole { ("", "") } else { ("The first ", r"; \limit 0 shows all") };
            eprintln!("{first}{} {noun} in {seconds:.2} s{hint}", HumanCount(rows));
            if statement.defines() {
                self.learn(statement.names().map(|name| sanitize(&name)));
            }
        }
        Ok(())
    }

    async fn learn_tables(&mut self) -> Result<()> {
        let names = fetch_names(&mut self.client).await?;
        self.learn(names);
        Ok(())
    }

    fn learn(&mut self, names: impl IntoIterator<Item = String>) {
        self.editor.helper_mut().expect("it has one").names.extend(names);
    }
}
