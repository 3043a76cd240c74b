//! A job for each line of stdin. One commit takes whatever has been read while the last was written.

use std::fs::File;
use std::future::poll_fn;
use std::io::{self, IsTerminal};
use std::os::fd::AsFd;
use std::process::{self, ExitCode};
use std::sync::{Arc, Mutex};
use std::task::{Poll, Waker};
use std::{mem, thread};

use anyhow::Context;
use serde::de::IgnoredAny;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use taskyard::{ErrorKind, JobId, Queue};

use super::{Options, Recipe, print_outcome};
use crate::output::text::counted;
use crate::output::{Printer, note};
use crate::run::{Input, Record, lock};

const MOST_LINES: usize = 10_000;
const MOST_BYTES: usize = 4 << 20;

/// It is locked during each commit, so it is always the truth about the store.
#[derive(Default)]
struct Progress {
    /// Each line before this is stored or has been refused.
    next_line: u64,
    stored: u64,
    refused: u64,
}

impl Progress {
    fn how_to_go_on(&self) -> String {
        let (stored, line) = (counted(self.stored, "job"), self.next_line);
        format!(
            "stopped before line {line}, with {stored} enqueued; go on with `--from-line {line}`"
        )
    }
}

struct Loader<'a> {
    options: &'a Options,
    recipe: &'a Recipe<'a>,
    queue: Queue,
    progress: Arc<Mutex<Progress>>,
    /// `None` once nobody reads it.
    printer: Option<Printer>,
    has_job_failed: bool,
}

pub fn enqueue(options: &Options, recipe: &Recipe<'_>) -> anyhow::Result<ExitCode> {
    let queue = options.store.open()?;
    let stdin = File::from(io::stdin().as_fd().try_clone_to_owned()?);
    if stdin.is_terminal() {
        note("type each job's arguments as a line of JSON, and end with Ctrl+D");
    }
    let next_line = options.from_line.unwrap_or(1);
    let progress = Arc::new(Mutex::new(Progress { next_line, ..Progress::default() }));
    report_interruption(Arc::clone(&progress))?;
    let printer = Some(Printer::new());
    let mut loader = Loader { options, recipe, queue, progress, printer, has_job_failed: false };
    let loaded = loader.load(&Input::start(stdin, b'\n')?, next_line);

    let progress = lock(&loader.progress);
    let has_begun = progress.next_line > next_line;
    loaded.map_err(
        |error| {
            if has_begun { error.context(progress.how_to_go_on()) } else { error }
        },
    )?;
    if progress.refused > 0 {
        let (stored, refused) =
            (counted(progress.stored, "job"), counted(progress.refused, "line"));
        note(format_args!("{stored} enqueued and {refused} refused; send only those lines again"));
    } else if progress.stored == 0 {
        note("the input has no jobs; for a job without arguments, write `{}` after the task");
    }
    let is_whole = progress.refused == 0 && !loader.has_job_failed;
    Ok(if is_whole { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn report_interruption(progress: Arc<Mutex<Progress>>) -> io::Result<()> {
    let mut signals = Signals::new([SIGINT, SIGTERM, SIGHUP])?;
    let wait = move || {
        if let Some(signal) = signals.forever().next() {
            let progress = lock(&progress);
            note(progress.how_to_go_on());
            process::exit(128 + signal);
        }
    };
    thread::Builder::new().name("signals".into()).spawn(wait).map(drop)
}

/// Some lines of an indented document are JSON on their own, and must not become jobs.
fn opens_document(line: &[u8]) -> bool {
    matches!(line.trim_ascii(), [b'{' | b'['] | [b'{' | b'[', .., b'{' | b'[' | b','])
        && serde_json::from_slice::<IgnoredAny>(line).is_err_and(|cause| cause.is_eof())
}

impl Loader<'_> {
    fn load(&mut self, input: &Input, first_line: u64) -> anyhow::Result<()> {
        let (mut batch, mut bytes, mut is_first) = (Vec::new(), 0, true);
        loop {
            let next = match input.poll_next(Waker::noop()) {
                Poll::Ready(next) => next,
                Poll::Pending => {
                    self.store(&mem::take(&mut batch))?;
                    bytes = 0;
                    pollster::block_on(poll_fn(|context| input.poll_next(context.waker())))
                }
            };
            let Ok(Some(record)) = next else {
                self.store(&batch)?;
                return next.map(drop).context("cannot read standard input");
            };
            if mem::take(&mut is_first) && opens_document(&record.bytes) {
                anyhow::bail!(
                    "the input has JSON over several lines; `jq -c` puts each value on one, and `jq -c '.[]'` each element"
                );
            }
            if record.line >= first_line {
                bytes += record.bytes.len();
                batch.push(record);
            }
            if batch.len() == MOST_LINES || bytes >= MOST_BYTES {
                self.store(&mem::take(&mut batch))?;
                bytes = 0;
            }
        }
    }

    /// A store takes a batch whole or not at all, so one that it refuses is halved until the line
    /// at fault is alone.
    fn store(&mut self, records: &[Record]) -> anyhow::Result<()> {
        let Some(last) = records.last() else { return Ok(()) };
        let (mut jobs, mut lines, mut refusals) =
            (Vec::with_capacity(records.len()), vec![], vec![]);
        for record in records {
            match record.json().and_then(|args| self.recipe.job(args, record.line)) {
                Ok(job) => {
                    jobs.push(job);
                    lines.push(record.line);
                }
                Err(problem) => refusals.push((record.line, problem)),
            }
        }
        let mut progress = lock(&self.progress);
        let ids = match self.queue.enqueue_all(jobs) {
            Ok(ids) => ids,
            Err(error) => match (error.kind(), records.len()) {
                (ErrorKind::InvalidJob | ErrorKind::TooLarge | ErrorKind::QueueFull, 2..) => {
                    drop(progress);
                    return records
                        .chunks(records.len().div_ceil(2))
                        .try_for_each(|half| self.store(half));
                }
                (ErrorKind::InvalidJob | ErrorKind::TooLarge, _) => {
                    refusals.push((last.line, error.to_string()));
                    Vec::new()
                }
                _ => return Err(error).context(format!("cannot store up to line {}", last.line)),
            },
        };
        progress.next_line = last.line + 1;
        progress.stored += ids.len() as u64;
        progress.refused += refusals.len() as u64;
        refusals.iter().for_each(|(line, problem)| note(format_args!("line {line}: {problem}")));
        drop(progress);
        match self.print(lines.into_iter().zip(ids)) {
            // `| head -1` must not leave the input half stored without a word.
            Err(error) if crate::exit::is_unread(&error) => self.printer = None,
            printed => printed?,
        }
        Ok(())
    }

    fn print(&mut self, stored: impl Iterator<Item = (u64, JobId)>) -> anyhow::Result<()> {
        let Some(printer) = &mut self.printer else { return Ok(()) };
        let Options { wait, format, .. } = *self.options;
        for (line, id) in stored {
            if wait {
                self.has_job_failed |= !print_outcome(&self.queue, id, format, printer)?;
                printer.flush()?;
            } else if format.json {
                printer.write(format_args!("{{\"line\":{line},\"id\":{id}}}\n"))?;
            } else {
                printer.write(format_args!("{id}\n"))?;
            }
        }
        printer.flush()
    }
}
