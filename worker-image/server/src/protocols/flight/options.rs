//! Flight's session options, which are `SET` and `RESET` by another name. arrow-flight lacks their messages.

use std::collections::BTreeMap;

use bytes::Bytes;
use prost::{Message, Oneof};
use querycluster_config::{DEFAULT_CATALOG, DEFAULT_SCHEMA};
use querycluster_engine::Overrides;
use tonic::Status;

use super::call::Call;
use super::status;

pub(super) const SET: &str = "SetSessionOptions";
pub(super) const GET: &str = "GetSessionOptions";
pub(super) const CLOSE: &str = "CloseSession";
/// The two names that drivers use on their own.
const CATALOG: &str = "catalog";
const SCHEMA: &str = "schema";
const CATALOG_SETTING: &str = "datafusion.catalog.default_catalog";
const SCHEMA_SETTING: &str = "datafusion.catalog.default_schema";
const CLOSED: i32 = 1;

/// The request to set them, and the answer to getting them.
#[derive(Message)]
struct Options {
    #[prost(btree_map = "string, message", tag = "1")]
    by_name: BTreeMap<String, OptionValue>,
}

#[derive(Clone, PartialEq, Message)]
struct OptionValue {
    /// Absent: reset it.
    #[prost(oneof = "Value", tags = "1, 2, 3, 4, 5")]
    value: Option<Value>,
}

#[derive(Clone, PartialEq, Oneof)]
enum Value {
    #[prost(string, tag = "1")]
    Text(String),
    #[prost(bool, tag = "2")]
    Flag(bool),
    #[prost(sfixed64, tag = "3")]
    Whole(i64),
    #[prost(double, tag = "4")]
    Real(f64),
    #[prost(message, tag = "5")]
    List(StringList),
}

#[derive(Clone, PartialEq, Message)]
struct StringList {
    #[prost(string, repeated, tag = "1")]
    values: Vec<String>,
}

#[derive(Message)]
struct Closed {
    #[prost(int32, tag = "1")]
    status: i32,
}

impl Value {
    fn into_text(self) -> String {
        match self {
            Self::Text(text) => text,
            Self::Flag(flag) => flag.to_string(),
            Self::Whole(number) => number.to_string(),
            Self::Real(number) => number.to_string(),
            Self::List(StringList { values }) => values.join(","),
        }
    }
}

/// An invalid option fails the whole call, since the protocol's per-option result cannot carry a message.
pub(super) fn set(call: &mut Call, request: Bytes) -> Result<Vec<u8>, Status> {
    let options = Options::decode(request)
        .map_err(|_| Status::invalid_argument("expected a SetSessionOptionsRequest"))?;
    let mut changes = Vec::new();
    for (name, OptionValue { value }) in options.by_name {
        let value = value.map(Value::into_text);
        match name.as_str() {
            CATALOG => changes.push((CATALOG_SETTING.to_owned(), value)),
            SCHEMA => changes.push((SCHEMA_SETTING.to_owned(), value)),
            _ => changes.push((name, value)),
        }
    }
    // An extension's settings can be set only once it is active.
    changes.sort_by_key(|(name, _)| name != "qc.extensions");
    let overrides = call.context.overrides_after(changes).map_err(status)?;
    call.keep_overrides(&overrides, overrides != Overrides::default())?;
    Ok(Vec::new())
}

pub(super) fn get(call: &Call) -> Result<Vec<u8>, Status> {
    let mut settings = call.context.session().map_err(status)?.to_layer().settings;
    let schema = settings.get(SCHEMA_SETTING).map_or(DEFAULT_SCHEMA, String::as_str).to_owned();
    let catalog = settings.get(CATALOG_SETTING).map_or(DEFAULT_CATALOG, String::as_str).to_owned();
    settings.extend([(CATALOG.to_owned(), catalog), (SCHEMA.to_owned(), schema)]);
    let by_name =
        settings.into_iter().map(|(name, text)| (name, OptionValue { value: Some(Value::Text(text)) }));
    Ok(Options { by_name: by_name.collect() }.encode_to_vec())
}

pub(super) fn close(call: &mut Call) -> Result<Vec<u8>, Status> {
    call.keep_overrides(&Overrides::default(), false)?;
    Ok(Closed { status: CLOSED }.encode_to_vec())
}
