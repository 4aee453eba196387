//! The coordinator's config.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::{
    Access, Caller, Catalog, DEFAULT_SCHEMA, Grants, History, Layer, Level, Limits, Locks, Oidc, Postgres,
    Problem, ProfileLimits, Session, Source, Storage, Table, TableName, User, View, did_you_mean,
    parse_location, users,
};

/// Everything that a coordinator serves.
///
/// A coordinator refuses a config with a field that it does not know, and a cluster may pin an
/// older image. So a new field is left out of the JSON while it has its default.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ClusterConfig {
    /// The pods that this config is for: those with the image and mounts that it needs.
    pub revision: String,
    /// Declaring workers, even none, opts in to distribution.
    pub declares_workers: bool,
    /// An image that cannot wake its workers refuses this.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub autoscales: bool,
    /// The platform's layers and the cluster's, merged.
    pub session: Session,
    pub profiles: BTreeMap<String, Profile>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub users: Vec<User>,
    pub storage: Vec<Storage>,
    pub tables: Vec<Table>,
    pub views: Vec<View>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub catalogs: Vec<Catalog>,
    pub limits: Limits,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub postgres: Option<Postgres>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub oidc: Option<Oidc>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub audit: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub history: Option<History>,
}

/// A layer that clients choose by name.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Profile {
    /// The profile's layer, merged after the cluster's. Its headers are always locked.
    #[serde(default, skip_serializing_if = "Layer::is_empty")]
    pub session: Layer,
    /// What the profile's users may read and write. Absent: every table, and no raw path.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub access: Option<Access>,
    /// The profile's share of the cluster. Absent: only the cluster's limits hold.
    #[serde(default, skip_serializing_if = "ProfileLimits::is_empty")]
    pub limits: ProfileLimits,
}

impl ClusterConfig {
    /// The session that a job's layer goes on top of.
    pub fn session_for(&self, profile: Option<&str>) -> Result<Session, Problem> {
        let Some(name) = profile else { return Ok(self.session.clone()) };
        let profile = self.profiles.get(name).ok_or_else(|| {
            Problem::new("", format!("unknown profile {name:?}{}", did_you_mean(name, self.profiles.keys())))
        })?;
        let source = Source::new(Level::Profile, name);
        self.session.clone().merge(&source, &profile.session).map_err(|problem| source.locate(problem))
    }

    /// The same, with the headers that the caller's claims give.
    pub fn session_of(&self, caller: &Caller, profile: Option<&str>) -> Result<Session, Problem> {
        let session = self.session_for(profile)?;
        let Caller::Federated { name, headers, .. } = caller else { return Ok(session) };
        let locked = Locks { headers: headers.keys().cloned().collect(), ..Locks::default() };
        let (source, layer) =
            (Source::new(Level::User, name), Layer { headers: headers.clone(), locked, ..Layer::default() });
        session.merge(&source, &layer).map_err(|problem| source.locate(problem))
    }

    /// What the caller may touch with this profile. `None`: everything.
    pub fn grants(&self, caller: &Caller, profile: Option<&str>) -> Result<Option<Grants>, Problem> {
        let access = profile.and_then(|name| self.profiles.get(name)?.access.clone());
        (*caller != Caller::Admin).then(|| access.unwrap_or_default().parse(&self.catalogs)).transpose()
    }

    /// Those that the caller may ask for, with the default first. `None` stands for no profile.
    pub fn profiles_of(&self, caller: &Caller) -> Vec<Option<String>> {
        let named = self.profiles.keys().filter(|name| caller.profile(Some(name)).is_ok());
        let default = caller.profile(None).ok();
        let others = named.cloned().map(Some).filter(|name| Some(name) != default.as_ref());
        default.clone().into_iter().chain(others).collect()
    }

    pub fn limits_of(&self, profile: Option<&str>) -> ProfileLimits {
        profile.and_then(|name| self.profiles.get(name)).map(|profile| profile.limits).unwrap_or_default()
    }

    pub fn catalog(&self, name: &str) -> Option<&Catalog> {
        self.catalogs.iter().find(|catalog| catalog.name == name)
    }

    pub fn has_row_filters(&self) -> bool {
        self.tables.iter().any(|table| table.row_filter.is_some())
            || self.catalogs.iter().any(|catalog| !catalog.row_filters.is_empty())
    }

