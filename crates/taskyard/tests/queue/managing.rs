//! What operators do while a service runs, and what the store keeps.

use taskyard::testing::advance_clock;
use taskyard::{ErrorKind, FailureKind, Filter, JobState};

use crate::child::{self, Child};
use crate::running::square;
use crate::support::*;

#[test]
fn a_cancellation_from_another_process_kills_the_job_and_frees_its_tag() {
    let yard = Yard::new();
    let id = yard.queue.enqueue(yard.hold("a").tag("t")).unwrap();
    let next = yard.queue.enqueue(square::job(2).tag("t")).unwrap();
    let _service = Child::service(&yard);
    yard.journal.await_count("start a", 1);
    assert!(!yard.queue.delete(id).unwrap() && yard.queue.cancel(id).unwrap());
    assert_eq!(yard.result::<u32>(id).unwrap_err().kind(), FailureKind::Cancelled);
    assert!(!child::is_alive(yard.holders("a")[0]));
    assert_eq!(yard.result::<u64>(next).unwrap(), 4);

    yard.release("a");
    assert!(yard.queue.retry(id).unwrap());
    yard.result::<u32>(id).unwrap();
    assert!(yard.queue.delete(id).unwrap());
    assert_eq!(yard.queue.wait::<u32>(id).unwrap_err().kind(), ErrorKind::NotFound);
}

#[test]
fn a_paused_queue_starts_nothing_until_it_is_resumed() {
    let yard = Yard::new();
    let service = yard.start();
    let running = yard.queue.enqueue(yard.hold("a")).unwrap();
    yard.journal.await_count("start a", 1);
    yard.queue.pause("default").unwrap();
    let waiting = yard.queue.enqueue(square::job(2)).unwrap();
    yard.release("a");
    service.drain().unwrap();
    assert_eq!(
        [running, waiting].map(|id| yard.job(id).state),
        [JobState::Succeeded, JobState::Ready]
    );
    yard.queue.resume("default").unwrap();
    assert_eq!(yard.result::<u64>(waiting).unwrap(), 4);
}

#[test]
fn all_jobs_that_pass_a_filter_can_be_changed() {
    let yard = Yard::new();
    yard.queue.enqueue_all((0..2400).map(|n| square::job(n).tag(n % 2))).unwrap();
    let (odd, cancelled) = (Filter::new().tag(1), Filter::new().state(JobState::Cancelled));
    assert_eq!(yard.queue.cancel_all(&odd).unwrap(), 1200);
    assert_eq!(yard.queue.jobs(&cancelled).count(), 1200);
    assert_eq!(yard.queue.retry_all(&cancelled).unwrap(), 1200);
    assert_eq!(yard.queue.delete_all(&Filter::new().tag(0)).unwrap(), 1200);
    let [held] = yard.queue.held_tags(None, 9).unwrap().try_into().unwrap();
    assert_eq!((&*yard.job(held.holder).args, held.waiting), (r#"{"n":1}"#, 1199));
}

#[test]
fn finished_jobs_are_pruned_and_the_file_stops_growing() {
    let yard = Yard::new();
    let dead = yard.queue.enqueue(succeed_at::job(yard.journal.clone(), 2).retries(0)).unwrap();
    let service = yard.service().keep_jobs(500).start().unwrap();
    let file = rusqlite::Connection::open(yard.path("jobs.db")).unwrap();
    let pages_after = |rounds| -> i64 {
        for _ in 0..rounds {
            yard.queue.enqueue_all((0..1000).map(|n| square::job(n).tag(n))).unwrap();
            service.drain().unwrap();
        }
        file.query_row("PRAGMA page_count", [], |row| row.get(0)).unwrap()
    };
    let (early, late) = (pages_after(3), pages_after(9));
    assert!(late < early * 5 / 4, "{early} pages, then {late}");
    assert_eq!(yard.queue.counts().unwrap().succeeded, 500);
    let history = yard.queue.history(HOUR).unwrap();
    assert_eq!(history.iter().map(|minute| minute.succeeded).sum::<u64>(), 12_000);

    advance_clock(&yard.queue, 24 * HOUR).unwrap();
    await_that("old jobs are pruned", || yard.queue.counts().unwrap().succeeded == 0);
    assert_eq!(yard.job(dead).state, JobState::Dead);
}
