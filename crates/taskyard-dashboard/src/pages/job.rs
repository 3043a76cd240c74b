//! One job: why it stands where it does, its values and its attempts.

use std::borrow::Cow;

use askama::Template;
use axum::http::StatusCode;
use axum::http::header::CONTENT_DISPOSITION;
use axum::response::IntoResponse;
use bytesize::ByteSize;
use taskyard::{Attempt, Error, JobId, JobInfo, JobState, ServiceInfo};

use crate::changes::Verb;
use crate::diagnosis::Staff;
use crate::frame::{Frame, Trouble};
use crate::link::{Link, Params};
use crate::selection::Selection;
use crate::text;
use crate::visit::{Answer, Visit};
use crate::words;

/// The latest attempts that are shown at once.
const MOST_ATTEMPTS: usize = 25;
/// Among how many of the longest lines a blocked job's is looked for.
const MOST_LINES: usize = 1000;

/// Why a job that has not started could not, if it were due.
enum Obstacle {
    Tag(Option<JobId>),
    Paused,
    Unserved,
    UnknownTask,
}

#[derive(Template)]
#[template(path = "job.html")]
struct Job<'a> {
    visit: &'a Visit,
    job: &'a JobInfo,
    obstacles: Vec<Obstacle>,
    service: Option<&'a ServiceInfo>,
    /// The number of the latest attempt that is shown.
    latest: usize,
}

/// One of a job's texts, cut if it is long, with a link to the whole.
#[derive(Template)]
#[template(path = "value.html")]
struct Value<'a> {
    shown: Cow<'a, str>,
    size: ByteSize,
    whole: Link,
}

impl askama::filters::HtmlSafe for Value<'_> {}

impl Job<'_> {
    fn value(&self, name: &str) -> Option<Value<'_>> {
        let whole = part(self.job, name)?;
        Some(Value {
            shown: if is_json(name) { text::indented(whole).into() } else { whole.into() },
            size: ByteSize(whole.len() as u64),
            whole: Link::to("download").with("id", self.job.id).with("part", name),
        })
    }

    /// With their numbers, the latest first.
    fn attempts(&self) -> impl Iterator<Item = (usize, &Attempt)> {
        let attempts = self.job.attempts[..self.latest].iter().enumerate();
        attempts.map(|(index, attempt)| (index + 1, attempt)).rev().take(MOST_ATTEMPTS)
    }

    fn earlier(&self) -> Option<Link> {
        let latest = self.latest.checked_sub(MOST_ATTEMPTS).filter(|&latest| latest > 0)?;
        Some(Link::job(&self.job.id).with("attempt", latest))
    }
}

fn is_json(part: &str) -> bool {
    matches!(part, "args" | "result")
}

fn part<'a>(job: &'a JobInfo, name: &str) -> Option<&'a str> {
    let attempt = |number: &str| job.attempts.get(number.parse::<usize>().ok()?.checked_sub(1)?);
    match name.split_once('-').unwrap_or((name, "")) {
        ("args", "") => Some(&job.args),
        ("result", "") => job.result.as_deref(),
        ("tag", "") => job.tag.as_deref(),
        ("unique", "") => job.unique.as_deref(),
        ("cause", number) => Some(&attempt(number)?.cause),
        ("stderr", number) => Some(&*attempt(number)?.stderr).filter(|text| !text.is_empty()),
        _ => None,
    }
}

pub(super) fn missing(id: JobId) -> Trouble {
    let cause = format!(
        "The store has no job {id}. Jobs that succeeded or were cancelled are pruned after a while."
    );
    Trouble::new(StatusCode::NOT_FOUND, "No such job", cause)
}

fn load(visit: &Visit, params: &mut Params) -> Result<JobInfo, Trouble> {
    let id = params.required("id")?;
    visit.store.job(id)?.ok_or_else(|| missing(id))
}

fn obstacles(
    visit: &Visit,
    job: &JobInfo,
    services: &[ServiceInfo],
) -> Result<Vec<Obstacle>, Error> {
    let mut obstacles = Vec::new();
    if !matches!(job.state, JobState::Scheduled | JobState::Ready) {
        return Ok(obstacles);
    }
    if job.is_blocked {
        let mut lines = visit.store.held_tags(Some(&job.queue), MOST_LINES)?.into_iter();
        let line = lines.find(|line| Some(&line.tag) == job.tag.as_ref());
        obstacles.push(Obstacle::Tag(line.map(|line| line.holder)));
    }
    if visit.store.queues()?.iter().any(|queue| queue.name == job.queue && queue.is_paused) {
        obstacles.push(Obstacle::Paused);
    }
    let staff = Staff::of(&job.queue, services);
    if staff.is_empty() {
        obstacles.push(Obstacle::Unserved);
    } else if !staff.knows(&job.task) {
        obstacles.push(Obstacle::UnknownTask);
    }
    Ok(obstacles)
}

pub(super) fn show(visit: &Visit, mut params: Params) -> Answer {
    let job = &load(visit, &mut params)?;
    let latest = params.optional("attempt")?.unwrap_or(usize::MAX).min(job.attempts.len());
    let services = visit.store.services()?;
    let service = services.iter().find(|service| Some(service.id) == job.service);
    let page = Job { visit, job, obstacles: obstacles(visit, job, &services)?, service, latest };
    Frame::new(visit, "jobs", &format!("Job {}", job.id)).around(&page)
}

/// A whole value, exactly as it is stored. It is sent as plain text, to be saved.
pub(super) fn download(visit: &Visit, mut params: Params) -> Answer {
    let (job, name) = (load(visit, &mut params)?, params.required::<String>("part")?);
    let cause = format!("Job {} has no part “{name}”.", job.id);
    let whole =
        part(&job, &name).ok_or(Trouble::new(StatusCode::NOT_FOUND, "No such part", cause))?;
    let extension = if is_json(&name) { "json" } else { "txt" };
    let disposition = format!("attachment; filename=\"job-{}-{name}.{extension}\"", job.id);
    Ok(([(CONTENT_DISPOSITION, disposition)], whole.to_owned()).into_response())
}
