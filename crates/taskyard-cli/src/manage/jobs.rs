//! `taskyard jobs`: finding jobs, and changing them.

use std::iter;
use std::num::NonZero;
use std::process::ExitCode;
use std::time::SystemTime;

use clap::builder::NonEmptyStringValueParser;
use clap::{Args, Subcommand};
use serde_json::json;
use taskyard::{Cursor, Error, Filter, JobId, JobInfo, JobState, Queue, QueueInfo};

use super::show;
use crate::exit::Usage;
use crate::output::text::{counted, relative, shortened};
use crate::output::views::{JobView, in_full};
use crate::output::{Format, Printer, note, report};
use crate::store::StoreOptions;

const DEFAULT_LIMIT: usize = 100;
/// How many jobs are held at once, and so share the widths of their columns.
const PAGE: usize = 1000;

/// List, show, retry, cancel or delete stored jobs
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
    /// List jobs, the newest first (the default)
    List(Listing),
    /// Show a job with its arguments, its result and each failed attempt
    Show { id: JobId },
    /// Run jobs again, or end their wait; a filter without --state takes only dead jobs
    Retry(Selection),
    /// Cancel jobs that have not ended, and kill those that are running
    Cancel(Selection),
    /// Remove jobs that are not running
    Delete(Selection),
}

#[derive(Args, Default)]
#[group(id = "filter", multiple = true)]
struct Conditions {
    /// Only jobs that are scheduled, ready, running, succeeded, dead or cancelled
    #[arg(long)]
    state: Option<JobState>,
    /// Only jobs in this queue
    #[arg(long, value_name = "NAME")]
    queue: Option<String>,
    /// Only jobs of this task
    #[arg(long, value_name = "NAME")]
    task: Option<String>,
    /// Only jobs with this tag
    #[arg(long, allow_hyphen_values = true)]
    tag: Option<String>,
    /// Only jobs with this text in their arguments or errors
    // An empty one, as from an unset variable, would match every job.
    #[arg(long, alias = "search", allow_hyphen_values = true, value_parser = NonEmptyStringValueParser::new())]
    text: Option<String>,
}

#[derive(Args, Default)]
struct Listing {
    #[command(flatten)]
    conditions: Conditions,
    /// List at most N jobs [default: 100]
    #[arg(short = 'n', long, value_name = "N")]
    limit: Option<NonZero<usize>>,
    /// List every job that matches
    #[arg(long, conflicts_with = "limit")]
    all: bool,
    /// Go on where a listing stopped
    #[arg(long, value_name = "CURSOR")]
    after: Option<Cursor>,
    /// List the oldest first
    #[arg(long)]
    oldest_first: bool,
}

#[derive(Args)]
struct Selection {
    /// The jobs, unless a filter chooses them
    #[arg(value_name = "ID", conflicts_with_all = ["filter", "all"])]
    ids: Vec<JobId>,
    #[command(flatten)]
    conditions: Conditions,
    /// Go ahead without ids or a filter
    #[arg(long)]
    all: bool,
}

impl Conditions {
    /// The counts can tell at once what a search would read the whole store to find out.
    fn may_match(&self, queues: &[QueueInfo]) -> bool {
        let fits =
            |wanted: &Option<String>, name: &String| wanted.as_ref().is_none_or(|it| it == name);
        let queues = queues.iter().filter(|queue| fits(&self.queue, &queue.name));
        let mut tasks =
            queues.flat_map(|queue| &queue.tasks).filter(|(task, _)| fits(&self.task, task));
        tasks.any(|(_, counts)| self.state.is_none_or(|state| counts.of(state) > 0))
    }

    fn filter(self) -> Filter {
        let filter = self.state.into_iter().fold(Filter::new(), Filter::state);
        let filter = self.queue.into_iter().fold(filter, Filter::queue);
        let filter = self.task.into_iter().fold(filter, Filter::task);
        let filter = self.tag.into_iter().fold(filter, Filter::tag);
        self.text.into_iter().fold(filter, Filter::text)
    }
}

struct Change {
    past_tense: &'static str,
    one: fn(&Queue, JobId) -> Result<bool, Error>,
    all: fn(&Queue, &Filter) -> Result<u64, Error>,
    /// What a filter without a state takes, if not every state.
    usual_state: Option<JobState>,
}

// A retry also starts a delayed job at once, and nobody means that for next week's mail.
const RETRY: Change = Change {
    past_tense: "retried",
    one: Queue::retry,
    all: Queue::retry_all,
    usual_state: Some(JobState::Dead),
};
const CANCEL: Change = Change {
    past_tense: "cancelled",
    one: Queue::cancel,
    all: Queue::cancel_all,
    usual_state: None,
};
const DELETE: Change =
    Change { past_tense: "deleted", one: Queue::delete, all: Queue::delete_all, usual_state: None };

