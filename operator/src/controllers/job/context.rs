//! What every reconcile of a job shares.

use std::sync::Arc;

use kube::Client;

use crate::runtime::cache::Caches;

pub struct Context {
    pub client: Client,
    pub caches: Arc<Caches>,
    pub default_image: String,
}
