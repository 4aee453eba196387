//! Rows and errors, as the user sees them.

use std::collections::HashSet;
use std::io::{IsTerminal, Write, stderr, stdout};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use arrow::array::{ArrayRef, RecordBatch, StringArray};
use arrow::compute::BatchCoalescer;
use arrow::datatypes::DataType;
use arrow::util::display::{ArrayFormatter, FormatOptions};
use arrow::util::pretty::pretty_format_batches;
use arrow::{csv, json};
use futures::TryStreamExt;
use indicatif::{HumanCount, ProgressBar, ProgressDrawTarget, ProgressStyle};
use tokio::task::spawn_blocking;
use tokio::time::{Instant, interval_at};

use crate::Interrupted;
use crate::client::Rows;

/// Rows are printed in tables of this many, each with its own column widths.
const ROWS_PER_TABLE: usize = 1000;
const PROGRESS_DELAY: Duration = Duration::from_millis(500);
const PROGRESS_INTERVAL: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Table,
    Csv,
    /// One object a line
    Json,
}

/// Prints the rows as they come, and returns their number. Ctrl-C drops the call, which stops the query.
pub async fn show(rows: impl Future<Output = Result<Rows>>, format: Format) -> Result<u64> {
    let style = ProgressStyle::with_template("{spinner} {elapsed}, {msg}. Ctrl-C cancels.")?;
    let progress = ProgressBar::hidden().with_style(style).with_message("no rows yet");
    let animate = async {
        let mut ticks = interval_at(Instant::now() + PROGRESS_DELAY, PROGRESS_INTERVAL);
        ticks.tick().await;
        progress.set_draw_target(ProgressDrawTarget::stderr());
        loop {
            progress.tick();
            ticks.tick().await;
        }
    };
    let outcome = tokio::select! {
        biased;
        _ = tokio::signal::ctrl_c() => Err(Interrupted("cancelled").into()),
        () = animate, if stdout().is_terminal() && stderr().is_terminal() => unreachable!("it never ends"),
        count = async { print(rows.await?, format, &progress).await } => count,
    };
    progress.finish_and_clear();
    outcome
}

async fn print(Rows { schema, mut batches }: Rows, format: Format, progress: &ProgressBar) -> Result<u64> {
    let write = async |batch: &RecordBatch, is_first: bool| -> Result<()> {
        let text = if batch.num_columns() == 0 { Vec::new() } else { encode(batch, format, is_first)? };
        if stdout().is_terminal() {
            return Ok(progress.suspend(|| stdout().write_all(&text))?);
        }
        // A pager may stop reading, and Ctrl-C must still work.
        Ok(spawn_blocking(move || stdout().write_all(&text)).await??)
    };
    let (mut tables, mut count) = (BatchCoalescer::new(Arc::clone(&schema), ROWS_PER_TABLE), 0);
    while let Some(batch) = batches.try_next().await? {
        let rows = batch.num_rows() as u64;
        match format {
            _ if rows == 0 => {}
            Format::Table => tables.push_batch(batch)?,
            _ => write(&batch, count == 0).await?,
        }
        while let Some(table) = tables.next_completed_batch() {
            write(&table, true).await?;
        }
        count += rows;
        progress.set_message(format!("{} rows", HumanCount(count)));
        // Yield, or a stream that is always ready would keep Ctrl-C from being handled.
        tokio::task::yield_now().await;
    }
    tables.finish_buffered_batch()?;
    let last = tables.next_completed_batch().or((count == 0).then(|| RecordBatch::new_empty(schema)));
    if let Some(batch) = last {
        write(&batch, true).await?;
    }
    Ok(count)
}

fn encode(batch: &RecordBatch, format: Format, with_header: bool) -> Result<Vec<u8>> {
    let mut text = Vec::new();
    match format {
        Format::Table => {
            writeln!(text, "{}", sanitize(&pretty_format_batches(&[as_text(batch, |_| true)?])?.to_string()))?
        }
        // CSV has no lists or structs.
        Format::Csv => csv::WriterBuilder::new()
            .with_header(with_header)
            .build(&mut text)
            .write(&as_text(batch, DataType::is_nested)?)?,
        Format::Json => {
            let (fields, mut names) = (batch.schema_ref().fields(), HashSet::new());
            if let Some(field) = fields.iter().find(|field| !names.insert(field.name())) {
                bail!(
                    "two columns are named {:?}, and a JSON object can hold only one; use AS",
                    field.name()
                );
            }
            // Only for its error, which the JSON writer would print as a value.
            as_text(batch, |kind| kind.is_temporal() || kind.is_nested())?;
            let writer = json::WriterBuilder::new().with_explicit_nulls(true);
            writer.build::<_, json::writer::LineDelimited>(&mut text).write(batch)?;
        }
    }
    Ok(text)
}

/// Arrow's own printing would put an error in the place of a value that it cannot write.
fn as_text(batch: &RecordBatch, is_meant: fn(&DataType) -> bool) -> Result<RecordBatch> {
    let convert = |column: &ArrayRef| -> Result<ArrayRef> {
        let formatter = ArrayFormatter::try_new(column, &FormatOptions::new().with_display_error(false))?;
        let value = |row| column.is_valid(row).then(|| formatter.value(row).try_to_string()).transpose();
        Ok(Arc::new((0..column.len()).map(value).collect::<Result<StringArray, _>>()?))
    };
    let columns = batch.schema_ref().fields().iter().zip(batch.columns()).map(|(field, column)| {
        Ok((field.name(), if is_meant(field.data_type()) { convert(column)? } else { Arc::clone(column) }))
    });
    Ok(RecordBatch::try_from_iter(columns.collect::<Result<Vec<_>>>()?)?)
}

/// Prints rows that are already text.
pub fn table<Name: AsRef<str>>(names: &[Name], rows: &[Vec<String>]) -> Result<()> {
    let column =
        |at: usize| Arc::new(StringArray::from_iter_values(rows.iter().map(|row| &row[at]))) as ArrayRef;
    let batch = RecordBatch::try_from_iter(names.iter().enumerate().map(|(at, name)| (name, column(at))))?;
    Ok(stdout().write_all(&encode(&batch, Format::Table, true)?)?)
}

/// Replaces control characters, which a terminal would interpret.
pub fn sanitize(text: &str) -> String {
    text.replace(|letter: char| letter.is_control() && !"\n\t".contains(letter), "\u{fffd}")
}

pub fn report(error: &anyhow::Error) {
    eprintln!("error: {}", sanitize(&format!("{error:#}")));
}
