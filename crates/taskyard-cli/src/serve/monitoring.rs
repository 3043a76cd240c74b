//! `/metrics` and `/health`. They need no token, so they tell nothing of any job or of the store's URL.

use std::time::Duration;

use axum::Router;
use axum::http::{StatusCode, header};
use axum::routing::get;
use metrics_exporter_prometheus::{PrometheusBuilder, PrometheusHandle};
use taskyard::{Queue, Service, ServiceId};
use tokio::time;

const SECONDS: [f64; 14] =
    [0.001, 0.005, 0.025, 0.1, 0.25, 0.5, 1., 2.5, 10., 30., 60., 300., 900., 3600.];
const HEALTH_DEADLINE: Duration = Duration::from_secs(2);

pub fn install_recorder() -> anyhow::Result<PrometheusHandle> {
    Ok(PrometheusBuilder::new().set_buckets(&SECONDS)?.install_recorder()?)
}

/// The recorder keeps every sample until this or a scrape sorts it into its bucket.
pub async fn keep_up(recorder: PrometheusHandle) {
    loop {
        time::sleep(Duration::from_secs(1)).await;
        recorder.run_upkeep();
    }
}

pub fn routes(service: &Service, recorder: PrometheusHandle) -> Router {
    let (queue, id) = (service.queue().clone(), service.id());
    let exposition = [(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")];
    Router::new()
        .route("/metrics", get(async move || (exposition, recorder.render())))
        .route("/health", get(move || health(queue, id)))
}

/// A lease that holds shows that the store can be written as well as read.
async fn health(queue: Queue, id: ServiceId) -> (StatusCode, &'static str) {
    match time::timeout(HEALTH_DEADLINE, queue.services_async()).await {
        Ok(Ok(services)) if services.iter().any(|it| it.id == id && !it.is_expired) => {
            (StatusCode::OK, "ok\n")
        }
        Ok(Ok(_)) => (StatusCode::SERVICE_UNAVAILABLE, "the service has no lease on the store\n"),
        _ => (StatusCode::SERVICE_UNAVAILABLE, "the store cannot be reached\n"),
    }
}
