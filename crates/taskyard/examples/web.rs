//! A web application whose handler stores a job and answers at once.
//!
//! ```sh
//! cargo run --example web --features tokio -- 127.0.0.1:3000
//! curl -X POST 127.0.0.1:3000/signups/ada@example.com    # answers with the job's id
//! curl 127.0.0.1:3000/jobs/1
//! ```
//!
//! Kill it with `kill -9` and start it again: every job that it has answered for still finishes.
//! It keeps `web.db` and `outbox/` in the working directory.

use std::time::Duration;
use std::{env, fs};

use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::routing::{get, post};
use axum::{Json, Router};
use serde_json::{Value, json};
use taskyard::{JobId, Queue, Service, background};
use tokio::net::TcpListener;

#[background(retries = 5, timeout = "30s")]
async fn send_welcome(to: String) -> anyhow::Result<()> {
    tokio::time::sleep(Duration::from_millis(200)).await; // a slow mail server
    // After a crash a job may run again. Its id keeps that from sending a second letter.
    let id = taskyard::job_id().expect("it runs as a stored job");
    fs::create_dir_all("outbox")?;
    Ok(fs::write(format!("outbox/{id}.txt"), format!("Welcome, {to}!\n"))?)
}

type Reply<T> = Result<T, (StatusCode, String)>;

fn unavailable(error: taskyard::Error) -> (StatusCode, String) {
    (StatusCode::SERVICE_UNAVAILABLE, error.to_string())
}

async fn sign_up(Path(address): Path<String>) -> Reply<(StatusCode, Json<JobId>)> {
    let id = send_welcome(address).await.map_err(unavailable)?;
    Ok((StatusCode::ACCEPTED, Json(id)))
}

async fn show_job(State(queue): State<Queue>, Path(id): Path<JobId>) -> Reply<Json<Value>> {
    let job = queue.job_async(id).await.map_err(unavailable)?;
    let job = job.ok_or((StatusCode::NOT_FOUND, "no such job".into()))?;
    Ok(Json(json!({ "state": job.state.name(), "failures": job.failures })))
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    taskyard::init();
    let queue = Queue::open_async("web.db").await?;
    // The jobs that a killed run had claimed start again when its lease has ended.
    let builder = Service::builder(&queue).concurrency(4).lease(Duration::from_secs(3));
    let service = builder.start_async().await?;

    let listener = TcpListener::bind(env::args().nth(1).unwrap_or("127.0.0.1:3000".into())).await?;
    println!("listening on {}", listener.local_addr()?);
    let routes =
        Router::new().route("/signups/{address}", post(sign_up)).route("/jobs/{id}", get(show_job));
    tokio::select! {
        served = axum::serve(listener, routes.with_state(queue)) => served?,
        stopped = service.run_until_signal_async() => stopped?,
    }
    Ok(())
}
