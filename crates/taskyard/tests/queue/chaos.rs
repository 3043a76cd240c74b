//! Kills and freezes producers, services and workers at random, and then checks the guarantees.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::thread;
use std::time::{Duration, Instant};

use fastrand::Rng;
use rustix::process::Signal;
use taskyard::{Filter, JobState, Queue, TaskError, task};

use crate::child::{self, Child, LEASE, Role};
use crate::support::*;

const TAGS: u8 = 5;

/// The kernel frees the tag's lock only when the job ends or its process dies.
#[task(retries = 1000)]
fn step(journal: Journal, tag: Option<u8>, millis: u64, fails_once: bool) -> Result<(), TaskError> {
    let id = taskyard::job_id().unwrap();
    let lock =
        tag.map(|tag| File::create(journal.0.with_extension(tag.to_string()))).transpose()?;
    if let (Some(tag), Some(lock)) = (tag, &lock) {
        if lock.try_lock().is_err() {
            journal.note(format_args!("overlap {id}"));
        }
        journal.note(format_args!("tag {tag} {id}"));
    }
    thread::sleep(Duration::from_millis(millis));
    if fails_once && taskyard::attempt() == 1 {
        return Err("once".into());
    }
    journal.note(format_args!("done {id}"));
    Ok(())
}

/// Enqueues until it is killed, and notes each id that it was given.
pub fn produce(queue: &Queue, journal: &Journal, seed: u64) {
    let mut random = Rng::with_seed(seed);
    loop {
        let count = [1, 1, 1, 6][random.usize(..4)];
        let jobs = (0..count).map(|_| {
            let tag = Some(random.u8(..2 * TAGS)).filter(|&tag| tag < TAGS);
            let millis = [0, 0, 0, 0, 1, 5, 30][random.usize(..7)];
            let job = step::job(journal.clone(), tag, millis, random.u8(..20) == 0);
            tag.iter().fold(job, |job, tag| job.tag(tag))
        });
        // A store may be down for a while. What it did not acknowledge is not checked.
        for id in queue.enqueue_all(jobs).unwrap_or_default() {
            journal.note(format_args!("acknowledged {id}"));
        }
        thread::sleep(Duration::from_millis(random.u64(..40)));
    }
}

/// `upset_store` is called now and then, to do to the store whatever it has to survive.
pub fn run(yard: &Yard, seed: u64, mut upset_store: impl FnMut(&mut Rng)) {
    let mut random = Rng::with_seed(seed);
    let service = || Child::start(yard, Role::Serve { shutdown_timeout: MOMENT });
    let producer = |seed| Child::start(yard, Role::ProduceChaos { seed });
    let mut services = [(); 3].map(|()| (service(), None::<Instant>));
    let mut producers = [seed, !seed].map(producer);
    let count = |prefix| yard.journal.numbers_after::<u64>(prefix).len();
    await_that("jobs are running", || count("done ") > 0);

    for _ in 0..50 {
        thread::sleep(Duration::from_millis(random.u64(50..150)));
        for (service, thaw) in &mut services {
            thaw.take_if(|at| *at <= Instant::now()).inspect(|_| service.signal(Signal::CONT));
        }
        let (victim, thaw) = &mut services[random.usize(..3)];
        match random.u8(..12) {
            0..3 => producers[random.usize(..2)] = producer(random.u64(..)),
            3..5 => (*victim, *thaw) = (service(), None),
            5 => {
                victim.signal(Signal::STOP);
                *thaw = Some(Instant::now() + LEASE.mul_f64(2.0 * random.f64()));
            }
            6 if thaw.is_none() => {
                victim.signal(Signal::TERM);
                victim.wait();
                *victim = service();
            }
            7 => upset_store(&mut random),
            _ => {
                let choice = random.usize(..);
                let family = child::descendants(victim.pid());
                family
                    .iter()
                    .cycle()
                    .nth(choice % 6)
                    .inspect(|&&pid| child::send(Signal::KILL, pid));
            }
        }
    }
    drop((producers, services));
    yard.service().lease(LEASE).concurrency(8).start().unwrap().drain().unwrap();
    check(yard);
}

fn check(yard: &Yard) {
    let noted = |prefix: &str| yard.journal.numbers_after::<u64>(prefix);
    let (acknowledged, done) = (noted("acknowledged "), BTreeSet::from_iter(noted("done ")));
    let jobs = yard.queue.jobs(&Filter::new()).map(Result::unwrap);
    let states: BTreeMap<u64, _> = jobs.map(|job| (job.id.into(), job.state)).collect();
    assert!(acknowledged.len() > 20, "only {} jobs were enqueued", acknowledged.len());
    for id in acknowledged.iter().chain(states.keys()) {
        assert!(done.contains(id), "job {id} never ran to its end");
        assert_eq!(states.get(id), Some(&JobState::Succeeded), "job {id}");
    }
    assert_eq!(noted("overlap "), [0; 0]);
    for tag in 0..TAGS {
        let starts = noted(&format!("tag {tag} "));
        assert!(starts.is_sorted(), "tag {tag}: {starts:?}");
    }
}

#[test]
fn on_sqlite_no_job_is_lost_and_tags_hold() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("jobs.db");
    let seed = std::env::var("CHAOS_SEED").map_or(1, |seed| seed.parse().unwrap());
    run(&Yard::on(path.to_str().unwrap()), seed, |_| ());
    let check =
        rusqlite::Connection::open(path)
            .unwrap()
            .query_row("PRAGMA integrity_check", [], |row| row.get(0));
    assert_eq!(check, Ok("ok".to_owned()));
}
