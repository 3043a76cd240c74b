//! What a pool has been configured with.

use std::ffi::OsString;
use std::fs::File;
use std::path::PathBuf;
use std::time::Duration;

use tracing::level_filters::LevelFilter;

use super::worker::Terms;
use crate::task::Options;

/// Where the workers' stdout or stderr goes.
#[derive(Debug, Default)]
#[non_exhaustive]
pub enum Output {
    /// To the same stream of this process.
    #[default]
    Inherit,
    /// Nowhere. A [`Failure`](crate::Failure) still has the end of stderr.
    Discard,
    /// To this file or pipe.
    File(File),
}

impl From<File> for Output {
    fn from(file: File) -> Self {
        Self::File(file)
    }
}

pub(crate) struct Settings {
    pub(super) concurrency: usize,
    pub(super) capacity: Option<usize>,
    pub(super) job_defaults: Options,
    pub(super) start_timeout: Duration,
    pub(super) log_level: Option<LevelFilter>,
    pub(super) terms: Terms,
    pub(super) program: Program,
}

/// How to start a worker process.
#[derive(Default)]
pub(super) struct Program {
    /// `None` for this program.
    pub path: Option<PathBuf>,
    pub args: Option<Vec<OsString>>,
    pub env: Vec<(OsString, OsString)>,
    pub directory: Option<PathBuf>,
    pub stdout: Output,
}
