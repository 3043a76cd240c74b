//! `taskyard schedules`.

use std::iter;
use std::process::ExitCode;

use clap::{Args, Subcommand};
use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use taskyard::{JobId, Queue, ScheduleInfo};

use crate::output::text::{relative, timestamp};
use crate::output::{Format, report};
use crate::store::StoreOptions;

/// List schedules with their next times, or pause, resume, run or remove one
#[derive(Args)]
pub struct Options {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    store: StoreOptions,
    #[command(flatten)]
    format: Format,
}

#[derive(Subcommand)]
enum Action {
    /// List schedules with their last outcomes and next times (the default)
    List,
    /// Fire a schedule no more
    Pause { name: String },
    /// Undo a pause
    Resume { name: String },
    /// Enqueue a run now, and print its id
    Run { name: String },
    /// Remove a schedule that no live service declares
    Remove { name: String },
}

pub fn main(Options { action, store, format }: Options) -> anyhow::Result<ExitCode> {
    let queue = store.open_existing()?;
    let changed = |past_tense, name| {
        report(format, &json!({ "name": name }), [[format!("{past_tense} schedule `{name}`")]])
    };
    match &action.unwrap_or(Action::List) {
        Action::List => list(&queue, format),
        Action::Pause { name } => queue.pause_schedule(name).map(|()| changed("paused", name))?,
        Action::Resume { name } => {
            queue.resume_schedule(name).map(|()| changed("resumed", name))?
        }
        Action::Run { name } => {
            let id = queue.run_schedule(name)?;
            report(format, &json!({ "id": id }), [[id.to_string()]])
        }
        Action::Remove { name } => {
            anyhow::ensure!(queue.remove_schedule(name)?, "there is no schedule `{name}`");
            changed("removed", name)
        }
    }?;
    Ok(ExitCode::SUCCESS)
}

#[derive(Serialize)]
struct View<'a> {
    name: &'a str,
    task: &'a str,
    args: &'a RawValue,
    queue: &'a str,
    timing: String,
    paused: bool,
    served: bool,
    current: Option<JobId>,
    last: Option<Value>,
    next: Vec<String>,
}

fn view(schedule: &ScheduleInfo) -> serde_json::Result<View<'_>> {
    Ok(View {
        name: &schedule.name,
        task: &schedule.task,
        args: serde_json::from_str(&schedule.args)?,
        queue: &schedule.queue,
        timing: schedule.timing.to_string(),
        paused: schedule.is_paused,
        served: schedule.is_served,
        current: schedule.current,
        last: schedule.last.map(|run| {
            json!({ "job": run.job, "state": run.state.name(), "ended_at": timestamp(run.ended_at) })
        }),
        next: schedule.next.iter().copied().map(timestamp).collect(),
    })
}

fn list(queue: &Queue, format: Format) -> anyhow::Result<()> {
    let (schedules, now) = (queue.schedules()?, queue.now()?);
    let row = |schedule: &ScheduleInfo| {
        let last = schedule
            .last
            .map(|run| format!("job {} {} {}", run.job, run.state, relative(run.ended_at, now)));
        let next = schedule
            .next
            .first()
            .map(|&due| format!("{} ({})", timestamp(due), relative(due, now)));
        let remarks = [
            schedule.is_paused.then(|| "paused".into()),
            (!schedule.is_served).then(|| "no service fires it".into()),
            schedule.current.map(|job| format!("job {job} is under way")),
        ];
        [
            schedule.name.clone(),
            schedule.task.clone(),
            schedule.timing.to_string(),
            last.unwrap_or("-".into()),
            next.unwrap_or("-".into()),
            Vec::<String>::from_iter(remarks.into_iter().flatten()).join("; "),
        ]
    };
    let header = ["NAME", "TASK", "TIMING", "LAST", "NEXT", "NOTES"].map(String::from);
    let views = schedules.iter().map(view).collect::<Result<Vec<_>, _>>()?;
    report(format, &views, iter::once(header).chain(schedules.iter().map(row)))
}
