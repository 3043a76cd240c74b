//! A store in a directory, and a journal in which jobs of any process note what they do.

use std::fs::{self, OpenOptions};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use taskyard::{
    Failure, JobId, JobInfo, JobState, Queue, Service, ServiceBuilder, TaskError, task,
};
use tempfile::TempDir;

pub const PATIENCE: Duration = Duration::from_secs(60);
pub const MOMENT: Duration = Duration::from_millis(10);
pub const HOUR: Duration = Duration::from_hours(1);

#[track_caller]
pub fn await_that(what: &str, mut has_happened: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !has_happened() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        thread::sleep(Duration::from_millis(3));
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Journal(pub PathBuf);

impl Journal {
    pub fn note(&self, line: impl std::fmt::Display) {
        let mut file = OpenOptions::new().create(true).append(true).open(&self.0).unwrap();
        file.write_all(format!("{line}\n").as_bytes()).unwrap();
    }

    pub fn lines(&self) -> Vec<String> {
        fs::read_to_string(&self.0).unwrap_or_default().lines().map(str::to_owned).collect()
    }

    pub fn numbers_after<T: std::str::FromStr>(&self, prefix: &str) -> Vec<T> {
        self.lines().iter().filter_map(|line| line.strip_prefix(prefix)?.parse().ok()).collect()
    }

    pub fn count(&self, line: &str) -> usize {
        self.lines().iter().filter(|noted| *noted == line).count()
    }

    #[track_caller]
    pub fn await_count(&self, line: &str, count: usize) {
        await_that(&format!("`{line}` is noted {count} times"), || self.count(line) >= count);
    }
}

pub struct Yard {
    pub queue: Queue,
    pub journal: Journal,
    pub url: String,
    directory: TempDir,
}

impl Yard {
    pub fn new() -> Self {
        let directory = tempfile::tempdir().unwrap();
        let url = format!("{}/jobs.db?durability=relaxed", directory.path().display());
        Self::with(url, directory)
    }

    /// With a store of any kind, which must be empty.
    pub fn on(url: &str) -> Self {
        Self::with(url.into(), tempfile::tempdir().unwrap())
    }

    fn with(url: String, directory: TempDir) -> Self {
        let journal = Journal(directory.path().join("journal"));
        Self { queue: Queue::open(&url).unwrap(), journal, url, directory }
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.directory.path().join(name)
    }

    /// For a service with a connection of its own.
    pub fn service(&self) -> ServiceBuilder {
        let queue = Queue::open(&self.url).unwrap();
        let quiet = |pool: taskyard::PoolBuilder| pool.stderr(taskyard::Output::Discard);
        Service::builder(&queue).concurrency(2).backoff(MOMENT).workers(quiet)
    }

    pub fn start(&self) -> Service {
        self.service().start().unwrap()
    }

    pub fn job(&self, id: JobId) -> JobInfo {
        self.queue.job(id).unwrap().unwrap()
    }

    #[track_caller]
    pub fn result<T: DeserializeOwned>(&self, id: JobId) -> Result<T, Failure> {
        self.queue.wait_timeout(id, PATIENCE).unwrap().expect("the job ends")
    }

    #[track_caller]
    pub fn await_state(&self, id: JobId, state: JobState) {
        await_that(&format!("job {id} is {state}"), || self.job(id).state == state);
    }

    /// The process ids of the attempts at the `hold` of this name.
    pub fn holders(&self, name: &str) -> Vec<u32> {
        self.journal.numbers_after(&format!("pid {name} "))
    }

    pub fn note(&self, line: &str) -> taskyard::Job<note> {
        note::job(self.journal.clone(), line.into())
    }

    pub fn hold(&self, name: &str) -> taskyard::Job<hold> {
        hold::job(self.journal.clone(), name.into())
    }

    /// Lets every `hold` of this name end.
    pub fn release(&self, name: &str) {
        self.journal.note(format_args!("release {name}"));
    }
}

#[task]
pub fn note(journal: Journal, line: String) {
    journal.note(line);
}

/// Notes `start NAME`, waits for `release NAME`, notes `end NAME` and returns its process id.
#[task]
pub fn hold(journal: Journal, name: String) -> u32 {
    journal.note(format_args!("pid {name} {}", std::process::id()));
    journal.note(format_args!("start {name}"));
    journal.await_count(&format!("release {name}"), 1);
    journal.note(format_args!("end {name}"));
    std::process::id()
}

/// Fails until its attempt has this number.
#[task]
pub fn succeed_at(journal: Journal, attempt: u32) -> Result<u32, TaskError> {
    journal.note("attempt");
    eprintln!("attempt {}", taskyard::attempt());
    if taskyard::attempt() < attempt { Err("not yet".into()) } else { Ok(attempt) }
}
