//! Values that a client holds for us, and cannot change.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;
use hmac::{Hmac, Mac};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use sha2::Sha256;
use tonic::Status;

const SIGNATURE_BYTES: usize = 32;

pub(super) trait Sealed: Serialize + DeserializeOwned {
    /// Is signed too, so that one kind cannot pass for another.
    const KIND: &str;

    /// As text that a cookie can hold.
    fn seal(&self, key: &str) -> String {
        let json = serde_json::to_vec(self).expect("plain data");
        BASE64.encode([&signer::<Self>(key, &json).finalize().into_bytes()[..], &json].concat())
    }

    fn unseal(sealed: &[u8], key: &str) -> Result<Self, Status> {
        let open = || {
            let bytes = BASE64.decode(sealed).ok()?;
            let (signature, json) = bytes.split_at_checked(SIGNATURE_BYTES)?;
            signer::<Self>(key, json).verify_slice(signature).ok()?;
            serde_json::from_slice(json).ok()
        };
        open().ok_or_else(|| {
            Status::invalid_argument(format!(
                "this {} was not made by this cluster for this token; connect again",
                Self::KIND
            ))
        })
    }
}

fn signer<T: Sealed>(key: &str, json: &[u8]) -> Hmac<Sha256> {
    Hmac::<Sha256>::new_from_slice(key.as_bytes())
        .expect("any key will do")
        .chain_update(T::KIND)
        .chain_update(json)
}

/// Bytes, as base64 in JSON.
#[derive(Clone, Debug, Default)]
pub(super) struct Blob(pub Vec<u8>);

impl Serialize for Blob {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&BASE64.encode(&self.0))
    }
}

impl<'de> Deserialize<'de> for Blob {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        BASE64.decode(String::deserialize(deserializer)?).map(Self).map_err(serde::de::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    impl Sealed for u8 {
        const KIND: &str = "small";
    }

    impl Sealed for u16 {
        const KIND: &str = "large";
    }

    #[test]
    fn only_the_same_key_kind_and_bytes_unseal() {
        let sealed = 7u8.seal("key").into_bytes();
        assert_eq!(u8::unseal(&sealed, "key").unwrap(), 7);
        assert!(u8::unseal(&sealed, "other").is_err());
        assert!(u16::unseal(&sealed, "key").is_err());
        let mut changed = BASE64.decode(&sealed).unwrap();
        changed[SIGNATURE_BYTES] = b'8';
        assert!(u8::unseal(BASE64.encode(changed).as_bytes(), "key").is_err());
        assert!(u8::unseal(b"", "key").is_err());
    }
}
