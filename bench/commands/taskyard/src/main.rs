//! Times the store's commands, and what telemetry costs a service.
//!
//! It is started as `bench-commands PROGRAM WORKLOAD DRIVER [STORE]`.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, BufWriter, Write};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, thread};

use anyhow::{Context, Result, bail, ensure};
use metrics_exporter_prometheus::PrometheusBuilder;
use taskyard::{Job, Queue, Service, task};

const JOBS: u64 = 1_000_000;
const BATCH: u64 = 10_000;

const LISTINGS: [&str; 19] = [
    "jobs list",
    "jobs list --json",
    "jobs list --oldest-first",
    "jobs list --state scheduled",
    "jobs list --state ready",
    "jobs list --state running",
    "jobs list --state succeeded",
    "jobs list --state dead --json",
    "jobs list --state cancelled",
    "jobs list --queue rare",
    "jobs list --queue none",
    "jobs list --task fail",
    "jobs list --tag rare",
    "jobs show 500000",
    "jobs show 999990",
    "queues",
    "queues tags",
    "schedules",
    "services",
];

#[task]
fn work(x: u64) -> u64 {
    x * 2 + 1
}

#[task(retries = 0)]
fn fail(x: u64) -> Result<()> {
    bail!("there is no {x}")
}

struct Bench<'a> {
    program: &'a str,
    store: &'a str,
}

fn main() -> Result<()> {
    taskyard::init();
    let args: Vec<_> = env::args().skip(1).collect();
    let [program, workload, driver, store @ ..] = &args[..] else { bail!("too few arguments") };
    let bench = Bench { program, store: store.first().map_or("jobs.db", String::as_str) };
    let way = driver.split_once(':').map_or("", |(_, way)| way);
    match workload.rsplit('-').next() {
        Some("enqueue") if driver.starts_with("library") => bench.enqueue_in_library(way),
        Some("enqueue") => bench.enqueue(),
        Some("memory") => bench.enqueue_memory(way.trim_end_matches('M').parse::<u64>()? * JOBS),
        Some("listing") => bench.listing(way),
        Some("telemetry") => bench.telemetry(way),
        _ => bail!("there is no workload {workload}"),
    }
}

fn line(x: u64) -> String {
    format!("{{\"x\":{x}}}")
}

fn write_lines(to: impl Write, count: u64) -> io::Result<()> {
    let mut to = BufWriter::new(to);
    (0..count).try_for_each(|x| writeln!(to, "{}", line(x)))?;
    to.flush()
}

fn in_batches(mut enqueue: impl FnMut(std::ops::Range<u64>) -> Result<()>) -> Result<()> {
    (0..JOBS / BATCH).try_for_each(|batch| enqueue(batch * BATCH..(batch + 1) * BATCH))
}

impl Bench<'_> {
    fn command(&self, words: &str) -> Command {
        let mut command = Command::new(self.program);
        command.args(words.split(' ')).env("TASKYARD_STORE", self.store);
        command
    }

    fn report_enqueued(&self, took: Duration) -> Result<()> {
        ensure!(Queue::open(self.store)?.counts()?.ready == JOBS, "jobs are missing");
        println!("{}\tjobs/s", JOBS as f64 / took.as_secs_f64());
        Ok(())
    }

    fn enqueue_in_library(&self, way: &str) -> Result<()> {
        let (queue, began) = (Queue::open(self.store)?, Instant::now());
        in_batches(|numbers| {
            match way {
                "raw" => queue.enqueue_all(numbers.map(|x| Job::raw("work", line(x)))),
                _ => queue.enqueue_all(numbers.map(work::job)),
            }?;
            Ok(())
        })?;
        self.report_enqueued(began.elapsed())
    }

    fn enqueue(&self) -> Result<()> {
        write_lines(File::create("input")?, JOBS)?;
        let (mut command, began) = (self.command("enqueue work"), Instant::now());
        command.stdin(File::open("input")?).stdout(File::create("ids")?);
        ensure!(command.status()?.success(), "enqueue failed");
        self.report_enqueued(began.elapsed())
    }

    fn enqueue_memory(&self, count: u64) -> Result<()> {
        let mut child =
            self.command("enqueue work").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let (stdin, stdout) = child.stdin.take().zip(child.stdout.take()).context("no pipes")?;
        let writer = thread::spawn(move || write_lines(&stdin, count).map(|()| stdin));
        let ids = BufReader::new(stdout).lines().take(count as usize).count();
        let status = fs::read_to_string(format!("/proc/{}/status", child.id()))?;
        drop(writer.join());
        ensure!(child.wait()?.success() && ids as u64 == count, "enqueue failed");
        let peak = status.split("VmHWM:").nth(1).and_then(|rest| rest.split_whitespace().next());
        println!("{}\tMiB", peak.context("no peak")?.parse::<f64>()? / 1024.);
        Ok(())
    }

    /// What filters look for is at the far end of the store.
    fn listing(&self, way: &str) -> Result<()> {
        let queue = Queue::open(self.store)?;
        queue.enqueue_all((0..10).map(|x| fail::job(x).queue("rare").tag("rare")))?;
        in_batches(|numbers| {
            let job = |x| match (way, x % 4) {
                ("mixed", 0) => work::job(x).delay(Duration::from_secs(3600)),
                ("mixed", 1 | 2) => work::job(x).tag(x % 100_000),
                _ => work::job(x),
            };
            Ok(queue.enqueue_all(numbers.map(job)).map(drop)?)
        })?;
        if way == "ended" {
            Service::builder(&queue).keep_jobs(JOBS).start()?.drain()?;
        }
        let time = |words: &str| {
            let began = Instant::now();
            ensure!(self.command(words).output()?.status.success(), "`{words}` failed");
            Ok(began.elapsed().as_secs_f64() * 1000.)
        };
        let times = LISTINGS.into_iter().map(time).collect::<Result<Vec<_>>>()?;
        let slowest = times.iter().copied().fold(0., f64::max);
        println!("{slowest}\tms\n{}\tms to search them all", time("jobs list --text none")?);
        if env::var_os("EACH_LISTING").is_some() {
            LISTINGS.iter().zip(times).for_each(|(words, time)| println!("{time}\tms for {words}"));
        }
        Ok(())
    }

    fn telemetry(&self, way: &str) -> Result<()> {
        if way == "recorder" {
            PrometheusBuilder::new().set_buckets(&[0.001, 0.1, 10.])?.install_recorder()?;
        } else if way == "subscriber" {
            tracing_subscriber::fmt().with_writer(io::sink).init();
        }
        let queue = Queue::open(format!("{}?durability=relaxed", self.store))?;
        in_batches(|numbers| Ok(queue.enqueue_all(numbers.map(work::job)).map(drop)?))?;
        let (service, began) = (Service::builder(&queue).concurrency(2), Instant::now());
        let service = service.start()?;
        service.drain()?;
        println!("{}\tjobs/s", JOBS as f64 / began.elapsed().as_secs_f64());
        let counts = queue.counts()?;
        ensure!(counts.ready + counts.dead == 0, "jobs are left");
        Ok(())
    }
}
