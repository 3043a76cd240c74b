//! A server that is away, and connections that break.

use std::time::{Duration, Instant};

use redis_servers::{Proxy, Server};
use taskyard::{ErrorKind, Limits, Queue};

use super::load::Load;
use super::{assert_error, assert_refused, raw};
use crate::support::{PATIENCE, Yard, await_that};

#[test]
fn a_producer_is_told_that_the_server_is_away_and_then_goes_on() {
    let mut server = Server::durable();
    let queue = Queue::open(server.url()).unwrap();
    let first = queue.enqueue(raw(1)).unwrap();
    server.kill();
    assert_error(&queue.counts().unwrap_err(), ErrorKind::Store, "cannot reach 127.0.0.1");
    assert_error(&queue.enqueue(raw(2)).unwrap_err(), ErrorKind::Store, "cannot reach 127.0.0.1");
    assert_refused(&server.url().replace("//", "//:secret@"), ErrorKind::Store, "cannot reach");
    server.revive();
    assert!(queue.enqueue(raw(3)).unwrap() > first);
    assert_eq!(queue.counts().unwrap().ready, 2);
}

#[test]
fn a_silent_server_holds_up_no_call_and_no_shutdown() {
    let server = Server::durable();
    let yard = Yard::on(&format!("{}?timeout=1s", server.url()));
    let service = yard.service().shutdown_timeout(Duration::from_millis(200)).start().unwrap();
    yard.queue.enqueue(yard.hold("a")).unwrap();
    yard.journal.await_count("start a", 1);
    server.freeze();
    let began = Instant::now();
    assert!(yard.queue.enqueue(raw(1)).unwrap_err().to_string().contains("`timeout`"));
    assert!(service.shutdown().is_err());
    assert!(began.elapsed() < PATIENCE / 4);
}

#[test]
fn an_outcome_is_kept_through_an_outage_longer_than_the_lease() {
    let mut server = Server::durable();
    let yard = Yard::on(&server.url());
    let _service = yard.service().lease(Duration::from_secs(1)).start().unwrap();
    let id = yard.queue.enqueue(yard.hold("a")).unwrap();
    yard.journal.await_count("start a", 1);
    server.kill();
    let killed_at = Instant::now();
    yard.release("a");
    yard.journal.await_count("end a", 1);
    await_that("the lease has ended", || killed_at.elapsed() > Duration::from_secs(1));
    server.revive();
    yard.result::<u32>(id).unwrap();
    assert_eq!(yard.journal.count("start a"), 1);
}

#[test]
fn a_job_whose_outcome_the_server_forgot_runs_again() {
    let mut server = Server::start("");
    let yard = Yard::on(&format!("{}?durability=relaxed", server.url()));
    let _service = yard.start();
    let ids = yard.queue.enqueue_all(["short", "long"].map(|name| yard.hold(name))).unwrap();
    yard.journal.await_count("start short", 1);
    yard.journal.await_count("start long", 1);
    server.ask::<()>("SAVE");
    yard.release("short");
    yard.result::<u32>(ids[0]).unwrap();
    server.kill();
    server.revive();
    yard.journal.await_count("start short", 2);
    yard.release("long");
    ids.into_iter().for_each(|id| _ = yard.result::<u32>(id).unwrap());
    assert_eq!(yard.journal.count("start long"), 1);
}

#[test]
fn an_enqueue_whose_reply_is_lost_is_not_sent_again() {
    let server = Server::durable();
    let proxy = Proxy::to(&server);
    let queue = Queue::open(proxy.url()).unwrap();
    // The first job of a queue goes another way than later ones, and each way loads its script.
    (0..2).for_each(|number| _ = queue.enqueue(raw(number)).unwrap());
    proxy.lose_reply_to("\"lost\"");
    assert_error(
        &queue.enqueue(raw("\"lost\"")).unwrap_err(),
        ErrorKind::UnknownOutcome,
        "unknown",
    );
    await_that("the server has it", || queue.counts().unwrap().ready > 2);
    assert_eq!(queue.counts().unwrap().ready, 3);
}

#[test]
fn a_server_that_forgets_everything_is_set_up_again() {
    let mut server = Server::start("");
    let yard = Yard::on(&format!("{}?durability=relaxed", server.url()));
    let limits = Limits { capacity: Some(5), ..Limits::default() };
    yard.queue.set_limits("default", limits).unwrap();
    let _service = yard.service().lease(Duration::from_secs(2)).start().unwrap();
    let before = yard.queue.enqueue(yard.note("before")).unwrap();
    yard.result::<()>(before).unwrap();
    server.kill();
    server.revive();
    assert_eq!(yard.queue.counts().unwrap().succeeded, 0);
    let after = yard.queue.enqueue(yard.note("after")).unwrap();
    yard.result::<()>(after).unwrap();
    assert!(after > before);
}

#[test]
fn an_idle_service_makes_a_few_calls_a_second() {
    let server = Server::durable();
    let yard = Yard::on(&server.url());
    let _service = yard.start();
    yard.result::<()>(yard.queue.enqueue(yard.note("a")).unwrap()).unwrap();
    let began = Instant::now();
    server.ask::<()>("CONFIG RESETSTAT");
    let calls = |command| {
        let stats: String = server.ask("INFO commandstats");
        let line =
            stats.split_once(&format!("cmdstat_{command}:calls=")).map_or("0", |(_, rest)| rest);
        line.split(',').next().unwrap().parse::<u64>().unwrap()
    };
    await_that("a wait for news has ended", || calls("xread") >= 2);
    assert!(calls("evalsha") + calls("xread") < 15 * (began.elapsed().as_secs() + 1));
}

#[test]
fn under_load_a_restart_loses_nothing() {
    let mut server = Server::durable();
    let load = Load::start(server.url());
    for _ in 0..2 {
        server.kill();
        server.revive();
        load.await_progress();
    }
    load.finish();
}

#[test]
fn under_load_cut_connections_lose_nothing() {
    let server = Server::durable();
    let proxy = Proxy::to(&server);
    let load = Load::start(proxy.url());
    for _ in 0..3 {
        proxy.lose_reply_to("EVALSHA");
        load.await_progress();
        proxy.cut();
        load.await_refusal();
        proxy.mend();
        load.await_progress();
    }
    load.finish();
}

#[test]
fn killed_and_frozen_services_and_restarts_lose_nothing() {
    let mut server = Server::durable();
    crate::chaos::run(&Yard::on(&server.url()), 2, |_| {
        server.kill();
        server.revive();
    });
}
