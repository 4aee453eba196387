//! Values that a client holds for us, and cannot change.

use std::time::{Duration, SystemTime};

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;
use hmac::{Hmac, Mac};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use sha2::Sha256;
use tonic::Status;

const SIGNATURE_BYTES: usize = 32;
pub(super) const HOUR: Duration = Duration::from_secs(3600);

/// Signs and verifies with one caller's key, as of `now`.
pub(super) struct Signer {
    pub key: String,
    pub now: SystemTime,
}

pub(super) trait Signed: Serialize + DeserializeOwned {
    /// Is signed too, so that one kind cannot pass for another.
    const KIND: &str;
    const LIFETIME: Duration;

    /// As text that a cookie can hold.
    fn sign(&self, signer: &Signer) -> String {
        let json = serde_json::to_vec(&(signer.now, self)).expect("plain data");
        BASE64.encode([&mac::<Self>(signer, &json).finalize().into_bytes()[..], &json].concat())
    }

    fn verify(signed: &[u8], signer: &Signer) -> Result<Self, Status> {
        Self::verify_with_age(signed, signer).map(|(value, _)| value)
    }

    fn verify_with_age(signed: &[u8], signer: &Signer) -> Result<(Self, Duration), Status> {
        let open = || {
            let bytes = BASE64.decode(signed).ok()?;
            let (signature, json) = bytes.split_at_checked(SIGNATURE_BYTES)?;
            mac::<Self>(signer, json).verify_slice(signature).ok()?;
            serde_json::from_slice::<(SystemTime, Self)>(json).ok()
        };
        let refuse = |why| Status::invalid_argument(format!("this {} {why}; connect again", Self::KIND));
        let (made, value) =
            open().ok_or_else(|| refuse("was not made by this cluster for this token".to_owned()))?;
        // Another replica's clock may be ahead.
        let age = signer.now.duration_since(made).unwrap_or_default();
        if age > Self::LIFETIME {
            return Err(refuse(format!(
                "has expired, after {}",
                querycluster_config::Duration(Self::LIFETIME)
            )));
        }
        Ok((value, age))
    }
}

fn mac<T: Signed>(signer: &Signer, json: &[u8]) -> Hmac<Sha256> {
    Hmac::<Sha256>::new_from_slice(signer.key.as_bytes())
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
    use proptest::prelude::*;
    use proptest::sample::Index;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    impl Signed for (String, Blob) {
        const KIND: &str = "pair";
        const LIFETIME: Duration = HOUR;
    }

    impl Signed for (String, String) {
        const KIND: &str = "other pair";
        const LIFETIME: Duration = HOUR;
    }

    fn signer(key: &str, seconds: u64) -> Signer {
        Signer { key: key.to_owned(), now: SystemTime::UNIX_EPOCH + Duration::from_secs(seconds) }
    }

    #[test]
    fn only_the_same_key_kind_and_bytes_verify_and_only_in_time() {
        let config =
            Config { failure_persistence: None, rng_seed: RngSeed::Fixed(6), ..Config::with_cases(300) };
        proptest!(config, |(text in "(?s).{0,8}", bytes: Vec<u8>, at: Index, byte: u8, bit in 0..8)| {
            let signed = (text.clone(), Blob(bytes.clone())).sign(&signer("key", 100)).into_bytes();
            let verify = |signed: &[u8], key, at| {
                let value = <(String, Blob)>::verify(signed, &signer(key, at));
                value.map(|(text, blob)| (text, blob.0)).map_err(|error| error.message().to_owned())
            };
            for at in [0, 100, 3700] {
                prop_assert_eq!(verify(&signed, "key", at), Ok((text.clone(), bytes.clone())));
            }
            prop_assert!(verify(&signed, "key", 3701).unwrap_err().contains("has expired, after 1h"));
            prop_assert!(verify(&signed, "other", 100).is_err());
            prop_assert!(<(String, String)>::verify(&signed, &signer("key", 100)).is_err());
            let damaged = |whole: &[u8]| {
                let (start, end) = whole.split_at(at.index(whole.len()));
                let flipped = [start, &[end[0] ^ (1_u8 << bit)], &end[1..]].concat();
                [start.to_vec(), [start, &[byte], end].concat(), flipped]
            };
            let inside = damaged(&BASE64.decode(&signed).unwrap()).map(|raw| BASE64.encode(raw).into_bytes());
            for forged in inside.iter().chain(&damaged(&signed)).chain([&bytes]) {
                prop_assert!(verify(forged, "key", 100).is_err());
            }
        });
    }
}
