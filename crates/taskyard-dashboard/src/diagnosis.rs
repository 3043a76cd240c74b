//! Finds what is stuck, and why.

use std::time::Duration;

use askama::Template;
use taskyard::{Error, HeldTag, JobInfo, JobState, QueueInfo, ServiceInfo};

use crate::link::Link;
use crate::selection::Selection;
use crate::text;
use crate::visit::Visit;
use crate::words;

/// A ready job that has waited this long, or a tag's holder that has run this long, is reported.
const PATIENCE: Duration = Duration::from_secs(300);
/// How many of the longest lines are looked at.
pub(crate) const MOST_TAGS: usize = 50;
/// How many findings of one kind are listed, so that no kind buries the others.
const MOST_OF_A_KIND: usize = 5;

/// The gravest kind first.
pub(crate) enum Finding<'a> {
    Unserved { queue: &'a str, ready: u64 },
    UnknownTask { queue: &'a str, task: &'a str, waiting: u64 },
    Full { queue: &'a str, capacity: u64 },
    LostService { service: &'a ServiceInfo },
    Paused { queue: &'a str, ready: u64 },
    HeldTag { line: &'a Line },
    Behind { queue: &'a str, wait: Duration, workers: u64 },
    Dead { queue: &'a str, dead: u64 },
}

impl Finding<'_> {
    fn rank(&self) -> u8 {
        match self {
            Self::Unserved { .. } => 0,
            Self::UnknownTask { .. } => 1,
            Self::Full { .. } => 2,
            Self::LostService { .. } => 3,
            Self::Paused { .. } => 4,
            Self::HeldTag { .. } => 5,
            Self::Behind { .. } => 6,
            Self::Dead { .. } => 7,
        }
    }
}

/// A tag for which jobs wait, with the job that holds it.
pub(crate) struct Line {
    pub held: HeldTag,
    pub holder: JobInfo,
}

impl Line {
    pub fn longest(visit: &Visit, queue: Option<&str>) -> Result<Vec<Self>, Error> {
        let with_holder = |held: HeldTag| {
            let holder = visit.store.job_in_brief(held.holder).transpose()?;
            Some(holder.map(|holder| Self { held, holder }))
        };
        visit.store.held_tags(queue, MOST_TAGS)?.into_iter().filter_map(with_holder).collect()
    }

    /// A line whose holder is ready is not the tag's fault, and its queue tells why it waits.
    pub fn is_stuck(&self, visit: &Visit) -> bool {
        match self.holder.state {
            JobState::Scheduled => {
                self.holder.failures > 0 || self.holder.due_at > visit.now + PATIENCE
            }
            JobState::Running => self.holder.started_at.is_some_and(|at| at + PATIENCE < visit.now),
            _ => false,
        }
    }
}

/// The live services of one queue.
pub(crate) struct Staff<'a> {
    queue: &'a str,
    services: Vec<&'a ServiceInfo>,
}

impl<'a> Staff<'a> {
    pub fn of(queue: &'a str, services: &'a [ServiceInfo]) -> Self {
        let serves =
            |service: &&ServiceInfo| !service.is_expired && service.queues.contains_key(queue);
        Self { queue, services: services.iter().filter(serves).collect() }
    }

    pub fn is_empty(&self) -> bool {
        self.services.is_empty()
    }

    pub fn workers(&self) -> u64 {
        self.services.iter().map(|service| service.queues[self.queue] as u64).sum()
    }

    pub fn knows(&self, task: &str) -> bool {
        self.services.iter().any(|service| service.tasks.iter().any(|known| known == task))
    }
}

#[derive(Template)]
#[template(path = "findings.html")]
pub(crate) struct Diagnosis<'a> {
    visit: &'a Visit,
    findings: Vec<Finding<'a>>,
    left_out: usize,
}

impl askama::filters::HtmlSafe for Diagnosis<'_> {}

impl<'a> Diagnosis<'a> {
    pub fn new(
        visit: &'a Visit,
        queues: &'a [QueueInfo],
        services: &'a [ServiceInfo],
        lines: &'a [Line],
    ) -> Self {
        let mut all: Vec<_> = queues.iter().flat_map(|queue| examine(queue, services)).collect();
        let stuck = lines.iter().filter(|line| line.is_stuck(visit));
        all.extend(stuck.map(|line| Finding::HeldTag { line }));
        let lost = services.iter().filter(|service| service.is_expired && service.running > 0);
        let concerns_us =
            |service: &&ServiceInfo| queues.iter().any(|q| service.queues.contains_key(&q.name));
        all.extend(lost.filter(concerns_us).map(|service| Finding::LostService { service }));
        all.sort_by_key(Finding::rank);

        let (count, mut findings) = (all.len(), Vec::<Finding<'_>>::new());
        for finding in all {
            let earlier = findings.iter().rev().nth(MOST_OF_A_KIND - 1);
            if earlier.is_none_or(|earlier| earlier.rank() != finding.rank()) {
                findings.push(finding);
            }
        }
        Self { visit, left_out: count - findings.len(), findings }
    }

    pub fn count(&self) -> usize {
        self.findings.len() + self.left_out
    }
}

fn examine<'a>(info: &'a QueueInfo, services: &'a [ServiceInfo]) -> Vec<Finding<'a>> {
    let (queue, counts, staff) = (&*info.name, info.counts(), Staff::of(&info.name, services));
    let mut findings = Vec::new();
    if !staff.is_empty() {
        for (task, counts) in &info.tasks {
            let waiting = counts.ready + counts.scheduled;
            if waiting > 0 && !staff.knows(task) {
                findings.push(Finding::UnknownTask { queue, task, waiting });
            }
        }
    } else if counts.ready > 0 {
        findings.push(Finding::Unserved { queue, ready: counts.ready });
    }
    if info.is_paused {
        findings.push(Finding::Paused { queue, ready: counts.ready });
    }
    // Any finding so far explains a long wait better.
    if let Some(wait) = info.oldest_ready.filter(|&wait| wait > PATIENCE && findings.is_empty()) {
        findings.push(Finding::Behind { queue, wait, workers: staff.workers() });
    }
    if let Some(capacity) =
        info.limits.capacity.filter(|&most| counts.ready + counts.scheduled >= most)
    {
        findings.push(Finding::Full { queue, capacity });
    }
    if counts.dead > 0 {
        findings.push(Finding::Dead { queue, dead: counts.dead });
    }
    findings
}
