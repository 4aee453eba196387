//! The bearer token for a REST catalog: the Secret's own, or one that OAuth's client credentials get.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use querycluster_config::Catalog;
use serde::Deserialize;
use tokio::sync::Mutex;

const DEFAULT_SCOPE: &str = "catalog";

pub(super) enum SignIn {
    None,
    Token(String),
    Client { form: Vec<(&'static str, String)>, url: String, issued: Mutex<Option<Issued>> },
}

pub(super) struct Issued {
    token: String,
    /// Somewhat before it expires.
    renew_at: Option<Instant>,
}

#[derive(Deserialize)]
struct Answer {
    access_token: String,
    expires_in: Option<f64>,
}

impl SignIn {
    /// The Secret's keys are normalised.
    pub fn new(
        catalog: &Catalog,
        server: &str,
        secret: Option<&BTreeMap<String, String>>,
    ) -> Result<Self, String> {
        let Some(secret) = secret else { return Ok(Self::None) };
        match ["token", "client_id", "client_secret"]
            .map(|key| secret.get(key).map(|value| value.trim_start_matches('\u{feff}').to_owned()))
        {
            [Some(token), None, None] => Ok(Self::Token(token)),
            [None, Some(id), Some(password)] => Ok(Self::Client {
                form: vec![
                    ("grant_type", "client_credentials".to_owned()),
                    ("client_id", id),
                    ("client_secret", password),
                    ("scope", catalog.scope.as_deref().unwrap_or(DEFAULT_SCOPE).to_owned()),
                ],
                url: catalog.token_uri.clone().unwrap_or_else(|| format!("{server}/v1/oauth/tokens")),
                issued: Mutex::default(),
            }),
            _ => Err(format!(
                "the Secret {:?} must have either the key token, or both client-id and client-secret",
                catalog.credentials_secret.as_deref().unwrap_or_default()
            )),
        }
    }

    /// `refused` is a token that the server has not taken.
    pub async fn token(
        &self,
        http: &reqwest::Client,
        refused: Option<&str>,
    ) -> Result<Option<String>, String> {
        let (form, url, mut issued) = match self {
            Self::None => return Ok(None),
            Self::Token(token) => return Ok(Some(token.clone())),
            Self::Client { form, url, issued } => (form, url, issued.lock().await),
        };
        let is_good = |own: &&Issued| {
            Some(own.token.as_str()) != refused && own.renew_at.is_none_or(|time| Instant::now() < time)
        };
        if let Some(own) = issued.as_ref().filter(is_good) {
            return Ok(Some(own.token.clone()));
        }
        let (asked_at, failed) = (Instant::now(), |error| format!("signing in failed: {}", describe(error)));
        // Its body is not quoted, since it may repeat the credentials in any encoding.
        let answer = http
            .post(url)
            .form(form)
            .send()
            .await
            .and_then(reqwest::Response::error_for_status)
            .map_err(failed)?;
        let Answer { access_token, expires_in } =
            answer.json().await.map_err(|_| "signing in gave no token")?;
        let lasts = expires_in.and_then(|seconds| Duration::try_from_secs_f64(seconds * 0.8).ok());
        *issued = Some(Issued {
            token: access_token.clone(),
            renew_at: lasts.and_then(|lasts| asked_at.checked_add(lasts)),
        });
        Ok(Some(access_token))
    }
}

/// Its innermost cause says the most, such as that the connection was refused.
pub(super) fn describe(error: reqwest::Error) -> String {
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
    causes.last().map(ToString::to_string).unwrap_or_default()
}
