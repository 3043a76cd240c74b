//! Batches, through the public API. Tests of signals and kills play a scenario in a new process.

// Its `#[test]` takes the place of the built-in one.
#[macro_use]
extern crate libtest_mimic_collect;

#[macro_use]
#[path = "../pool/program/scenario.rs"]
#[allow(dead_code, reason = "shared with the pool's tests")]
mod scenario;
#[path = "../pool/support/mod.rs"]
#[allow(dead_code, reason = "shared with the pool's tests")]
mod support;

mod file;
mod interruption;
mod reports;
mod resuming;
mod running;

use std::path::PathBuf;

use taskyard::{Batch, Pool, Report, TaskError, task};
use tempfile::TempDir;

fn main() {
    // A shell ignores it in what it runs in the background.
    ignore_sigint(false);
    scenario::play_if_asked();
    taskyard::init();
    libtest_mimic_collect::TestCollection::run();
}

#[allow(unsafe_code)]
fn ignore_sigint(is_ignored: bool) {
    // SAFETY: neither action runs any code.
    unsafe { libc::signal(libc::SIGINT, if is_ignored { libc::SIG_IGN } else { libc::SIG_DFL }) };
}

/// Fails if `word` begins with `!` and the pool's context does not forgive that.
#[task]
fn say(word: String) -> Result<String, TaskError> {
    let is_forgiven = taskyard::context::<bool>().is_ok();
    if word.starts_with('!') && !is_forgiven { Err("refused".into()) } else { Ok(word) }
}

fn words(text: &str) -> impl Iterator<Item = taskyard::Job<say>> {
    text.split_whitespace().map(|word| say::job(word.into()))
}

fn counts(report: Report) -> [u64; 3] {
    [report.succeeded, report.failed, report.skipped]
}

/// A pool, and a place for a checkpoint.
struct Rig {
    pool: Pool,
    state: PathBuf,
    _directory: TempDir,
}

impl Rig {
    fn new() -> Self {
        let directory = tempfile::tempdir().unwrap();
        Self {
            pool: support::pool(2),
            state: directory.path().join("state"),
            _directory: directory,
        }
    }

    fn batch(&self) -> Batch<'_> {
        Batch::new(&self.pool).checkpoint(&self.state)
    }

    /// Runs a job for each word, and returns those that were not skipped.
    #[track_caller]
    fn run(&self, text: &str) -> String {
        let mut ran = Vec::new();
        let note = |call: say, _| {
            ran.push(call.word);
            Ok(())
        };
        self.batch().keep_order(true).run(words(text), note).unwrap();
        ran.join(" ")
    }
}
