//! The header and rows of a CSV file.

use std::collections::VecDeque;
use std::io::{BufRead, Chain, Cursor, Read};
use std::ops::Range;
use std::sync::Arc;

use csv::{ErrorKind, ReaderBuilder, StringRecord, Terminator};

use super::doubts::{TITLE_HINT, doubt};
use super::file::{HEAD_BYTES, Text};
use super::{Fallible, Options, TextFile};

/// A row that is added after the file. The parser lets a quote that is never closed swallow the rest
/// of a file, and then this does not come out.
const END: &str = "\0end\0";
const ROWS_TO_JUDGE: usize = 10;
pub(super) const ENCODING_HINT: &str = "it is not UTF-8 text; set the option encoding (such as windows-1252) or, \
    if it is compressed, compression";

pub(super) struct Rows {
    /// Without a header: `column_1`, `column_2` and so on.
    pub names: Vec<String>,
    reader: csv::Reader<Chain<Text, Cursor<Vec<u8>>>>,
    ahead: VecDeque<StringRecord>,
    start: u64,
    ended: bool,
    options: Arc<Options>,
}

impl Rows {
    /// `range` starts at the start of a row.
    pub fn open(file: &TextFile, range: Range<u64>, options: &Arc<Options>) -> Fallible<Self> {
        let delimiter = options.delimiter.unwrap_or(if file.kind().tab_separated { b'\t' } else { b',' });
        let mut text = file.text(range.clone(), options)?;
        let newline = options.terminator.unwrap_or(b'\n');
        for _ in 0..options.skip_rows.filter(|_| range.start == 0).unwrap_or(0) {
            if !skip_line(&mut text, options.terminator)? {
                break;
            }
        }
        let reader = ReaderBuilder::new()
            .has_headers(false)
            .flexible(true)
            .delimiter(delimiter)
            .quote(options.quote)
            .double_quote(options.double_quote)
            .escape(options.escape)
            .comment(options.comment)
            .terminator(options.terminator.map_or(Terminator::CRLF, Terminator::Any))
            .from_reader(text.chain(Cursor::new([&[newline], END.as_bytes()].concat())));
        let options = Arc::clone(options);
        let mut rows = Self {
            names: Vec::new(),
            reader,
            ahead: VecDeque::new(),
            start: range.start,
            ended: false,
            options,
        };
        if range.start == 0 {
            rows.read_header(delimiter)?;
        } else {
            rows.names = Self::open(file, file.whole(), &rows.options)?.names;
        }
        Ok(rows)
    }

    /// Whether the file may be cut at any line after its head, given that no value holds a newline.
    pub fn can_cut(file: &TextFile, options: &Arc<Options>) -> Fallible<bool> {
        let plain =
            options.terminator.is_none() && options.skip_rows.unwrap_or(0) == 0 && file.is_plain(options)?;
        Ok(plain && Self::open(file, file.whole(), options)?.bytes_read() < HEAD_BYTES / 2)
    }

    pub fn bytes_read(&self) -> u64 {
        self.reader.position().byte()
    }

    fn read_header(&mut self, delimiter: u8) -> Fallible<()> {
        let mut row = StringRecord::new();
        while self.ahead.len() < ROWS_TO_JUDGE && self.read(&mut row)? {
            if !self.ahead.is_empty() || !is_blank(&row) {
                self.ahead.push_back(row.clone());
            }
        }
        if let Some(doubt) = doubt(self.ahead.make_contiguous(), delimiter.into(), &self.options) {
            return Err(doubt.into());
        }
        let header = match self.options.has_header() {
            true => self.ahead.pop_front().unwrap_or_default(),
            false => self.ahead.front().into_iter().flatten().map(|_| "").collect(),
        };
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
    pub fn next(&mut self, row: &mut StringRecord) -> Fallible<bool> {
        loop {
            match self.ahead.pop_front() {
                Some(ahead) => *row = ahead,
                None if self.read(row)? => {}
                None => return Ok(false),
            }
            let width = self.names.len();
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

    fn read(&mut self, row: &mut StringRecord) -> Fallible<bool> {
        if self.ended {
            return Ok(false);
        }
        self.reader.read_record(row).map_err(|error| match error.kind() {
            ErrorKind::Utf8 { pos, .. } => format!("in {}, {ENCODING_HINT}", self.place(pos.as_ref())),
            _ => error.to_string(),
        })?;
        self.ended = row.len() == 1 && &row[0] == END;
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
