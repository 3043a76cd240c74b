//! The async forms, on tokio and on an executor that is nothing but a waker.

use std::cell::Cell;
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};

use futures_core::Stream;
use taskyard::FailureKind::{Cancelled, Crash, Timeout};
use taskyard::job;
use taskyard::local::Loop;

use crate::support::misdeeds::{abort, hang};
use crate::support::*;

fn block_on<F: Future>(future: F) -> F::Output {
    struct Unpark(Thread);

    impl Wake for Unpark {
        fn wake(self: Arc<Self>) {
            self.0.unpark();
        }
    }

    let waker = Waker::from(Arc::new(Unpark(thread::current())));
    let mut future = pin!(future);
    loop {
        match future.as_mut().poll(&mut Context::from_waker(&waker)) {
            Poll::Ready(output) => return output,
            Poll::Pending => thread::park(),
        }
    }
}

fn is_pending(future: Pin<&mut impl Future>) -> bool {
    future.poll(&mut Context::from_waker(Waker::noop())).is_pending()
}

async fn collect<S: Stream>(stream: S) -> Vec<S::Item> {
    let (mut stream, mut items) = (pin!(stream), Vec::new());
    while let Some(item) = poll_fn(|cx| stream.as_mut().poll_next(cx)).await {
        items.push(item);
    }
    items
}

#[test]
fn every_outcome_wakes_a_handle_without_a_runtime() {
    let pool = pool(1);
    block_on(async {
        for n in 0..1000 {
            assert_eq!(pool.spawn(job(n, |n| n * 2)).await.unwrap(), n * 2);
        }
        assert_fails(pool.spawn(job((), abort)).await, Crash, "");
        assert_fails(pool.spawn(job((), hang).timeout(MOMENT / 10)).await, Timeout, "");
        let handle = pool.spawn(job((), hang));
        handle.cancel();
        assert_fails(handle.await, Cancelled, "");
    });
}

