//! Shutting a service down.

use std::process::Command;
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::Signal;
use taskyard::{ErrorKind, JobState, TaskError, task};

use crate::child::{self, Child};
use crate::support::*;

#[test]
fn running_jobs_finish_and_no_other_starts() {
    let yard = Yard::new();
    let running = yard.queue.enqueue(yard.hold("a")).unwrap();
    let waiting = yard.queue.enqueue(yard.note("waiting")).unwrap();
    let service = yard.service().concurrency(1).start().unwrap();
    yard.journal.await_count("start a", 1);
    thread::scope(|scope| {
        scope.spawn(|| service.shutdown().unwrap());
        assert_eq!(service.drain().unwrap_err().kind(), ErrorKind::Stopped);
        yard.release("a");
    });
    assert_eq!(
        [running, waiting].map(|id| yard.job(id).state),
        [JobState::Succeeded, JobState::Ready]
    );
}

#[test]
fn at_the_deadline_jobs_are_killed_and_handed_back_at_no_cost() {
    let yard = Yard::new();
    let id = yard.queue.enqueue(yard.hold("a").retries(0)).unwrap();
    let service = yard.service().shutdown_timeout(MOMENT).start().unwrap();
    yard.journal.await_count("start a", 1);
    drop(service);
    assert!(!child::is_alive(yard.holders("a")[0]));
    let job = yard.job(id);
    assert_eq!((job.state, job.failures, job.attempts), (JobState::Ready, 0, vec![]));
}

#[test]
fn a_shutdown_keeps_its_deadline_while_the_store_is_locked() {
    let yard = Yard::new();
    yard.queue.enqueue_all([yard.hold("killed"), yard.hold("unrecorded")]).unwrap();
    let service = yard.service().shutdown_timeout(50 * MOMENT).start().unwrap();
    yard.journal.await_count("start killed", 1);
    yard.journal.await_count("start unrecorded", 1);
    let other = rusqlite::Connection::open(yard.path("jobs.db")).unwrap();
    other.execute_batch("BEGIN IMMEDIATE").unwrap();
    yard.release("unrecorded");

    let began = Instant::now();
    assert_eq!(service.shutdown().unwrap_err().kind(), ErrorKind::Store);
    await_that("the job is killed", || !child::is_alive(yard.holders("killed")[0]));
    assert!(began.elapsed() < Duration::from_secs(20));
}

#[test]
fn a_first_signal_lets_jobs_finish_and_a_second_does_not() {
    let yard = Yard::new();
    let ids = yard.queue.enqueue_all([yard.hold("quick"), yard.hold("slow")]).unwrap();
    let mut service = Child::service_with(&yard, HOUR);
    yard.journal.await_count("start quick", 1);
    yard.journal.await_count("start slow", 1);
    service.signal(Signal::TERM);
    yard.release("quick");
    yard.result::<u32>(ids[0]).unwrap();
    assert!(!service.has_ended());
    await_that("a second signal has ended it", || {
        service.signal(Signal::TERM);
        thread::sleep(20 * MOMENT);
        service.has_ended()
    });
    assert_eq!((yard.job(ids[1]).state, yard.job(ids[1]).failures), (JobState::Ready, 0));
}

#[task(retries = 0)]
fn run_sleep(journal: Journal) -> Result<(), TaskError> {
    let mut sleep = Command::new("sleep").arg("60").spawn()?;
    journal.note(format_args!("sleep {}", sleep.id()));
    Err(format!("sleep ended with {}", sleep.wait()?).into())
}

#[test]
fn a_job_that_dies_of_the_signal_to_a_whole_unit_is_interrupted() {
    let yard = Yard::new();
    let id = yard.queue.enqueue(run_sleep::job(yard.journal.clone())).unwrap();
    let mut service = Child::service(&yard);
    await_that("it sleeps", || !yard.journal.lines().is_empty());
    let family = child::descendants(service.pid());
    service.signal(Signal::TERM);
    family.into_iter().for_each(|pid| child::send(Signal::TERM, pid));
    assert!(service.wait().success());
    assert_eq!((yard.job(id).state, yard.job(id).failures), (JobState::Ready, 0));

    let _service = yard.start();
    await_that("it sleeps again", || yard.journal.lines().len() == 2);
    child::send(Signal::TERM, yard.journal.numbers_after("sleep ")[1]);
    assert!(yard.result::<()>(id).unwrap_err().to_string().contains("SIGTERM"));
}
