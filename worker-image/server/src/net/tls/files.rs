//! A directory with a TLS Secret's keys as files.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use std::{fs, io, thread};

use querycluster_config::wire::{AUTHORITY_KEY, CERTIFICATE_KEY, INTERNAL_NAME, PRIVATE_KEY_KEY};
use rustls::RootCertStore;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::CertifiedKey;
use tokio::sync::watch;
use tonic::transport::{self, Certificate, ClientTlsConfig};

const REREAD_INTERVAL: Duration = Duration::from_millis(500);

pub struct Identity {
    pub(super) key: Arc<CertifiedKey>,
    pub(super) authorities: Arc<RootCertStore>,
    pem: Pem,
}

#[derive(Clone, PartialEq)]
struct Pem {
    certificate: Vec<u8>,
    private_key: Vec<u8>,
    /// Read only for mutual TLS.
    authority: Option<Vec<u8>>,
}

#[derive(Clone, Default)]
pub struct State {
    /// Cleared if the files are deleted. If they become invalid, the last good one stays.
    identity: Option<Arc<Identity>>,
    pub problem: Option<String>,
}

#[derive(Clone)]
pub struct TlsFiles(pub watch::Receiver<State>);

impl TlsFiles {
    pub fn follow(dir: PathBuf, is_mutual: bool) -> Self {
        let (state, files) = watch::channel(State::default());
        let mut last = None;
        let mut reread = move || {
            let pem = Pem::read(&dir, is_mutual);
            if last.replace(pem.clone()).as_ref() != Some(&pem) {
                state.send_modify(|state| state.update(pem));
                state
                    .borrow()
                    .problem
                    .iter()
                    .for_each(|why| tracing::warn!(?dir, why, "cannot use the certificate"));
            }
        };
        reread();
        thread::spawn(move || {
            loop {
                thread::sleep(REREAD_INTERVAL);
                reread();
            }
        });
        Self(files)
    }

    pub fn identity(&self) -> Option<Arc<Identity>> {
        self.0.borrow().identity.clone()
    }

    /// For a process that somebody starts by hand, and that is better off not starting.
    pub fn checked(self) -> anyhow::Result<Self> {
        let problem = self.0.borrow().problem.clone();
        problem.map_or(Ok(self), |why| Err(anyhow::anyhow!(why)))
    }
}

impl State {
    fn update(&mut self, pem: Result<Pem, String>) {
        if pem.is_err() {
            self.identity = None;
        }
        self.problem = pem.and_then(Identity::new).map(|new| self.identity = Some(Arc::new(new))).err();
    }
}

impl Pem {
    fn read(dir: &Path, is_mutual: bool) -> Result<Self, String> {
        let read = |key| {
            fs::read(dir.join(key)).map_err(|error| match error.kind() {
                io::ErrorKind::NotFound => format!("there is no {key}"),
                _ => format!("cannot read {key}: {error}"),
            })
        };
        let authority = is_mutual.then(|| read(AUTHORITY_KEY)).transpose()?;
        Ok(Self { certificate: read(CERTIFICATE_KEY)?, private_key: read(PRIVATE_KEY_KEY)?, authority })
    }
}

impl Identity {
    fn new(pem: Pem) -> Result<Self, String> {
        // The parser's own errors quote the file.
        let private_key = PrivateKeyDer::from_pem_slice(&pem.private_key)
            .map_err(|_| format!("{PRIVATE_KEY_KEY} is not an unencrypted private key in PEM"))?;
        let chain = certificates(CERTIFICATE_KEY, &pem.certificate)?;
        let key = CertifiedKey::from_der(chain, private_key, &super::provider()).map_err(|error| {
            format!("{CERTIFICATE_KEY} and {PRIVATE_KEY_KEY} are not a usable pair: {error}")
        })?;
        let mut authorities = RootCertStore::empty();
        for authority in pem.authority.iter().map(|pem| certificates(AUTHORITY_KEY, pem)) {
            let added = authority?.into_iter().try_for_each(|certificate| authorities.add(certificate));
            added.map_err(|error| format!("{AUTHORITY_KEY}: {error}"))?;
        }
        Ok(Self { key: Arc::new(key), authorities: Arc::new(authorities), pem })
    }

    /// For calling another process of the cluster.
    pub fn client_config(&self) -> ClientTlsConfig {
        ClientTlsConfig::new()
            .domain_name(INTERNAL_NAME)
            .ca_certificates(self.pem.authority.iter().map(Certificate::from_pem))
            .identity(transport::Identity::from_pem(&self.pem.certificate, &self.pem.private_key))
    }
}

fn certificates(key: &str, pem: &[u8]) -> Result<Vec<CertificateDer<'static>>, String> {
    let found = CertificateDer::pem_slice_iter(pem).collect::<Result<Vec<_>, _>>().ok();
    found.filter(|found| !found.is_empty()).ok_or_else(|| format!("{key} is not a certificate in PEM"))
}
