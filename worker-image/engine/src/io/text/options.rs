//! A table's `options`, for CSV and JSON.

use std::collections::BTreeMap;
use std::error::Error;

use datafusion::arrow::datatypes::{DataType, Field};
use datafusion::common::{Result, plan_err};
use datafusion::datasource::file_format::file_compression_type::FileCompressionType;
use encoding_rs::Encoding;
use querycluster_config::{Format, did_you_mean};
use regex::Regex;

use super::dates;
use crate::common::options::ByteSize;

const COMMON: [&str; 4] = ["compression", "date_format", "encoding", "infer_bytes"];
const JSON: [&str; 1] = ["newline_delimited"];
const CSV: [&str; 12] = [
    "comment",
    "decimal_separator",
    "delimiter",
    "double_quote",
    "escape",
    "has_header",
    "newlines_in_values",
    "null_regex",
    "quote",
    "skip_rows",
    "terminator",
    "truncated_rows",
];

/// `None` means unset. Setting the default explicitly is different: it resolves an ambiguity.
#[derive(Debug)]
pub(crate) struct Options {
    pub format: Format,
    pub columns_are_declared: bool,
    pub compression: Option<FileCompressionType>,
    /// As chrono's pattern.
    pub date_format: Option<String>,
    /// The format that each column's dates were found to have.
    pub date_columns: BTreeMap<String, String>,
    pub encoding: Option<&'static Encoding>,
    pub infer_bytes: u64,
    pub comment: Option<u8>,
    pub decimal_separator: Option<u8>,
    pub delimiter: Option<u8>,
    pub double_quote: bool,
    pub escape: Option<u8>,
    pub has_header: Option<bool>,
    pub newlines_in_values: Option<bool>,
    pub null_regex: Option<Regex>,
    pub quote: u8,
    pub skip_rows: Option<usize>,
    pub terminator: Option<u8>,
    pub truncated_rows: bool,
}

type Parsed<T> = Result<T, Box<dyn Error>>;

impl Options {
    pub fn parse(
        format: Format,
        given: &BTreeMap<String, String>,
        columns_are_declared: bool,
    ) -> Result<Self> {
        let known = [&COMMON[..], if format == Format::Json { &JSON } else { &CSV }].concat();
        if let Some(name) = given.keys().find(|name| !known.contains(&name.as_str())) {
            return plan_err!("unknown option {name:?}{}", did_you_mean(name, known));
        }
        // A file's first character tells this. It is accepted because DataFusion asks for it.
        option(given, "newline_delimited", boolean)?;
        Ok(Self {
            format,
            columns_are_declared,
            compression: option(given, "compression", |text| {
                text.parse().or(Err("expected gzip, zstd, bzip2, xz or uncompressed".into()))
            })?,
            date_format: option(given, "date_format", |text| Ok(dates::pattern(text)?))?,
            date_columns: BTreeMap::new(),
            encoding: option(given, "encoding", |text| {
                Encoding::for_label_no_replacement(text.as_bytes())
                    .ok_or("expected a name such as windows-1252, latin1 or utf-16le".into())
            })?,
            infer_bytes: option(given, "infer_bytes", |text| Ok(text.parse::<ByteSize>()?.0))?
                .unwrap_or(128 << 20),
            comment: option(given, "comment", character)?,
            decimal_separator: option(given, "decimal_separator", |text| match text {
                "." | "," => character(text),
                _ => Err("expected '.' or ','".into()),
            })?,
            delimiter: option(given, "delimiter", character)?,
            double_quote: option(given, "double_quote", boolean)?.unwrap_or(true),
            escape: option(given, "escape", character)?,
            has_header: option(given, "has_header", boolean)?,
            newlines_in_values: option(given, "newlines_in_values", boolean)?,
            null_regex: option(given, "null_regex", |text| Ok(Regex::new(&format!("^(?:{text})$"))?))?,
            quote: option(given, "quote", character)?.unwrap_or(b'"'),
            skip_rows: option(given, "skip_rows", |text| Ok(text.parse()?))?,
            terminator: option(given, "terminator", character)?,
            truncated_rows: option(given, "truncated_rows", boolean)?.unwrap_or(false),
        })
    }

    pub(super) fn has_header(&self) -> bool {
        self.has_header.unwrap_or(true)
    }

    pub(super) fn date_format_of(&self, field: &Field) -> Option<&str> {
        let is_date = matches!(field.data_type(), DataType::Date32 | DataType::Timestamp(..));
        self.date_columns
            .get(field.name())
            .or(self.date_format.as_ref())
            .map(String::as_str)
            .filter(|_| is_date)
    }

    pub(super) fn has_decimal_comma(&self) -> bool {
        self.decimal_separator == Some(b',')
    }

    pub(super) fn is_null(&self, value: &str) -> bool {
        value.is_empty() || self.null_regex.as_ref().is_some_and(|null| null.is_match(value))
    }
}

fn option<T>(
    given: &BTreeMap<String, String>,
    name: &str,
    parse: impl Fn(&str) -> Parsed<T>,
) -> Result<Option<T>> {
    let parse =
        |text: &String| parse(text).or_else(|why| plan_err!("option {name:?} cannot be {text:?}: {why}"));
    given.get(name).map(parse).transpose()
}

fn boolean(text: &str) -> Parsed<bool> {
    Ok(text.to_ascii_lowercase().parse()?)
}

fn character(text: &str) -> Parsed<u8> {
    match text.as_bytes() {
        [byte] => Ok(*byte),
        // As it arrives from single quotes, in YAML and in SQL.
        br"\t" => Ok(b'\t'),
        br"\n" => Ok(b'\n'),
        br"\r" => Ok(b'\r'),
        _ => Err("expected one ASCII character".into()),
    }
}
