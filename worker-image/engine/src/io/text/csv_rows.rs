//! The header and rows of a CSV file.

use std::collections::VecDeque;
use std::io::{BufRead, Cursor, Read};
use std::ops::Range;
use std::sync::Arc;

use csv::{ErrorKind, StringRecord};

use super::ambiguity::{TITLE_HINT, ambiguity_in};
use super::dialect::Dialect;
use super::file::{HEAD_BYTES, Text};
use super::quotes::{Quotes, RecordingReader};
use super::{Options, ReadResult, TextFile};

/// A sentinel row, appended to the file. The parser lets an unclosed quote swallow the rest of a file; a
/// missing sentinel reveals that.
const END: &str = "\0end\0";
const SNIFF_ROWS: usize = 10;
pub(super) const ENCODING_HINT: &str = "it is not UTF-8 text; set the option encoding (such as windows-1252) or, \
    if it is compressed, compression";

pub(super) struct Rows {
    /// Without a header: `column_1`, `column_2` and so on.
    pub names: Vec<String>,
    /// The fields of the last row that are the empty text, rather than NULL.
    pub empty_texts: Vec<usize>,
    reader: csv::Reader<RecordingReader<Box<dyn Read + Send>>>,
    dialect: Dialect,
    /// Not if the file quotes whatever it holds, its header too.
    quotes_mean_text: bool,
    ahead: VecDeque<(StringRecord, Vec<usize>)>,
    start: u64,
    ended: bool,
    options: Arc<Options>,
}

impl Rows {
    /// `range` starts at the start of a row.
    pub fn open(file: &TextFile, range: Range<u64>, options: &Arc<Options>) -> ReadResult<Self> {
        let mut text = file.text(file.whole(), options)?;
        for _ in 0..options.skip_rows.unwrap_or(0) {
            if !skip_line(&mut text, options.terminator)? {
                break;
            }
        }
        let (mut head, newline) = (Vec::new(), options.terminator.unwrap_or(b'\n'));
        // Less than the first request brings, so that a reader of another range makes no second one.
        let is_cut = text.by_ref().take(HEAD_BYTES - 1).read_to_end(&mut head)? as u64 == HEAD_BYTES - 1;
        let last_line = head.iter().rposition(|byte| [newline, b'\r'].contains(byte)).filter(|_| is_cut);
        let delimiter = if file.kind().tab_separated { b'\t' } else { b',' };
        let dialect = Dialect::of(&head[..last_line.unwrap_or(head.len())], delimiter, options);
        let (head, end) =
            (head.split_off(dialect.preamble), Cursor::new([&[newline], END.as_bytes()].concat()));
        let quotes_header = head.trim_ascii_start().starts_with(&[options.quote]);
        let reader = |text: Box<dyn Read + Send>| {
            dialect.reader(options).from_reader(RecordingReader::new(Box::new(text.chain(end.clone())) as _))
        };
        let text: Box<dyn Read + Send> = match range.start == 0 && range != file.whole() {
            // Only a file that starts with its header is cut.
            true => Box::new(file.text(range.clone(), options)?),
            false => Box::new(Cursor::new(head).chain(text)),
        };
        let mut rows = Self {
            names: Vec::new(),
            empty_texts: Vec::new(),
            reader: reader(text),
            dialect,
            quotes_mean_text: !(quotes_header && options.has_header()),
            ahead: VecDeque::new(),
            start: 0,
            ended: false,
            options: Arc::clone(options),
        };
        rows.read_header()?;
        if range.start > 0 {
            rows.reader = reader(Box::new(file.text(range.clone(), options)?));
            (rows.start, rows.ended, rows.ahead) = (range.start, false, VecDeque::new());
        }
        Ok(rows)
    }

    /// Whether the file may be cut at any line after its head, given that no value holds a newline.
    pub fn can_cut(file: &TextFile, options: &Arc<Options>) -> ReadResult<bool> {
        let plain =
            options.terminator.is_none() && options.skip_rows.unwrap_or(0) == 0 && file.is_plain(options)?;
        let starts_with_header =
            |rows: Self| rows.dialect.preamble == 0 && rows.bytes_read() < HEAD_BYTES / 2;
        Ok(plain && starts_with_header(Self::open(file, file.whole(), options)?))
    }

    pub fn bytes_read(&self) -> u64 {
        self.reader.position().byte()
    }

