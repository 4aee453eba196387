//! Who is calling.

use base64::Engine;
use base64::alphabet::STANDARD;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use hmac::{Hmac, Mac};
use http::HeaderMap;
use http::header::AUTHORIZATION;
use querycluster_config::{ADMIN, Caller, Roster, User, token_digest};
use sha2::Sha256;
use subtle::ConstantTimeEq;

/// Some drivers leave the padding off their Basic credentials.
const BASIC: GeneralPurpose = GeneralPurpose::new(
    &STANDARD,
    GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent),
);
const PASS_PREFIX: &str = "qc-pass:";
const WRONG: &str = "the user or the token is wrong";

#[derive(Clone, Default)]
pub struct Access {
    pub admin: AdminLogin,
    /// Absent until it has been read; nobody gets in.
    pub roster: Option<Roster>,
}

#[derive(Clone, Default, PartialEq, Eq)]
pub enum AdminLogin {
    #[default]
    Nobody,
    TokenDigest(String),
    /// Only `local` does this, on loopback.
    Everybody,
}

pub struct Login {
    pub caller: Caller,
    /// Signs what this caller is given to hold. It changes with their token, and they cannot know it.
    pub key: String,
}

impl Login {
    /// What a handshake returns in place of the token. It holds as long as the token does.
    pub fn pass(&self) -> String {
        pass(self.caller.name(), &self.key)
    }
}

fn pass(name: &str, key: &str) -> String {
    format!("{PASS_PREFIX}{name}:{}", derive(key, "pass"))
}

fn derive(key: &str, purpose: &str) -> String {
    let signer = Hmac::<Sha256>::new_from_slice(key.as_bytes()).expect("any key will do");
    hex::encode(signer.chain_update(purpose).finalize().into_bytes())
}

impl AdminLogin {
    pub fn with_token(token: Option<&[u8]>) -> Self {
        let token = token.filter(|token| !token.trim_ascii().is_empty());
        token.map_or(Self::Nobody, |token| Self::TokenDigest(token_digest(token)))
    }
}

impl Access {
    /// `served` are the users of the config that is being served.
    pub fn authenticate(&self, headers: &HeaderMap, served: &[User]) -> Result<Login, &'static str> {
        let roster = self.roster.as_ref().ok_or("the coordinator has not read its users yet")?;
        let key = |name: &str, digest: &str| derive(&roster.signing_key, &format!("{name}:{digest}"));
        let admin = match &self.admin {
            AdminLogin::Everybody => return Ok(Login { caller: Caller::Admin, key: key(ADMIN, "") }),
            AdminLogin::TokenDigest(digest) => Some((ADMIN, digest)),
            AdminLogin::Nobody => None,
        };
        let header = headers.get(AUTHORIZATION).ok_or("send the header `authorization: Bearer TOKEN`")?;
        let (claimed, token) = header.to_str().ok().and_then(credentials).ok_or(WRONG)?;
        let presented = token_digest(token.as_bytes());
        let passes_for = token.strip_prefix(PASS_PREFIX).and_then(|rest| Some(rest.split_once(':')?.0));
        let users = roster
            .accounts
            .iter()
            .filter_map(|one| Some((one.user.name.as_str(), one.token_digest.as_ref()?)));
        let is_proven = |(name, digest): &(&str, &String)| {
            same(digest, &presented)
                || (passes_for == Some(name) && same(&pass(name, &key(name, digest)), &token))
        };
        // Every account is compared, so the time says nothing of which one matched.
        let proven: Vec<_> = admin.into_iter().chain(users).filter(is_proven).collect();
        let (name, digest) =
            proven.first().filter(|(name, _)| claimed.is_none_or(|claimed| claimed == *name)).ok_or(WRONG)?;
        let is_admin = admin == Some((name, digest));
        let caller = if is_admin { Caller::Admin } else { roster.caller(served, name).ok_or(WRONG)? };
        Ok(Login { caller, key: key(name, digest) })
    }
}

fn same(a: &str, b: &str) -> bool {
    a.as_bytes().ct_eq(b.as_bytes()).into()
}

/// The user's name, if one is given, and the token.
fn credentials(header: &str) -> Option<(Option<String>, String)> {
    let (scheme, value) = header.trim().split_once(' ')?;
    match scheme.to_ascii_lowercase().as_str() {
        "bearer" => Some((None, value.trim().to_owned())),
        "basic" => {
            let pair = String::from_utf8(BASIC.decode(value.trim()).ok()?).ok()?;
            pair.split_once(':').map(|(name, token)| (Some(name.to_owned()), token.to_owned()))
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn log_in(users_token: &'static str, header: &str) -> Option<Login> {
        let user = |name| serde_json::json!({"name": name, "auth": {"token": {"secretName": name}}});
        // The operator passes on a user named admin while it refuses the spec.
        let users: Vec<User> = serde_json::from_value([user("u"), user(ADMIN)].into()).unwrap();
        let token = |name: &str| if name == "u" { users_token } else { "pretender" };
        let (roster, _) =
            Roster::new("k".to_owned(), &users, None, |from| Some(token(&from.secret_name).as_bytes()));
        let access = Access { admin: AdminLogin::with_token(Some(b"s3")), roster: Some(roster) };
        access
            .authenticate(&HeaderMap::from_iter([(AUTHORIZATION, header.parse().unwrap())]), &users[..1])
            .ok()
    }

    #[test]
    fn only_a_token_gets_in_and_only_as_its_user() {
        let name = |header: &str| log_in("t", header).map(|login| login.caller.name().to_owned());
        // admin:s3, with and without padding.
        for header in ["Bearer s3", "bearer  s3 ", "Basic YWRtaW46czM=", "Basic YWRtaW46czM"] {
            assert_eq!(name(header).as_deref(), Some(ADMIN), "{header}");
        }
        let basic = |pair: &str| format!("Basic {}", BASIC.encode(pair));
        assert_eq!(name(&basic("u:t")).as_deref(), Some("u"));
        let digest = format!("Bearer {}", token_digest(b"s3"));
        let wrong = ["", "s3", "Bearer", "Bearer s", "Bearer s33", "Basic s3", "Bearer pretender", &digest];
        for header in wrong.map(str::to_owned).into_iter().chain(["u:s3", "admin:t", "u:", ":t"].map(basic)) {
            assert_eq!(name(&header), None, "{header}");
        }
    }

    #[test]
    fn a_pass_holds_for_one_user_and_one_token() {
        let pass = format!("Bearer {}", log_in("t", "Bearer t").unwrap().pass());
        assert_eq!(log_in("t", &pass).unwrap().caller.name(), "u");
        assert!(log_in("rotated", &pass).is_none());
        assert!(log_in("t", &pass.replace(":u:", ":admin:")).is_none());
    }
}
