//! Who runs when, and what a handle gives.

use std::future::pending;
use std::rc::Rc;
use std::task::Poll;

use taskyard::local::{Loop, defer, next};

use crate::{Log, holding, on_drop, panic_of};

#[test]
fn tasks_take_turns_in_the_order_they_were_deferred() {
    let (tasks, log) = (Loop::new(), Log::default());
    for (name, steps) in [("a", 1), ("b", 3), ("c", 2)] {
        tasks.defer(log.steps(name, steps));
    }
    assert_eq!(log.take(), "");
    tasks.run();
    assert_eq!(log.take(), "a1 b1 c1 b2 c2 b3");
}

#[test]
fn a_task_deferred_in_a_pass_runs_after_all_older_ones() {
    let (tasks, log) = (Loop::new(), Log::default());
    let (same, outer) = (tasks.clone(), log.clone());
    tasks.defer(async move {
        outer.push("start");
        same.defer(outer.now("spawned"));
        defer(outer.now("too"));
        next().await;
        outer.push("end");
    });
    tasks.defer(log.steps("b", 3));
    tasks.run();
    assert_eq!(log.take(), "start b1 end b2 spawned too b3");
}

#[test]
fn run_returns_at_once_without_tasks_and_can_be_called_again() {
    let (tasks, log) = (Loop::default(), Log::default());
    tasks.run();
    for name in ["a", "b"] {
        tasks.defer(log.steps(name, 2));
        tasks.run();
    }
    assert_eq!(log.take(), "a1 a2 b1 b2");
}

#[test]
fn a_handle_yields_its_value_whenever_it_is_awaited() {
    let tasks = Loop::new();
    let early = tasks.defer_fn(|| Rc::new(1));
    let late = tasks.defer(async {
        next().await;
        2
    });
    let sum = tasks.defer(async { *early.await + late.await });
    assert!(!sum.is_finished());
    tasks.run();
    assert!(sum.is_finished());
    drop(tasks);
    assert_eq!(Loop::new().block_on(sum), 3);
}

#[test]
fn a_value_that_nobody_wants_is_dropped() {
    let (tasks, log) = (Loop::new(), Log::default());
    let (detached, kept) = (log.on_drop("detached"), log.on_drop("kept"));
    tasks.defer(async { detached });
    let handle = tasks.defer(async { kept });
    tasks.run();
    assert_eq!(log.take(), "detached");
    drop(handle);
    assert_eq!(log.take(), "kept");
}

#[test]
fn a_long_chain_of_handles_needs_no_stack() {
    let tasks = Loop::new();
    let chain = |first| (0..50_000).fold(first, |last, _| tasks.defer(async { last.await + 1 }));
    assert_eq!(tasks.block_on(chain(tasks.defer(async { 0 }))), 50_000);
    chain(tasks.defer(pending()));
}

#[test]
fn block_on_borrows_takes_its_turn_and_leaves_the_rest() {
    let (tasks, log) = (Loop::new(), Log::default());
    tasks.defer(log.steps("a", 4));
    let borrowed = String::from("value");
    let value = tasks.block_on(async {
        defer(log.steps("c", 2));
        log.steps("b", 2).await;
        &borrowed
    });
    assert_eq!((value.as_str(), log.take().as_str()), ("value", "a1 b1 a2 b2 c1"));
    tasks.run();
    assert_eq!(log.take(), "a3 c2 a4");
}

#[test]
fn a_task_can_run_another_loop() {
    let (tasks, log) = (Loop::new(), Log::default());
    tasks.block_on(async {
        Loop::new().block_on(async { defer(log.now("inner")).await });
        defer(log.now("outer")).await;
    });
    assert_eq!(log.take(), "inner outer");
}

#[test]
fn dropping_the_last_clone_drops_the_tasks_oldest_first() {
    let (tasks, log) = (Loop::new(), Log::default());
    tasks.defer(async {});
    let handle = tasks.defer(holding(log.on_drop("started"), || Poll::<()>::Pending));
    tasks.block_on(async {});
    let last = log.on_drop("deferred-in-drop");
    let deferring = on_drop(|| drop(defer(async { last })));
    tasks.defer(holding((log.on_drop("unstarted"), deferring), || Poll::Ready(())));

    let same = tasks.clone();
    drop(tasks);
    assert_eq!(log.take(), "");
    drop(same);
    assert_eq!(log.take(), "started unstarted deferred-in-drop");
    assert!(panic_of(|| Loop::new().block_on(handle)).contains("its loop was dropped"));
}
