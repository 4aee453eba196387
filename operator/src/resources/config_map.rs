//! The ConfigMap that coordinators watch.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::ConfigMap;
use querycluster_config::wire::{ACCEPTED_KEY, CANDIDATE_KEY};

use crate::model::configs::Configs;
use crate::model::names::{CONFIG_SUFFIX, COORDINATOR};
use crate::model::parent::Parent;

pub fn config_map(parent: &Parent, configs: &Configs, scale_data: BTreeMap<String, String>) -> ConfigMap {
    let configs = [(CANDIDATE_KEY, configs.candidate.clone()), (ACCEPTED_KEY, configs.accepted.clone())];
    let mut data = scale_data;
    data.extend(configs.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?))));
    ConfigMap {
        metadata: parent.metadata(parent.child_name(CONFIG_SUFFIX), COORDINATOR),
        data: Some(data),
        ..Default::default()
    }
}
