//! Together with tokio and the pool.

use std::cell::Cell;
use std::future::poll_fn;
use std::rc::Rc;
use std::time::{Duration, Instant};

use taskyard::local::{Loop, Queues, next, sleep};
use taskyard::{Pool, job};
use tokio::sync::Semaphore;
use tokio::task::{LocalSet, spawn_local};

use crate::{Log, SECOND, poll_once};

const MOMENT: Duration = Duration::from_millis(5);

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn actions_use_both_kinds_of_sleep_on_tokio() {
    let (queues, log) = (Queues::new(), Log::default());
    queues.queue("a", log.after(MOMENT, "a1"));
    queues.queue("a", async { tokio::spawn(tokio::time::sleep(MOMENT)).await });
    queues.queue("a", log.after(MOMENT, "a2"));
    queues.queue("b", log.steps("b", 1));
    let start = Instant::now();
    assert!(queues.consume().await.is_ok());
    assert_eq!(log.take(), "b1 a1 a2");
    assert!(start.elapsed() >= 2 * MOMENT);
}

#[tokio::test]
async fn a_short_sleep_overtakes_a_long_one_on_tokio() {
    let (queues, log) = (Queues::new(), Log::default());
    queues.queue("a", sleep(3600 * SECOND));
    queues.queue("a", log.now("after"));
    queues.queue("b", sleep(Duration::MAX));
    let short = async {
        let (sender, slept) = tokio::sync::oneshot::channel();
        tokio::time::sleep(MOMENT).await;
        queues.queue("c", async {
            sleep(MOMENT).await;
            sender.send(()).unwrap();
        });
        slept.await.unwrap();
    };
    let (on_its_own, mut consume) = (LocalSet::new(), queues.consume());
    assert!(poll_once(&mut consume).await.is_pending());
    on_its_own
        .run_until(async {
            let consumer = spawn_local(consume);
            short.await;
            consumer.abort();
            assert!(consumer.await.unwrap_err().is_cancelled());
        })
        .await;
    assert!(queues.consume().await.is_ok());
    assert_eq!(log.take(), "after");
}

#[tokio::test]
async fn an_action_that_keeps_yielding_does_not_starve_tokio() {
    let (queues, other) = (Queues::new(), tokio::spawn(tokio::time::sleep(MOMENT)));
    queues.queue("a", async move {
        while !other.is_finished() {
            next().await;
        }
    });
    assert!(queues.consume().await.is_ok());
}

#[tokio::test]
async fn tokios_budget_does_not_multiply_the_steps() {
    const TAGS: usize = 5000;
    let (queues, steps) = (Queues::new(), Rc::new(Cell::new(0)));
    let permits = Rc::new(Semaphore::new(1));
    for tag in 0..TAGS {
        let (steps, permits) = (steps.clone(), permits.clone());
        let mut action = Box::pin(async move { permits.acquire().await.map(drop) });
        let counted = poll_fn(move |context| {
            steps.update(|steps| steps + 1);
            action.as_mut().poll(context)
        });
        queues.queue(tag, counted);
    }
    assert!(queues.consume().await.is_ok());
    assert_eq!(steps.get(), TAGS);
}

#[test]
fn tasks_wait_for_pool_jobs_without_blocking_each_other() {
    let pool = Pool::builder().concurrency(2).build().unwrap();
    let directory = tempfile::tempdir().unwrap();
    let gate = directory.path().join("gate");
    let gated = pool.spawn(job(gate.clone(), |gate| {
        while !gate.exists() {
            std::thread::sleep(MOMENT);
        }
        1
    }));

    let tasks = Loop::new();
    let first = tasks.defer(gated);
    let second = tasks.defer(async move {
        let answer = pool.spawn(job(21, |n| n * 2)).await.unwrap();
        std::fs::write(gate, "").unwrap();
        answer
    });
    assert_eq!(tasks.block_on(async { (first.await.unwrap(), second.await) }), (1, 42));
}