#[test]
fn a_handle_wakes_whoever_polled_it_last() {
    let pool = pool(1);
    let mut handle = pin!(pool.spawn(job(2 * MOMENT, thread::sleep)));
    if is_pending(handle.as_mut()) {
        block_on(handle).unwrap();
    }
    assert_eq!(pool.status().succeeded, 1);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn tokio_tasks_share_a_pool() {
    let pool = builder(2).capacity(8).build().unwrap();
    let client = |n: u64| {
        let pool = pool.clone();
        tokio::spawn(async move {
            let double = pool.spawn_async(job(n, |n| n * 2)).await.await.unwrap();
            pool.spawn_async(job(double, |n| n + 1)).await.await.unwrap()
        })
    };
    for (n, client) in (0..).zip(Vec::from_iter((0..500).map(client))) {
        assert_eq!(client.await.unwrap(), n * 2 + 1);
    }
    tokio::spawn(async move { pool.wait_async().await }).await.unwrap().unwrap();
}

#[test]
fn waiting_for_room_or_for_the_end_does_not_block_the_thread() {
    let (board, pool) = (Board::new(), builder(1).capacity(1).build().unwrap());
    drop(pool.spawn(board.hold("running")));
    board.started("running");
    drop(pool.spawn(job((), abort)));

    let (mut spawn, mut wait) = (pin!(pool.spawn_async(pid_job())), pin!(pool.wait_async()));
    assert!(is_pending(spawn.as_mut()) && is_pending(wait.as_mut()));
    assert!(is_pending(pin!(pool.spawn_async(board.note("abandoned")))));
    assert!(is_pending(pin!(collect(pool.map([1], |n| n)))));
    board.release("running");
    block_on(block_on(spawn)).unwrap();
    assert_eq!(block_on(wait).unwrap_err().first().kind(), Crash);
    assert_eq!(board.count("abandoned"), 0);
}

#[test]
fn map_and_run_are_streams() {
    for pool in [pool(2), builder(2).capacity(1).build().unwrap()] {
        let doubles = block_on(collect(pool.map(0..3000, |n| n * 2)));
        assert!(doubles.into_iter().map(Result::unwrap).eq((0..3000).map(|n| n * 2)));

        let echoes = block_on(collect(pool.run_unordered((0..3000).map(|n| job(n, |n| n)))));
        assert_eq!(echoes.len(), 3000);
        assert!(echoes.into_iter().all(|(index, echo)| index == echo.unwrap()));
    }
}

#[test]
fn a_scope_can_be_awaited() {
    let (pool, sum) = (pool(2), Cell::new(0));
    let scope = block_on(pool.scope_async(|scope| {
        (1..=100).for_each(|n| _ = scope.add(job(n, |n| n)).then(|n| sum.set(sum.get() + n)));
        scope.add(job((), abort));
    }));
    assert_eq!((sum.get(), scope.unwrap_err().count()), (5050, 1));
}

#[test]
fn dropping_a_scopes_future_cancels_its_jobs() {
    let (board, pool) = (Board::new(), pool(1));
    let mut scope = Box::pin(pool.scope_async(|scope| {
        scope.add(board.hold("running"));
        scope.add(board.note("ran"));
    }));
    assert!(is_pending(scope.as_mut()));
    board.started("running");
    drop(scope);
    pool.wait().unwrap();
    assert_eq!((board.count("ran"), pool.status().cancelled), (0, 2));
}

#[test]
fn a_job_that_ends_does_not_wake_all_who_wait_for_room() {
    const WAITERS: u32 = 2000;
    let (pool, tasks) = (builder(1).capacity(1).build().unwrap(), Loop::new());
    let polls = Rc::new(Cell::new(0));
    for _ in 0..WAITERS {
        let (pool, polls) = (pool.clone(), Rc::clone(&polls));
        tasks.defer(async move {
            let mut spawn = pin!(pool.spawn_async(job((), |()| thread::sleep(MOMENT / 500))));
            poll_fn(|context| {
                polls.update(|polls| polls + 1);
                spawn.as_mut().poll(context)
            })
            .await;
        });
    }
    tasks.run();
    assert!(polls.get() < 50 * WAITERS, "{} polls", polls.get());
}

#[test]
fn room_is_not_lost_on_waiters_that_have_given_up() {
    let (board, pool) = (Board::new(), builder(1).capacity(1).build().unwrap());
    let running = pool.spawn(board.hold("running"));
    let queued = pool.spawn(pid_job());
    let gone = Loop::new();
    for _ in 0..1000 {
        let pool = pool.clone();
        gone.defer(async move { drop(pool.spawn_async(pid_job()).await) });
    }
    gone.block_on(async {});
    drop(gone);

    let tasks = Loop::new();
    tasks.defer_fn(move || {
        taskyard::local::defer(async move { queued.cancel() });
    });
    let last = tasks.block_on(pool.spawn_async(pid_job()));
    board.release("running");
    assert_eq!(last.join().unwrap(), running.join().unwrap());
}

#[test]
fn a_retry_that_starts_makes_room() {
    let (board, pool) = (Board::new(), builder(1).capacity(1).build().unwrap());
    let second_time = job(board.clone(), |board| match taskyard::attempt() {
        1 => panic!("first time"),
        _ => board.stay("retry"),
    });
    let retried = pool.spawn(second_time.retries(1).backoff(5 * MOMENT));
    wait_until("it has started", || pool.status().workers == 1 || board.lines().len() == 1);
    wait_until("it has failed", || pool.status().workers == 0 || board.lines().len() == 1);
    drop(pool.spawn(pid_job()));
    board.release("retry");
    retried.join().unwrap();
}

#[test]
fn a_waker_that_panics_holds_up_no_other_caller() {
    struct Bomb(Board);

    impl Wake for Bomb {
        fn wake(self: Arc<Self>) {
            self.0.post("woken");
            panic!("a broken executor");
        }
    }

    let (board, pool) = (Board::new(), pool(1));
    let mut held = pool.spawn(board.hold("held"));
    let waker = Arc::new(Bomb(board.clone())).into();
    assert!(Pin::new(&mut held).poll(&mut Context::from_waker(&waker)).is_pending());
    board.release("held");
    board.wait_for("woken");
    assert_eq!(worker_pid(&pool), held.join().unwrap());
}

#[test]
fn dropping_some_of_many_streams_cancels_their_jobs_alone() {
    let (board, pool) = (Board::new(), pool(1));
    drop(pool.spawn(board.hold("first")));
    board.started("first");
    let mut kept = Vec::new();
    for _ in 0..2 {
        let mut streams: Vec<_> = (0..100).map(|_| pool.map([7], |n| n)).collect();
        for stream in &mut streams {
            assert!(
                Pin::new(stream).poll_next(&mut Context::from_waker(Waker::noop())).is_pending()
            );
        }
        kept.extend(streams.into_iter().step_by(2));
    }
    assert_eq!((pool.status().cancelled, pool.status().queued), (100, 100));
    board.release("first");
    assert!(kept.into_iter().flatten().map(Result::unwrap).eq([7; 100]));
}
