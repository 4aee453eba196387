//! The session as gRPC metadata.
//!
//! datafusion-distributed sends an option extension as one plain header for each field, and loses what is not
//! lower-case ASCII. So the session is one field: JSON, in base64. Passthrough headers travel as themselves;
//! the JSON says only which they are.

use std::collections::BTreeMap;

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD_NO_PAD as BASE64;
use datafusion::common::config::ConfigExtension;
use datafusion::common::{
    Result, exec_datafusion_err, exec_err, extensions_options, plan_datafusion_err, plan_err,
};
use datafusion::prelude::SessionConfig;
use datafusion_distributed::DistributedExt;
use http::{HeaderMap, HeaderName, HeaderValue};
use querycluster_config::Storage;
use querycluster_engine::{Paths, SessionSpec};
use serde::{Deserialize, Serialize};

use super::Ids;

pub(super) const BUILD: &str = env!("QC_BUILD");
const MAX_SESSION_BYTES: usize = 64 << 10;
/// What HTTP/2 counts for each header, besides its name and value.
const HEADER_OVERHEAD: usize = 32;

extensions_options! {
    struct SessionOptions {
        /// The build that made the plan.
        pub build: String, default = String::new()
        /// The merged session.
        pub session: String, default = String::new()
        /// The query's ids, for the log.
        pub ids: String, default = String::new()
    }
}

impl ConfigExtension for SessionOptions {
    const PREFIX: &'static str = "querycluster";
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Wire {
    extensions: Vec<String>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    plugins: BTreeMap<String, String>,
    settings: BTreeMap<String, String>,
    headers: Vec<String>,
    storage: Vec<Storage>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    paths: Option<Paths>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    query_memory: Option<usize>,
}

pub(super) fn send(config: &mut SessionConfig, spec: &SessionSpec, ids: &Ids) -> Result<()> {
    let SessionSpec { extensions, plugins, settings, headers, storage, paths, query_memory } = spec.clone();
    let passthrough = header_map(&headers)?;
    let wire = Wire {
        extensions,
        plugins,
        settings,
        headers: headers.into_keys().collect(),
        storage,
        paths,
        query_memory,
    };
    let session = BASE64.encode(serde_json::to_vec(&wire).expect("a session is plain data"));
    let header_bytes =
        passthrough.iter().map(|(name, value)| name.as_str().len() + value.len() + HEADER_OVERHEAD);
    let bytes = session.len() + header_bytes.sum::<usize>();
    if bytes > MAX_SESSION_BYTES {
        return plan_err!(
            "the merged session takes {bytes} bytes as gRPC metadata, and the limit is {MAX_SESSION_BYTES}; \
             shorten its settings, headers or storage options"
        );
    }
    let ids = BASE64.encode(serde_json::to_vec(ids).expect("ids are plain data"));
    config.set_distributed_option_extension(SessionOptions { build: BUILD.to_owned(), session, ids });
    config.set_distributed_passthrough_headers(passthrough)
}

/// Also marks the session and its headers to go out again, on this task's calls to other workers.
pub(super) fn receive(config: &mut SessionConfig, incoming: &HeaderMap) -> Result<SessionSpec> {
    let broken = |why: &dyn std::fmt::Display| {
        exec_datafusion_err!("cannot rebuild the session from the request: {why}")
    };
    config.set_distributed_option_extension_from_headers::<SessionOptions>(incoming)?;
    let options =
        config.options().extensions.get::<SessionOptions>().filter(|options| !options.session.is_empty());
    let SessionOptions { build, session, .. } = options.ok_or_else(|| broken(&"it carries none"))?;
    if build != BUILD {
        return exec_err!("this worker is of another build ({BUILD}) than the coordinator ({build})");
    }
    let json = BASE64.decode(session).map_err(|error| broken(&error))?;
    let Wire { extensions, plugins, settings, headers, storage, paths, query_memory } =
        serde_json::from_slice(&json).map_err(|error| broken(&error))?;
    let header = |name: String| match incoming.get(&name).map(|value| str::from_utf8(value.as_bytes())) {
        Some(Ok(value)) => Ok((name, value.to_owned())),
        _ => Err(broken(&format!("the header {name} did not arrive"))),
    };
    let headers = headers.into_iter().map(header).collect::<Result<_>>()?;
    config.set_distributed_passthrough_headers(header_map(&headers)?)?;
    Ok(SessionSpec { extensions, plugins, settings, headers, storage, paths, query_memory })
}

/// Of the query whose session has been received.
pub(super) fn ids(config: &SessionConfig) -> Ids {
    let json = config
        .options()
        .extensions
        .get::<SessionOptions>()
        .and_then(|options| BASE64.decode(&options.ids).ok());
    json.and_then(|json| serde_json::from_slice(&json).ok()).unwrap_or_default()
}

fn header_map(headers: &BTreeMap<String, String>) -> Result<HeaderMap> {
    let header = |(name, value): (&String, &String)| {
        let header = HeaderName::try_from(name).ok().zip(HeaderValue::from_bytes(value.as_bytes()).ok());
        header.ok_or_else(|| plan_datafusion_err!("{name:?} cannot be sent as a header"))
    };
    headers.iter().map(header).collect()
}

#[cfg(test)]
mod tests {
    use proptest::collection::{btree_map, vec};
    use proptest::prelude::*;
    use proptest::sample::Index;
    use proptest::string::string_regex;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    const CARRIER: &str = "x-datafusion-distributed-config-querycluster.session";

