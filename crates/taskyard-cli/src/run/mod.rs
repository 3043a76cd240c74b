//! `taskyard run`: a batch whose items come from a list and whose jobs are other programs.

mod collector;
mod console;
mod frames;
mod input;
mod jobs;
mod options;
mod outcomes;
mod progress;
mod records;
mod spool;
mod suspension;
mod task;

use std::ffi::OsString;
use std::fs::{self, File};
use std::future::poll_fn;
use std::io::{self, IsTerminal};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::path::{self, Path};
use std::pin::pin;
use std::process::ExitCode;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::Poll;

use anyhow::Context;
use signal_hook::consts::SIGXFSZ;
use taskyard::{Batch, ErrorKind, Pool, Report};

use crate::command::{CommandLine, Syntax};
use crate::exit::{self, Usage};
use collector::Collector;
use console::Console;
pub use input::Input;
use jobs::{Jobs, Recipe};
pub use options::{Options, positive_time};
use outcomes::Outcomes;
use progress::Progress;
pub use records::Record;
use suspension::Suspension;
use task::{Action, Plan, run_item};

pub fn main(options: &Options) -> anyhow::Result<ExitCode> {
    let plan = plan(options)?;
    let recipe = Recipe::new(options, &plan)?;
    let (list, name) = open_list(options)?;
    check_log(options, &list)?;
    // A limit on the size of files is then an error like a full disk.
    signal_hook::flag::register(SIGXFSZ, Arc::default())?;

    let console = Arc::new(Console::new()?);
    let progress = Progress::new(&console, options, list.is_terminal());
    let (frames, workers_stdout) = io::pipe()?;
    let collector =
        Collector::start(frames, Arc::clone(&console), options.line_buffer || options.worker)?;
    let mut outcomes = Outcomes::new(options, &console, &collector, &progress)?;
    let input = Input::start(list, if options.null { 0 } else { b'\n' })?;
    let pool = options.pool().context(plan).args([OsString::from("run")]);
    let pool = pool.stdout(File::from(OwnedFd::from(workers_stdout))).build()?;
    let suspension = Suspension::watch(pool.clone(), Arc::clone(&console))?;

    let jobs = Jobs { input, name, recipe, yielded: 0 };
    let ended = run_batch(options, &pool, jobs, &progress, &collector, &mut outcomes);
    console.hold().set_bar(String::new());
    // Failures that an error has kept from being printed belong to items that will run again.
    let _undelivered = pool.wait();
    drop((suspension, pool));
    let report = ended?;
    collector.finish()?;
    outcomes.summarise(report);
    Ok(match report.signal {
        Some(signal) => exit::by_signal(signal),
        None if report.failed > 0 || report.interrupted => ExitCode::FAILURE,
        None => ExitCode::SUCCESS,
    })
}

fn run_batch(
    options: &Options,
    pool: &Pool,
    jobs: Jobs,
    progress: &Progress<'_>,
    collector: &Collector,
    outcomes: &mut Outcomes<'_>,
) -> anyhow::Result<Report> {
    let batch = options.resume.iter().fold(Batch::new(pool), Batch::checkpoint);
    let batch = batch
        .read_only(options.dry_run)
        .keep_order(options.keep_order || options.dry_run)
        .fail_fast(options.fail_fast)
        .report_every(progress.interval(), |report| progress.show(report));
    // The batch would keep only the text of an error.
    let mut unwritten = None;
    let record = |call: run_item, result| {
        outcomes
            .record(&call.item, &result)
            .map_err(|error| unwritten.insert(error).to_string().into())
    };
    let ended = pollster::block_on(async {
        let mut batch = pin!(batch.try_run_async(jobs, record));
        // Dropping the batch kills its jobs and saves.
        poll_fn(|context| match collector.poll_trouble(context.waker()) {
            Poll::Ready(error) => Poll::Ready(Err(error)),
            Poll::Pending => batch.as_mut().poll(context).map(Ok),
        })
        .await
    })?;
    ended.map_err(|error| match error.kind() {
        ErrorKind::Callback => unwritten.unwrap_or(error.into()),
        _ => error.into(),
    })
}

fn plan(options: &Options) -> Result<Plan, Usage> {
    let syntax = Syntax { has_fields: options.jsonl, is_script: options.shell };
    let action = match options.worker {
        true => Action::Worker(options.command.clone()),
        false => Action::Command(CommandLine::for_items(&options.command, syntax).map_err(Usage)?),
    };
    Ok(Plan { action, is_json: options.jsonl, is_dry: options.dry_run })
}

/// The list of items, and its name for messages.
fn open_list(options: &Options) -> anyhow::Result<(File, String)> {
    let (file, name) = match options.arg_file.as_deref().filter(|path| *path != Path::new("-")) {
        Some(path) => (File::open(path), format!("`{}`", path.display())),
        None => (io::stdin().as_fd().try_clone_to_owned().map(File::from), "standard input".into()),
    };
    let file = file.and_then(|file| match file.metadata()?.is_dir() {
        true => Err(io::ErrorKind::IsADirectory.into()),
        false => Ok(file),
    });
    Ok((file.with_context(|| format!("cannot read {name}"))?, name))
}

/// The log's lines would be read as items, or would spoil the checkpoint.
fn check_log(options: &Options, list: &File) -> anyhow::Result<()> {
    let Some(log) = &options.log else { return Ok(()) };
    let identity = |found: io::Result<fs::Metadata>| {
        found.ok().filter(fs::Metadata::is_file).map(|file| (file.dev(), file.ino()))
    };
    let is_log =
        |other| identity(other).is_some_and(|other| identity(fs::metadata(log)) == Some(other));
    let is_checkpoint = options.resume.as_ref().is_some_and(|checkpoint| {
        is_log(fs::metadata(checkpoint))
            || path::absolute(checkpoint).ok() == path::absolute(log).ok()
    });
    if is_checkpoint || is_log(list.metadata()) {
        return Err(Usage(format!(
            "`--log` needs a file of its own, and `{}` is in use",
            log.display()
        ))
        .into());
    }
    Ok(())
}

/// A panic in another thread is reported by its hook, and leaves nothing half changed that matters.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
