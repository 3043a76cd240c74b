//! The JSON API, through which other programs enqueue jobs and look them up.

use std::sync::Arc;
use std::time::Duration;

use axum::body::Bytes;
use axum::extract::rejection::QueryRejection;
use axum::extract::{DefaultBodyLimit, FromRequest, Path, Query, Request, State};
use axum::http::{StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::{any, get, post};
use axum::{Json, Router};
use bytesize::ByteSize;
use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;
use taskyard::{ErrorKind, Job, JobId, Queue, RawCall};
use tokio::time;

use super::program::Tasks;
use crate::command::json::text_of;
use crate::job_options::{JobOptions, instant};
use crate::manage::no_such_job;
use crate::output::views::JobView;
use crate::token::Token;

/// Room for arguments of the default `max_args`.
const LONGEST_BODY: usize = 17 << 20;
const BODY_DEADLINE: Duration = Duration::from_secs(30);
const LONGEST_WAIT: Duration = Duration::from_secs(60);

struct Api {
    queue: Queue,
    tasks: Tasks,
}

pub fn routes(queue: &Queue, tasks: Tasks, token: Option<Token>) -> Router {
    let Some(token) = token else {
        let off = async || {
            Refusal(
                StatusCode::FORBIDDEN,
                "the API is off, because the service has no token".into(),
            )
        };
        return Router::new().route("/api/{*rest}", any(off));
    };
    Router::new()
        .route("/api/jobs", post(enqueue))
        .route("/api/jobs/{id}", get(look_up))
        .route_layer(middleware::from_fn_with_state(token, authorise))
        .layer(DefaultBodyLimit::max(LONGEST_BODY))
        .with_state(Arc::new(Api { queue: queue.clone(), tasks }))
}

/// This runs before a body is read.
async fn authorise(State(token): State<Token>, request: Request, next: Next) -> Response {
    let shown = request
        .headers()
        .get(header::AUTHORIZATION)
        .and_then(|it| it.to_str().ok()?.split_once(' '));
    if shown.is_some_and(|(scheme, shown)| {
        scheme.eq_ignore_ascii_case("bearer") && token.matches(shown.trim())
    }) {
        return next.run(request).await;
    }
    let refusal =
        Refusal(StatusCode::UNAUTHORIZED, "send the token as `Authorization: Bearer TOKEN`".into());
    ([(header::WWW_AUTHENTICATE, "Bearer")], refusal).into_response()
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with `task` and `args`")]
struct Order<'a> {
    task: String,
    #[serde(borrow)]
    args: Option<&'a RawValue>,
    queue: Option<String>,
    tag: Option<&'a RawValue>,
    unique: Option<&'a RawValue>,
    priority: Option<i32>,
    delay: Option<&'a RawValue>,
    at: Option<String>,
    retries: Option<u32>,
    timeout: Option<&'a RawValue>,
}

impl Order<'_> {
    fn job(self, tasks: &Tasks) -> Result<Job<RawCall>, String> {
        let Self { task, args, queue, tag, unique, priority, delay, at, retries, timeout } = self;
        let args = args.unwrap_or_else(|| serde_json::from_str("{}").expect("it is JSON"));
        tasks.get(&task).ok_or_else(|| format!("no task `{task:.60}` is declared"))?.check(args)?;
        if delay.is_some() && at.is_some() {
            return Err("a job has either `delay` or `at`".into());
        }
        let time = |name, value: Option<&RawValue>| {
            let wrong =
                || format!("`{name}` is neither a number of seconds nor a time such as \"5m\"");
            value.map(|value| crate::command::json::duration(value).ok_or_else(wrong)).transpose()
        };
        let (delay, timeout) = (time("delay", delay)?, time("timeout", timeout)?);
        let at =
            at.as_deref().map(instant).transpose().map_err(|problem| format!("`at`: {problem}"))?;
        let [tag, unique] = [tag, unique].map(|key| key.map(|key| text_of(key).into_owned()));
        Ok(JobOptions { queue, tag, unique, priority, delay, at, retries, timeout }
            .job(&task, args))
    }
}

async fn enqueue(State(api): State<Arc<Api>>, request: Request) -> Result<Response, Refusal> {
    let body = match time::timeout(BODY_DEADLINE, Bytes::from_request(request, &())).await {
        Ok(Ok(body)) => body,
        Ok(Err(rejection)) if rejection.status() == StatusCode::PAYLOAD_TOO_LARGE => {
            let limit = ByteSize(LONGEST_BODY as u64);
            return Err(Refusal(rejection.status(), format!("the body is longer than {limit}")));
        }
        Ok(Err(rejection)) => return Err(Refusal(rejection.status(), rejection.body_text())),
        Err(_) => {
            return Err(Refusal(StatusCode::REQUEST_TIMEOUT, "the body took too long".into()));
        }
    };
    let body = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&body);
    let is_many = body.trim_ascii_start().starts_with(b"[");
    let orders = match is_many {
        true => serde_json::from_slice(body),
        false => serde_json::from_slice(body).map(|order| vec![order]),
    };
    let orders: Vec<Order<'_>> =
        orders.map_err(|cause| Refusal(StatusCode::BAD_REQUEST, cause.to_string()))?;
    let job = |(index, order): (usize, Order<'_>)| {
        let place = |problem| if is_many { format!("element {index}: {problem}") } else { problem };
        order
            .job(&api.tasks)
            .map_err(|problem| Refusal(StatusCode::UNPROCESSABLE_ENTITY, place(problem)))
    };
    let jobs = orders.into_iter().enumerate().map(job).collect::<Result<Vec<_>, _>>()?;
    let ids = api.queue.enqueue_all_async(jobs).await?;
    let answer = if is_many { json!({ "ids": ids }) } else { json!({ "id": ids[0] }) };
    Ok((StatusCode::CREATED, Json(answer)).into_response())
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Lookup {
    /// Seconds.
    wait: Option<u64>,
}

async fn look_up(
    State(api): State<Arc<Api>>,
    Path(id): Path<String>,
    lookup: Result<Query<Lookup>, QueryRejection>,
) -> Result<Response, Refusal> {
    let id: JobId = id
        .parse()
        .map_err(|_| Refusal(StatusCode::BAD_REQUEST, "an id is a whole number".into()))?;
    let lookup = lookup.map_err(|rejection| Refusal(rejection.status(), rejection.body_text()))?;
    if let Some(seconds) = lookup.wait {
        let ended = api.queue.wait_async::<serde::de::IgnoredAny>(id);
        let _the_job_tells =
            time::timeout(Duration::from_secs(seconds).min(LONGEST_WAIT), ended).await;
    }
    let job = api
        .queue
        .job_async(id)
        .await?
        .ok_or_else(|| Refusal(StatusCode::NOT_FOUND, no_such_job(id)))?;
    let view = JobView::of(&job)
        .map_err(|cause| Refusal(StatusCode::INTERNAL_SERVER_ERROR, cause.to_string()))?;
    Ok(Json(view).into_response())
}

struct Refusal(StatusCode, String);

impl From<taskyard::Error> for Refusal {
    fn from(error: taskyard::Error) -> Self {
        let status = match error.kind() {
            ErrorKind::InvalidJob => StatusCode::UNPROCESSABLE_ENTITY,
            ErrorKind::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            ErrorKind::QueueFull => StatusCode::TOO_MANY_REQUESTS,
            _ => StatusCode::SERVICE_UNAVAILABLE,
        };
        Self(status, error.to_string())
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (self.0, Json(json!({ "error": self.1 }))).into_response()
    }
}
