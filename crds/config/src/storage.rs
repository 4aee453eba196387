//! The places that SQL may touch.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use url::Url;

use crate::Problem;

/// A storage definition, as coordinators and workers receive it. It holds no secret.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Storage {
    pub name: String,
    pub url: Url,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub options: BTreeMap<String, String>,
    /// The Secret that is mounted under this name in the credentials directory.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub credentials_secret: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub writable: bool,
    /// Its files are small, and have another modification time in each pod.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub copied_to_each_pod: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StorageKind {
    File,
    S3,
    Gcs,
    Azure,
}

impl StorageKind {
    pub fn of(url: &Url) -> Option<Self> {
        match url.scheme() {
            "file" => Some(Self::File),
            "s3" | "s3a" => Some(Self::S3),
            "gs" => Some(Self::Gcs),
            "az" | "abfs" | "abfss" => Some(Self::Azure),
            _ => None,
        }
    }
}

impl Storage {
    pub fn contains(&self, location: &Url) -> bool {
        is_within(location, &self.url)
    }

    pub(crate) fn validate(&self) -> Result<(), Problem> {
        let is_file = StorageKind::of(&self.url) == Some(StorageKind::File);
        if is_file && !self.options.is_empty() {
            return Err(Problem::new("options", "file:// storage takes no options"));
        }
        if is_file && self.credentials_secret.is_some() {
            return Err(Problem::new("credentialsSecret", "file:// storage takes no credentials"));
        }
        match self.options.keys().find(|name| holds_secret(name)) {
            Some(name) => Err(Problem::new(
                format!("options.{name}"),
                "options are not secret; put this in the Secret that credentialsSecret names",
            )),
            None => Ok(()),
        }
    }
}

/// Whether `location` is `root` or lies under it.
pub fn is_within(location: &Url, root: &Url) -> bool {
    let rest = location.path().strip_prefix(root.path().trim_end_matches('/'));
    root.scheme() == location.scheme()
        && root.authority() == location.authority()
        && rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

fn holds_secret(option: &str) -> bool {
    let name = normalise_option_name(option);
    ["secret", "_key", "token", "password", "_key_base64"].iter().any(|ending| name.ends_with(ending))
}

/// `accessKeyId`, `access-key-id` and `ACCESS_KEY_ID` are all `access_key_id`.
pub fn normalise_option_name(name: &str) -> String {
    let mut normal = String::new();
    let mut after_lower_case = false;
    for c in name.chars() {
        if c.is_ascii_uppercase() && after_lower_case {
            normal.push('_');
        }
        after_lower_case = c.is_ascii_lowercase();
        normal.push(if c == '-' { '_' } else { c.to_ascii_lowercase() });
    }
    normal
}

/// Parses the URL of a storage root or of a table.
pub fn parse_location(text: &str) -> Result<Url, String> {
    const FORMS: &str = "use file:///path, s3://bucket/path, gs://bucket/path or az://container/path";
    let url = Url::parse(text).map_err(|error| format!("{text:?} is not a URL ({error}); {FORMS}"))?;
    let kind = StorageKind::of(&url).ok_or_else(|| format!("{text:?} has an unknown scheme; {FORMS}"))?;
    if url.password().is_some() || (kind != StorageKind::Azure && !url.username().is_empty()) {
        return Err("a URL cannot hold credentials; use credentialsSecret".to_owned());
    }
    if (kind == StorageKind::File) == url.has_host() {
        return Err(format!("{text:?} has the wrong number of slashes after its scheme; {FORMS}"));
    }
    if url.query().is_some() || url.fragment().is_some() {
        return Err(format!("{text:?} has a '?' or '#'; if it is part of the path, write %3F or %23"));
    }
    Ok(url)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn storage(url: &str, option: &str) -> Storage {
        Storage {
            name: "s".into(),
            url: parse_location(url).unwrap(),
            options: [(option.to_owned(), "x".to_owned())].into(),
            credentials_secret: None,
            writable: false,
            copied_to_each_pod: false,
        }
    }

    #[test]
    fn a_root_contains_whole_segments_only() {
        for (root, location, expected) in [
            ("s3://lake", "s3://lake/orders/", true),
            ("s3://lake/a/", "s3://lake/a", true),
            ("s3://lake/a", "s3://lake/ab/", false),
            ("s3://lake", "s3://lake2/a", false),
            ("file:///data", "file:///data/../etc/passwd", false),
            ("file:///my data", "file:///my%20data/é.csv", true),
        ] {
            let contains = storage(root, "region").contains(&parse_location(location).unwrap());
            assert_eq!(contains, expected, "{root} {location}");
        }
    }

    #[test]
    fn malformed_locations_are_refused() {
        for text in
            ["/data", "file://data/x", "s3:///x", "ftp://x/y", "s3://k:s@b/", "s3://b/a?x", "s3://b/a#1"]
        {
            assert!(parse_location(text).is_err(), "{text}");
        }
    }

    #[test]
    fn secrets_do_not_belong_in_options() {
        for option in ["secret_access_key", "AWS_SESSION_TOKEN", "accountKey", "client-secret"] {
            assert_eq!(storage("s3://b", option).validate().unwrap_err().path, format!("options.{option}"));
        }
        for option in ["endpoint", "federated_token_file", "skip_signature"] {
            assert_eq!(storage("s3://b", option).validate(), Ok(()));
        }
    }
}
