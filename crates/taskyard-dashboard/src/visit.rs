//! Answers a request on a thread that may block, since every answer needs the store.

use std::time::SystemTime;

use axum::extract::State;
use axum::http::{StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodFilter, MethodRouter, on};
use taskyard::Queue;

use crate::frame::Trouble;
use crate::link::{Link, Params};
use crate::notice::Notice;
use crate::words::Moment;

/// What every page knows.
pub(crate) struct Visit {
    pub store: Queue,
    /// On the store's clock.
    pub now: SystemTime,
    /// This page, without its notice.
    pub here: Link,
    pub notice: Option<Notice>,
}

impl Visit {
    pub fn at(&self, time: &SystemTime) -> Moment {
        Moment { time: *time, now: self.now }
    }

    /// Where a form posts to do something to a subject and come back to this page.
    pub fn change(&self, subject: &str, verb: &str) -> Link {
        Link::to(&format!("change-{subject}")).with("back", &self.here).with("do", verb)
    }
}

pub(crate) type Answer = Result<Response, Trouble>;

pub(crate) fn route(
    method: MethodFilter,
    answer: fn(&Visit, Params) -> Answer,
) -> MethodRouter<Queue> {
    on(method, move |State(store): State<Queue>, uri: Uri| async move {
        let answered = tokio::task::spawn_blocking(move || {
            let mut params = Params::of(&uri);
            let notice = Notice::take(&mut params);
            let here = Link::of(&uri, &params);
            answer(&Visit { now: store.now()?, store, here, notice }, params)
        });
        let failed = |cause: tokio::task::JoinError| {
            Trouble::new(
                StatusCode::INTERNAL_SERVER_ERROR,
                "The dashboard failed",
                cause.to_string(),
            )
        };
        answered.await.map_err(failed).flatten().into_response()
    })
}
