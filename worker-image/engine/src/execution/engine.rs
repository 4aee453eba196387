//! What one process shares between its sessions, and how it builds one.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use datafusion::common::Result;
use datafusion::execution::cache::cache_manager::CacheManagerConfig;
use datafusion::execution::memory_pool::{MemoryLimit, MemoryPool, PeakRecordingPool};
use datafusion::execution::runtime_env::{RuntimeEnv, RuntimeEnvBuilder};
use datafusion::execution::{FunctionRegistry, SessionState, SessionStateBuilder};
use datafusion::logical_expr::ScalarUDF;
use datafusion::physical_plan::ExecutionPlan;
use object_store::ObjectStore;
use querycluster_config::Storage;

use super::planning::check_before_each_rule;
use crate::catalog::{DeclaredCatalog, RestClients, TableLocks};
use crate::common::error::invalid;
use crate::common::session_spec::SessionSpec;
use crate::extensions::{Extensions, PluginFiles, PluginTrial, functions, settings};
use crate::io::storage::{Connections, DeclaredStores, Location, ScanMemory, Traffic, locate_target};
use crate::memory::{Memory, Pools, QueryMemory, SORT_RESERVE_DIVISOR};
use crate::tables::lake::{partition_function, restore_scans};
use crate::tables::opening::TableCaches;
use crate::tables::writer::assign_function;
use crate::{idioms, repairs};

/// Without a limit, the first sort to merge its spill files takes all the memory that the others need.
const SPILL_FILES_PER_MERGE: usize = 16;
/// What a partition's operators allocate before they report any memory.
const PARTITION_BYTES: usize = 2 << 20;
/// For what is kept of Delta and Iceberg tables' metadata.
const MAX_METADATA_BYTES: usize = 1 << 30;

/// What the process may use.
#[derive(Clone, Debug, Default)]
pub struct Resources {
    pub threads: usize,
    /// Absent: no limit.
    pub memory: Option<Memory>,
    /// Absent: the system's temporary directory.
    pub spill_dir: Option<PathBuf>,
    /// Absent: DataFusion's default.
    pub spill_bytes: Option<u64>,
    /// The size of the cache for data from remote stores.
    pub cache_bytes: usize,
    /// Holds a directory for each credentials Secret, with a file for each key.
    pub credentials_dir: Option<PathBuf>,
}

pub struct Engine {
    node_name: String,
    threads: usize,
    memory: Option<Memory>,
    runtime: RuntimeEnv,
    pools: Arc<Pools>,
    functions: Vec<Arc<ScalarUDF>>,
    pub(crate) plugins: PluginFiles,
    pub(crate) caches: TableCaches,
    pub(crate) declared_catalog: DeclaredCatalog,
    pub(crate) rest_clients: RestClients,
    pub(crate) table_locks: TableLocks,
}

impl Engine {
    pub fn new(node_name: impl Into<String>, resources: Resources) -> Result<Self> {
        let mut runtime = RuntimeEnvBuilder::new().with_max_spill_merge_fan_in(SPILL_FILES_PER_MERGE);
        if let Some(dir) = resources.spill_dir {
            runtime = runtime.with_temp_file_path(dir);
        }
        if let Some(bytes) = resources.spill_bytes {
            runtime = runtime.with_max_temp_directory_size(bytes);
        }
        Ok(Self {
            node_name: node_name.into(),
            threads: resources.threads,
            memory: resources.memory,
            runtime: runtime.build()?,
            pools: Pools::new(resources.memory),
            functions: Vec::new(),
            plugins: PluginFiles::new(Vec::new(), |_| Ok(())),
            caches: TableCaches::new(
                Connections::new(resources.credentials_dir, resources.cache_bytes),
                resources
                    .memory
                    .map_or(MAX_METADATA_BYTES, |memory| MAX_METADATA_BYTES.min(memory.limit / 4)),
            ),
            declared_catalog: DeclaredCatalog::default(),
            rest_clients: RestClients::default(),
            table_locks: TableLocks::default(),
        })
    }

    /// Adds a function to every session, for a program that embeds the engine.
    pub fn with_function(mut self, function: ScalarUDF) -> Self {
        self.functions.push(Arc::new(function));
        self
    }

    /// Keeps up to so many bytes of what is read from remote stores in this directory too.
    pub fn with_disk_cache(self, directory: &Path, bytes: u64) -> Result<Self> {
        self.caches.connections.ranges.add_disk(directory, bytes)?;
        Ok(self)
    }

    /// Loads the plugins. If one cannot be loaded, every session fails with the cause, and tries again.
    pub fn with_plugins(mut self, paths: Vec<PathBuf>, trial: PluginTrial) -> Self {
        self.plugins = PluginFiles::new(paths, trial);
        if let Err(problem) = self.plugins.extensions() {
            tracing::warn!("{problem}");
        }
        self
    }

    pub fn node_name(&self) -> &str {
        &self.node_name
    }

    pub fn has_loaded_plugins(&self) -> bool {
        self.plugins.extensions().is_ok()
    }

    pub(crate) fn extensions(&self) -> Result<&Extensions> {
        self.plugins.extensions().map_err(invalid)
    }

    pub(crate) fn threads(&self) -> usize {
        self.threads
    }

    /// The bytes that queries hold in the memory pools.
    pub fn reserved_bytes(&self) -> usize {
        self.pools.reserved()
    }

