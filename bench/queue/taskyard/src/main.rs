//! taskyard's driver for any store. The words after `taskyard:` in its name choose how it runs.

mod server;

use std::env;
use std::io::{self, Read};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use anyhow::Result;
use bench_queue_workloads::{Args, Email, Peer, measure, record};
use taskyard::{Job, Queue, Service, task};
use tokio::task::JoinHandle;

const BACKLOG: usize = 1_000_000;

#[task]
fn email(n: usize, to: String) {
    record(Email { n, to });
}

#[task]
fn tiny(x: u64) -> u64 {
    bench_pool_workloads::tiny(x)
}

#[derive(Clone, Copy)]
struct Ways<'a>(&'a str);

impl Ways<'_> {
    fn has(self, way: &str) -> bool {
        self.0.split([':', '+']).any(|word| word == way)
    }
}

struct Taskyard<'a> {
    ways: Ways<'a>,
    url: String,
    queue: Queue,
    has_tags: bool,
    is_async: bool,
    service: Option<Service>,
    service_apart: Option<Child>,
    meter: Option<server::Meter>,
}

impl Taskyard<'_> {
    fn job(&self, Email { n, to }: Email) -> Job<email> {
        let job = email::job(n, to);
        if self.has_tags { job.tag(n % 1000) } else { job }
    }

    /// A million jobs that stay in the store while the others run.
    fn add_backlog(&self) -> Result<()> {
        let later = |job: Job<tiny>| job.delay(Duration::from_hours(1));
        let shape: fn(Job<tiny>) -> Job<tiny> = match self.ways {
            ways if ways.has("delayed") => later,
            ways if ways.has("blocked") => {
                self.queue.enqueue(later(tiny::job(0)).tag("stuck"))?;
                |job| job.tag("stuck")
            }
            _ => return Ok(()),
        };
        for _ in 0..BACKLOG / 10_000 {
            self.queue.enqueue_all((0..10_000).map(tiny::job).map(shape))?;
        }
        Ok(())
    }
}

impl Peer for Taskyard<'_> {
    async fn push(&mut self, email: Email) -> Result<()> {
        match self.is_async {
            true => self.queue.enqueue_async(self.job(email)).await?,
            false => self.queue.enqueue(self.job(email))?,
        };
        Ok(())
    }

    async fn push_bulk(&mut self, emails: Vec<Email>) -> Result<()> {
        let mut jobs = emails.into_iter().map(|email| self.job(email));
        match self.is_async {
            _ if self.ways.has("singly") => {
                jobs.try_for_each(|job| self.queue.enqueue(job).map(drop))?
            }
            true => drop(self.queue.enqueue_all_async(jobs).await?),
            false => drop(self.queue.enqueue_all(jobs)?),
        }
        Ok(())
    }

    fn spawn_producer(&self, emails: Vec<Email>) -> JoinHandle<Result<()>> {
        let queue = self.queue.clone();
        let jobs: Vec<_> = emails.into_iter().map(|email| self.job(email)).collect();
        if !self.is_async {
            let push_all =
                move || Ok(jobs.into_iter().try_for_each(|job| queue.enqueue(job).map(drop))?);
            return tokio::task::spawn_blocking(push_all);
        }
        tokio::spawn(async move {
            for job in jobs {
                queue.enqueue_async(job).await?;
            }
            Ok(())
        })
    }

    async fn start_worker(&mut self) -> Result<()> {
        self.meter.as_mut().map(|meter| meter.report("waiting")).transpose()?;
        if self.ways.has("apart") {
            let mut command = Command::new(env::current_exe()?);
            self.service_apart =
                Some(command.args(["serve", &self.url]).stdin(Stdio::piped()).spawn()?);
        } else {
            self.service = Some(start(&self.queue, self.ways)?);
        }
        Ok(())
    }

    async fn acknowledged(&mut self, _jobs: usize) -> Result<bool> {
        let jobs = self.queue.queues()?[0].tasks.get("email").copied().unwrap_or_default();
        Ok(jobs.scheduled + jobs.ready + jobs.running + jobs.dead == 0)
    }

    fn finish(&mut self) -> Result<()> {
        self.meter.as_mut().map(|meter| meter.report("run")).transpose()?;
        if ["waiting", "delayed", "blocked"].iter().any(|way| self.ways.has(way)) {
            println!("{:.1}\tMiB", bench_pool_workloads::peak_memory() as f64 / f64::from(1 << 20));
        }
        self.service_apart.as_mut().map(Child::wait).transpose()?;
        Ok(self.service.as_ref().map_or(Ok(()), Service::shutdown)?)
    }
}

fn start(queue: &Queue, ways: Ways<'_>) -> Result<Service> {
    let builder = Service::builder(queue).concurrency(2);
    Ok(if ways.has("keep-none") { builder.keep_jobs(0) } else { builder }.start()?)
}

fn idle(queue: &Queue) -> Result<()> {
    let _service = start(queue, Ways(""))?;
    bench_pool_workloads::idle(|count| {
        let ids = queue.enqueue_all((0..count).map(tiny::job)).unwrap();
        ids.into_iter().map(|id| queue.wait(id).unwrap().unwrap()).collect()
    });
    Ok(())
}

#[tokio::main]
async fn main() -> Result<()> {
    taskyard::init();
    if let [_, verb, url] = &env::args().collect::<Vec<_>>()[..]
        && verb == "serve"
    {
        let _service = start(&Queue::open(url)?, Ways(""))?;
        return Ok(io::stdin().read_to_end(&mut Vec::new()).map(drop)?);
    }
    let args = Args::parse()?;
    let ways = Ways(&args.peer);
    let url =
        format!("{}?durability={}", args.store, if ways.has("full") { "full" } else { "relaxed" });
    let queue = Queue::open(&url)?;
    if args.workload.ends_with("-idle") {
        return idle(&queue);
    }
    let (has_tags, is_async) = (ways.has("tags"), ways.has("async"));
    let meter = ways.has("cost").then(|| server::Meter::new(&args.store, args.jobs)).transpose()?;
    let peer = Taskyard {
        ways,
        url,
        queue,
        has_tags,
        is_async,
        service: None,
        service_apart: None,
        meter,
    };
    peer.add_backlog()?;
    measure(peer, &args).await
}
