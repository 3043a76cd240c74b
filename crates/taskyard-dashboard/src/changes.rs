//! The POSTs. Their parameters are in the query, because a form's fields would change line breaks
//! in a name.

use std::fmt;
use std::str::FromStr;

use axum::Router;
use axum::response::IntoResponse;
use axum::routing::MethodFilter;
use taskyard::{JobState, Queue};

use crate::frame::Trouble;
use crate::link::{Link, Params, wrong};
use crate::notice::Notice;
use crate::selection::Selection;
use crate::visit::{Answer, Visit, route};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Verb {
    Retry,
    Cancel,
    Delete,
    Pause,
    Resume,
    Run,
}

impl Verb {
    pub const FOR_JOBS: [Self; 3] = [Self::Retry, Self::Cancel, Self::Delete];
    const ALL: [Self; 6] =
        [Self::Retry, Self::Cancel, Self::Delete, Self::Pause, Self::Resume, Self::Run];

    pub fn label(self) -> &'static str {
        match self {
            Self::Retry => "Retry",
            Self::Cancel => "Cancel",
            Self::Delete => "Delete",
            Self::Pause => "Pause",
            Self::Resume => "Resume",
            Self::Run => "Run",
        }
    }

    /// Whether it can change a job in this state.
    pub fn suits(self, state: JobState) -> bool {
        match self {
            Self::Retry => {
                matches!(state, JobState::Dead | JobState::Cancelled | JobState::Scheduled)
            }
            Self::Cancel => !state.has_ended(),
            Self::Delete => state != JobState::Running,
            Self::Pause | Self::Resume | Self::Run => false,
        }
    }

    pub fn misplaced(self) -> Trouble {
        wrong(format!("It asks to {self} something that does not allow that."))
    }
}

impl fmt::Display for Verb {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.label().to_ascii_lowercase())
    }
}

impl FromStr for Verb {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let is_it = |verb: &Self| verb.label().eq_ignore_ascii_case(text);
        Self::ALL.into_iter().find(is_it).ok_or("there is no such action")
    }
}

pub(crate) fn routes() -> Router<Queue> {
    Router::new()
        .route("/change-job", route(MethodFilter::POST, job))
        .route("/change-jobs", route(MethodFilter::POST, jobs))
        .route("/change-queue", route(MethodFilter::POST, queue))
        .route("/change-schedule", route(MethodFilter::POST, schedule))
}

/// Acts once the whole request has proved valid, and goes back to the page that it names.
fn change(mut params: Params, act: impl FnOnce(Verb) -> Result<u64, Trouble>) -> Answer {
    let verb = params.required("do")?;
    let back = params.optional("back")?.unwrap_or_else(|| Link::to("queues"));
    params.finish()?;
    Ok(Notice { verb, count: act(verb)? }.on(&back).into_response())
}

fn job(visit: &Visit, mut params: Params) -> Answer {
    let id = params.required("id")?;
    change(params, |verb| match verb {
        Verb::Retry => Ok(visit.store.retry(id)?.into()),
        Verb::Cancel => Ok(visit.store.cancel(id)?.into()),
        Verb::Delete => Ok(visit.store.delete(id)?.into()),
        _ => Err(verb.misplaced()),
    })
}

fn jobs(visit: &Visit, mut params: Params) -> Answer {
    let filter = Selection::take_narrowed(&mut params)?.filter();
    change(params, |verb| match verb {
        Verb::Retry => Ok(visit.store.retry_all(&filter)?),
        Verb::Cancel => Ok(visit.store.cancel_all(&filter)?),
        Verb::Delete => Ok(visit.store.delete_all(&filter)?),
        _ => Err(verb.misplaced()),
    })
}

fn queue(visit: &Visit, mut params: Params) -> Answer {
    let name: String = params.required("queue")?;
    change(params, |verb| match verb {
        Verb::Pause => Ok(visit.store.pause(&name).map(|()| 1)?),
        Verb::Resume => Ok(visit.store.resume(&name).map(|()| 1)?),
        _ => Err(verb.misplaced()),
    })
}

fn schedule(visit: &Visit, mut params: Params) -> Answer {
    let name: String = params.required("name")?;
    change(params, |verb| match verb {
        Verb::Pause => Ok(visit.store.pause_schedule(&name).map(|()| 1)?),
        Verb::Resume => Ok(visit.store.resume_schedule(&name).map(|()| 1)?),
        Verb::Run => Ok(visit.store.run_schedule(&name).map(|_| 1)?),
        _ => Err(verb.misplaced()),
    })
}
