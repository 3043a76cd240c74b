//! The tasks that a configuration file declares, and what a worker does with their jobs.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::{self, Write};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, LazyLock};

use bytesize::ByteSize;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use signal_hook::consts::SIGTERM;
use taskyard::{Config, Handler, Program, TaskError};

use crate::command::{self, CommandLine, LongLived, Request, Stream, Values, json};

/// How much of a command's stdout becomes its result.
const LONGEST_RESULT: usize = 1 << 20;

/// By their names.
pub type Tasks = BTreeMap<String, Task>;

#[derive(Clone, Serialize, Deserialize)]
pub enum Task {
    Command { line: CommandLine, allows_options: bool },
    Worker { words: Vec<String> },
}

pub fn declared_in(config: &Config) -> anyhow::Result<Tasks> {
    let declare = |(name, program): (&str, Program<'_>)| {
        let task = match program {
            Program::Command { words, allows_options } => {
                let line = CommandLine::declared(words);
                let line = line.map_err(|problem| anyhow::anyhow!("task `{name}`: {problem}"))?;
                Task::Command { line, allows_options }
            }
            Program::Worker(words) => Task::Worker { words: words.into() },
        };
        Ok((name.to_owned(), task))
    };
    config.programs().map(declare).collect()
}

impl Task {
    /// Why a job with these arguments would be refused.
    pub fn check(&self, args: &RawValue) -> Result<(), String> {
        match self {
            Self::Command { line, allows_options } => fill(line, *allows_options, args).map(drop),
            Self::Worker { .. } => Ok(()),
        }
    }
}

impl Handler for Task {
    fn run(self, args: &str) -> Result<String, TaskError> {
        /// Set by the SIGTERM that systemd sends to every process of a unit.
        static IS_TERMINATED: LazyLock<Arc<AtomicBool>> = LazyLock::new(|| {
            let flag = Arc::default();
            let _only_a_hint = signal_hook::flag::register(SIGTERM, Arc::clone(&flag));
            flag
        });
        IS_TERMINATED.store(false, Relaxed);
        let ended = match self {
            Self::Command { line, allows_options } => {
                let words = fill(&line, allows_options, serde_json::from_str(args)?);
                run_command(&words.map_err(|problem| TaskError::new(problem).permanent())?)
            }
            Self::Worker { words } => ask_worker(words, args),
        };
        // A program that handles the signal ends with any status. The service goes by this word.
        ended.map_err(|error| match IS_TERMINATED.load(Relaxed) {
            true => error.context("after a SIGTERM"),
            false => error,
        })
    }
}

fn job_number() -> u64 {
    taskyard::job_id().map_or(0, u64::from)
}

fn fill(
    line: &CommandLine,
    allows_options: bool,
    args: &RawValue,
) -> Result<Vec<OsString>, String> {
    let (item, slot) = (json::text_of(args), taskyard::worker_slot().unwrap_or(1));
    let values = Values { item: item.as_bytes(), json: Some(args), number: job_number(), slot };
    let words = line.fill(&values)?;
    if words.iter().any(|word| word.as_encoded_bytes().contains(&0)) {
        return Err("a value has a NUL character, which no argument of a program can hold".into());
    }
    match line.smuggled_option(&words).filter(|_| !allows_options) {
        Some(word) => Err(format!(
            "`{:.60}` would be taken for an option; if that is meant, give the task `allow_options: true`",
            word.to_string_lossy()
        )),
        None => Ok(words),
    }
}

/// Gives the command's stdout as a JSON string.
fn run_command(words: &[OsString]) -> Result<String, TaskError> {
    let mut stdout = Vec::new();
    command::execute(words, |stream, bytes| match stream {
        Stream::Stdout if stdout.len() <= LONGEST_RESULT => stdout.write_all(bytes),
        Stream::Stdout => Ok(()),
        Stream::Stderr => log(bytes),
    })?;
    if stdout.len() > LONGEST_RESULT {
        stdout.truncate(LONGEST_RESULT);
        writeln!(stdout, "\n[cut after {}]", ByteSize(LONGEST_RESULT as u64))?;
    }
    Ok(serde_json::to_string(&String::from_utf8_lossy(&stdout))?)
}

fn ask_worker(words: Vec<String>, args: &str) -> Result<String, TaskError> {
    thread_local! {
        static PROGRAMS: RefCell<BTreeMap<Vec<String>, LongLived>> = RefCell::default();
    }
    // In JSON, a line break can only be spacing.
    let input = RawValue::from_string(args.replace(['\n', '\r'], " "))?;
    let request = Request { id: job_number(), attempt: taskyard::attempt(), input: &input };
    PROGRAMS.with_borrow_mut(|programs| {
        let start =
            |words: &Vec<String>| LongLived::new(words.iter().map(Into::into).collect(), log);
        Ok(programs.entry(words).or_insert_with_key(start).ask(&request)?.get().into())
    })
}

/// The pool passes a worker's stderr on, and keeps its end for a failed attempt.
fn log(bytes: &[u8]) -> io::Result<()> {
    io::stderr().write_all(bytes)
}