    pub fn cached_column_bytes(&self) -> usize {
        self.pools.columns.bytes()
    }

    /// The size of the spill files that exist now.
    pub fn spilled_bytes(&self) -> u64 {
        self.runtime.disk_manager.used_disk_space()
    }

    pub fn traffic(&self) -> &Traffic {
        &self.caches.connections.traffic
    }

    pub fn memory_limit(&self) -> Option<usize> {
        self.memory.map(|memory| memory.limit)
    }

    /// A directory in writable storage, for the program's own files.
    pub async fn open_directory(
        &self,
        location: &str,
        storage: &[Storage],
    ) -> Result<(Arc<dyn ObjectStore>, object_store::path::Path)> {
        let stores = DeclaredStores::new(storage, &self.caches.connections, None);
        let directory = Location::connect(locate_target(location, storage, None).await?, &stores).await?;
        Ok((directory.store, directory.url.prefix().clone()))
    }

    /// Gives the scans of a decoded plan back what their encoding has left out.
    pub fn restore_scans(&self, plan: Arc<dyn ExecutionPlan>) -> Result<Arc<dyn ExecutionPlan>> {
        repairs::check_whole_numbers(restore_scans(plan, &self.caches.lakes)?)
    }

    /// Completes `builder`, which must have the default features, to the session of `spec`. Sessions that are given the
    /// same id count as one query for its memory.
    pub fn session(&self, mut builder: SessionStateBuilder, spec: &SessionSpec) -> Result<SessionState> {
        let installed = self.extensions()?;
        installed.check_plugins(&spec.plugins)?;
        let extensions = installed.select(&spec.extensions)?;
        let id = builder.session_id().clone().unwrap_or_else(|| uuid::Uuid::new_v4().to_string());
        let memory = self.pools.query(id, settings::memory_limit(&spec.settings)?, spec.query_memory);
        let config = builder.config().get_or_insert_default();
        config.set_extension(Arc::clone(&memory));
        let options = config.options_mut();
        settings::install(options, &extensions);
        settings::apply(options, &spec.settings, installed)?;
        repairs::fix_settings(options);
        if let MemoryLimit::Finite(limit) = memory.memory_limit() {
            let execution = &mut options.execution;
            execution.target_partitions =
                execution.target_partitions.min((limit / PARTITION_BYTES).max(self.threads).max(2));
            // Each partition of a sort sets this aside before it begins.
            let share = limit / SORT_RESERVE_DIVISOR / execution.target_partitions.max(1);
            execution.sort_spill_reservation_bytes = execution.sort_spill_reservation_bytes.min(share);
        }
        let scans = ScanMemory {
            query: Arc::clone(&memory),
            footers: self.runtime.cache_manager.get_file_metadata_cache(),
            batch_size: config.batch_size(),
        };
        let stores = DeclaredStores::new(&spec.storage, &self.caches.connections, spec.paths.clone());
        let stores = Arc::new(DeclaredStores { memory: Some(scans), ..stores });
        config.set_extension(Arc::clone(&stores));
        config.set_extension(Arc::clone(&stores.pins));
        config.set_extension(Arc::clone(&stores.paths));
        repairs::add_rules(&mut builder);
        idioms::add_planners(&mut builder);
        for extension in &extensions {
            builder.expr_planners().get_or_insert_default().splice(..0, extension.planners());
        }
        builder.scalar_functions().get_or_insert_default().extend(self.functions.iter().cloned());
        *builder.physical_optimizers() = Some(crate::optimizer::with_our_rules());
        check_before_each_rule(&mut builder);
        let mut state = builder.with_runtime_env(self.session_runtime(memory, stores)?).build();
        repairs::add_functions(&mut state)?;
        idioms::add_functions(&mut state, &spec.extensions)?;
        crate::extensions::install(&mut state, &extensions, spec)?;
        apply_settings_to_functions(&mut state)?;
        functions::install(&mut state, &self.node_name, spec)?;
        for function in [assign_function(), partition_function()] {
            state.register_udf(Arc::new(function))?;
        }
        Ok(state)
    }

    /// The process's memory, disk and caches, with the session's own stores and file listings.
    fn session_runtime(
        &self,
        memory: Arc<QueryMemory>,
        stores: Arc<DeclaredStores>,
    ) -> Result<Arc<RuntimeEnv>> {
        let mut builder =
            RuntimeEnvBuilder::from_runtime_env(&self.runtime).with_object_store_registry(stores);
        builder.cache_manager = CacheManagerConfig {
            list_files_cache: None,
            list_files_cache_limit: usize::MAX,
            ..builder.cache_manager
        };
        // It tells what this session holds, of all that its query does.
        builder.with_memory_pool(Arc::new(PeakRecordingPool::new(memory))).build_arc()
    }
}

/// Some functions capture settings when they are created. DataFusion's builder updates only its own.
fn apply_settings_to_functions(state: &mut SessionState) -> Result<()> {
    let functions = state.scalar_functions().iter().filter(|(name, function)| *name == function.name());
    let updated: Vec<_> = functions
        .filter_map(|(_, function)| function.inner().with_updated_config(state.config_options()))
        .collect();
    updated.into_iter().try_for_each(|function| state.register_udf(Arc::new(function)).map(drop))
}
