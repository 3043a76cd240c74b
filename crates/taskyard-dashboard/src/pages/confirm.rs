//! Asks before a change to many jobs, and before a deletion.

use askama::Template;
use taskyard::{JobInfo, JobState};

use crate::changes::Verb;
use crate::frame::Frame;
use crate::link::{Link, Params};
use crate::selection::Selection;
use crate::text;
use crate::visit::{Answer, Visit};
use crate::words::{self, some};

const SAMPLE: usize = 5;
/// How far the matches of a search are counted.
const MOST_COUNTED: usize = 1000;

#[derive(Template)]
#[template(path = "confirm.html")]
struct Confirm<'a> {
    visit: &'a Visit,
    verb: Verb,
    /// The jobs, in words.
    what: String,
    selection: Selection,
    sample: Vec<JobInfo>,
    yes: Link,
    no: Link,
}

impl Confirm<'_> {
    fn answer(self) -> Answer {
        Frame::new(self.visit, "jobs", "Confirm").still().around(&self)
    }
}

pub(super) fn many(visit: &Visit, mut params: Params) -> Answer {
    let verb: Verb = params.required("do")?;
    let selection = Selection::take_narrowed(&mut params)?;
    params.finish()?;
    if !Verb::FOR_JOBS.contains(&verb) {
        return Err(verb.misplaced());
    }
    let states =
        JobState::ALL.into_iter().filter(|&state| selection.state.is_none_or(|it| it == state));
    let (states, queues) = (states.filter(|&state| verb.suits(state)), visit.store.queues()?);
    let known: Option<u64> = states.map(|state| selection.in_state(state).count(&queues)).sum();

    let limit = if known.is_some() { SAMPLE } else { MOST_COUNTED };
    let page = visit.store.page(&selection.filter(), None, limit)?;
    let mut sample = page.jobs;
    sample.retain(|job| verb.suits(job.state));
    let what = match (known, sample.len() as u64, page.next) {
        (Some(count), ..) | (None, count, None) => some(count, "job"),
        (None, 0, Some(_)) => "all jobs that match".into(),
        (None, count, Some(_)) => format!("at least {}", some(count, "job")),
    };
    sample.truncate(SAMPLE);
    let no = selection.list();
    let yes = selection.on(Link::to("change-jobs").with("do", verb).with("back", &no));
    Confirm { visit, verb, what, selection, sample, yes, no }.answer()
}

pub(super) fn one(visit: &Visit, mut params: Params) -> Answer {
    let (verb, id) = (Verb::Delete, params.required("id")?);
    let job = visit.store.job_in_brief(id)?.ok_or_else(|| super::job::missing(id))?;
    let back = Selection::of(&job.queue, "").in_state(job.state).list();
    let yes = Link::to("change-job").with("do", verb).with("id", id).with("back", back);
    let (what, selection) = (format!("job {id}"), Selection::default());
    Confirm { visit, verb, what, selection, sample: vec![job], yes, no: Link::job(&id) }.answer()
}
