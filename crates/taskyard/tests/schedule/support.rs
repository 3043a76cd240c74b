//! What the cases share.

use std::path::PathBuf;
use std::time::{Duration, Instant, SystemTime};
use std::{fs, thread};

use taskyard::{
    Config, Error, Filter, JobInfo, Output, Queue, ScheduleInfo, Service, ServiceBuilder, task,
    testing,
};
use tempfile::TempDir;

pub const HOUR: Duration = Duration::from_secs(3600);
const DEADLINE: Duration = Duration::from_secs(30);

#[task]
pub fn say(word: String) -> String {
    word
}

/// Leaves a mark, and runs until the file exists.
#[task]
pub fn hold(gate: PathBuf) {
    fs::write(gate.with_extension(taskyard::job_id().unwrap().to_string()), "").unwrap();
    wait_until("the gate opens", || gate.exists());
}

#[track_caller]
pub fn wait_until(what: &str, mut happened: impl FnMut() -> bool) {
    let start = Instant::now();
    while !happened() {
        assert!(start.elapsed() < DEADLINE, "gave up waiting until {what}");
        thread::sleep(Duration::from_millis(2));
    }
}

/// A store, and a directory for files.
pub struct Yard {
    pub url: String,
    pub queue: Queue,
    directory: TempDir,
}

impl Yard {
    pub fn open(url: String) -> Self {
        Self { queue: Queue::open(&url).unwrap(), url, directory: tempfile::tempdir().unwrap() }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    pub fn open_gate(&self) {
        fs::write(self.path("gate"), "").unwrap();
    }

    /// For a service whose configuration file has this text.
    pub fn configure(&self, text: &str) -> Result<ServiceBuilder, Error> {
        fs::write(self.path("taskyard.yml"), text).unwrap();
        let builder = Config::load(self.path("taskyard.yml"))?.builder(&self.queue);
        Ok(builder
            .concurrency(2)
            .keep_for(Duration::MAX)
            .workers(|pool| pool.stderr(Output::Discard)))
    }

    /// Starts a service with these entries under `schedules`.
    pub fn serve(&self, schedules: &str) -> Service {
        self.configure(&format!("schedules: {{ {schedules} }}")).unwrap().start().unwrap()
    }

    pub fn advance(&self, by: Duration) {
        testing::advance_clock(&self.queue, by).unwrap();
    }

    pub fn advance_to(&self, time: SystemTime) {
        self.advance(time.duration_since(self.queue.now().unwrap()).unwrap_or_default());
    }

    #[track_caller]
    pub fn info(&self, name: &str) -> ScheduleInfo {
        self.queue.schedule(name).unwrap().unwrap()
    }

    /// The schedule's runs, the oldest first.
    pub fn runs(&self, name: &str) -> Vec<JobInfo> {
        let key = Some(format!("taskyard.schedule:{name}"));
        let jobs = self.queue.jobs(&Filter::new().oldest_first()).map(Result::unwrap);
        jobs.filter(|job| job.unique == key).collect()
    }

    /// How many runs there have been, once none is due or under way.
    #[track_caller]
    pub fn settle(&self, name: &str) -> usize {
        wait_until("the schedule rests", || {
            let info = self.info(name);
            let now = self.queue.now().unwrap();
            info.current.is_none() && info.next.first().is_none_or(|&due| due > now)
        });
        self.runs(name).len()
    }

    /// Waits until this many of the schedule's runs of [`hold`] have begun.
    #[track_caller]
    pub fn await_running(&self, name: &str, count: usize) {
        let has_begun = |run: &JobInfo| self.path(&format!("gate.{}", run.id)).exists();
        wait_until("it is running", || {
            self.runs(name).into_iter().filter(has_begun).count() == count
        });
    }

    /// Returns once some service has acted on all that is due now. That shows what it leaves undone.
    pub fn await_round(&self) {
        let timing = taskyard::Timing::fixed_rate(1000 * HOUR);
        self.queue.add_schedule("probe", timing, say::job("probe".into())).unwrap();
        self.settle("probe");
        self.queue.remove_schedule("probe").unwrap();
    }

    /// What the schedule's last run returned.
    #[track_caller]
    pub fn last_result<T: serde::de::DeserializeOwned + Send + 'static>(&self, name: &str) -> T {
        self.queue.wait(self.info(name).last.unwrap().job).unwrap().unwrap()
    }
}
