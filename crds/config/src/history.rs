use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{ClusterConfig, Problem, is_within, parse_location};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct History {
    /// A directory in writable `storage`, as a URL. Each cluster needs its own.
    pub location: String,
}

impl History {
    /// For a config whose profiles are valid.
    pub(crate) fn validate(&self, config: &ClusterConfig) -> Result<(), Problem> {
        let refuse = |why: String| Problem::new("location", why);
        let location = parse_location(&self.location).map_err(refuse)?;
        let holders = config.storage.iter().filter(|storage| storage.contains(&location));
        if !holders.max_by_key(|storage| storage.url.path().len()).is_some_and(|storage| storage.writable) {
            return Err(refuse(format!("{location} is not in a writable spec.storage entry")));
        }
        for (name, access) in
            config.profiles.iter().filter_map(|(name, own)| Some((name, own.access.as_ref()?)))
        {
            let grants = access.parse(&config.catalogs)?;
            if grants.read.iter().chain(&grants.write).any(|granted| is_within(&location, granted)) {
                return Err(refuse(format!(
                    "the profile {name:?} may read {location}, and so everyone's SQL"
                )));
            }
        }
        Ok(())
    }
}
