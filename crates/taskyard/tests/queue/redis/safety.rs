//! Servers that could lose jobs, replicas that lag, and memory that runs out.

use std::time::Duration;

use redis_servers::Server;
use taskyard::{ErrorKind, JobState, Queue, Service, task};

use super::{assert_error, assert_refused, assert_works, raw};
use crate::support::{PATIENCE, Yard, await_that};

#[test]
fn a_server_that_keeps_nothing_is_refused_unless_the_url_accepts_that() {
    let server = Server::start("");
    assert_refused(&server.url(), ErrorKind::Config, "`appendonly`");
    assert_eq!(server.ask::<u64>("DBSIZE"), 0);
    assert_works(&format!("{}?durability=relaxed", server.url()));
    let replica = server.replica("");
    assert_works(&server.url());
    assert_refused(&format!("{}?timeout=1s", replica.url()), ErrorKind::Store, "is a replica");
}

#[test]
fn a_policy_that_could_evict_jobs_is_refused() {
    let server = Server::start("appendonly yes\nmaxmemory-policy allkeys-lru");
    assert_refused(&server.url(), ErrorKind::Config, "`maxmemory-policy`");
    assert_refused(
        &format!("{}?durability=relaxed", server.url()),
        ErrorKind::Config,
        "`noeviction`",
    );
    // No key of a store expires.
    server.ask::<()>("CONFIG SET maxmemory-policy volatile-lru");
    assert_works(&server.url());
}

#[test]
fn an_enqueue_that_no_replica_confirms_has_an_unknown_outcome() {
    let server = Server::start("");
    let replica = server.replica("");
    let [queue, relaxed] = ["timeout=2s", "durability=relaxed"]
        .map(|option| Queue::open(format!("{}?{option}", server.url())).unwrap());
    queue.enqueue(raw(1)).unwrap();
    replica.freeze();
    assert_error(
        &queue.enqueue(raw(2)).unwrap_err(),
        ErrorKind::UnknownOutcome,
        "no replica confirmed",
    );
    assert_error(
        &queue.enqueue_all([raw(3), raw(4)]).unwrap_err(),
        ErrorKind::UnknownOutcome,
        "unknown",
    );
    relaxed.enqueue(raw(5)).unwrap();
    replica.thaw();
    queue.enqueue(raw(6)).unwrap();
    assert_eq!(queue.counts().unwrap().ready, 6);
}

#[test]
fn only_a_tagged_job_waits_for_a_replica_before_it_starts() {
    let server = Server::start("");
    let replica = server.replica("");
    let yard = Yard::on(&format!("{}?timeout=3s", server.url()));
    let producer = Queue::open(format!("{}?durability=relaxed", server.url())).unwrap();
    let _service = yard.service().lease(10 * PATIENCE).start().unwrap();
    replica.freeze();
    yard.result::<()>(producer.enqueue(yard.note("free")).unwrap()).unwrap();

    let tagged = producer.enqueue(yard.note("tagged").tag("a")).unwrap();
    await_that("it is claimed", || yard.job(tagged).state == JobState::Running);
    let claimed_at = yard.job(tagged).started_at;
    await_that("the claim is given up", || yard.job(tagged).started_at != claimed_at);
    assert_eq!(yard.journal.count("tagged"), 0);
    replica.thaw();
    yard.result::<()>(tagged).unwrap();
    assert_eq!(yard.journal.count("tagged"), 1);
}

#[task]
fn weigh(text: String) -> usize {
    text.len()
}

#[test]
fn a_full_server_refuses_jobs_until_services_have_drained_it() {
    let server = Server::start("maxmemory 6mb");
    let queue = Queue::open(format!("{}?durability=relaxed", server.url())).unwrap();
    let job = || weigh::job("x".repeat(3000));
    let mut accepted = 0;
    let refusal = loop {
        match queue.enqueue(job()) {
            Ok(_) => accepted += 1,
            Err(error) => break error,
        }
    };
    assert_error(&refusal, ErrorKind::Store, "`maxmemory`");
    server.ask::<()>("CONFIG SET maxmemory 5mb");
    assert_error(
        &queue.enqueue_all([job(), job()]).unwrap_err(),
        ErrorKind::Store,
        "out of memory",
    );
    assert_eq!(queue.counts().unwrap().ready, accepted);

    let service = Service::builder(&queue).concurrency(2).keep_for(Duration::MAX).start().unwrap();
    service.drain().unwrap();
    assert_eq!(queue.counts().unwrap().succeeded, accepted);
    let id = queue.enqueue(job()).unwrap();
    assert_eq!(queue.wait_timeout(id, PATIENCE).unwrap().unwrap().unwrap_or(0), 3000);
}
