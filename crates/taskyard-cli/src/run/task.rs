//! What a worker does with an item.

use std::ffi::OsString;
use std::process;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use serde_json::value::to_raw_value;
use taskyard::{State, TaskError, task};

use super::frames::{self, Kind};
use super::jobs::parse_json;
use crate::command::{self, CommandLine, LongLived, Request, Stream, Values, json};

/// The pool's context.
#[derive(Serialize, Deserialize)]
pub struct Plan {
    pub action: Action,
    pub is_json: bool,
    pub is_dry: bool,
}

#[derive(Serialize, Deserialize)]
pub enum Action {
    Command(CommandLine),
    Worker(Vec<OsString>),
}

#[derive(Serialize, Deserialize)]
pub struct Item {
    /// From 1, not counting blank lines.
    pub number: u64,
    pub line: u64,
    pub bytes: ByteBuf,
    /// Why it cannot be run.
    pub problem: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Success {
    /// To be printed, with its line break. A command's output comes in [`frames`] instead.
    pub output: Option<ByteBuf>,
    pub attempts: u32,
    pub took: Duration,
}

pub struct Runner {
    plan: Arc<Plan>,
    program: Option<LongLived>,
}

impl State for Runner {
    fn configure() -> Result<Self, TaskError> {
        Ok(Self { plan: taskyard::context()?, program: None })
    }
}

// Checkpoints depend on the name.
#[task(name = "taskyard run")]
pub fn run_item(runner: &mut Runner, item: Item) -> Result<Success, TaskError> {
    let (began, attempts) = (Instant::now(), taskyard::attempt());
    let mut output = runner.run(&item, attempts)?;
    output.iter_mut().for_each(|line| line.push(b'\n'));
    Ok(Success { output: output.map(ByteBuf::from), attempts, took: began.elapsed() })
}

impl Runner {
    fn run(&mut self, item: &Item, attempt: u32) -> Result<Option<Vec<u8>>, TaskError> {
        let refuse = |problem: String| TaskError::new(problem).permanent();
        item.problem.clone().map_or(Ok(()), Err).map_err(refuse)?;
        let json =
            self.plan.is_json.then(|| parse_json(&item.bytes)).transpose().map_err(refuse)?;
        let number = item.number;
        match &self.plan.action {
            Action::Command(line) => {
                let text = json.map(json::text_of);
                let item = text.as_deref().map_or(&item.bytes[..], str::as_bytes);
                let values =
                    Values { item, json, number, slot: taskyard::worker_slot().unwrap_or(1) };
                if self.plan.is_dry {
                    return line.show(&values).map(Some).map_err(refuse);
                }
                if attempt > 1 {
                    frames::send(number, Kind::Retry, &[])?;
                }
                let send = |stream, bytes: &[u8]| frames::send(number, Kind::Output(stream), bytes);
                command::execute(&line.fill(&values).map_err(refuse)?, send).map(|()| None)
            }
            Action::Worker(words) => {
                let text = str::from_utf8(&item.bytes).map_err(|_| {
                    refuse("the item is not UTF-8, so it cannot be sent as JSON".into())
                })?;
                let input = json.map_or_else(|| to_raw_value(text), |json| Ok(json.to_owned()))?;
                let request = Request { id: number, attempt, input: &input };
                if self.plan.is_dry {
                    return Ok(Some(serde_json::to_vec(&request)?));
                }
                let log = |lines: &[u8]| {
                    frames::send(process::id().into(), Kind::Output(Stream::Stderr), lines)
                };
                let program =
                    self.program.get_or_insert_with(|| LongLived::new(words.clone(), log));
                Ok(Some(json::text_of(&program.ask(&request)?).into_owned().into_bytes()))
            }
        }
    }
}
