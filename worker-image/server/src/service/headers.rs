//! A request's headers, and the layer of the session that they hold.

use std::collections::BTreeMap;

use percent_encoding::percent_decode;
use querycluster_config::wire::{
    EXTENSIONS_HEADER, HELD_SESSION_HEADER, PROFILE_HEADER, PROGRESS_KEY_HEADER, SETTING_HEADER_PREFIX,
    WITHOUT_EXTENSIONS_HEADER,
};
use querycluster_config::{Layer, did_you_mean};
use querycluster_engine::{ErrorKind, QueryError, split_list};

use super::Result;
use crate::net::spans::SpanLink;

const MAX_BYTES: usize = 256 << 10;
const REQUEST_ID: &str = "x-request-id";

/// By name, in lower case. A name may have several values.
#[derive(Clone, Default)]
pub struct Headers(BTreeMap<String, Vec<Vec<u8>>>);

impl FromIterator<(String, Vec<u8>)> for Headers {
    fn from_iter<Pairs: IntoIterator<Item = (String, Vec<u8>)>>(pairs: Pairs) -> Self {
        let mut headers = Self::default();
        pairs.into_iter().for_each(|(name, value)| headers.0.entry(name).or_default().push(value));
        headers
    }
}

fn invalid(why: String) -> QueryError {
    ErrorKind::Invalid.error(why)
}

impl Headers {
    pub(super) fn check_size(&self) -> Result<()> {
        let sizes =
            self.0.iter().flat_map(|(name, values)| values.iter().map(|value| name.len() + value.len()));
        match sizes.sum() {
            0..=MAX_BYTES => Ok(()),
            bytes => {
                Err(invalid(format!("the request's headers take {bytes} bytes; the limit is {MAX_BYTES}")))
            }
        }
    }

    pub(super) fn request_id(&self) -> Option<&str> {
        self.values(REQUEST_ID).ok()?.first().copied().filter(|id| id.is_ascii())
    }

    pub(super) fn progress_key(&self) -> Option<&str> {
        self.single(PROGRESS_KEY_HEADER).ok()?
    }

    pub(super) fn held_session(&self) -> Result<Option<&str>> {
        self.single(HELD_SESSION_HEADER)
    }

    pub(super) fn parent_span(&self) -> SpanLink {
        let header = |name: &str| Some((name.to_owned(), (*self.values(name).ok()?.first()?).to_owned()));
        ["traceparent", "tracestate"].into_iter().filter_map(header).collect()
    }

    pub(super) fn profile(&self) -> Result<Option<&str>> {
        Ok(self.single(PROFILE_HEADER)?.map(str::trim).filter(|name| !name.is_empty()))
    }

    pub(super) fn layer(&self, forwarded: impl IntoIterator<Item = String>) -> Result<Layer> {
        let mut layer = Layer {
            extensions: split_list(&self.values(EXTENSIONS_HEADER)?.join(",")),
            without_extensions: split_list(&self.values(WITHOUT_EXTENSIONS_HEADER)?.join(",")),
            ..Layer::default()
        };
        let known = [PROFILE_HEADER, EXTENSIONS_HEADER, WITHOUT_EXTENSIONS_HEADER];
        for name in self.0.keys().map(String::as_str).filter(|name| name.starts_with("x-qc-")) {
            if let Some(key) = name.strip_prefix(SETTING_HEADER_PREFIX) {
                let value = percent_decode(self.single(name)?.unwrap_or_default().as_bytes()).decode_utf8();
                let value =
                    value.map_err(|_| invalid(format!("the header {name} is not percent-encoded UTF-8")))?;
                layer.settings.insert(key.to_owned(), value.into_owned());
            } else if !known.contains(&name) {
                return Err(invalid(format!("unknown header {name}{}", did_you_mean(name, known))));
            }
        }
        for name in forwarded {
            if let Some(value) = self.single(&name)? {
                layer.headers.insert(name, value.to_owned());
            }
        }
        Ok(layer)
    }

    fn values(&self, name: &str) -> Result<Vec<&str>> {
        let text =
            |value| str::from_utf8(value).map_err(|_| invalid(format!("the header {name} is not UTF-8")));
        self.0.get(&name.to_ascii_lowercase()).into_iter().flatten().map(Vec::as_slice).map(text).collect()
    }

    /// ADBC sends a header twice when both the connection and the statement have it.
    fn single(&self, name: &str) -> Result<Option<&str>> {
        match &self.values(name)?[..] {
            [first, rest @ ..] if rest.iter().any(|other| other != first) => {
                Err(invalid(format!("the header {name} has two values")))
            }
            values => Ok(values.first().copied()),
        }
    }
}

#[cfg(test)]
mod tests {
    use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
    use proptest::collection::{btree_map, vec};
    use proptest::prelude::*;
    use proptest::string::string_regex;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    fn any_layer() -> impl Strategy<Value = Layer> {
        let name = || string_regex("x[az7_-]{0,4}").unwrap();
        let pairs = |value| btree_map(name(), string_regex(value).unwrap(), 0..5);
        let settings = pairs("(?s)(%2|%00|[,; ]|.){0,4}");
        (vec(name(), 0..5), vec(name(), 0..5), settings, pairs(r"(%2|%00|[,; ]|\P{Cc}){0,4}")).prop_map(
            |(extensions, without_extensions, settings, headers)| Layer {
                extensions,
                without_extensions,
                settings,
                headers,
                ..Layer::default()
            },
        )
    }

    #[test]
    fn any_layer_comes_back_from_its_headers_and_no_bytes_panic() {
        let config =
            Config { failure_persistence: None, rng_seed: RngSeed::Fixed(6), ..Config::with_cases(500) };
        proptest!(config, |(sent in any_layer(), raw in vec(32..=255_u8, 0..40), text in "[%2,;= a]{0,5}")| {
            let lists = [
                (EXTENSIONS_HEADER, &sent.extensions),
                (WITHOUT_EXTENSIONS_HEADER, &sent.without_extensions),
            ];
            let settings = sent.settings.iter().map(|(key, value)| {
                (
                    format!("{SETTING_HEADER_PREFIX}{key}"),
                    utf8_percent_encode(value, NON_ALPHANUMERIC).to_string(),
                )
            });
            let pairs =
                lists.map(|(name, list)| (name.to_owned(), list.join(" , "))).into_iter().chain(settings);
            let mut headers: Headers =
                pairs.chain(sent.headers.clone()).map(|(name, value)| (name, value.into_bytes())).collect();
            prop_assert_eq!(headers.layer(sent.headers.keys().cloned()).unwrap(), sent);

            for name in [PROFILE_HEADER, EXTENSIONS_HEADER, "x-qc-set-", "x-qc-set-a", "x-qc-"] {
                for bytes in [text.as_bytes(), &raw] {
                    headers.0.insert(name.to_owned(), vec![bytes.to_vec()]);
                    drop((headers.profile(), headers.layer([])));
                }
                headers.0.remove(name);
            }
        });
    }
}
