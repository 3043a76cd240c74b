//! `taskyard jobs show`: all about one job, and what it is waiting for.

use std::time::SystemTime;

use anyhow::Context;
use taskyard::{JobId, JobInfo, JobState, Queue};

use super::services;
use crate::output::text::{relative, span, timestamp, visible_lines};
use crate::output::views::JobView;
use crate::output::{Format, Printer};

pub fn no_such_job(id: JobId) -> String {
    format!("there is no job {id}; it may have been pruned or deleted")
}

pub fn job(queue: &Queue, id: JobId, format: Format) -> anyhow::Result<()> {
    let job = queue.job(id)?.with_context(|| no_such_job(id))?;
    let mut printer = Printer::new();
    if format.json {
        printer.json_line(&JobView::of(&job)?)?;
        return printer.flush();
    }
    let now = queue.now()?;
    let time = |time| format!("{} ({})", timestamp(time), relative(time, now));
    let facts = [
        ("id", Some(id.to_string())),
        ("state", Some(job.state.to_string())),
        ("waits for", obstacle(queue, &job, now)?),
        ("queue", Some(job.queue.clone())),
        ("task", Some(job.task.clone())),
        ("tag", job.tag.clone()),
        ("unique", job.unique.clone()),
        ("priority", (job.priority != 0).then(|| job.priority.to_string())),
        ("timeout", job.timeout.map(span)),
        ("retries", job.retries.map(|retries| retries.to_string())),
        ("backoff", job.backoff.map(span)),
        ("enqueued", Some(time(job.enqueued_at))),
        ("due", (!job.state.has_ended()).then(|| time(job.due_at))),
        ("started", job.started_at.map(time)),
        ("ended", job.ended_at.map(time)),
        ("service", job.service.map(|id| id.to_string())),
        ("arguments", Some(job.args.clone())),
        ("result", job.result.clone()),
    ];
    printer.table(facts.into_iter().filter_map(|(name, value)| Some([name.into(), value?])))?;
    for (number, attempt) in (1..).zip(&job.attempts) {
        let (kind, took, ended) = (attempt.kind.name(), span(attempt.took), time(attempt.ended_at));
        printer.write(format_args!("\nattempt {number}: {kind} after {took}, at {ended}\n"))?;
        for (margin, text) in [("  ", &attempt.cause), ("  | ", &attempt.stderr)] {
            for line in text.lines() {
                printer.write(format_args!("{margin}{}\n", visible_lines(line)))?;
            }
        }
    }
    printer.flush()
}

fn obstacle(queue: &Queue, job: &JobInfo, now: SystemTime) -> anyhow::Result<Option<String>> {
    Ok(Some(match job.state {
        JobState::Scheduled if job.is_blocked => {
            let held = queue.held_tags(Some(&job.queue), usize::MAX)?;
            match held.iter().find(|held| Some(&held.tag) == job.tag.as_ref()) {
                Some(held) => format!("its tag, which job {} holds", held.holder),
                None => "its tag".into(),
            }
        }
        JobState::Scheduled if job.failures > 0 => {
            format!("a retry, {}", relative(job.due_at, now))
        }
        JobState::Scheduled => format!("its time, {}", relative(job.due_at, now)),
        JobState::Ready if queue.queues()?.iter().any(|q| q.name == job.queue && q.is_paused) => {
            "its queue, which is paused".into()
        }
        JobState::Ready if !services::can_run(&queue.services()?, &job.queue, &job.task) => {
            "a service that has its queue and its task".into()
        }
        JobState::Ready => "a free worker".into(),
        _ => return Ok(None),
    }))
}
