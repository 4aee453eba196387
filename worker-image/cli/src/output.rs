//! Where rows and errors go.

use std::fs::File;
use std::io::{IsTerminal, Write, stderr, stdout};
use std::sync::Arc;

use anyhow::Result;
use arrow::array::{ArrayRef, RecordBatch, StringArray};
use arrow::compute::BatchCoalescer;
use console::Term;
use futures::TryStreamExt;
use indicatif::{HumanCount, ProgressBar};
use tokio::task::spawn_blocking;

use crate::client::{Client, Rows};
use crate::encoding::{Expanded, Format, encode, for_reading, sanitize};
use crate::{Interrupted, programs, progress};

/// Rows are printed in tables of this many, each with its own column widths.
const ROWS_PER_TABLE: usize = 1000;

/// Beside the format, only the shell sets any of this.
#[derive(Default)]
pub struct View {
    pub format: Format,
    /// Present if tables are for a person to read, with visible NULLs.
    pub expanded: Option<Expanded>,
    /// For tables on the terminal. These wait for their last row, and go to a pager if they are long.
    pub max_rows: Option<u64>,
    pub file: Option<File>,
}

pub struct Shown {
    pub rows: u64,
    /// If not, the query was stopped.
    pub is_whole: bool,
    /// Before any pager.
    pub ended: std::time::Instant,
}

impl View {
    pub fn of(format: Format) -> Self {
        Self { format, ..Self::default() }
    }

    /// Its lines and columns, if the rows go there.
    fn terminal(&self) -> Option<(usize, usize)> {
        let (lines, columns) = Term::stdout().size_checked().filter(|_| self.file.is_none())?;
        Some((lines.into(), columns.into()))
    }

    fn limit(&self) -> Option<u64> {
        self.max_rows.filter(|_| self.format == Format::Table && self.terminal().is_some())
    }

    fn text(&self, batch: &RecordBatch, before: u64) -> Result<Vec<u8>> {
        match (self.format, self.expanded) {
            _ if batch.num_columns() == 0 => Ok(Vec::new()),
            (Format::Table, Some(expanded)) => {
                Ok(for_reading(batch, expanded, before, self.terminal().map(|(_, columns)| columns))?.into())
            }
            (format, _) => encode(batch, format, before == 0),
        }
    }
}

/// Prints the rows as they come. Ctrl-C drops the call, which stops the query. `watcher` is a clone of its client.
pub async fn show(rows: impl Future<Output = Result<Rows>>, watcher: Client, view: &View) -> Result<Shown> {
    let progress = progress::line();
    let animate = progress::animate(&progress, watcher);
    let mut printer = Printer { view, progress: &progress, rows: 0, held: Vec::new() };
    let is_whole = tokio::select! {
        biased;
        _ = tokio::signal::ctrl_c() => Err(Interrupted("cancelled").into()),
        () = animate, if stdout().is_terminal() && stderr().is_terminal() => unreachable!("it never ends"),
        is_whole = async { printer.print(rows.await?).await } => is_whole,
    };
    progress.finish_and_clear();
    let shown = Shown { rows: printer.rows, is_whole: is_whole?, ended: std::time::Instant::now() };
    let lines = printer.held.split(|byte| *byte == b'\n').count();
    match view.terminal() {
        Some((height, _)) if lines > height => programs::page(&printer.held)?,
        _ => stdout().write_all(&printer.held)?,
    }
    Ok(shown)
}

struct Printer<'a> {
    view: &'a View,
    progress: &'a ProgressBar,
    rows: u64,
    /// What may go to a pager.
    held: Vec<u8>,
}

impl Printer<'_> {
    /// Whether that was all of the rows.
    async fn print(&mut self, Rows { schema, mut batches }: Rows) -> Result<bool> {
        let mut tables = BatchCoalescer::new(Arc::clone(&schema), ROWS_PER_TABLE);
        let (limit, mut count, mut is_whole) = (self.view.limit().unwrap_or(u64::MAX), 0, true);
        while is_whole && let Some(batch) = batches.try_next().await? {
            let rows = (limit - count).min(batch.num_rows() as u64);
            is_whole = rows == batch.num_rows() as u64;
            match self.view.format {
                _ if rows == 0 => {}
                Format::Table => tables.push_batch(batch.slice(0, rows as usize))?,
                _ => self.write(&batch).await?,
            }
            while let Some(table) = tables.next_completed_batch() {
                self.write(&table).await?;
            }
            count += rows;
            self.progress.set_message(format!("{} rows", HumanCount(count)));
            // Yield, or a stream that is always ready would keep Ctrl-C from being handled.
            tokio::task::yield_now().await;
        }
        tables.finish_buffered_batch()?;
        let last = tables.next_completed_batch().or((count == 0).then(|| RecordBatch::new_empty(schema)));
        if let Some(batch) = last {
            self.write(&batch).await?;
        }
        Ok(is_whole)
    }

    async fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        let text = self.view.text(batch, self.rows)?;
        self.rows += batch.num_rows() as u64;
        if let Some(mut file) = self.view.file.as_ref() {
            file.write_all(&text)?;
        } else if self.view.limit().is_some() {
            self.held.extend(text);
        } else if stdout().is_terminal() {
            self.progress.suspend(|| stdout().write_all(&text))?;
        } else {
            // A pager may stop reading, and Ctrl-C must still work.
            spawn_blocking(move || stdout().write_all(&text)).await??;
        }
        Ok(())
    }
}

/// Prints rows that are already text.
pub fn table<Name: AsRef<str>>(names: &[Name], rows: &[Vec<String>]) -> Result<()> {
    let column =
        |at: usize| Arc::new(StringArray::from_iter_values(rows.iter().map(|row| &row[at]))) as ArrayRef;
    let batch = RecordBatch::try_from_iter(names.iter().enumerate().map(|(at, name)| (name, column(at))))?;
    Ok(stdout().write_all(&encode(&batch, Format::Table, true)?)?)
}

pub fn report(error: &anyhow::Error) {
    eprintln!("error: {}", sanitize(&format!("{error:#}")));
}
