//! Which names and values a passthrough header may have.

use http::{HeaderName, HeaderValue};
use schemars::{Schema, SchemaGenerator, json_schema};

const RESERVED_NAMES: [&str; 15] = [
    "authorization",
    "connection",
    "content-encoding",
    "content-length",
    "content-type",
    "cookie",
    "host",
    "keep-alive",
    "proxy-authorization",
    "proxy-connection",
    "set-cookie",
    "te",
    "transfer-encoding",
    "upgrade",
    "user-agent",
];

/// The last two are here because datafusion-distributed reads any header that starts with an
/// option prefix as that option.
const RESERVED_PREFIXES: [&str; 5] =
    ["grpc-", "x-qc-", "x-datafusion-distributed-config-", "distributed.", "querycluster."];

/// The header's name in lower case, or why it cannot be passed through.
pub(crate) fn passthrough_name(name: &str) -> Result<String, String> {
    let lower = name.to_ascii_lowercase();
    let legal = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    if !lower.chars().all(legal) || HeaderName::try_from(&lower).is_err() {
        return Err(format!("{name:?} is not a header name: use letters, digits, '-', '_' and '.'"));
    }
    if RESERVED_NAMES.contains(&lower.as_str()) || RESERVED_PREFIXES.iter().any(|p| lower.starts_with(p)) {
        return Err(format!("header {name:?} is reserved and cannot be passed through"));
    }
    Ok(lower)
}

pub(crate) fn check_value(name: &str, value: &str) -> Result<(), String> {
    if HeaderValue::from_bytes(value.as_bytes()).is_err() || value.trim_matches([' ', '\t']) != value {
        return Err(format!(
            "header {name:?} cannot hold line breaks or control characters, or start or end with a space"
        ));
    }
    Ok(())
}

/// `passthrough_name` as a CEL rule over a list of names or a map's keys.
fn name_rules() -> serde_json::Value {
    let prefixes = RESERVED_PREFIXES.map(|prefix| format!("{}.*", prefix.replace('.', "[.]")));
    let reserved = format!("(?i)^({}|{})$", RESERVED_NAMES.join("|"), prefixes.join("|"));
    serde_json::json!([
        {
            "rule": "self.all(name, name.matches('^[-_.A-Za-z0-9]+$'))",
            "message": "a header name has only letters, digits, '-', '_' and '.'",
        },
        {
            "rule": format!("self.all(name, !name.matches('{reserved}'))"),
            "message": format!(
                "these header names are reserved: {}*, {}",
                RESERVED_PREFIXES.join("*, "),
                RESERVED_NAMES.join(", ")
            ),
        },
    ])
}

pub(crate) fn map_schema(_: &mut SchemaGenerator) -> Schema {
    json_schema!({
        "type": "object",
        "maxProperties": 64,
        "additionalProperties": {"x-kubernetes-int-or-string": true},
        "x-kubernetes-validations": name_rules(),
    })
}

pub(crate) fn list_schema(_: &mut SchemaGenerator) -> Schema {
    json_schema!({
        "type": "array",
        "maxItems": 64,
        "items": {"type": "string", "maxLength": 64},
        "x-kubernetes-validations": name_rules(),
    })
}
