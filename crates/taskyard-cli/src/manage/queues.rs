//! `taskyard queues`.

use std::collections::BTreeMap;
use std::iter;
use std::process::ExitCode;

use clap::{Args, Subcommand};
use serde_json::{Value, json};
use taskyard::{Counts, HeldTag, JobState, Queue, QueueInfo, ServiceInfo};

use super::services;
use crate::output::text::{shortened, span};
use crate::output::{Format, note, report};
use crate::store::StoreOptions;

/// List queues with their counts, or pause or resume one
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
    /// List queues with their counts (the default)
    List,
    /// Start no more jobs of a queue; running jobs finish
    Pause { name: String },
    /// Undo a pause
    Resume { name: String },
    /// List the tags for which the most jobs wait, each with the job that holds it
    Tags {
        /// Only the tags of this queue
        name: Option<String>,
        /// List at most N tags
        #[arg(short = 'n', long, value_name = "N", default_value = "100")]
        limit: usize,
    },
}

pub fn main(Options { action, store, format }: Options) -> anyhow::Result<ExitCode> {
    let queue = store.open_existing()?;
    match action.unwrap_or(Action::List) {
        Action::List => list(&queue, format),
        Action::Pause { name } => set_paused(&queue, &name, true, format),
        Action::Resume { name } => set_paused(&queue, &name, false, format),
        Action::Tags { name, limit } => {
            list_tags(&queue.held_tags(name.as_deref(), limit)?, format)
        }
    }?;
    Ok(ExitCode::SUCCESS)
}

fn list(queue: &Queue, format: Format) -> anyhow::Result<()> {
    let (queues, services) = (queue.queues()?, queue.services()?);
    let view = |info: &QueueInfo| {
        let tasks = info.tasks.iter().map(|(task, counts)| (task, counts_view(counts)));
        json!({
            "name": info.name,
            "paused": info.is_paused,
            "counts": counts_view(&info.counts()),
            "oldest_ready": info.oldest_ready.map(|age| age.as_secs_f64()),
            "capacity": info.limits.capacity,
            "max_args": info.limits.max_args,
            "tasks": BTreeMap::from_iter(tasks),
            "unserved": unserved(info, &services),
        })
    };
    let row = |info: &QueueInfo| {
        let counts = JobState::ALL.map(|state| info.counts().of(state).to_string());
        let age = info.oldest_ready.map_or("-".into(), span);
        iter::once(info.name.clone()).chain(counts).chain([age, remarks(info, &services)]).collect()
    };
    let states = JobState::ALL.map(|state| state.name().to_uppercase());
    let header =
        [&["QUEUE".into()], &states[..], &["OLDEST READY".into(), "NOTES".into()]].concat();
    let rows = iter::once(header).chain(queues.iter().map(row));
    report(format, &Vec::from_iter(queues.iter().map(view)), rows)
}

fn counts_view(counts: &Counts) -> Value {
    let states = JobState::ALL.map(|state| (state.name(), counts.of(state)));
    states.into_iter().chain([("blocked", counts.blocked), ("retrying", counts.retrying)]).collect()
}

/// The tasks that have ready jobs which no live service would run.
fn unserved<'a>(info: &'a QueueInfo, services: &[ServiceInfo]) -> Vec<&'a str> {
    let waiting = info.tasks.iter().filter(|(_, counts)| counts.ready > 0);
    waiting
        .map(|(task, _)| &**task)
        .filter(|task| !services::can_run(services, &info.name, task))
        .collect()
}

fn remarks(info: &QueueInfo, services: &[ServiceInfo]) -> String {
    let (counts, unserved) = (info.counts(), unserved(info, services).join(", "));
    let is_full = info.limits.capacity.is_some_and(|most| counts.scheduled + counts.ready >= most);
    let remarks = [
        info.is_paused.then(|| "paused".into()),
        is_full.then(|| "full".into()),
        (counts.retrying > 0).then(|| format!("{} retrying", counts.retrying)),
        (counts.blocked > 0).then(|| format!("{} behind a tag", counts.blocked)),
        (!unserved.is_empty()).then(|| format!("no service runs {}", shortened(&unserved, 60))),
    ];
    Vec::<String>::from_iter(remarks.into_iter().flatten()).join("; ")
}

fn set_paused(queue: &Queue, name: &str, is_paused: bool, format: Format) -> anyhow::Result<()> {
    let is_known = queue.queues()?.iter().any(|info| info.name == name);
    match (is_paused, is_known) {
        (true, _) => queue.pause(name)?,
        (false, true) => queue.resume(name)?,
        (false, false) => anyhow::bail!("there is no queue `{name}`"),
    }
    if !is_known {
        note(format_args!("the queue `{name}` has never had a job; check its name"));
    }
    let summary = format!("{} queue `{name}`", if is_paused { "paused" } else { "resumed" });
    report(format, &json!({ "name": name, "paused": is_paused }), [[summary]])
}

fn list_tags(tags: &[HeldTag], format: Format) -> anyhow::Result<()> {
    let view = |held: &HeldTag| json!({ "queue": held.queue, "tag": held.tag, "holder": held.holder, "waiting": held.waiting });
    let row = |held: &HeldTag| {
        [
            held.queue.clone(),
            shortened(&held.tag, 60),
            held.holder.to_string(),
            held.waiting.to_string(),
        ]
    };
    let header = ["QUEUE", "TAG", "HELD BY JOB", "WAITING"].map(String::from);
    report(
        format,
        &Vec::from_iter(tags.iter().map(view)),
        iter::once(header).chain(tags.iter().map(row)),
    )
}
