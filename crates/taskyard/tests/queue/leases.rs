//! Services that die, freeze or lose touch with the store.

use std::thread;
use std::time::Duration;

use rusqlite::Connection;
use rustix::process::Signal;
use taskyard::{FailureKind, JobState, task};

use crate::child::{self, Child, LEASE};
use crate::support::*;

#[task]
fn outlast(journal: Journal, time: Duration) {
    journal.note("start");
    thread::sleep(time);
}

#[test]
fn a_job_whose_delay_and_run_outlast_the_lease_runs_once() {
    let yard = Yard::new();
    let _services = [(); 2].map(|()| yard.service().lease(LEASE).start().unwrap());
    let id =
        yard.queue.enqueue(outlast::job(yard.journal.clone(), 3 * LEASE).delay(3 * LEASE)).unwrap();
    yard.result::<()>(id).unwrap();
    assert_eq!(yard.journal.lines(), ["start"]);
}

#[test]
fn a_killed_services_jobs_run_again_at_no_cost() {
    let yard = Yard::new();
    let id = yard.queue.enqueue(yard.hold("a").tag("t").retries(0)).unwrap();
    yard.queue.enqueue(yard.note("next").tag("t")).unwrap();
    let killed = Child::service(&yard);
    yard.journal.await_count("start a", 1);
    drop(killed);
    await_that("its worker is gone", || !child::is_alive(yard.holders("a")[0]));
    yard.release("a");
    yard.start().drain().unwrap();
    assert_eq!((yard.job(id).state, yard.job(id).failures), (JobState::Succeeded, 0));
    assert_eq!(yard.journal.lines().last().unwrap(), "next");
}

/// Freezes the service at a moment when it does not hold the store's write lock.
fn freeze(yard: &Yard, service: &Child) {
    let other = Connection::open(yard.path("jobs.db")).unwrap();
    other.busy_timeout(PATIENCE).unwrap();
    other.execute_batch("BEGIN IMMEDIATE").unwrap();
    service.signal(Signal::STOP);
    await_that("it is frozen", || child::is_frozen(service.pid()));
}

#[test]
fn a_frozen_services_tagged_job_is_killed_before_another_takes_it() {
    let yard = Yard::new();
    let id = yard.queue.enqueue(yard.hold("a").tag("t")).unwrap();
    let next = yard.queue.enqueue(yard.note("next").tag("t")).unwrap();
    let mut frozen = Child::service(&yard);
    yard.journal.await_count("start a", 1);
    freeze(&yard, &frozen);
    let starts = yard.journal.count("start a");

    let second = yard.start();
    yard.journal.await_count("start a", starts + 1);
    assert!(!child::is_alive(yard.holders("a")[starts - 1]));
    frozen.signal(Signal::CONT);
    frozen.signal(Signal::TERM);
    assert!(frozen.wait().success());
    assert_eq!((yard.job(id).service, yard.job(next).is_blocked), (Some(second.id()), true));

    yard.release("a");
    second.drain().unwrap();
    assert!(yard.journal.lines().ends_with(&["release a", "end a", "next"].map(String::from)));
    assert_eq!(yard.job(id).failures, 0);
}

#[task]
fn hold_per_attempt(journal: Journal) -> usize {
    let run = journal.count("run") + 1;
    journal.note("run");
    journal.await_count("release", run);
    journal.note("end");
    run
}

#[test]
fn a_frozen_services_late_outcome_is_refused_once_another_has_the_job() {
    let yard = Yard::new();
    let id = yard.queue.enqueue(hold_per_attempt::job(yard.journal.clone())).unwrap();
    let mut frozen = Child::service(&yard);
    yard.journal.await_count("run", 1);
    freeze(&yard, &frozen);
    let _second = yard.start();
    yard.journal.await_count("run", 2);
    yard.journal.note("release");
    yard.journal.await_count("end", 1);

    frozen.signal(Signal::CONT);
    frozen.signal(Signal::TERM);
    assert!(frozen.wait().success());
    assert_eq!(yard.job(id).state, JobState::Running);
    yard.journal.note("release");
    assert_eq!(yard.result::<usize>(id).unwrap(), 2);
}

#[test]
fn a_service_that_gets_its_own_job_back_does_not_start_it_twice() {
    let yard = Yard::new();
    let id = yard.queue.enqueue(yard.hold("a")).unwrap();
    let frozen = Child::service(&yard);
    yard.journal.await_count("start a", 1);
    freeze(&yard, &frozen);
    let _reaper = yard.service().only_queues(["other"]).start().unwrap();
    yard.await_state(id, JobState::Ready);
    frozen.signal(Signal::CONT);
    yard.await_state(id, JobState::Running);
    yard.release("a");
    assert_eq!([yard.result::<u32>(id).unwrap()], *yard.holders("a"));
}

#[task]
fn kill_service(journal: Journal) {
    journal.note("kill");
    child::send(Signal::KILL, *taskyard::context().unwrap());
    thread::sleep(PATIENCE);
}

#[test]
fn a_job_that_always_kills_its_service_dies_and_its_neighbours_succeed() {
    let yard = Yard::new();
    let neighbour = |queue| outlast::job(yard.journal.clone(), 20 * MOMENT).retries(0).queue(queue);
    yard.queue.enqueue_all(["default", "other", "other"].map(neighbour)).unwrap();
    let killer = yard.queue.enqueue(kill_service::job(yard.journal.clone()).retries(1)).unwrap();
    yard.queue.enqueue_all(["default"; 3].map(neighbour)).unwrap();

    let mut service = Child::service(&yard);
    await_that("every job has ended", || {
        if service.has_ended() {
            service = Child::service(&yard);
        }
        let counts = yard.queue.counts().unwrap();
        counts.succeeded + counts.dead == 7
    });
    let failure = yard.result::<()>(killer).unwrap_err();
    assert!(
        failure.kind() == FailureKind::Crash && failure.to_string().contains("its service died")
    );
    assert_eq!((failure.attempts(), yard.queue.counts().unwrap().dead), (2, 1));
    assert!((2..=5).contains(&yard.journal.count("kill")));
}

#[test]
fn services_outlast_another_programs_write_lock() {
    let yard = Yard::new();
    let services = [(); 2].map(|()| yard.service().lease(LEASE).start().unwrap());
    yard.queue.enqueue_all([yard.hold("ends meanwhile"), yard.hold("runs on")]).unwrap();
    yard.journal.await_count("start ends meanwhile", 1);
    yard.journal.await_count("start runs on", 1);

    let other = Connection::open(yard.path("jobs.db")).unwrap();
    other.busy_timeout(PATIENCE).unwrap();
    other.execute_batch("BEGIN IMMEDIATE").unwrap();
    thread::scope(|scope| {
        let producer = scope.spawn(|| yard.queue.enqueue(yard.note("enqueued meanwhile")));
        yard.release("ends meanwhile");
        thread::sleep(3 * LEASE);
        drop(other);
        yard.result::<()>(producer.join().unwrap().unwrap()).unwrap();
    });
    await_that("both have renewed", || {
        yard.queue.services().unwrap().iter().filter(|it| !it.is_expired).count() == 2
    });
    yard.release("runs on");
    services[0].drain().unwrap();
    let runs = ["start ends meanwhile", "start runs on", "enqueued meanwhile"]
        .map(|it| yard.journal.count(it));
    assert_eq!(runs, [1; 3]);
}
