//! The dashboard's workloads. bench/README.md defines them.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};
use std::{env, thread};

use anyhow::{Result, bail, ensure};
use taskyard::{Job, Queue, Service, task};
use taskyard_dashboard::{Access, Dashboard};

const JOBS: u64 = 1_000_000;
const PAGES: [&str; 14] = [
    "queues",
    "queues?queue=default&period=week",
    "jobs",
    "jobs?state=dead",
    "jobs?state=succeeded",
    "jobs?state=ready",
    "jobs?tag=7",
    "jobs?text=nowhere",
    "job?id=1",
    "job?id=1000000",
    "confirm?do=delete&text=nowhere",
    "tags",
    "schedules",
    "services",
];

#[task]
fn check(n: u64) -> Result<u64> {
    ensure!(n >= 100, "{n} is too small");
    Ok(n)
}

fn fill(queue: &Queue, tenths: std::ops::Range<u64>, job: fn(u64) -> Job<check>) -> Result<()> {
    for tenth in tenths {
        queue.enqueue_all((tenth * JOBS / 10..(tenth + 1) * JOBS / 10).map(job))?;
    }
    Ok(())
}

fn main() -> Result<()> {
    taskyard::init();
    let args: Vec<_> = env::args().skip(1).collect();
    let queue = Queue::open(args.get(2).map_or("jobs.db", String::as_str))?;
    let runtime = tokio::runtime::Runtime::new()?;
    let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0"))?;
    let address = listener.local_addr()?;
    let app: axum::Router = Dashboard::new(&queue, Access::CheckedByApplication).into_router();
    runtime.spawn(async { axum::serve(listener, app).await });
    let agent = ureq::Agent::config_builder().proxy(None).build().new_agent();
    let load = |page: &str| -> Result<f64> {
        let began = Instant::now();
        let html =
            agent.get(format!("http://{address}/{page}")).call()?.into_body().read_to_string()?;
        ensure!(html.contains("<footer"), "{page} is not whole");
        Ok(began.elapsed().as_secs_f64() * 1e3)
    };
    match &args.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["dashboard-pages", ..] => pages(&queue, load),
        ["dashboard-drain", "closed", ..] => drain(&queue, |_| Ok(0.0)),
        ["dashboard-drain", _, ..] => drain(&queue, load),
        _ => bail!("unknown workload"),
    }
}

fn pages(queue: &Queue, load: impl Fn(&str) -> Result<f64>) -> Result<()> {
    fill(queue, 0..1, |n| check::job(n).retries(0))?;
    Service::builder(queue).start()?.drain()?;
    fill(queue, 1..6, check::job)?;
    fill(queue, 6..8, |n| check::job(n).delay(Duration::from_secs(3600)))?;
    fill(queue, 8..10, |n| check::job(n).tag(n % 50_000))?;
    ensure!(queue.counts()?.dead == 100);
    let mut slowest = 0.0;
    for page in PAGES {
        let worst = (0..3).try_fold(0.0, |worst, _| load(page).map(|ms| ms.max(worst)))?;
        println!("{worst}\tms for {page}");
        slowest = worst.max(slowest);
    }
    println!("{slowest}\tms");
    Ok(())
}

fn drain(queue: &Queue, load: impl Fn(&str) -> Result<f64> + Send) -> Result<()> {
    fill(queue, 0..10, |n| check::job(n + 100))?;
    let (is_draining, ended) = mpsc::channel::<()>();
    thread::scope(|scope| {
        let visitor = scope.spawn(move || {
            while ended.recv_timeout(Duration::from_millis(200)) == Err(RecvTimeoutError::Timeout) {
                load("queues")?;
            }
            Ok(())
        });
        let (began, service) = (Instant::now(), Service::builder(queue).start()?);
        service.drain()?;
        println!("{}\tjobs/s", JOBS as f64 / began.elapsed().as_secs_f64());
        drop(is_draining);
        let counts = queue.counts()?;
        ensure!(counts.ready + counts.scheduled + counts.dead == 0, "jobs are left: {counts:?}");
        visitor.join().expect("the visitor panicked")
    })
}
