//! From SQLite to Redis and back.

use std::time::Duration;

use redis_servers::Server;
use taskyard::{ErrorKind, Filter, JobInfo, JobState, Limits, Queue, Timing};

use super::{assert_error, raw};
use crate::support::{HOUR, Yard, succeed_at};

/// Leaves jobs in every state but running, and a tag whose order is not that of its ids.
fn furnish(yard: &Yard) {
    let (queue, failing) = (&yard.queue, || succeed_at::job(yard.journal.clone(), 9));
    let service = yard.start();
    queue.enqueue(succeed_at::job(yard.journal.clone(), 2)).unwrap();
    queue.enqueue(failing().retries(1)).unwrap();
    service.drain().unwrap();
    service.shutdown().unwrap();

    let line = queue.enqueue_all(["a", "b", "c"].map(|name| yard.note(name).tag("line"))).unwrap();
    assert!(queue.cancel(line[0]).unwrap() && queue.retry(line[0]).unwrap());
    queue.enqueue(yard.note("d").tag("line")).unwrap();
    let bulk = queue.enqueue_all((0..5).map(|number| raw(number).queue("bulk"))).unwrap();
    queue.cancel(bulk[2]).unwrap();
    let far = 100 * 365 * 24 * HOUR;
    queue
        .enqueue(
            raw(u64::MAX).delay(far).unique("key").priority(-3).timeout(Duration::from_secs(5)),
        )
        .unwrap();
    queue.set_limits("bulk", Limits { capacity: Some(9000), ..Limits::default() }).unwrap();
    queue.pause("bulk").unwrap();
}

fn jobs(queue: &Queue) -> Vec<JobInfo> {
    let in_full = |job: Result<JobInfo, _>| queue.job(job.unwrap().id).unwrap().unwrap();
    queue.jobs(&Filter::new()).map(in_full).collect()
}

#[test]
fn a_store_goes_to_redis_and_back_unchanged() {
    let (server, first, last) = (Server::durable(), Yard::new(), Yard::on("memory:"));
    furnish(&first);
    first.queue.enqueue_all((0..1200).map(|number| raw(number).queue("bulk"))).unwrap();
    first.queue.enqueue(raw(format!("{:?}", "é".repeat(50_000)))).unwrap();
    let redis = Yard::on(&server.url());
    first
        .queue
        .add_schedule("daily", Timing::fixed_rate(24 * HOUR).initial_delay(HOUR), raw(1))
        .unwrap();
    let (expected, schedules) = (jobs(&first.queue), first.queue.schedules().unwrap());
    for (source, target) in [(&first, &redis), (&redis, &last)] {
        assert_eq!(source.queue.copy_to(&target.queue).unwrap(), expected.len() as u64);
        assert_eq!(jobs(&target.queue), expected);
        assert_eq!(target.queue.schedules().unwrap(), schedules);
        let bulk = target.queue.queues().unwrap().remove(0);
        assert!(bulk.is_paused && bulk.limits.capacity == Some(9000));
    }
    let keeper = expected.iter().find(|job| job.unique.is_some()).unwrap().id;
    assert_eq!(redis.queue.enqueue(raw(0).unique("key")).unwrap(), keeper);
    assert!(redis.queue.enqueue(raw(0)).unwrap() > expected[0].id);
    redis.start().drain().unwrap();
    assert_eq!(first.journal.lines()[4..], ["b", "c", "a", "d"]);
}

#[test]
fn a_copy_needs_a_stopped_source_and_an_empty_target() {
    let (source, target) = (Yard::new(), Yard::new());
    let id = source.queue.enqueue(raw(1)).unwrap();
    let service = source.start();
    assert_error(&source.queue.copy_to(&target.queue).unwrap_err(), ErrorKind::Config, "stop it");
    service.shutdown().unwrap();
    assert_error(&source.queue.copy_to(&source.queue).unwrap_err(), ErrorKind::Config, "has jobs");
    source.queue.copy_to(&target.queue).unwrap();
    assert_eq!([source.job(id).state, target.job(id).state], [JobState::Ready; 2]);
}