pub fn main(Options { action, store, format }: Options) -> anyhow::Result<ExitCode> {
    match action.unwrap_or_else(|| Action::List(Listing::default())) {
        Action::List(listing) => list(&store.open_existing()?, listing, format)?,
        Action::Show { id } => show::job(&store.open_existing()?, id, format)?,
        Action::Retry(selection) => return RETRY.make(&store, selection, format),
        Action::Cancel(selection) => return CANCEL.make(&store, selection, format),
        Action::Delete(selection) => return DELETE.make(&store, selection, format),
    }
    Ok(ExitCode::SUCCESS)
}

fn list(queue: &Queue, listing: Listing, format: Format) -> anyhow::Result<()> {
    let Listing { conditions, limit, all, after: mut next, oldest_first } = listing;
    let is_hopeless = !conditions.may_match(&queue.queues()?);
    let filter = conditions.filter();
    let filter = if oldest_first { filter.oldest_first() } else { filter };
    let mut left = if all { usize::MAX } else { limit.map_or(DEFAULT_LIMIT, NonZero::get) };
    let (mut printer, now, mut is_first) = (Printer::new(), queue.now()?, true);
    while left > 0 && !is_hopeless {
        let page = queue.page(&filter, next, left.min(PAGE))?;
        (next, left) = (page.next, left - page.jobs.len());
        if format.json {
            for job in page.jobs.into_iter().filter_map(|job| in_full(queue, job).transpose()) {
                printer.write(if is_first { "[" } else { ",\n" })?;
                printer.json(&JobView::of(&job?)?)?;
                is_first = false;
            }
        } else if !page.jobs.is_empty() {
            let header = ["ID", "STATE", "QUEUE", "TASK", "TAG", "WHEN", "ARGUMENTS", "LAST ERROR"];
            let rows = page.jobs.iter().map(|job| row(job, now));
            printer.table(iter::once(header.map(String::from)).chain(rows))?;
            is_first = false;
        }
        printer.flush()?;
        if next.is_none() {
            break;
        }
    }
    match (format.json, is_first) {
        (true, _) => printer.write(if is_first { "[]\n" } else { "]\n" })?,
        (false, true) => note("no job matches"),
        (false, false) => {}
    }
    printer.flush()?;
    if let Some(cursor) = next.filter(|_| !is_hopeless) {
        note(format_args!("there may be more; go on with `--after {cursor}`, or use `--all`"));
    }
    Ok(())
}

fn row(job: &JobInfo, now: SystemTime) -> [String; 8] {
    let when = match job.state {
        JobState::Scheduled if job.is_blocked && job.due_at <= now => "behind its tag".into(),
        JobState::Running => relative(job.started_at.unwrap_or(job.due_at), now),
        _ => relative(job.ended_at.unwrap_or(job.due_at), now),
    };
    let failure = job.attempts.last().filter(|_| job.state != JobState::Succeeded);
    [
        job.id.to_string(),
        job.state.to_string(),
        job.queue.clone(),
        job.task.clone(),
        shortened(job.tag.as_deref().unwrap_or("-"), 24),
        when,
        shortened(&job.args, 40),
        shortened(failure.map_or("", |attempt| &attempt.cause), 60),
    ]
}

impl Change {
    fn make(
        &self,
        store: &StoreOptions,
        selection: Selection,
        format: Format,
    ) -> anyhow::Result<ExitCode> {
        let Selection { ids, conditions, all } = selection;
        let state = conditions.state.or(self.usual_state);
        let filter = conditions.filter();
        if ids.is_empty() && !all && filter == Filter::new() {
            let ways =
                "name the jobs by their ids, by a filter such as `--state dead`, or with `--all`";
            return Err(Usage(ways.into()).into());
        }
        let (queue, past_tense) = (store.open_existing()?, self.past_tense);
        let (mut changed, mut unchanged) = (0, Vec::new());
        if ids.is_empty() {
            changed = (self.all)(&queue, &state.into_iter().fold(filter, Filter::state))?;
        }
        for id in ids {
            if (self.one)(&queue, id)? {
                changed += 1;
                continue;
            }
            unchanged.push(id);
            note(match queue.job(id)? {
                None => show::no_such_job(id),
                Some(job) if job.is_blocked => {
                    format!(
                        "job {id} cannot be {past_tense}: it waits for an earlier job of its tag"
                    )
                }
                Some(job) => {
                    format!("job {id} cannot be {past_tense}: its state is `{}`", job.state)
                }
            });
        }
        let summary = format!("{past_tense} {}", counted(changed, "job"));
        report(format, &json!({ "changed": changed, "unchanged": unchanged }), [[summary]])?;
        Ok(if unchanged.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}
