//! Tasks that panic, and misuse.

use std::future::pending;
use std::pin::pin;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use taskyard::local::{Loop, defer, elapsed, next, sleep};

use crate::{Log, SECOND, holding, on_drop, panic_of};

#[test]
fn a_panic_comes_out_of_run_and_a_later_run_goes_on_with_the_pass() {
    let (tasks, log) = (Loop::new(), Log::default());
    tasks.defer(log.steps("a", 2));
    tasks.defer(async { panic!("boom") });
    tasks.defer(log.steps("c", 2));
    assert_eq!(panic_of(|| tasks.run()), "boom");
    assert_eq!(log.take(), "a1");
    tasks.run();
    assert_eq!(log.take(), "c1 a2 c2");
}

#[test]
fn awaiting_a_task_that_panicked_panics() {
    let tasks = Loop::new();
    let doomed = tasks.defer(async {
        next().await;
        panic!("boom")
    });
    tasks.defer(doomed);
    assert_eq!(panic_of(|| tasks.run()), "boom");
    assert!(panic_of(|| tasks.run()).contains("it panicked"));
    tasks.run();
}

#[test]
fn block_on_leaves_nothing_behind_after_a_panic() {
    let (tasks, log) = (Loop::new(), Log::default());
    assert_eq!(panic_of(|| tasks.block_on(async { panic!("own") })), "own");

    // The future has yet to start, has yielded, or waits.
    for turns in 0..3 {
        let steps = log.steps("a", turns + 1);
        tasks.defer(async {
            steps.await;
            panic!("other")
        });
        let waits = async {
            next().await;
            pending::<()>().await
        };
        assert_eq!(panic_of(|| tasks.block_on(waits)), "other");
        log.take();
        tasks.defer(log.steps("b", 2));
        tasks.run();
        assert_eq!(log.take(), "b1 b2");
    }
}

#[test]
fn panics_in_destructors_come_out_one_at_a_time() {
    let (tasks, log) = (Loop::new(), Log::default());
    let bomb = |text: &'static str| on_drop(move || panic!("{text}"));
    let value = tasks.defer(holding(bomb("after the end"), || Poll::Ready(7)));
    tasks.defer(holding(bomb("second"), || -> Poll<()> { panic!("in the step") }));
    tasks.defer(holding(bomb("the future"), move || Poll::Ready(bomb("its value"))));
    for expected in ["after the end", "in the step", "the future"] {
        assert_eq!(panic_of(|| tasks.run()), expected);
    }
    assert_eq!(tasks.block_on(value), 7);

    for held in [bomb("first"), bomb("second"), log.on_drop("dropped")] {
        tasks.defer(holding(held, || Poll::Ready(())));
    }
    assert_eq!(panic_of(|| drop(tasks)), "first");
    assert_eq!(log.take(), "dropped");

    let unwinding = || {
        let tasks = Loop::new();
        tasks.defer(holding(bomb("inner"), || Poll::Ready(())));
        panic!("outer")
    };
    assert_eq!(panic_of(unwinding), "outer");
}

#[test]
fn running_a_loop_from_its_own_task_says_so() {
    let tasks = Loop::new();
    let message = panic_of(|| tasks.block_on(async { tasks.run() }));
    assert!(message.contains("`Loop::run` was called from one of the loop's own tasks"));
    let message = panic_of(|| tasks.block_on(async { tasks.block_on(async {}) }));
    assert!(message.contains("`Loop::block_on` was called from one of the loop's own tasks"));
    assert_eq!(tasks.block_on(async { 1 }), 1);
}

#[test]
fn what_needs_a_loop_says_so_outside_one() {
    // Not even a panic leaves a loop current.
    panic_of(|| Loop::new().block_on(async { panic!("boom") }));
    for length in [SECOND, Duration::ZERO] {
        let message =
            panic_of(|| pin!(sleep(length)).poll(&mut Context::from_waker(Waker::noop())));
        assert!(message.contains("`local::sleep` was used outside a loop"));
    }
    assert!(panic_of(elapsed).contains("`local::elapsed` was used outside a loop"));
    assert!(panic_of(|| defer(async {})).contains("`local::defer` was used outside a loop"));
}
