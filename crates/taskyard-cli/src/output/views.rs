//! The JSON form of a job, which `--json` and the API share.

use std::time::Duration;

use serde::Serialize;
use serde_json::value::RawValue;
use taskyard::{Attempt, JobId, JobInfo, Page, Queue};

use super::text::timestamp;

/// Arguments and results are the stored text, so no number is rounded and no member moves.
#[derive(Serialize)]
pub struct JobView<'a> {
    id: JobId,
    queue: &'a str,
    task: &'a str,
    state: &'static str,
    blocked: bool,
    args: &'a RawValue,
    result: Option<&'a RawValue>,
    tag: Option<&'a str>,
    unique: Option<&'a str>,
    priority: i32,
    timeout: Option<f64>,
    retries: Option<u32>,
    backoff: Option<f64>,
    enqueued_at: String,
    due_at: String,
    started_at: Option<String>,
    ended_at: Option<String>,
    service: Option<String>,
    failures: u32,
    attempts: Vec<AttemptView<'a>>,
}

#[derive(Serialize)]
struct AttemptView<'a> {
    kind: &'static str,
    cause: &'a str,
    stderr: &'a str,
    ended_at: String,
    took: f64,
}

impl<'a> JobView<'a> {
    pub fn of(job: &'a JobInfo) -> anyhow::Result<Self> {
        let raw = |text: &'a str| {
            let broken =
                |cause| anyhow::anyhow!("job {} holds text that is not JSON: {cause}", job.id);
            serde_json::from_str(text).map_err(broken)
        };
        let attempt = |attempt: &'a Attempt| AttemptView {
            kind: attempt.kind.name(),
            cause: &attempt.cause,
            stderr: &attempt.stderr,
            ended_at: timestamp(attempt.ended_at),
            took: attempt.took.as_secs_f64(),
        };
        Ok(Self {
            id: job.id,
            queue: &job.queue,
            task: &job.task,
            state: job.state.name(),
            blocked: job.is_blocked,
            args: raw(&job.args)?,
            result: job.result.as_deref().map(raw).transpose()?,
            tag: job.tag.as_deref(),
            unique: job.unique.as_deref(),
            priority: job.priority,
            timeout: job.timeout.as_ref().map(Duration::as_secs_f64),
            retries: job.retries,
            backoff: job.backoff.as_ref().map(Duration::as_secs_f64),
            enqueued_at: timestamp(job.enqueued_at),
            due_at: timestamp(job.due_at),
            started_at: job.started_at.map(timestamp),
            ended_at: job.ended_at.map(timestamp),
            service: job.service.map(|id| id.to_string()),
            failures: job.failures,
            attempts: job.attempts.iter().map(attempt).collect(),
        })
    }
}

/// A listed job with all that its listing may have left out, unless it has gone since.
pub fn in_full(queue: &Queue, job: JobInfo) -> Result<Option<JobInfo>, taskyard::Error> {
    let longest = job.args.len().max(job.result.as_ref().map_or(0, String::len));
    if longest < Page::BRIEF && job.attempts.is_empty() { Ok(Some(job)) } else { queue.job(job.id) }
}
