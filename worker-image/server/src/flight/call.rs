//! One authenticated call, and the job's layer that its metadata holds.

use std::sync::Arc;

use http::HeaderMap;
use percent_encoding::percent_decode;
use querycluster_config::wire::{
    EXTENSIONS_HEADER, PROFILE_HEADER, SETTING_HEADER_PREFIX, WITHOUT_EXTENSIONS_HEADER,
};
use querycluster_config::{ClusterConfig, Layer, did_you_mean};
use querycluster_engine::{Conversation, Job, Overrides, split_list};
use tonic::metadata::AsciiMetadataValue;
use tonic::{Response, Status};

use super::sealed::Sealed;
use super::status;
use crate::coordinator::{ADMIN, Coordinator, RunningQuery};

const COOKIE: &str = "qc-session=";
/// The cookie of a client that has set nothing. That it comes back shows that the client keeps it.
const NOTHING_SET: &str = "new";
/// What clients can be relied on to keep.
const MAX_COOKIE_BYTES: usize = 4000;

impl Sealed for Overrides {
    const KIND: &str = "session cookie";
}

pub(super) struct Call {
    coordinator: Arc<Coordinator>,
    config: Arc<ClusterConfig>,
    headers: HeaderMap,
    /// Signs what this caller is given to hold.
    pub key: String,
    /// What `SET` left in the client's cookie; absent if the client returned none.
    cookie: Option<Overrides>,
    changed_cookie: Option<Overrides>,
}

impl Call {
    pub fn new(coordinator: Arc<Coordinator>, headers: HeaderMap) -> Result<Self, Status> {
        let key =
            coordinator.access.borrow().authenticate(&headers).map_err(Status::unauthenticated)?.to_owned();
        let config = coordinator.config.borrow().as_ref().map(|served| Arc::clone(&served.config));
        let config = config.ok_or_else(|| {
            Status::unavailable("the cluster has no valid config; see its ConfigValid condition")
        })?;
        let cookies = headers.get_all(http::header::COOKIE).into_iter().flat_map(|cookies| cookies.to_str());
        let cookie = cookies
            .flat_map(|cookies| cookies.split(';'))
            .find_map(|cookie| cookie.trim().strip_prefix(COOKIE));
        let cookie = match cookie.map(|cookie| cookie.trim_matches('"')) {
            None => None,
            Some(NOTHING_SET) => Some(Overrides::default()),
            Some(sealed) => Some(Overrides::unseal(sealed.as_bytes(), &key)?),
        };
        Ok(Self { coordinator, config, headers, key, cookie, changed_cookie: None })
    }

    pub fn bearer(&self) -> Result<AsciiMetadataValue, Status> {
        format!("Bearer {}", self.key)
            .parse()
            .map_err(|_| Status::internal("the token cannot be sent as a header"))
    }

    pub fn job(&self) -> Result<Job, Status> {
        let (profile, layer) = layer_of(&self.headers, &self.config).map_err(Status::invalid_argument)?;
        Ok(Job {
            name: "request".to_owned(),
            profile,
            layer,
            overrides: self.cookie.clone().unwrap_or_default(),
        })
    }

    pub fn converse(&self, job: Job) -> Result<Conversation, Status> {
        Conversation::new(self.coordinator.services.clone(), Arc::clone(&self.config), job).map_err(status)
    }

    pub fn start_query(&self, id: Option<String>, sql: &str) -> RunningQuery {
        self.coordinator.queries.start(id, ADMIN, sql)
    }

    /// Keeps what a script has `SET` for the client's later calls. If that is all the script is for
    /// and the client cannot keep it, it is refused.
    pub fn remember(&mut self, overrides: &Overrides, is_the_point: bool) -> Result<(), Status> {
        let Some(cookie) = &self.cookie else {
            return match is_the_point {
                false => Ok(()),
                true => Err(Status::invalid_argument(
                    "SET and RESET last beyond this request only for a client that returns cookies (ADBC: set \
                     adbc.flight.sql.rpc.with_cookie_middleware to true). Otherwise send `SET …; SELECT …` as one \
                     request, or the header x-qc-set-<key>",
                )),
            };
        };
        let bytes = overrides.seal(&self.key).len();
        if bytes > MAX_COOKIE_BYTES {
            return Err(Status::invalid_argument(format!(
                "what has been SET takes {bytes} bytes as a cookie, and the limit is {MAX_COOKIE_BYTES}; use x-qc-set-<key> headers"
            )));
        }
        self.changed_cookie = Some(overrides.clone()).filter(|overrides| overrides != cookie);
        Ok(())
    }

    /// Arrow's Go client, and so ADBC, reads cookies at the end of a stream, and never reads a DoPut to its end.
    pub fn drops_cookies_of_updates(&self) -> bool {
        let agent = self.headers.get(http::header::USER_AGENT).and_then(|agent| agent.to_str().ok());
        agent.is_some_and(|agent| agent.contains("grpc-go"))
    }

    pub fn respond<T>(&self, body: T) -> Result<Response<T>, Status> {
        let mut response = Response::new(body);
        // An unchanged cookie is not sent again, lest a slow call undo what a later one has set.
        let cookie = match (&self.changed_cookie, &self.cookie) {
            (Some(changed), _) => changed.seal(&self.key),
            (None, None) => NOTHING_SET.to_owned(),
            (None, Some(_)) => return Ok(response),
        };
        response.metadata_mut().insert("set-cookie", format!("{COOKIE}{cookie}").parse().expect("base64"));
        Ok(response)
    }
}

/// The profile and the layer that a client asks for.
fn layer_of(headers: &HeaderMap, config: &ClusterConfig) -> Result<(Option<String>, Layer), String> {
    let values = |name: &str| -> Result<Vec<&str>, String> {
        let text = headers.get_all(name).into_iter().map(|value| str::from_utf8(value.as_bytes()));
        text.collect::<Result<_, _>>().map_err(|_| format!("the header {name} is not UTF-8"))
    };
    // ADBC sends a header twice when both the connection and the statement have it.
    let single = |name: &str| match &values(name)?[..] {
        [first, rest @ ..] if rest.iter().any(|other| other != first) => {
            Err(format!("the header {name} has two values"))
        }
        values => Ok(values.first().copied()),
    };
    let profile = single(PROFILE_HEADER)?.map(str::trim).filter(|name| !name.is_empty());
    let mut layer = Layer {
        extensions: split_list(&values(EXTENSIONS_HEADER)?.join(",")),
        without_extensions: split_list(&values(WITHOUT_EXTENSIONS_HEADER)?.join(",")),
        ..Layer::default()
    };
    let known = [PROFILE_HEADER, EXTENSIONS_HEADER, WITHOUT_EXTENSIONS_HEADER];
    for name in headers.keys().map(|name| name.as_str()).filter(|name| name.starts_with("x-qc-")) {
        if let Some(key) = name.strip_prefix(SETTING_HEADER_PREFIX) {
            let value = percent_decode(single(name)?.unwrap_or_default().as_bytes()).decode_utf8();
            let value = value.map_err(|_| format!("the header {name} is not percent-encoded UTF-8"))?;
            layer.settings.insert(key.to_owned(), value.into_owned());
        } else if !known.contains(&name) {
            return Err(format!("unknown header {name}{}", did_you_mean(name, known)));
        }
    }
    for name in config.session_for(profile).map_err(|problem| problem.to_string())?.forward_headers {
        if let Some(value) = single(&name)? {
            layer.headers.insert(name, value.to_owned());
        }
    }
    Ok((profile.map(str::to_owned), layer))
}
