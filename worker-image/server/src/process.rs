//! What every command sets up: its log, its threads and its share of the machine.

use std::io::IsTerminal;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::thread::available_parallelism;

use querycluster_engine::{Memory, Resources};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::runtime::{Builder, Runtime};
use tracing_subscriber::EnvFilter;

use crate::allocator::held_bytes;

/// Planning recurses as deep as the SQL nests. Only the pages that are touched take memory.
const COMPUTE_STACK_BYTES: usize = 256 << 20;

#[derive(clap::Args, Clone, Debug)]
pub struct ResourceArgs {
    /// Threads that compute. Default: the cores that the process may use
    #[arg(long, env = "QC_THREADS")]
    pub threads: Option<NonZeroUsize>,
    /// The memory that the process may use; queries spill or fail to keep within it. Default: no limit
    #[arg(long, env = "QC_MEMORY_BYTES", value_name = "BYTES")]
    pub memory_bytes: Option<usize>,
    /// Where queries spill. Default: the temporary directory
    #[arg(long, env = "QC_SPILL_DIR", value_name = "DIR")]
    pub spill_dir: Option<PathBuf>,
    /// The disk space that the process may use; queries fail at 90% of it. Default: 100 GiB
    #[arg(long, env = "QC_SPILL_BYTES", value_name = "BYTES")]
    pub spill_bytes: Option<u64>,
    /// The memory that keeps what was read from remote stores. Default: an eighth of the limit, or 512 MiB
    #[arg(long, env = "QC_CACHE_BYTES", value_name = "BYTES")]
    pub cache_bytes: Option<usize>,
    /// The space in the spill directory that keeps the same. Default: 5% of the disk space, at most 2 GiB; none without --spill-dir
    #[arg(long, env = "QC_DISK_CACHE_BYTES", value_name = "BYTES")]
    pub disk_cache_bytes: Option<u64>,
}

impl ResourceArgs {
    pub fn resources(&self, credentials_dir: Option<PathBuf>) -> Resources {
        Resources {
            threads: self.threads(),
            memory: self.memory_bytes.map(|limit| Memory { limit, allocated: held_bytes }),
            spill_dir: self.spill_dir.clone(),
            spill_bytes: self.spill_bytes.map(|bytes| {
                (bytes / 10 * 9).min((bytes - bytes / 20).saturating_sub(self.disk_cache_bytes()))
            }),
            cache_bytes: self.cache_bytes.or(self.memory_bytes.map(|limit| limit / 8)).unwrap_or(512 << 20),
            credentials_dir,
        }
    }

    /// By default it fits in the tenth of the disk that queries may not spill to.
    fn disk_cache_bytes(&self) -> u64 {
        let default = self.spill_bytes.map_or(u64::MAX, |bytes| bytes / 20).min(2 << 30);
        self.disk_cache_bytes.unwrap_or(if self.spill_dir.is_some() { default } else { 0 })
    }

    /// Its directory and its size.
    pub fn disk_cache(&self) -> Option<(PathBuf, u64)> {
        let bytes = Some(self.disk_cache_bytes()).filter(|bytes| *bytes > 0)?;
        Some((self.spill_dir.clone().unwrap_or_else(std::env::temp_dir), bytes))
    }

    /// The default honours a container's CPU limit.
    pub fn threads(&self) -> usize {
        self.threads.or(available_parallelism().ok()).map_or(1, NonZeroUsize::get)
    }

    pub fn compute_runtime(&self) -> std::io::Result<Runtime> {
        let mut builder = Builder::new_multi_thread();
        builder.worker_threads(self.threads()).thread_name("compute").thread_stack_size(COMPUTE_STACK_BYTES);
        builder.enable_all().build()
    }
}

/// The image is built for a CPU level. On an older CPU the first vector instruction would kill the process
/// with no message, so this function moves nothing larger than a register, not even an error.
#[inline(never)]
pub fn exit_unless_cpu_fits() {
    #[cfg(all(target_arch = "x86_64", target_feature = "avx2"))]
    {
        // The standard library's feature detection returns true, without checking, for features enabled at build time.
        use std::arch::x86_64::{__cpuid, __cpuid_count};
        if __cpuid(0).eax < 7 || __cpuid_count(7, 0).ebx & (1 << 5) == 0 {
            eprintln!(
                "error: this build needs a CPU with AVX2; for this one, build with --build-arg CPU=x86-64"
            );
            std::process::exit(1);
        }
    }
}

/// A partitioned write or a large spill opens more files than the usual soft limit allows.
pub fn allow_many_open_files() {
    let limit = getrlimit(Resource::Nofile);
    if let Err(error) = setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit }) {
        tracing::debug!(%error, "the limit on open files stays as it is");
    }
}

pub fn log_to_stderr() {
    let filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| "warn,querycluster=info".into());
    let subscriber = tracing_subscriber::fmt().with_env_filter(filter).with_writer(std::io::stderr);
    match std::env::var("QC_LOG_FORMAT").as_deref() {
        Ok("json") => subscriber.json().flatten_event(true).init(),
        _ => subscriber.with_ansi(std::io::stderr().is_terminal()).init(),
    }
}