    /// Checks all that can be checked without DataFusion or the data.
    pub fn validate(&self) -> Result<(), Problem> {
        for name in self.profiles.keys() {
            self.session_for(Some(name))?;
        }
        self.validate_storage()?;
        let names = self.validate_names()?;
        for (index, table) in self.tables.iter().enumerate() {
            self.validate_table(table).map_err(|problem| problem.under(&format!("spec.tables[{index}]")))?;
        }
        self.validate_catalogs(&names)?;
        for (name, profile) in &self.profiles {
            let checked = profile
                .access
                .iter()
                .try_for_each(|access| access.validate(&names, &self.storage, &self.catalogs));
            checked.map_err(|problem| problem.under(&format!("spec.profiles.{name}.access")))?;
            profile
                .limits
                .validate()
                .map_err(|problem| problem.under(&format!("spec.profiles.{name}.limits")))?;
        }
        users::validate(&self.users, self.profiles.keys())?;
        if let Some(oidc) = &self.oidc {
            oidc.validate(self.profiles.keys()).map_err(|problem| problem.under("spec.oidc"))?;
        }
        if let Some(history) = &self.history {
            history.validate(self).map_err(|problem| problem.under("spec.history"))?;
        }
        if self.postgres.as_ref().is_some_and(|postgres| postgres.max_connections() == 0) {
            return Err(Problem::new("spec.postgres.maxConnections", "must be at least 1"));
        }
        self.limits.validate().map_err(|problem| problem.under("spec.limits"))
    }

    fn validate_storage(&self) -> Result<(), Problem> {
        for (index, storage) in self.storage.iter().enumerate() {
            let path = format!("spec.storage[{index}]");
            storage.validate().map_err(|problem| problem.under(&path))?;
            for earlier in &self.storage[..index] {
                if earlier.name == storage.name {
                    return Err(Problem::new(path + ".name", format!("{:?} is used twice", storage.name)));
                }
                if earlier.contains(&storage.url) && storage.contains(&earlier.url) {
                    return Err(Problem::new(
                        path + ".url",
                        format!("storage {:?} has it too", earlier.name),
                    ));
                }
            }
        }
        Ok(())
    }

    fn validate_catalogs(&self, declared: &[TableName]) -> Result<(), Problem> {
        for (index, catalog) in self.catalogs.iter().enumerate() {
            let (path, name) = (format!("spec.catalogs[{index}]"), &catalog.name);
            catalog.validate(&self.storage).map_err(|problem| problem.under(&path))?;
            if self.catalogs[..index].iter().any(|earlier| earlier.name == *name) {
                return Err(Problem::new(path + ".name", format!("{name:?} is used twice")));
            }
            if name == DEFAULT_SCHEMA || declared.iter().any(|table| table.schema == *name) {
                return Err(Problem::new(
                    path + ".name",
                    format!("{name:?} is a schema of the declared tables too"),
                ));
            }
        }
        Ok(())
    }

    fn validate_names(&self) -> Result<Vec<TableName>, Problem> {
        let tables = self.tables.iter().enumerate().map(|(index, table)| ("tables", index, &table.name));
        let views = self.views.iter().enumerate().map(|(index, view)| ("views", index, &view.name));
        let mut seen = BTreeSet::new();
        for (field, index, name) in tables.chain(views) {
            let refuse = |message| Problem::new(format!("spec.{field}[{index}].name"), message);
            if !seen.insert(TableName::parse(name).map_err(refuse)?) {
                return Err(refuse(format!("another table or view is already named {name:?}")));
            }
        }
        Ok(seen.into_iter().collect())
    }

    fn validate_table(&self, table: &Table) -> Result<(), Problem> {
        let location = parse_location(&table.location).map_err(|why| Problem::new("location", why))?;
        if !self.storage.iter().any(|storage| storage.contains(&location)) {
            let message = format!("{} is outside every spec.storage entry; add one for it", table.location);
            return Err(Problem::new("location", message));
        }
        if let Some(format) = table.format.filter(|format| format.is_lake())
            && let Some(field) = table.file_fields().next()
        {
            return Err(Problem::new(
                field,
                format!("a {format} table has this in its own metadata; remove it"),
            ));
        }
        for (field, columns) in [("columns", &table.columns), ("partitionBy", &table.partition_by)] {
            let mut seen = BTreeSet::new();
            if let Some(column) = columns.iter().find(|column| !seen.insert(&column.name)) {
                return Err(Problem::new(field, format!("column {:?} is listed twice", column.name)));
            }
        }
        Ok(())
    }
}

/// A short fingerprint that is the same in every build.
pub fn digest(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(&Sha256::digest(bytes)[..8])
}
