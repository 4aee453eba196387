//! What the controller keeps from one reconcile to the next.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use kube::Client;
use querycluster_api::QueryCluster;

use super::children::{Children, LastApplied};
use super::poller::ReportPoller;
use super::render::History;
use crate::model::parent::Parent;
use crate::model::raw::Raw;
use crate::runtime::cache::{Caches, GlobalCaches};
use crate::runtime::queue::Trigger;

pub struct Context {
    pub client: Client,
    pub caches: Arc<Caches>,
    pub global: Arc<GlobalCaches>,
    pub default_image: String,
    pub poller: ReportPoller,
    last_applied: LastApplied,
    /// The autoscaler's state, by the cluster's UID.
    histories: Mutex<HashMap<String, History>>,
}

impl Context {
    pub fn new(
        client: &Client,
        caches: &Arc<Caches>,
        global: &Arc<GlobalCaches>,
        trigger: Trigger<Raw<QueryCluster>>,
        default_image: &str,
    ) -> Self {
        Self {
            client: client.clone(),
            caches: Arc::clone(caches),
            global: Arc::clone(global),
            default_image: default_image.to_owned(),
            poller: ReportPoller::new(trigger, caches.pods.clone()),
            last_applied: LastApplied::default(),
            histories: Mutex::default(),
        }
    }

    pub fn children<'a>(&'a self, parent: &'a Parent) -> Children<'a> {
        Children { client: &self.client, parent, last_applied: &self.last_applied }
    }

    pub fn with_history<T>(&self, parent: &Parent, update: impl FnOnce(&mut History) -> T) -> T {
        let mut histories = self.histories.lock().expect("no panic while locked");
        let mut history = histories.remove(&parent.owner.uid).unwrap_or_default();
        let result = update(&mut history);
        if !history.is_empty() {
            histories.insert(parent.owner.uid.clone(), history);
        }
        result
    }
}
