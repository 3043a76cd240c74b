//! How tests and their jobs signal to each other, whatever becomes of the pool.

use std::fmt::Display;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use taskyard::{Closure, Job, job};
use tempfile::{NamedTempFile, TempPath};

use super::wait_until;

/// A file of lines to which any process can add.
#[derive(Clone, Serialize, Deserialize)]
pub struct Board {
    path: PathBuf,
    #[serde(skip)]
    _cleanup: Option<Arc<TempPath>>,
}

impl Board {
    pub fn new() -> Self {
        let file = NamedTempFile::new().unwrap().into_temp_path();
        Self { path: file.to_path_buf(), _cleanup: Some(Arc::new(file)) }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn post(&self, line: impl Display) {
        let mut file = File::options().append(true).open(&self.path).unwrap();
        file.write_all(format!("{line}\n").as_bytes()).unwrap();
    }

    pub fn lines(&self) -> Vec<String> {
        let text = fs::read_to_string(&self.path).unwrap();
        // A line that is still being written has no end yet.
        text.split_inclusive('\n').filter_map(|l| l.strip_suffix('\n')).map(Into::into).collect()
    }

    pub fn count(&self, line: &str) -> usize {
        self.lines().iter().filter(|posted| *posted == line).count()
    }

    /// Waits for a line that starts with `start`, and returns the rest of it.
    #[track_caller]
    pub fn wait_for(&self, start: &str) -> String {
        let find = || self.lines().iter().find_map(|l| l.strip_prefix(start).map(String::from));
        wait_until(&format!("{start:?} is posted"), || find().is_some());
        find().unwrap()
    }

    /// A job that posts `line`.
    pub fn note(&self, line: impl ToString) -> Job<Closure<(Board, String), ()>> {
        job((self.clone(), line.to_string()), |(board, line)| board.post(line))
    }

    /// A job that runs until it is [released](Self::release), and returns its process id.
    pub fn hold(&self, name: &str) -> Job<Closure<(Board, String), u32>> {
        job((self.clone(), name.to_string()), |(board, name)| board.stay(&name))
    }

    /// The body of [`hold`](Self::hold).
    pub fn stay(&self, name: &str) -> u32 {
        self.post(format!("{name} runs in {}", process::id()));
        self.wait_for(&format!("{name} may end"));
        process::id()
    }

    /// Waits until the held job has started, and returns its process id.
    #[track_caller]
    pub fn started(&self, name: &str) -> u32 {
        self.wait_for(&format!("{name} runs in ")).parse().unwrap()
    }

    pub fn release(&self, name: &str) {
        self.post(format!("{name} may end"));
    }
}

impl From<PathBuf> for Board {
    fn from(path: PathBuf) -> Self {
        Self { path, _cleanup: None }
    }
}
