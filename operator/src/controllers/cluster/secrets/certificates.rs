//! A cluster's own certificate authority, and the one certificate that it issues.
//!
//! A renewal keeps the authority's key and name, so pods that load it at different times still
//! trust each other.

use std::time::{Duration, SystemTime};

use k8s_openapi::jiff::Timestamp;
use querycluster_config::digest;
use querycluster_config::wire::{AUTHORITY_KEY, CERTIFICATE_KEY, INTERNAL_NAME, PRIVATE_KEY_KEY};
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa, KeyPair,
    KeyUsagePurpose,
};

use crate::resources::SecretData;

/// No pod mounts it.
const AUTHORITY_PRIVATE_KEY_KEY: &str = "ca.key";
const ISSUED_KEY: &str = "issued";
const DIGEST_KEY: &str = "digest";
const DAY: Duration = Duration::from_secs(24 * 3600);
const RENEW_AFTER: Duration = DAY.saturating_mul(30);
/// Long, so that clusters keep working while the operator is down.
const VALID_FOR: Duration = DAY.saturating_mul(365);

/// Returns `stored` unless renewal is due or someone has edited it.
pub fn renew_if_needed(stored: SecretData, now: Timestamp) -> Result<SecretData, rcgen::Error> {
    let text = |key| str::from_utf8(stored.get(key)?).ok();
    let issued = text(ISSUED_KEY).and_then(|issued| issued.parse::<Timestamp>().ok());
    let age = issued.and_then(|issued| Duration::try_from(now.duration_since(issued)).ok());
    if age.is_some_and(|age| age < RENEW_AFTER) && text(DIGEST_KEY) == Some(&digest_of(&stored)) {
        return Ok(stored);
    }
    let key = text(AUTHORITY_PRIVATE_KEY_KEY).and_then(|pem| KeyPair::from_pem(pem).ok());
    issue(key.map_or_else(KeyPair::generate, Ok)?, now)
}

fn digest_of(data: &SecretData) -> String {
    let parts = [AUTHORITY_PRIVATE_KEY_KEY, AUTHORITY_KEY, CERTIFICATE_KEY, PRIVATE_KEY_KEY];
    digest(parts.map(|key| data.get(key).cloned().unwrap_or_default()).concat())
}

fn issue(authority_key: KeyPair, now: Timestamp) -> Result<SecretData, rcgen::Error> {
    let params = |common_name: &str, names: &[&str]| {
        let mut params = CertificateParams::new(names.iter().map(ToString::to_string).collect::<Vec<_>>())?;
        params.distinguished_name.push(DnType::CommonName, common_name);
        // A node's clock may be behind.
        params.not_before = (SystemTime::from(now) - DAY).into();
        params.not_after = (SystemTime::from(now) + VALID_FOR).into();
        Ok::<_, rcgen::Error>(params)
    };
    let mut authority = params("QueryCluster authority", &[])?;
    authority.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    authority.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    let authority = CertifiedIssuer::self_signed(authority, authority_key)?;
    let (mut leaf, key) = (params(INTERNAL_NAME, &[INTERNAL_NAME])?, KeyPair::generate()?);
    leaf.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth, ExtendedKeyUsagePurpose::ClientAuth];
    leaf.use_authority_key_identifier_extension = true;
    let data = [
        (AUTHORITY_PRIVATE_KEY_KEY, authority.key().serialize_pem()),
        (AUTHORITY_KEY, authority.pem()),
        (CERTIFICATE_KEY, leaf.signed_by(&key, &authority)?.pem()),
        (PRIVATE_KEY_KEY, key.serialize_pem()),
        (ISSUED_KEY, now.to_string()),
    ];
    let mut data: SecretData = data.map(|(key, value)| (key.to_owned(), value.into_bytes())).into();
    data.insert(DIGEST_KEY.to_owned(), digest_of(&data).into_bytes());
    Ok(data)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_certificate_is_renewed_when_due_or_damaged_and_the_authority_only_when_lost() {
        let start: Timestamp = "2026-01-01T00:00:00Z".parse().unwrap();
        let first = renew_if_needed(SecretData::new(), start).unwrap();
        for (days, damaged, renews, replaces_authority) in [
            (29, None, false, false),
            (30, None, true, false),
            (0, Some(CERTIFICATE_KEY), true, false),
            (0, Some(AUTHORITY_PRIVATE_KEY_KEY), true, true),
        ] {
            let mut stored = first.clone();
            stored.extend(damaged.map(|key| (key.to_owned(), b"damaged".to_vec())));
            let next = renew_if_needed(stored, start + DAY * days).unwrap();
            let changed = [PRIVATE_KEY_KEY, AUTHORITY_PRIVATE_KEY_KEY].map(|key| next[key] != first[key]);
            assert_eq!(changed, [renews, replaces_authority], "{days} {damaged:?}");
        }
    }
}
