//! What each task has done so far: measured where it runs, and added up on the coordinator.

mod meter;
mod reading;
mod stages;
mod task_exec;
mod tasks;

pub(super) use self::reading::{Reading, without_usage};
pub use self::stages::Stage;
pub(super) use self::stages::{Stages, operator_names};
pub(super) use self::task_exec::TaskExec;
pub use self::tasks::Tasks;
pub(super) use self::tasks::{PATH, TaskId, ask};
