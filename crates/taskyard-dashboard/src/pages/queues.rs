//! The first page: what needs attention, the queues and their history. Also the same for one queue.

use askama::Template;
use axum::http::StatusCode;
use taskyard::{Counts, JobState, QueueInfo, ServiceInfo};

use crate::chart::{Chart, Period};
use crate::diagnosis::{Diagnosis, Line, Staff};
use crate::frame::{Frame, Trouble};
use crate::link::{Link, Params};
use crate::selection::{Selection, count_in};
use crate::text;
use crate::visit::{Answer, Visit};
use crate::words;

#[derive(Template)]
#[template(path = "queues.html")]
struct Queues<'a> {
    visit: &'a Visit,
    /// Empty on the page of all queues.
    only: &'a str,
    queues: &'a [QueueInfo],
    services: &'a [ServiceInfo],
    diagnosis: Diagnosis<'a>,
    period: Period,
    charts: [Chart; 2],
}

impl Queues<'_> {
    /// For each state, how many jobs are in it and where they are listed.
    fn cells(queue: &str, task: &str, counts: &Counts) -> [(JobState, u64, Link); 6] {
        let jobs = Selection::of(queue, task);
        JobState::ALL.map(|state| (state, count_in(counts, state), jobs.in_state(state).list()))
    }
}

pub(super) fn show(visit: &Visit, mut params: Params) -> Answer {
    let only = params.take("queue");
    let only = only.as_deref();
    let period = params.optional("period")?.unwrap_or(Period::ALL[0]);
    let is_shown = |queue: &str| only.is_none_or(|only| only == queue);

    let mut queues = visit.store.queues()?;
    queues.retain(|queue| is_shown(&queue.name));
    if let (Some(name), []) = (only, &queues[..]) {
        let cause = format!("No queue called “{name}” has been used in this store.");
        return Err(Trouble::new(StatusCode::NOT_FOUND, "No such queue", cause));
    }
    let services = &visit.store.services()?;
    let has_lines = queues.iter().any(|queue| queue.counts().blocked > 0);
    let lines = if has_lines { Line::longest(visit, only)? } else { Vec::new() };
    let mut minutes = visit.store.history(period.length())?;
    minutes.retain(|minute| is_shown(&minute.queue));

    let diagnosis = Diagnosis::new(visit, &queues, services, &lines);
    let title = match (diagnosis.count(), only.unwrap_or("Queues")) {
        (0, name) => name.into(),
        (count, name) => format!("({count}) {name}"),
    };
    let (only, charts) = (only.unwrap_or_default(), Chart::both(&minutes, period, visit.now));
    let page = Queues { visit, only, queues: &queues, services, diagnosis, period, charts };
    Frame::new(visit, "queues", &title).around(&page)
}
