//! The job's layer that a request's metadata holds.

use http::HeaderMap;
use percent_encoding::percent_decode;
use querycluster_config::wire::{
    EXTENSIONS_HEADER, PROFILE_HEADER, SETTING_HEADER_PREFIX, WITHOUT_EXTENSIONS_HEADER,
};
use querycluster_config::{Layer, did_you_mean};
use querycluster_engine::split_list;

const MAX_HEADER_BYTES: usize = 256 << 10;

pub(super) fn check_size(headers: &HeaderMap) -> Result<(), String> {
    match headers.iter().map(|(name, value)| name.as_str().len() + value.len()).sum() {
        0..=MAX_HEADER_BYTES => Ok(()),
        bytes => Err(format!("the request's headers take {bytes} bytes; the limit is {MAX_HEADER_BYTES}")),
    }
}

fn values<'a>(headers: &'a HeaderMap, name: &str) -> Result<Vec<&'a str>, String> {
    let text = headers.get_all(name).into_iter().map(|value| str::from_utf8(value.as_bytes()));
    text.collect::<Result<_, _>>().map_err(|_| format!("the header {name} is not UTF-8"))
}

/// ADBC sends a header twice when both the connection and the statement have it.
fn single<'a>(headers: &'a HeaderMap, name: &str) -> Result<Option<&'a str>, String> {
    match &values(headers, name)?[..] {
        [first, rest @ ..] if rest.iter().any(|other| other != first) => {
            Err(format!("the header {name} has two values"))
        }
        values => Ok(values.first().copied()),
    }
}

pub(super) fn profile(headers: &HeaderMap) -> Result<Option<&str>, String> {
    Ok(single(headers, PROFILE_HEADER)?.map(str::trim).filter(|name| !name.is_empty()))
}

pub(super) fn layer(
    headers: &HeaderMap,
    forwarded: impl IntoIterator<Item = String>,
) -> Result<Layer, String> {
    let mut layer = Layer {
        extensions: split_list(&values(headers, EXTENSIONS_HEADER)?.join(",")),
        without_extensions: split_list(&values(headers, WITHOUT_EXTENSIONS_HEADER)?.join(",")),
        ..Layer::default()
    };
    let known = [PROFILE_HEADER, EXTENSIONS_HEADER, WITHOUT_EXTENSIONS_HEADER];
    for name in headers.keys().map(|name| name.as_str()).filter(|name| name.starts_with("x-qc-")) {
        if let Some(key) = name.strip_prefix(SETTING_HEADER_PREFIX) {
            let value = percent_decode(single(headers, name)?.unwrap_or_default().as_bytes()).decode_utf8();
            let value = value.map_err(|_| format!("the header {name} is not percent-encoded UTF-8"))?;
            layer.settings.insert(key.to_owned(), value.into_owned());
        } else if !known.contains(&name) {
            return Err(format!("unknown header {name}{}", did_you_mean(name, known)));
        }
    }
    for name in forwarded {
        if let Some(value) = single(headers, &name)? {
            layer.headers.insert(name, value.to_owned());
        }
    }
    Ok(layer)
}

#[cfg(test)]
mod tests {
    use http::{HeaderName, HeaderValue};
    use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

    use super::*;
    use crate::arbitrary;

    #[test]
    fn any_layer_comes_back_from_its_headers_and_no_bytes_panic() {
        let random = &mut arbitrary::seeded();
        for _ in 0..1000 {
            let sent = Layer {
                extensions: arbitrary::some(random, arbitrary::name),
                without_extensions: arbitrary::some(random, arbitrary::name),
                settings: arbitrary::some(random, |random| {
                    (arbitrary::name(random), arbitrary::text(random))
                }),
                headers: arbitrary::some(random, |random| {
                    (arbitrary::name(random), arbitrary::text(random).replace(char::is_control, ""))
                }),
                ..Layer::default()
            };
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
            let mut headers: HeaderMap = pairs
                .chain(sent.headers.clone())
                .map(|(name, value)| {
                    (HeaderName::try_from(name).unwrap(), HeaderValue::from_bytes(value.as_bytes()).unwrap())
                })
                .collect();
            assert_eq!(layer(&headers, sent.headers.keys().cloned()).unwrap(), sent);

            for name in [PROFILE_HEADER, EXTENSIONS_HEADER, "x-qc-set-", "x-qc-set-a", "x-qc-"] {
                let mut bytes = [arbitrary::text(random).into_bytes(), arbitrary::bytes(random)].concat();
                bytes.retain(|byte| !byte.is_ascii_control());
                headers.append(name, HeaderValue::from_bytes(&bytes).unwrap());
                drop((profile(&headers), layer(&headers, [])));
                headers.remove(name);
            }
        }
    }
}
