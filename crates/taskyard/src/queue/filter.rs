//! Choosing jobs, and paging through them.

use std::fmt;
use std::num::ParseIntError;
use std::str::FromStr;

use super::{JobInfo, JobState};

/// Which jobs to list. A job must pass every condition that is set.
#[derive(Clone, Debug, Default, PartialEq)]
#[must_use = "give it to `Queue::jobs` or `Queue::page`"]
pub struct Filter {
    pub(crate) state: Option<JobState>,
    pub(crate) queue: Option<String>,
    pub(crate) task: Option<String>,
    pub(crate) tag: Option<String>,
    pub(crate) text: Option<String>,
    pub(crate) is_oldest_first: bool,
}

impl Filter {
    /// Every job, the newest first.
    pub fn new() -> Self {
        Self::default()
    }

    /// Only jobs in this state.
    pub fn state(self, state: JobState) -> Self {
        Self { state: Some(state), ..self }
    }

    /// Only jobs in the queue of this name.
    pub fn queue(self, name: impl Into<String>) -> Self {
        Self { queue: Some(name.into()), ..self }
    }

    /// Only jobs of the task of this name.
    pub fn task(self, name: impl Into<String>) -> Self {
        Self { task: Some(name.into()), ..self }
    }

    /// Only jobs with this tag.
    pub fn tag(self, tag: impl ToString) -> Self {
        Self { tag: Some(tag.to_string()), ..self }
    }

    /// Only jobs whose JSON arguments, or the cause of a failed attempt, contain exactly this text.
    pub fn text(self, text: impl Into<String>) -> Self {
        Self { text: Some(text.into()), ..self }
    }

    /// Lists by rising id.
    pub fn oldest_first(self) -> Self {
        Self { is_oldest_first: true, ..self }
    }
}

/// Some of the jobs that pass a filter.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Page {
    /// The jobs, in brief: arguments, result and cause are cut after [`Page::BRIEF`] characters,
    /// and only the last attempt is there, without its stderr.
    pub jobs: Vec<JobInfo>,
    /// Where the listing goes on, unless it is known to be complete. A search through many jobs
    /// stops early, so a short or empty page can have one.
    pub next: Option<Cursor>,
}

impl Page {
    /// The most characters of each text in a listed job.
    pub const BRIEF: usize = 1000;
}

/// A place in a listing. It prints and parses, so that it can go in a link.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cursor(
    /// The last id that the listing has dealt with.
    pub(crate) u64,
);

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl FromStr for Cursor {
    type Err = ParseIntError;

    fn from_str(text: &str) -> Result<Self, ParseIntError> {
        text.parse().map(Self)
    }
}
