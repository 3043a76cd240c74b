//! What surrounds every page, and the page for when there is no other.

use askama::Template;
use axum::http::StatusCode;
use axum::response::{Html, IntoResponse, Response};
use taskyard::ErrorKind;

use crate::assets;
use crate::text::{self, Text};
use crate::visit::{Answer, Visit};

/// The navigation: each section's page and label.
const SECTIONS: [(&str, &str); 5] = [
    ("queues", "Queues"),
    ("jobs", "Jobs"),
    ("tags", "Tags"),
    ("schedules", "Schedules"),
    ("services", "Services"),
];

#[derive(Template)]
#[template(path = "frame.html")]
pub(crate) struct Frame<'a> {
    section: &'a str,
    title: &'a str,
    visit: Option<&'a Visit>,
    is_live: bool,
    content: String,
}

impl<'a> Frame<'a> {
    pub fn new(visit: &'a Visit, section: &'a str, title: &'a str) -> Self {
        Self { section, title, visit: Some(visit), is_live: true, content: String::new() }
    }

    /// The page does not refresh itself.
    pub fn still(self) -> Self {
        Self { is_live: false, ..self }
    }

    pub fn around(self, content: &impl Template) -> Answer {
        Ok(Html(Self { content: content.render()?, ..self }.render()?).into_response())
    }
}

/// Why a request was not met.
#[derive(Template)]
#[template(path = "trouble.html")]
pub(crate) struct Trouble {
    status: StatusCode,
    title: &'static str,
    cause: String,
}

impl Trouble {
    pub fn new(status: StatusCode, title: &'static str, cause: impl Into<String>) -> Self {
        Self { status, title, cause: cause.into() }
    }

    fn cause(&self) -> Text<'_> {
        text::block(&self.cause)
    }
}

impl From<taskyard::Error> for Trouble {
    fn from(error: taskyard::Error) -> Self {
        let (status, title) = match error.kind() {
            ErrorKind::Store | ErrorKind::Incompatible => {
                (StatusCode::SERVICE_UNAVAILABLE, "The store is unreachable")
            }
            ErrorKind::NotFound => (StatusCode::NOT_FOUND, "Not found"),
            _ => (StatusCode::CONFLICT, "The store refused this"),
        };
        Self::new(status, title, error.to_string())
    }
}

impl From<askama::Error> for Trouble {
    fn from(error: askama::Error) -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, "The page failed", error.to_string())
    }
}

impl IntoResponse for Trouble {
    fn into_response(self) -> Response {
        let (title, content) = (self.title, self.to_string());
        let is_live = self.status == StatusCode::SERVICE_UNAVAILABLE;
        let page = Frame { section: "", title, visit: None, is_live, content };
        (self.status, Html(page.to_string())).into_response()
    }
}
