//! Keys that hold something else, a newer store or the first version.

use redis_servers::Server;
use taskyard::{ErrorKind, Queue};

use super::assert_refused;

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
