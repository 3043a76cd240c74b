//! The options of one stored job, as flags of `enqueue` and as members of a request to the API.

use std::time::{Duration, SystemTime};

use clap::Args;
use serde_json::value::RawValue;
use taskyard::{Job, RawCall};

use crate::run::positive_time;

#[derive(Args)]
pub struct JobOptions {
    /// The job's queue [default: its task's, or `default`]
    #[arg(long, value_name = "NAME")]
    pub queue: Option<String>,
    /// Jobs with the same tag run one at a time, in order
    #[arg(long)]
    pub tag: Option<String>,
    /// Store nothing while a job of this task with the same key waits to start
    #[arg(long, value_name = "KEY")]
    pub unique: Option<String>,
    /// Higher priorities start first [default: 0]
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    pub priority: Option<i32>,
    /// Start no sooner than after this long, such as 10m
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    pub delay: Option<Duration>,
    /// Start no sooner than this, such as 2030-01-31T09:00:00+01:00
    #[arg(long, value_name = "TIMESTAMP", value_parser = instant, conflicts_with = "delay")]
    pub at: Option<SystemTime>,
    /// Run it again after a failure, up to N times
    #[arg(long, value_name = "N")]
    pub retries: Option<u32>,
    /// Kill an attempt after this long
    #[arg(long, value_name = "TIME", value_parser = positive_time)]
    pub timeout: Option<Duration>,
}

impl JobOptions {
    pub fn job(self, task: &str, args: &RawValue) -> Job<RawCall> {
        let job = self.queue.into_iter().fold(Job::raw(task, args.get()), Job::queue);
        let job = self.tag.into_iter().fold(job, Job::tag);
        let job = self.unique.into_iter().fold(job, Job::unique);
        let job = self.priority.into_iter().fold(job, Job::priority);
        let job = self.delay.into_iter().fold(job, Job::delay);
        let job = self.at.into_iter().fold(job, Job::at);
        let job = self.retries.into_iter().fold(job, Job::retries);
        self.timeout.into_iter().fold(job, Job::timeout)
    }
}

/// A time without an offset is refused: it could be local, the server's or UTC.
pub fn instant(text: &str) -> Result<SystemTime, &'static str> {
    let wrong = "write a date and time with its offset, such as 2030-01-31T09:00:00+01:00 or 2030-01-31T08:00:00Z";
    text.parse::<jiff::Timestamp>().ok().and_then(|time| time.try_into().ok()).ok_or(wrong)
}
