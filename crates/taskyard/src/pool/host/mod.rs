//! Where workers live: in processes under a keeper, or in threads.

mod entry;
mod threads;

use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use tracing::Dispatch;

use super::dispatch::Death;
use super::link::{Link, WorkerId};
use super::relay::Relay;
use super::settings::Settings;
use crate::os::if_processes;
pub use entry::{TestWorker, init};
pub(super) use threads::threads;

if_processes!({
    mod child;
    mod keeper;
    mod launch;
    mod processes;
    mod protocol;

    pub(super) fn isolated(settings: &Arc<Settings>, relay: &Arc<Relay>, _: Option<Dispatch>) -> Result<Box<dyn Host>, String> {
        Ok(Box::new(processes::Processes::new(settings, relay)?))
    }
} else {
    pub(super) fn isolated(settings: &Arc<Settings>, _: &Arc<Relay>, subscriber: Option<Dispatch>) -> Result<Box<dyn Host>, String> {
        Ok(threads(settings, subscriber))
    }
});

/// The supervisor's means of acting on workers. Dropping it ends any that are left.
pub(super) trait Host: Send {
    /// Ends a `wait`, or the next one.
    fn alarm(&self) -> Waker;

    /// Whether workers run this very build.
    fn is_same_build(&self) -> bool;

    /// Jobs can be sent over the link at once, before the worker is up.
    fn start(&mut self, id: WorkerId) -> Result<Arc<Link>, StartError>;

    /// Each death is reported by a later `wait`.
    fn kill(&mut self, workers: &[WorkerId]);

    fn suspend(&mut self, is_suspended: bool);

    /// The memory of each worker with its descendants.
    fn measure(&mut self, workers: &[WorkerId]) -> Vec<(WorkerId, u64)>;

    /// Waits for the alarm, for a worker's bell or for a death.
    fn wait(&mut self, limit: Option<Duration>, deaths: &mut Vec<(WorkerId, Death)>);
}

pub(super) enum StartError {
    /// Many workers are starting already.
    Busy,
    Failed {
        cause: String,
        /// Trying again at once would not help.
        is_final: bool,
    },
}

impl From<std::io::Error> for StartError {
    fn from(cause: std::io::Error) -> Self {
        Self::Failed { cause: cause.to_string(), is_final: false }
    }
}
