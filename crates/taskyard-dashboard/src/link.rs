//! Addresses and their parameters.
//!
//! All pages are in one directory and name their subject in the query. So every link is relative,
//! whatever the path above it and whatever a proxy strips, and a queue may be called `..`.

use std::fmt::{self, Display};
use std::str::FromStr;

use axum::extract::{OriginalUri, Request};
use axum::http::{StatusCode, Uri};
use axum::response::{IntoResponse, Redirect, Response};
use taskyard::JobId;

use crate::frame::Trouble;

/// The address of a page, relative to any other. As a response, it is a redirect.
#[derive(Clone)]
pub(crate) struct Link(String);

impl Link {
    pub fn to(page: &str) -> Self {
        Self(page.into())
    }

    pub fn job(id: &JobId) -> Self {
        Self::to("job").with("id", id)
    }

    pub fn queue(name: &str) -> Self {
        Self::to("queues").with("queue", name)
    }

    /// The page that `uri` asks for, with these parameters.
    pub fn of(uri: &Uri, params: &Params) -> Self {
        let page = uri.path().trim_start_matches('/');
        let page = Self::to(if page.is_empty() { "./" } else { page });
        params.0.iter().fold(page, |link, (name, value)| link.with(name, value))
    }

    /// Adds a parameter, unless it is empty.
    pub fn with(&self, name: &str, value: impl Display) -> Self {
        let value = value.to_string();
        if value.is_empty() {
            return self.clone();
        }
        let pair =
            form_urlencoded::Serializer::new(String::new()).append_pair(name, &value).finish();
        Self(format!("{self}{}{pair}", if self.0.contains('?') { '&' } else { '?' }))
    }
}

impl Display for Link {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Takes only what stays in the dashboard's directory.
impl FromStr for Link {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (page, query) = text.split_once('?').unwrap_or((text, ""));
        let is_page =
            page == "./" || (!page.is_empty() && page.bytes().all(|b| b.is_ascii_lowercase()));
        let is_ours = is_page && query.bytes().all(|byte| byte.is_ascii_graphic());
        is_ours.then(|| Self(text.into())).ok_or("it is no page of the dashboard")
    }
}

impl IntoResponse for Link {
    fn into_response(self) -> Response {
        Redirect::to(&self.0).into_response()
    }
}

/// From `/admin`, where relative links would lead out of the dashboard, to `/admin/queues`. axum
/// does not route `/admin/` there.
pub(crate) fn into_directory(request: &Request) -> Option<Link> {
    let OriginalUri(seen) = request.extensions().get().filter(|_| request.uri().path() == "/")?;
    let mount = seen.path().rsplit('/').next().filter(|last| !last.is_empty())?;
    let query = seen.query().map(|query| format!("?{query}")).unwrap_or_default();
    Some(Link(format!("./{}/queues{query}", mount.replace('\\', "%5C"))))
}

/// A query's parameters. An empty one counts as absent, as in a form that was not filled in.
pub(crate) struct Params(Vec<(String, String)>);

impl Params {
    pub fn of(uri: &Uri) -> Self {
        let pairs = form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes());
        Self(pairs.into_owned().filter(|(_, value)| !value.is_empty()).collect())
    }

    pub fn take(&mut self, name: &str) -> Option<String> {
        let index = self.0.iter().position(|(given, _)| given == name)?;
        Some(self.0.remove(index).1)
    }

    pub fn optional<T: FromStr<Err: Display>>(&mut self, name: &str) -> Result<Option<T>, Trouble> {
        let parsed = self.take(name).map(|value| value.parse()).transpose();
        parsed.map_err(|cause| wrong(format!("Its parameter “{name}” is wrong: {cause}.")))
    }

    pub fn required<T: FromStr<Err: Display>>(&mut self, name: &str) -> Result<T, Trouble> {
        self.optional(name)?.ok_or_else(|| wrong(format!("It lacks the parameter “{name}”.")))
    }

    /// Refuses what has not been taken. A misspelt condition must not widen a change.
    pub fn finish(&self) -> Result<(), Trouble> {
        let unknown =
            |(name, _): &(_, _)| wrong(format!("Its parameter “{name}” is not expected."));
        self.0.first().map(unknown).map_or(Ok(()), Err)
    }
}

pub(crate) fn wrong(problem: impl Into<String>) -> Trouble {
    Trouble::new(StatusCode::BAD_REQUEST, "This address is not valid", problem)
}
