//! Who is calling.

use base64::Engine;
use base64::alphabet::STANDARD;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use http::HeaderMap;
use http::header::AUTHORIZATION;
use subtle::ConstantTimeEq;

pub const ADMIN: &str = "admin";
/// Some drivers leave the padding off their Basic credentials.
const BASIC: GeneralPurpose = GeneralPurpose::new(
    &STANDARD,
    GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

#[derive(Clone, PartialEq, Eq)]
pub enum Access {
    /// The token has not been read yet, or is gone; nobody gets in.
    Unknown,
    Token(String),
    /// Everybody is the admin. Only `local` does this, on loopback.
    Open {
        signing_key: String,
    },
}

impl Access {
    pub fn open() -> Self {
        Self::Open { signing_key: hex::encode(rand::random::<[u8; 32]>()) }
    }

    /// The caller's token, which every replica knows, and which therefore also signs what is handed
    /// to the caller.
    pub fn authenticate(&self, headers: &HeaderMap) -> Result<&str, &'static str> {
        let token = match self {
            Self::Unknown => return Err("the cluster's admin Secret has no token"),
            Self::Open { signing_key } => return Ok(signing_key),
            Self::Token(token) => token,
        };
        let header = headers.get(AUTHORIZATION).ok_or("send the header `authorization: Bearer TOKEN`")?;
        match header.to_str().ok().and_then(presented_token) {
            Some(presented) if presented.ct_eq(token.as_bytes()).into() => Ok(token),
            _ => Err("the user or the token is wrong"),
        }
    }
}

fn presented_token(header: &str) -> Option<Vec<u8>> {
    let (scheme, value) = header.trim().split_once(' ')?;
    match scheme.to_ascii_lowercase().as_str() {
        "bearer" => Some(value.trim().into()),
        "basic" => {
            Some(BASIC.decode(value.trim()).ok()?.strip_prefix(ADMIN.as_bytes())?.strip_prefix(b":")?.into())
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_token_gets_in() {
        let access = Access::Token("s3".to_owned());
        let admits = |header: &str| {
            access.authenticate(&HeaderMap::from_iter([(AUTHORIZATION, header.parse().unwrap())])).is_ok()
        };
        // admin:s3, with and without padding.
        for header in ["Bearer s3", "bearer  s3 ", "Basic YWRtaW46czM=", "Basic YWRtaW46czM"] {
            assert!(admits(header), "{header}");
        }
        // The last is other:s3.
        for header in ["", "s3", "Bearer", "Bearer s", "Bearer s33", "Basic s3", "Basic b3RoZXI6czM="] {
            assert!(!admits(header), "{header}");
        }
        assert!(access.authenticate(&HeaderMap::new()).is_err());
    }
}