    fn read_header(&mut self) -> ReadResult<()> {
        let mut row = StringRecord::new();
        while self.ahead.len() < SNIFF_ROWS && self.read(&mut row)? {
            if !self.ahead.is_empty() || !is_blank(&row) {
                self.ahead.push_back((row.clone(), self.empty_texts.clone()));
            }
        }
        let first_rows: Vec<_> = self.ahead.iter().map(|(row, _)| row.clone()).collect();
        if let Some(why) = ambiguity_in(&first_rows, &self.dialect, &self.options) {
            return Err(why.into());
        }
        let header = match self.options.has_header() {
            true => self.ahead.pop_front().unwrap_or_default().0,
            false => first_rows.first().into_iter().flatten().map(|_| "").collect(),
        };
        let needs_quotes = |name: &str| {
            name.bytes().any(|byte| [self.dialect.delimiter, self.options.quote, b'\n'].contains(&byte))
        };
        self.quotes_mean_text |= header.get(0).is_some_and(needs_quotes);
        for (name, position) in header.iter().map(str::trim).zip(1..) {
            let mut name = if name.is_empty() { format!("column_{position}") } else { name.to_owned() };
            while self.names.contains(&name) {
                name += &format!("_{position}");
            }
            self.names.push(name);
        }
        Ok(())
    }

    /// False at the end. The row may be shorter than the header only with `truncated_rows`.
    pub fn next(&mut self, row: &mut StringRecord) -> ReadResult<bool> {
        loop {
            match self.ahead.pop_front() {
                Some(ahead) => (*row, self.empty_texts) = ahead,
                None if self.read(row)? => {}
                None => return Ok(false),
            }
            let width = self.names.len();
            // A row must hold something, so a lone NULL is written as "" too, unless NULL has a name.
            if !self.quotes_mean_text || (width == 1 && self.options.null_regex.is_none()) {
                self.empty_texts.clear();
            }
            if width > 1 && is_blank(row) {
                continue;
            }
            let hint = if row.len() < width && !self.options.truncated_rows {
                "if rows may be short, set the option truncated_rows".to_owned()
            } else if row.len() > width && row.iter().skip(width).any(|extra| !extra.is_empty()) {
                format!(
                    "{TITLE_HINT}; a number with a decimal comma needs quotes or another delimiter, and decimal_separator"
                )
            } else {
                return Ok(true);
            };
            let place = self.place(row.position());
            return Err(
                format!("{place} has {} fields, but the first row has {width}; {hint}", row.len()).into()
            );
        }
    }

    fn read(&mut self, row: &mut StringRecord) -> ReadResult<bool> {
        if self.ended {
            return Ok(false);
        }
        self.reader.read_record(row).map_err(|error| match error.kind() {
            ErrorKind::Utf8 { pos, .. } => format!("in {}, {ENCODING_HINT}", self.place(pos.as_ref())),
            _ => error.to_string(),
        })?;
        self.ended = row.len() == 1 && &row[0] == END;
        let end = self.reader.position().byte();
        let quotes = Quotes::of(self.reader.get_mut().row(end), &self.dialect, &self.options);
        if quotes.may_be_escaped && self.dialect.escape.is_none() {
            let place = self.place(row.position());
            return Err(format!(r#"{place} has \" within quotes; set the option escape to '\' if that stands for a quote, or else to '"'"#).into());
        }
        self.empty_texts = quotes.empty;
        if !self.ended && (row.is_empty() || row.as_slice().ends_with(END)) {
            let place = self.place(row.position());
            return Err(format!(
                "a quote in {place} is never closed; if it is part of a value, set the option quote or escape"
            )
            .into());
        }
        if !self.ended && self.start == 0 && self.names.is_empty() && row.as_slice().contains('\0') {
            return Err(ENCODING_HINT.into());
        }
        Ok(!self.ended)
    }

    fn place(&self, position: Option<&csv::Position>) -> String {
        let (record, byte) = position.map_or((0, 0), |position| (position.record(), position.byte()));
        match self.start {
            0 => format!("row {}", record + 1),
            start => format!("the row at byte {}", start + byte),
        }
    }
}

fn is_blank(row: &StringRecord) -> bool {
    row.len() == 1 && row[0].trim().is_empty()
}

/// Skips past the next line ending, of whichever kind. False at the end.
fn skip_line(text: &mut Text, terminator: Option<u8>) -> std::io::Result<bool> {
    let ends_line = |byte: &u8| terminator.map_or(b"\r\n".contains(byte), |end| end == *byte);
    let Some(end) = text.bytes().find(|byte| byte.as_ref().map_or(true, ends_line)).transpose()? else {
        return Ok(false);
    };
    if terminator.is_none() && end == b'\r' && text.fill_buf()?.starts_with(b"\n") {
        text.consume(1);
    }
    Ok(true)
}
