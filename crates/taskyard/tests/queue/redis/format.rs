//! Keys that hold something else, a newer store or the first version.

use redis_servers::Server;
use taskyard::{ErrorKind, Filter, JobState, Queue, task};

use super::assert_refused;
use crate::support::Yard;

#[test]
fn keys_that_are_not_ours_are_left_alone() {
    let server = Server::durable();
    server.ask::<()>("SET {a}:meta mine");
    server.ask::<()>("SET {b}:ready mine");
    for prefix in ["a", "b"] {
        assert_refused(
            &format!("{}?prefix={prefix}", server.url()),
            ErrorKind::Incompatible,
            "`prefix`",
        );
    }
    assert_eq!(server.ask::<u64>("DBSIZE"), 2);
}

#[test]
fn a_newer_store_is_refused_even_by_those_who_have_it_open() {
    let server = Server::durable();
    let queue = Queue::open(server.url()).unwrap();
    server
        .send::<()>(redis::cmd("HSET").arg(&["{taskyard}:meta", "format", "taskyard 2"]))
        .unwrap();
    assert_refused(&server.url(), ErrorKind::Incompatible, "newer");
    assert_eq!(queue.enqueue(super::raw(1)).unwrap_err().kind(), ErrorKind::Incompatible);
}

#[task]
fn from_version_1(word: String) -> String {
    word
}

/// The file is never written again. It has a dead service's running job, and a job in the inbox.
#[test]
fn a_store_of_version_1_opens_and_runs() {
    use JobState::*;
    let directory = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/queue/redis");
    let server = Server::start(&format!("dir {directory:?}\ndbfilename version-1.rdb"));
    let yard = Yard::on(&format!("{}?durability=relaxed", server.url()));
    let job = |id: u64| yard.job(id.into());
    let states: Vec<_> =
        yard.queue.jobs(&Filter::new().oldest_first()).map(|job| job.unwrap().state).collect();
    let bulk = [Ready, Cancelled, Ready];
    assert_eq!(
        states,
        [&[Succeeded, Dead, Running, Scheduled, Scheduled][..], &bulk, &[Ready]].concat()
    );
    assert_eq!(job(1).result.as_deref(), Some(r#""first""#));
    assert!(job(2).attempts[0].stderr.contains("broken"));
    assert!(job(4).is_blocked && job(4).tag.as_deref() == Some("line"));
    assert_eq!((job(5).unique.as_deref(), job(5).priority), (Some("key"), 7));
    assert_eq!(yard.queue.schedules().unwrap()[0].name, "nightly");

    let _service = yard.start();
    for (id, word) in [(3, "held"), (4, "behind"), (6, "a"), (8, "c"), (9, "inbox")] {
        assert_eq!(yard.result::<String>(id.into()).unwrap(), word);
    }
}
