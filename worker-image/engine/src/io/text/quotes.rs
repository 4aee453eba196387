//! What the CSV parser does not tell of a row's quotes.

use std::io::{self, Read};

use super::Options;
use super::dialect::Dialect;

#[derive(Clone, Default)]
pub(super) struct Quotes {
    /// The fields that are `""`.
    pub empty: Vec<usize>,
    /// Whether a quote stands within a value that it does not enclose.
    pub has_stray: bool,
    /// Whether that is so after a quoted value has held `\"`.
    pub may_be_escaped: bool,
}

impl Quotes {
    pub fn of(text: &[u8], dialect: &Dialect, options: &Options) -> Self {
        let mut found = Self::default();
        if !text.contains(&options.quote) {
            return found;
        }
        let ends_row = |byte: u8| options.terminator.map_or(b"\r\n".contains(&byte), |end| end == byte);
        let ends_field = |byte: u8| byte == dialect.delimiter || ends_row(byte);
        let (mut field, mut opened, mut has_backslash, mut at) = (0, None, false, 0);
        while let Some(&byte) = text.get(at) {
            let next = text.get(at + 1).copied();
            let mut is_stray = false;
            match opened {
                Some(start) if byte == options.quote => {
                    has_backslash |= text[at - 1] == b'\\';
                    if options.double_quote && next == Some(byte) {
                        at += 1;
                    } else {
                        (opened, is_stray) = (None, !next.is_none_or(ends_field));
                        found.empty.extend((start + 1 == at && !is_stray).then_some(field));
                    }
                }
                Some(_) if Some(byte) == dialect.escape => at += 1,
                Some(_) => {}
                None if byte == options.quote && (at == 0 || ends_field(text[at - 1])) => opened = Some(at),
                None if byte == dialect.delimiter => field += 1,
                None if ends_row(byte) => (field, has_backslash) = (0, false),
                None => is_stray = byte == options.quote,
            }
            found.has_stray |= is_stray;
            found.may_be_escaped |= is_stray && has_backslash;
            at += 1;
        }
        found.may_be_escaped |= opened.is_some() && has_backslash;
        found
    }
}

/// Keeps what it has read, from the start of the current row.
pub(super) struct RecordingReader<R> {
    input: R,
    kept: Vec<u8>,
    kept_from: u64,
    needed_from: u64,
}

impl<R> RecordingReader<R> {
    pub fn new(input: R) -> Self {
        Self { input, kept: Vec::new(), kept_from: 0, needed_from: 0 }
    }

    /// The bytes from the end of the last row to `end`.
    pub fn row(&mut self, end: u64) -> &[u8] {
        let start = std::mem::replace(&mut self.needed_from, end);
        &self.kept[(start - self.kept_from) as usize..(end - self.kept_from) as usize]
    }
}

impl<R: Read> Read for RecordingReader<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.kept.drain(..(self.needed_from - self.kept_from) as usize);
        self.kept_from = self.needed_from;
        let amount = self.input.read(buffer)?;
        self.kept.extend_from_slice(&buffer[..amount]);
        Ok(amount)
    }
}
