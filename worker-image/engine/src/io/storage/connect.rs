//! From a storage definition to a client.

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use datafusion::common::{Result, plan_datafusion_err};
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey};
use object_store::azure::{AzureConfigKey, MicrosoftAzureBuilder};
use object_store::gcp::{GoogleCloudStorageBuilder, GoogleConfigKey};
use object_store::local::LocalFileSystem;
use object_store::{ObjectStore, RetryConfig};
use querycluster_config::{Storage, StorageKind, did_you_mean, normalise_option_name};
use uuid::Uuid;

use super::range_cache::RangeCache;
use super::redacted::Secrets;
use super::requests::Connector;
use super::routed::Route;
use super::{Traffic, blocking, credentials};

type Options = BTreeMap<String, String>;

const MAX_RETRIES: &str = "max_retries";
const RETRY_TIMEOUT: &str = "retry_timeout";
const AZURE_KEYS: [&str; 3] = ["azure_storage_account_key", "azure_storage_sas_key", "azure_client_secret"];
const COMMON_OPTIONS: [&str; 6] =
    ["account_name", "allow_http", "endpoint", "region", "skip_signature", "virtual_hosted_style_request"];

/// Clients, kept so that their connections are reused.
pub(crate) struct Connections {
    credentials_dir: Option<PathBuf>,
    clients: Mutex<HashMap<String, Client>>,
    pub ranges: RangeCache,
    pub traffic: Traffic,
}

struct Client {
    credentials: Option<Options>,
    route: Route,
}

impl Connections {
    pub fn new(credentials_dir: Option<PathBuf>, cache_bytes: usize) -> Self {
        Self {
            credentials_dir,
            clients: Mutex::default(),
            ranges: RangeCache::new(cache_bytes),
            traffic: Traffic::default(),
        }
    }

    /// Makes no request.
    pub async fn check(self: &Arc<Self>, storage: &Storage) -> Result<()> {
        self.connect(storage).await.map(drop)
    }

    /// A changed definition or Secret gives a new client.
    pub(super) async fn connect(self: &Arc<Self>, storage: &Storage) -> Result<Route> {
        if storage.url.scheme() == "file" && storage.credentials_secret.is_none() {
            return self.client(storage);
        }
        // The Secret is in files, and so are the certificates that a new client trusts.
        let (this, storage) = (Arc::clone(self), storage.clone());
        blocking(move || this.client(&storage)).await
    }

    fn client(&self, storage: &Storage) -> Result<Route> {
        let explain = |why: String| plan_datafusion_err!("storage {:?}: {why}", storage.name);
        let credentials = storage.credentials_secret.as_ref().map(|secret| self.secret(secret));
        let credentials = credentials.transpose().map_err(explain)?;
        let mut clients = self.clients.lock().expect("no panic while locked");
        match clients.get(&storage.name) {
            Some(client) if client.route.storage == *storage && client.credentials == credentials => {
                Ok(client.route.clone())
            }
            _ => {
                let secrets = Secrets::new(credentials.iter().flat_map(Options::values));
                let store =
                    build(storage, credentials.as_ref()).map_err(|why| explain(secrets.redact_text(why)))?;
                let route = Route { storage: storage.clone(), store, secrets, client: Uuid::new_v4() };
                clients.insert(storage.name.clone(), Client { credentials, route: route.clone() });
                Ok(route)
            }
        }
    }

    /// Its values by normalised key. This reads files.
    pub fn secret(&self, secret: &str) -> Result<Options, String> {
        let missing = || format!("the Secret {secret:?} is not there");
        match credentials::read(&self.credentials_dir.as_ref().ok_or_else(missing)?.join(secret)) {
            // The kubelet empties the volume of a Secret that is deleted.
            Ok(credentials) if credentials.is_empty() => Err(missing()),
            Ok(credentials) => Ok(credentials),
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => Err(missing()),
            Err(error) => Err(format!("cannot read the Secret {secret:?}: {error}")),
        }
    }
}

impl fmt::Debug for Connections {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Connections").finish_non_exhaustive()
    }
}

