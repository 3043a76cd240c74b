//! What is printed and logged when an item has ended, and when the run has.

use std::borrow::Cow;
use std::fs::File;
use std::io::Write;
use std::path::Path;

use anyhow::Context;
use serde::Serialize;
use signal_hook::consts::{SIGINT, SIGTERM};
use taskyard::{Failure, FailureKind, Report};

use super::Options;
use super::collector::Collector;
use super::console::Console;
use super::progress::Progress;
use super::task::{Item, Success};
use crate::command::{Exit, Stream};

/// How many failures the summary names, and how much of an item a message shows.
const MOST_NAMED: usize = 10;
const LONGEST_NAME: usize = 80;

pub struct Outcomes<'a> {
    options: &'a Options,
    console: &'a Console,
    collector: &'a Collector,
    progress: &'a Progress<'a>,
    log: Option<(&'a Path, File)>,
    first_failures: Vec<String>,
    /// Programs that died of the signal that stopped this one, as when a whole service is stopped.
    interrupted: u64,
}

/// A line of the `--log`.
#[derive(Serialize)]
struct Entry<'a> {
    number: u64,
    line: u64,
    item: Cow<'a, str>,
    status: &'static str,
    attempts: u32,
    seconds: Option<f64>,
    exit_code: Option<i32>,
    signal: Option<i32>,
    error: Option<String>,
}

impl<'a> Outcomes<'a> {
    pub fn new(
        options: &'a Options,
        console: &'a Console,
        collector: &'a Collector,
        progress: &'a Progress<'a>,
    ) -> anyhow::Result<Self> {
        let log = options.log.as_deref().filter(|_| !options.dry_run).map(|path| {
            let file = File::options().append(true).create(true).open(path);
            file.map(|file| (path, file))
                .with_context(|| format!("cannot open `{}`", path.display()))
        });
        let log = log.transpose()?;
        Ok(Self {
            options,
            console,
            collector,
            progress,
            log,
            first_failures: vec![],
            interrupted: 0,
        })
    }

    /// After an error the item is not done.
    pub fn record(&mut self, item: &Item, result: &Result<Success, Failure>) -> anyhow::Result<()> {
        let exit = result.as_ref().err().and_then(Failure::downcast::<Exit>);
        let is_terminated = matches!(exit, Some(Exit { signal: Some(SIGINT | SIGTERM), .. }));
        // A long-lived program's frames are not its items'.
        let number = if self.options.worker { 0 } else { item.number };
        if is_terminated && self.progress.latest().interrupted {
            self.interrupted += 1;
            return self.collector.discard(number);
        }
        self.collector.print(number)?;
        match result {
            Ok(Success { output: Some(line), .. }) => {
                self.console.hold().write(Stream::Stdout, line)?
            }
            Ok(_) => {}
            Err(failure) => self.announce(item, failure),
        }
        let Some((path, file)) = &mut self.log else { return Ok(()) };
        let mut line = serde_json::to_vec(&Entry::new(item, result, exit, self.options.worker))?;
        line.push(b'\n');
        file.write_all(&line).with_context(|| format!("cannot write to `{}`", path.display()))
    }

    fn announce(&mut self, item: &Item, failure: &Failure) {
        let name =
            String::from_utf8_lossy(&item.bytes[..item.bytes.len().min(4 * LONGEST_NAME + 1)]);
        let more = if name.chars().count() > LONGEST_NAME { "..." } else { "" };
        let place = if self.options.null { "item" } else { "line" };
        let mut message = format!("{place} {} ({name:.LONGEST_NAME$}{more}): {failure}", item.line);
        if failure.attempts() > 1 {
            message += &format!(", after {} attempts", failure.attempts());
        }
        self.console.hold().say(&message);
        if self.first_failures.len() < MOST_NAMED {
            self.first_failures.push(message);
        }
    }

    /// A run that has gone well and was over before it showed any progress says nothing.
    pub fn summarise(&self, mut report: Report) {
        report.failed -= self.interrupted;
        let is_complete = report.failed == 0 && !report.interrupted;
        let is_notable = self.progress.has_shown() || (report.skipped > 0 && !self.options.quiet);
        if is_complete && !is_notable {
            return;
        }
        let unfinished =
            report.total.take().map_or(0, |total| total.saturating_sub(report.handled()));
        let mut screen = self.console.hold();
        match unfinished {
            _ if self.options.dry_run => {
                let Report { succeeded, failed, skipped, .. } = report;
                return screen.say(format_args!(
                    "{succeeded} would run, {failed} cannot, {skipped} are done"
                ));
            }
            0 => screen.say(report),
            _ => screen.say(format_args!("{report}, {unfinished} not run")),
        }
        self.first_failures
            .iter()
            .for_each(|failure| screen.say(format_args!("  failed: {failure}")));
        if let more @ 1.. = report.failed - self.first_failures.len() as u64 {
            screen.say(format_args!("  and {more} more"));
        }
        match &self.options.resume {
            _ if is_complete => {}
            Some(path) => screen.say(format_args!(
                "to run what is left, repeat the command with `--resume {}`",
                path.display()
            )),
            None => screen.say("with `--resume FILE`, a repeated command runs only what is left"),
        }
    }
}

impl<'a> Entry<'a> {
    fn new(
        item: &'a Item,
        result: &Result<Success, Failure>,
        exit: Option<Exit>,
        is_worker: bool,
    ) -> Self {
        let (status, attempts, took, exit_code) = match result {
            Ok(success) => {
                ("succeeded", success.attempts, Some(success.took), (!is_worker).then_some(0))
            }
            Err(failure) => {
                let status = match failure.kind() {
                    FailureKind::Timeout => "timed_out",
                    FailureKind::OutOfMemory => "out_of_memory",
                    _ => "failed",
                };
                let (took, code) = exit.as_ref().map(|exit| (exit.took, exit.code)).unzip();
                (status, failure.attempts(), took, code.flatten())
            }
        };
        Self {
            number: item.number,
            line: item.line,
            item: String::from_utf8_lossy(&item.bytes),
            status,
            attempts,
            seconds: took.map(|took| took.as_micros() as f64 / 1e6),
            exit_code,
            signal: exit.and_then(|exit| exit.signal),
            error: result.as_ref().err().map(Failure::to_string),
        }
    }
}
