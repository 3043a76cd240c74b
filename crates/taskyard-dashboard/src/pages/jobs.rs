//! The list of jobs, and its search.

use std::collections::BTreeSet;

use askama::Template;
use taskyard::{Cursor, JobId, JobInfo, JobState, QueueInfo};

use crate::changes::Verb;
use crate::frame::Frame;
use crate::link::{Link, Params};
use crate::selection::Selection;
use crate::text;
use crate::visit::{Answer, Visit};
use crate::words;

const PAGE: usize = 50;

#[derive(Template)]
#[template(path = "jobs.html")]
struct Jobs<'a> {
    visit: &'a Visit,
    selection: Selection,
    queues: Vec<QueueInfo>,
    jobs: Vec<JobInfo>,
    is_first_page: bool,
    older: Option<Link>,
    /// The job whose id was searched for.
    by_id: Option<JobId>,
}

impl Jobs<'_> {
    fn tabs(&self) -> impl Iterator<Item = Selection> {
        let states = [None].into_iter().chain(JobState::ALL.map(Some));
        states.map(|state| self.selection.in_state(state))
    }

    fn queue_names(&self) -> BTreeSet<&str> {
        choices(self.queues.iter().map(|queue| &queue.name), &self.selection.queue)
    }

    fn task_names(&self) -> BTreeSet<&str> {
        choices(self.queues.iter().flat_map(|queue| queue.tasks.keys()), &self.selection.task)
    }

    /// What can be done to all that match.
    fn verbs(&self) -> impl Iterator<Item = Verb> {
        let has_some = self.selection.is_narrowed() && !self.jobs.is_empty();
        let suits = |verb: &Verb| self.selection.state.is_none_or(|state| verb.suits(state));
        Verb::FOR_JOBS.into_iter().filter(move |verb| has_some && suits(verb))
    }
}

/// The one that is chosen stays on offer when its last job has gone.
fn choices<'a>(names: impl Iterator<Item = &'a String>, chosen: &'a str) -> BTreeSet<&'a str> {
    names.map(String::as_str).chain([chosen]).filter(|name| !name.is_empty()).collect()
}

pub(super) fn show(visit: &Visit, mut params: Params) -> Answer {
    let selection = Selection::take(&mut params)?;
    let from = params.optional::<Cursor>("from")?;
    let queues = visit.store.queues()?;
    // Where the count is known, there is no need to search past the last match.
    let count = selection.count(&queues).map(|count| count as usize);
    let (jobs, next) = match count {
        Some(0) => (Vec::new(), None),
        _ => {
            let page = visit.store.page(&selection.filter(), from, PAGE)?;
            let is_all = page.jobs.len() < PAGE && Some(page.jobs.len()) == count;
            (page.jobs, page.next.filter(|_| !is_all))
        }
    };
    let id = selection.text.trim().trim_start_matches('#').parse().ok();
    let by_id = id.map(|id| visit.store.job_in_brief(id)).transpose()?.flatten().map(|job| job.id);
    let older = next.map(|cursor| selection.list().with("from", cursor));
    let page = Jobs { visit, selection, queues, jobs, is_first_page: from.is_none(), older, by_id };
    Frame::new(visit, "jobs", "Jobs").around(&page)
}