    fn sent(spec: &SessionSpec) -> HeaderMap {
        let mut config = SessionConfig::new();
        send(&mut config, spec, &Ids::default()).unwrap();
        let mut headers = header_map(&spec.headers).unwrap();
        headers.insert(
            CARRIER,
            config.options().extensions.get::<SessionOptions>().unwrap().session.parse().unwrap(),
        );
        headers.insert("x-datafusion-distributed-config-querycluster.build", BUILD.parse().unwrap());
        headers
    }

    #[test]
    fn a_realistic_session_fits_and_arrives_exactly() {
        let store = |index| Storage {
            name: format!("lake-{index}"),
            url: format!("s3://company-analytics-lake-{index}/warehouse/production/").parse().unwrap(),
            options: [("endpoint", "https://s3.eu-central-1.example.com"), ("region", "eu-central-1")]
                .map(|(name, value)| (name.to_owned(), value.to_owned()))
                .into(),
            credentials_secret: Some(format!("lake-{index}-keys")),
            writable: true,
            copied_to_each_pod: false,
        };
        let value = |index: usize| ["", "Zürich\r\n東京", " two words "][index % 3].repeat(3);
        let spec = SessionSpec {
            extensions: vec!["spark".to_owned(), "json".to_owned()],
            plugins: [("acme".to_owned(), "0123456789abcdef".to_owned())].into(),
            settings: (0..100)
                .map(|index| (format!("datafusion.execution.parquet.Setting_{index}"), value(index)))
                .collect(),
            headers: (0..20).map(|index| (format!("x-header-{index}"), "é".repeat(index * 8))).collect(),
            storage: (0..20).map(store).collect(),
            paths: Some(Paths {
                tables: (0..50).map(|index| store(index).url).collect(),
                ..Paths::default()
            }),
            query_memory: Some(2 << 30),
        };
        assert_eq!(receive(&mut SessionConfig::new(), &sent(&spec)).unwrap(), spec);
    }

    fn any_session() -> impl Strategy<Value = SessionSpec> {
        let text = || string_regex("(?s)(%2|%00|\r\n|.){0,4}").unwrap();
        let pairs = || btree_map(text(), text(), 0..5);
        let url = |path: String| {
            let mut url: url::Url = "s3://lake".parse().unwrap();
            url.set_path(&path);
            url
        };
        let urls = || vec(text().prop_map(url), 0..5);
        let paths = (urls(), urls()).prop_map(|(read, write)| Paths {
            read: read.into_iter().collect(),
            write: write.into_iter().collect(),
            ..Paths::default()
        });
        let headers = btree_map("x[az7_-]{0,4}", r"\P{Cc}{0,4}", 0..5);
        (vec(text(), 0..5), pairs(), pairs(), headers, proptest::option::of(paths)).prop_map(
            |(extensions, plugins, settings, headers, paths)| SessionSpec {
                extensions,
                plugins,
                settings,
                headers,
                storage: Vec::new(),
                paths,
                query_memory: None,
            },
        )
    }

    #[test]
    fn any_session_arrives_exactly_and_no_damage_to_it_panics() {
        let config =
            Config { failure_persistence: None, rng_seed: RngSeed::Fixed(6), ..Config::with_cases(300) };
        proptest!(config, |(spec in any_session(), at: Index, byte: u8, noise in vec(32..=255_u8, 0..80))| {
            let mut headers = sent(&spec);
            prop_assert_eq!(receive(&mut SessionConfig::new(), &headers).unwrap(), spec);
            let json = BASE64.decode(&headers[CARRIER]).unwrap();
            let (start, end) = json.split_at(at.index(json.len()));
            let damaged = [start, &[start, &[byte], end].concat(), &[start, &[byte], &end[1..]].concat()]
                .map(|json| BASE64.encode(json).into_bytes());
            for value in damaged.into_iter().chain([noise]) {
                let Ok(value) = HeaderValue::from_bytes(&value) else { continue };
                headers.insert(CARRIER, value);
                drop(receive(&mut SessionConfig::new(), &headers));
            }
        });
    }

    #[test]
    fn a_session_that_arrives_in_part_is_an_error() {
        let spec = SessionSpec { headers: [("x-a".to_owned(), "1".to_owned())].into(), ..Default::default() };
        for lost in [CARRIER, "x-a"] {
            let mut headers = sent(&spec);
            headers.remove(lost);
            let error = receive(&mut SessionConfig::new(), &headers).unwrap_err();
            assert!(error.to_string().contains("cannot rebuild the session"), "{error}");
        }
    }
}