fn build(storage: &Storage, credentials: Option<&Options>) -> Result<Arc<dyn ObjectStore>, String> {
    let retry = retries(&storage.options)?;
    // The environment is how cloud identity reaches a pod. With a Secret, it plays no part.
    macro_rules! client {
        ($builder:ty, $key:ty, $needs_one_of:expr) => {{
            let builder = if credentials.is_some() { <$builder>::new() } else { <$builder>::from_env() };
            let builder =
                builder.with_url(storage.url.as_str()).with_retry(retry).with_http_connector(Connector);
            let config = config::<$key>(storage, credentials, $needs_one_of)?;
            let builder =
                config.into_iter().fold(builder, |builder, (key, value)| builder.with_config(key, value));
            Arc::new(builder.build().map_err(|error| error.to_string())?)
        }};
    }
    Ok(match StorageKind::of(&storage.url).ok_or("its URL has an unknown scheme")? {
        StorageKind::File => Arc::new(LocalFileSystem::new().with_automatic_cleanup(false)),
        StorageKind::S3 => client!(AmazonS3Builder, AmazonS3ConfigKey, &["aws_secret_access_key"]),
        StorageKind::Gcs => {
            client!(GoogleCloudStorageBuilder, GoogleConfigKey, &["google_service_account_key"])
        }
        StorageKind::Azure => {
            check_service_principal(&config(storage, credentials, &AZURE_KEYS)?)?;
            client!(MicrosoftAzureBuilder, AzureConfigKey, &AZURE_KEYS)
        }
    })
}

/// The stores' guides ask for exponential back-off with jitter, for as long as a spike may last.
fn retries(options: &Options) -> Result<RetryConfig, String> {
    let mut retry =
        RetryConfig { max_retries: 50, retry_timeout: Duration::from_secs(120), ..Default::default() };
    for (name, value) in options {
        let refuse = |expected: &str| format!("option {name:?} cannot be {value:?}: expected {expected}");
        match normalise_option_name(name).as_str() {
            MAX_RETRIES => retry.max_retries = value.parse().map_err(|_| refuse("a whole number"))?,
            RETRY_TIMEOUT => {
                retry.retry_timeout =
                    humantime::parse_duration(value).map_err(|_| refuse("a time such as 30s or 2m"))?;
            }
            _ => {}
        }
    }
    Ok(retry)
}

/// The client would pass over a secret that lacks the other two, and ask for the node's identity instead.
fn check_service_principal(config: &[(AzureConfigKey, String)]) -> Result<(), String> {
    use AzureConfigKey::{AccessKey, AuthorityId, ClientId, ClientSecret, SasKey};
    let has = |wanted: AzureConfigKey| config.iter().any(|(key, _)| *key == wanted);
    let lacking = [(AuthorityId, "AZURE_TENANT_ID"), (ClientId, "AZURE_CLIENT_ID")]
        .into_iter()
        .filter(|(key, _)| !has(*key));
    let lacking: Vec<_> = lacking.map(|(_, name)| name).collect();
    match has(ClientSecret) && !has(AccessKey) && !has(SasKey) && !lacking.is_empty() {
        true => Err(format!("AZURE_CLIENT_SECRET also needs {} in the Secret", lacking.join(" and "))),
        false => Ok(()),
    }
}

/// The options and then the credentials, as the store's own keys.
fn config<Key: FromStr + PartialEq>(
    storage: &Storage,
    credentials: Option<&Options>,
    needs_one_of: &[&str],
) -> Result<Vec<(Key, String)>, String> {
    let key = |name: &str| Key::from_str(&normalise_option_name(name)).ok();
    let mut config = Vec::new();
    if storage.options.values().any(|value| value.starts_with("http://")) {
        config.extend(key("allow_http").map(|key| (key, "true".to_owned())));
    }
    let is_ours = |name: &str| [MAX_RETRIES, RETRY_TIMEOUT].contains(&normalise_option_name(name).as_str());
    for (name, value) in storage.options.iter().filter(|(name, _)| !is_ours(name)) {
        let unknown = || {
            let valid = COMMON_OPTIONS.into_iter().filter(|name| key(name).is_some());
            format!(
                "unknown option {name:?}{}",
                did_you_mean(name, valid.chain([MAX_RETRIES, RETRY_TIMEOUT]))
            )
        };
        config.push((key(name).ok_or_else(unknown)?, value.clone()));
    }
    let Some(credentials) = credentials else { return Ok(config) };
    // A Secret may serve other programs too, so it may have keys that are not for us.
    config.extend(credentials.iter().filter_map(|(name, value)| Some((key(name)?, value.clone()))));
    if !needs_one_of
        .iter()
        .filter_map(|name| key(name))
        .any(|needed| config.iter().any(|(key, _)| *key == needed))
    {
        return Err(format!(
            "the Secret {:?} has no key {}; its keys are {:?}",
            storage.credentials_secret.as_deref().unwrap_or_default(),
            needs_one_of.join(" or ").to_uppercase(),
            credentials.keys().collect::<Vec<_>>(),
        ));
    }
    Ok(config)
}
