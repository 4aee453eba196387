//! A store's errors quote its answers and URLs, and those can quote the credentials.

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use futures::{FutureExt, TryFutureExt};
use object_store::{Error, MultipartUpload, PutPayload, PutResult, Result, UploadPart};

/// Shorter values are such as `true`, and would garble the message.
const MIN_SECRET_BYTES: usize = 6;

#[derive(Clone, Default)]
pub(crate) struct Secrets(Arc<[String]>);

impl Secrets {
    pub fn new<'a>(values: impl IntoIterator<Item = &'a String>) -> Self {
        // A URL holds a shared access signature in parts, in any order.
        let parts = values.into_iter().flat_map(|value| [value.as_str()].into_iter().chain(value.split('&')));
        Self(parts.filter(|part| part.len() >= MIN_SECRET_BYTES).map(str::to_owned).collect())
    }

    pub fn redact_text(&self, text: String) -> String {
        self.0.iter().fold(text, |text, secret| text.replace(secret, "[redacted]"))
    }

    /// Keeps the kinds that callers tell apart.
    pub fn redact(&self, error: Error) -> Error {
        let text = error.to_string();
        if !self.0.iter().any(|secret| text.contains(secret)) {
            return error;
        }
        let source = self.redact_text(text).into();
        match error {
            Error::NotFound { path, .. } => Error::NotFound { path, source },
            Error::Precondition { path, .. } => Error::Precondition { path, source },
            _ => Error::Generic { store: "storage", source },
        }
    }
}

impl fmt::Debug for Secrets {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secrets")
    }
}

#[derive(Debug)]
pub(super) struct RedactedUpload(pub Box<dyn MultipartUpload>, pub Secrets);

#[async_trait]
impl MultipartUpload for RedactedUpload {
    fn put_part(&mut self, data: PutPayload) -> UploadPart {
        let secrets = self.1.clone();
        self.0.put_part(data).map_err(move |error| secrets.redact(error)).boxed()
    }

    async fn complete(&mut self) -> Result<PutResult> {
        self.0.complete().await.map_err(|error| self.1.redact(error))
    }

    async fn abort(&mut self) -> Result<()> {
        self.0.abort().await.map_err(|error| self.1.redact(error))
    }
}
