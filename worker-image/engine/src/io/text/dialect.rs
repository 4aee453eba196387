//! Infers unset CSV options from the start of a file. It departs from the default dialect only if that one is
//! doubtful and exactly one alternative fits.

use csv::{ReaderBuilder, StringRecord, Terminator};
use csv_nose::Sniffer;

use super::Options;
use super::ambiguity::{SEPARATORS, ambiguity_in};
use super::quotes::Quotes;
use super::values::is_word;

const SNIFF_ROWS: usize = 40;
const MAX_TITLE_ROWS: usize = 20;

#[derive(Clone, Copy)]
pub(super) struct Dialect {
    pub delimiter: u8,
    pub escape: Option<u8>,
    /// The bytes above the header.
    pub preamble: usize,
    /// Whether the delimiter was given or detected, rather than assumed.
    pub is_delimiter_known: bool,
}

impl Dialect {
    /// `head` holds whole lines.
    pub fn of(head: &[u8], default_delimiter: u8, options: &Options) -> Self {
        let delimiter = options.delimiter.unwrap_or(default_delimiter);
        let mut plain = Self {
            delimiter,
            escape: options.escape,
            preamble: 0,
            is_delimiter_known: options.delimiter.is_some(),
        };
        // Excel's way of naming the delimiter.
        if let [b's' | b'S', b'e' | b'E', b'p' | b'P', b'=', named, end @ (b'\r' | b'\n'), rest @ ..] = head {
            let preamble = head.len() - rest.len() + usize::from(*end == b'\r' && rest.starts_with(b"\n"));
            plain = Self {
                delimiter: options.delimiter.unwrap_or(*named),
                preamble,
                is_delimiter_known: true,
                ..plain
            };
        }
        let plain = plain.with_escape(head, options);
        let rows = plain.rows(head, options);
        let is_even = rows
            .iter()
            .all(|row| row.len() <= rows[0].len() || row.iter().skip(rows[0].len()).all(str::is_empty));
        if is_even && ambiguity_in(&rows, &plain, options).is_none() {
            return plain;
        }
        let delimiters = if plain.is_delimiter_known { &[plain.delimiter][..] } else { &SEPARATORS };
        let reading = |delimiter: &u8| {
            Self { delimiter: *delimiter, is_delimiter_known: true, ..plain }
                .with_escape(head, options)
                .find_table(head, options)
        };
        let mut fitting: Vec<_> = delimiters.iter().filter_map(reading).collect();
        fitting.sort_by_key(|(_, width)| std::cmp::Reverse(*width));
        let is_sniffed = |widest: &Self| {
            Sniffer::new()
                .sniff_bytes(&head[widest.preamble..])
                .is_ok_and(|found| found.dialect.delimiter == widest.delimiter)
        };
        match fitting[..] {
            [(only, _)] => only,
            [(widest, most), (_, fewer), ..] if most > fewer && is_sniffed(&widest) => widest,
            _ => plain,
        }
    }

    pub fn reader(&self, options: &Options) -> ReaderBuilder {
        let mut builder = ReaderBuilder::new();
        builder
            .has_headers(false)
            .flexible(true)
            .delimiter(self.delimiter)
            .quote(options.quote)
            .double_quote(options.double_quote)
            .escape(self.escape)
            .comment(options.comment)
            .terminator(options.terminator.map_or(Terminator::CRLF, Terminator::Any));
        builder
    }

    /// Spark writes a quote within a value as `\"`.
    fn with_escape(self, head: &[u8], options: &Options) -> Self {
        let (text, escaped) = (&head[self.preamble..], Self { escape: Some(b'\\'), ..self });
        let needs_it = options.escape.is_none() && Quotes::of(text, &self, options).may_be_escaped;
        if needs_it && !Quotes::of(text, &escaped, options).has_stray { escaped } else { self }
    }

    fn rows(&self, head: &[u8], options: &Options) -> Vec<StringRecord> {
        let rows =
            self.reader(options).from_reader(&head[self.preamble..]).into_records().map_while(Result::ok);
        rows.filter(|row| row.len() > 1 || !row[0].trim().is_empty()).take(SNIFF_ROWS).collect()
    }

    /// The dialect that starts at the first row from which the text is a table, and its number of columns.
    fn find_table(self, head: &[u8], options: &Options) -> Option<(Self, usize)> {
        let rows = self.rows(head, options);
        let most_titles =
            if options.has_header() && options.skip_rows.is_none() { MAX_TITLE_ROWS } else { 0 };
        (0..rows.len().min(most_titles + 1)).find_map(|first| {
            let (titles, table) = rows.split_at(first);
            let (header, width) = (&table[0], table[0].len());
            let start = self.preamble + header.position()?.byte() as usize;
            let is_even =
                table.iter().all(|row| row.len() == width || (options.truncated_rows && row.len() < width));
            let is_header = first == 0 || is_under_title(titles, table, &head[start.saturating_sub(1)..]);
            (width > 1 && is_even && is_header && ambiguity_in(table, &self, options).is_none())
                .then_some((Self { preamble: if first == 0 { self.preamble } else { start }, ..self }, width))
        })
    }
}

/// `text` starts with the last byte of the titles.
fn is_under_title(titles: &[StringRecord], table: &[StringRecord], text: &[u8]) -> bool {
    let (header, data) = (&table[0], &table[1..]);
    let is_padded =
        |title: &StringRecord| title.len() == header.len() && title.iter().skip(1).all(str::is_empty);
    let is_typed = |at: usize| {
        let mut values =
            data.iter().filter_map(|row| row.get(at)).filter(|value| !value.is_empty()).peekable();
        values.peek().is_some() && values.all(|value| !is_word(value) || !value.contains(char::is_alphabetic))
    };
    let follows_blank_line = [&b"\n\n"[..], b"\r\n\r\n"].iter().any(|ends| text.starts_with(ends));
    // Otherwise it may be a header with too few names.
    let is_prose = |title: &StringRecord| title.iter().skip(1).all(|part| part.starts_with(' '));
    let heads_types = titles.iter().all(is_prose)
        && !header.iter().any(|name| name.starts_with(' '))
        && (0..header.len()).any(is_typed);
    header.iter().all(|name| !name.is_empty() && name.contains(char::is_alphabetic) && is_word(name))
        && titles.iter().all(|title| title.len() < header.len() || is_padded(title))
        && (follows_blank_line || titles.iter().all(is_padded) || heads_types)
}
