//! Which failed writes go into the status, and which are only retried.

use kube::core::Status;

use crate::model::conditions::Cause;

pub enum ApplyError {
    /// Retrying will not help until someone acts.
    Rejected(Cause),
    Api(kube::Error),
}

impl From<kube::Error> for ApplyError {
    fn from(error: kube::Error) -> Self {
        Self::Api(error)
    }
}

/// A rejection is a value for the status. Any other error fails the reconcile.
pub fn into_rejection(result: Result<(), ApplyError>) -> kube::Result<Option<Cause>> {
    match result {
        Ok(()) => Ok(None),
        Err(ApplyError::Rejected(cause)) => Ok(Some(cause)),
        Err(ApplyError::Api(error)) => Err(error),
    }
}

pub fn is_rejection(status: &Status) -> bool {
    matches!(status.code, 400 | 403 | 413 | 422) || is_schema_violation(status)
}

/// The only place that reads an error's text. Server-side apply answers a schema violation, such as a
/// duplicate list key, with a 500 and no reason, exactly as it answers an etcd time-out.
fn is_schema_violation(status: &Status) -> bool {
    status.message.contains("typed patch object")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_errors_that_a_retry_cannot_fix_are_rejections() {
        for (code, message, expected) in [
            (422, "", true),
            (403, "", true),
            (413, "", true),
            (409, "", false),
            (429, "", false),
            (500, "etcdserver: request timed out", false),
            (
                500,
                "failed to create typed patch object (ns/c; apps/v1, Kind=Deployment): duplicate entries",
                true,
            ),
        ] {
            assert_eq!(
                is_rejection(&Status::failure(message, "").with_code(code)),
                expected,
                "{code} {message}"
            );
        }
    }
}
