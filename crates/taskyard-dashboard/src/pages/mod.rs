//! The pages. Each reads what it needs from the store and fills the template of its name.

mod confirm;
mod job;
mod jobs;
mod queues;
mod schedules;
mod services;
mod tags;

use axum::Router;
use axum::routing::MethodFilter;
use taskyard::Queue;

use crate::visit::route;

pub(crate) fn routes() -> Router<Queue> {
    let get = |page| route(MethodFilter::GET, page);
    Router::new()
        .route("/", get(queues::show))
        .route("/queues", get(queues::show))
        .route("/jobs", get(jobs::show))
        .route("/job", get(job::show))
        .route("/download", get(job::download))
        .route("/confirm", get(confirm::many))
        .route("/delete", get(confirm::one))
        .route("/tags", get(tags::show))
        .route("/schedules", get(schedules::show))
        .route("/services", get(services::show))
}
