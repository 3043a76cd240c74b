//! Which jobs a list or a change is about, as it stands in an address.

use taskyard::{Counts, Filter, JobState, QueueInfo};

use crate::frame::Trouble;
use crate::link::{Link, Params, wrong};

/// A longer tag gets no link: servers limit the length of an address.
const LONGEST_LINKED_TAG: usize = 500;

/// An empty text sets no condition.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Selection {
    pub state: Option<JobState>,
    pub queue: String,
    pub task: String,
    pub tag: String,
    pub text: String,
}

impl Selection {
    pub fn of(queue: &str, task: &str) -> Self {
        Self { queue: queue.into(), task: task.into(), ..Self::default() }
    }

    pub fn of_tag(queue: &str, tag: &str) -> Option<Self> {
        let fits = (1..=LONGEST_LINKED_TAG).contains(&tag.len());
        fits.then(|| Self { tag: tag.into(), ..Self::of(queue, "") })
    }

    pub fn take(params: &mut Params) -> Result<Self, Trouble> {
        let state = params.optional("state")?;
        let [queue, task, tag, text] =
            ["queue", "task", "tag", "text"].map(|name| params.take(name).unwrap_or_default());
        Ok(Self { state, queue, task, tag, text })
    }

    /// For a change, which is never to the whole store.
    pub fn take_narrowed(params: &mut Params) -> Result<Self, Trouble> {
        let selection = Some(Self::take(params)?).filter(Self::is_narrowed);
        selection.ok_or_else(|| wrong("It names no state, queue, task, tag or text."))
    }

    pub fn is_narrowed(&self) -> bool {
        *self != Self::default()
    }

    pub fn in_state(&self, state: impl Into<Option<JobState>>) -> Self {
        Self { state: state.into(), ..self.clone() }
    }

    /// Its texts, each with the name of its parameter.
    pub fn texts(&self) -> [(&'static str, &str); 4] {
        [("queue", &self.queue), ("task", &self.task), ("tag", &self.tag), ("text", &self.text)]
    }

    pub fn on(&self, page: Link) -> Link {
        let page = page.with("state", self.state.map_or("", JobState::name));
        self.texts().into_iter().fold(page, |link, (name, value)| link.with(name, value))
    }

    pub fn list(&self) -> Link {
        self.on(Link::to("jobs"))
    }

    /// The page that asks whether to do this to all of them.
    pub fn confirm(&self, verb: impl std::fmt::Display) -> Link {
        self.on(Link::to("confirm").with("do", verb))
    }

    pub fn filter(&self) -> Filter {
        let narrow =
            |filter, value: &String, by: fn(Filter, String) -> Filter| match value.is_empty() {
                true => filter,
                false => by(filter, value.clone()),
            };
        let filter = self.state.into_iter().fold(Filter::new(), Filter::state);
        let filter = narrow(filter, &self.queue, Filter::queue);
        let filter = narrow(filter, &self.task, Filter::task);
        let filter = narrow(filter, &self.tag, Filter::tag);
        narrow(filter, &self.text, Filter::text)
    }

    /// How many jobs it takes in. Stores keep no counts by tag or text.
    pub fn count(&self, queues: &[QueueInfo]) -> Option<u64> {
        let passes = |wanted: &str, name: &str| wanted.is_empty() || wanted == name;
        let queues = queues.iter().filter(|queue| passes(&self.queue, &queue.name));
        let tasks =
            queues.flat_map(|queue| &queue.tasks).filter(|(task, _)| passes(&self.task, task));
        let counts: Counts = tasks.map(|(_, counts)| *counts).sum();
        let states =
            JobState::ALL.into_iter().filter(|&state| self.state.is_none_or(|it| it == state));
        (self.tag.is_empty() && self.text.is_empty())
            .then(|| states.map(|state| count_in(&counts, state)).sum())
    }
}

pub(crate) fn count_in(counts: &Counts, state: JobState) -> u64 {
    match state {
        JobState::Scheduled => counts.scheduled,
        JobState::Ready => counts.ready,
        JobState::Running => counts.running,
        JobState::Succeeded => counts.succeeded,
        JobState::Dead => counts.dead,
        JobState::Cancelled => counts.cancelled,
    }
}
