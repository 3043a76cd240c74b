//! Producers and services that keep a store busy while a test breaks things.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use taskyard::{Queue, Service, task};

use crate::support::{Journal, Yard, await_that};

const SERVICES: usize = 3;
const TAGS: u32 = 4;
/// Each producer keeps its own tags.
const PRODUCERS: u32 = 2;
const MOST_BACKLOG: u64 = 200;

/// Holds its tag's lock while it runs. The kernel frees that when a worker is killed.
#[task(name = "load_step")]
fn step(journal: Journal, tag: Option<String>, name: String) {
    let lock = tag.as_ref().map(|tag| File::create(journal.0.with_extension(tag)).unwrap());
    if lock.as_ref().is_some_and(|lock| lock.try_lock().is_err()) {
        journal.note("overlap");
    }
    thread::sleep(Duration::from_millis(1));
    journal.note(name);
}

#[derive(Default)]
struct Shared {
    is_over: AtomicBool,
    accepted: AtomicUsize,
    refused: AtomicUsize,
}

pub struct Load {
    yard: Yard,
    services: Vec<Service>,
    /// Each gives the names of the jobs that were acknowledged.
    producers: Vec<JoinHandle<Vec<String>>>,
    stopper: Stopper,
}

struct Stopper(Arc<Shared>);

impl Drop for Stopper {
    fn drop(&mut self) {
        self.0.is_over.store(true, SeqCst);
    }
}

impl Load {
    /// Returns once jobs are running.
    pub fn start(url: String) -> Self {
        let (yard, shared) = (Yard::on(&url), Arc::<Shared>::default());
        let lease = Duration::from_secs(3);
        let services =
            (0..SERVICES).map(|_| yard.service().lease(lease).start().unwrap()).collect();
        let producer = |number| {
            let queue = Queue::open(&yard.url).unwrap();
            let (journal, shared) = (yard.journal.clone(), Arc::clone(&shared));
            thread::spawn(move || produce(number, &queue, &journal, &shared))
        };
        let producers = (0..PRODUCERS).map(producer).collect();
        let load = Self { yard, services, producers, stopper: Stopper(shared) };
        load.await_progress();
        load
    }

    /// Waits until more jobs have been accepted, and more have run.
    #[track_caller]
    pub fn await_progress(&self) {
        let progress = || [self.stopper.0.accepted.load(SeqCst), self.yard.journal.lines().len()];
        let [accepted, run] = progress();
        await_that(
            "work goes on",
            || matches!(progress(), [a, r] if a > accepted + 40 && r > run + 40),
        );
    }

    /// Waits until a producer has had an error.
    #[track_caller]
    pub fn await_refusal(&self) {
        let before = self.stopper.0.refused.load(SeqCst);
        await_that("a producer has an error", || self.stopper.0.refused.load(SeqCst) > before);
    }

    /// Drains the store. Every acknowledged job must have run, and each tag in order and alone.
    #[track_caller]
    pub fn finish(self) {
        let Self { yard, services, producers, stopper } = self;
        drop(stopper);
        let accepted: Vec<_> = producers.into_iter().flat_map(|it| it.join().unwrap()).collect();
        await_that("the store is drained", || {
            yard.queue
                .counts()
                .is_ok_and(|counts| counts.scheduled + counts.ready + counts.running == 0)
        });
        drop(services);
        assert_eq!(yard.queue.counts().unwrap().dead, 0);
        assert_eq!(yard.journal.count("overlap"), 0);

        let (lines, acknowledged) = (yard.journal.lines(), HashSet::<_>::from_iter(&accepted));
        let lost = Vec::from_iter(
            acknowledged.difference(&lines.iter().collect()).map(|it| it.to_string()),
        );
        assert!(lost.is_empty(), "lost: {lost:?}");
        // A job can run again if its outcome was lost, but not once a later one has run.
        let mut latest = HashMap::new();
        for line in
            lines.iter().filter(|line| acknowledged.contains(line) && line.starts_with("tag"))
        {
            let (tag, number) = line.split_once(' ').unwrap();
            let number: u32 = number.parse().unwrap();
            assert!(latest.insert(tag, number) <= Some(number), "{line} ran out of order");
        }
    }
}

fn produce(producer: u32, queue: &Queue, journal: &Journal, shared: &Shared) -> Vec<String> {
    let (mut accepted, mut numbers) = (Vec::new(), 0..);
    for size in [1, 1, 1, 7].into_iter().cycle().take_while(|_| !shared.is_over.load(SeqCst)) {
        thread::sleep(Duration::from_millis(5));
        if size > 1
            && queue.counts().is_ok_and(|counts| counts.scheduled + counts.ready > MOST_BACKLOG)
        {
            thread::sleep(Duration::from_millis(100));
        }
        let job = |number: u32| {
            let tag =
                (!number.is_multiple_of(3)).then(|| format!("tag-{producer}-{}", number % TAGS));
            let name = format!("{} {number}", tag.clone().unwrap_or(format!("free-{producer}")));
            let job = step::job(journal.clone(), tag.clone(), name.clone());
            (name, tag.into_iter().fold(job, |job, tag| job.tag(tag)))
        };
        let (names, jobs): (Vec<_>, Vec<_>) = numbers.by_ref().take(size).map(job).unzip();
        if queue.enqueue_all(jobs).is_ok() {
            accepted.extend(names);
            shared.accepted.fetch_add(size, SeqCst);
        } else {
            shared.refused.fetch_add(1, SeqCst);
        }
    }
    accepted
}
