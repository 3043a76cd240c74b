//! Wakers in every place and at every moment.

use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::rc::Rc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, mpsc};
use std::task::{Poll, Waker};
use std::thread;
use std::time::Duration;

use taskyard::local::{Loop, Queues, next};
use tokio::sync::oneshot;

use crate::{Log, holding, on_drop, own_waker};

/// Ends when another thread says so, which it does after `delay`.
pub async fn woken_from_afar(delay: Duration) {
    let (sender, receiver) = oneshot::channel();
    let thread = thread::spawn(move || {
        thread::sleep(delay);
        sender.send(()).unwrap();
    });
    receiver.await.unwrap();
    thread.join().unwrap();
}

/// Waits for one wake-up.
fn suspend() -> impl Future<Output = ()> {
    let mut has_waited = false;
    poll_fn(
        move |_| {
            if std::mem::replace(&mut has_waited, true) { Poll::Ready(()) } else { Poll::Pending }
        },
    )
}

#[test]
fn a_task_that_yields_for_ever_does_not_starve_outside_wake_ups() {
    let tasks = Loop::new();
    let turns = Rc::new(Cell::new(0));
    let counted = turns.clone();
    tasks.defer(async move {
        loop {
            counted.update(|turns| turns + 1);
            next().await;
        }
    });
    tasks.block_on(woken_from_afar(Duration::from_millis(1)));
    assert!(turns.get() > 0);
}

#[test]
fn woken_tasks_run_once_and_in_the_order_of_deferral() {
    let (tasks, log) = (Loop::new(), Log::default());
    let wakers = Rc::new(RefCell::new(Vec::new()));
    for name in ["a", "b", "c"] {
        let (wakers, log) = (wakers.clone(), log.clone());
        tasks.defer(async move {
            let waker = own_waker().await;
            wakers.borrow_mut().push(waker);
            loop {
                suspend().await;
                log.push(name);
            }
        });
    }
    tasks.block_on(next());
    let wakers = wakers.take();
    let wake = || wakers.iter().rev().chain(&wakers).for_each(Waker::wake_by_ref);

    let places: [&dyn Fn(); 3] = [&wake, &|| tasks.block_on(async { wake() }), &|| {
        thread::scope(|scope| drop(scope.spawn(wake)))
    }];
    for wake in places {
        wake();
        tasks.block_on(log.steps("z", 3));
        assert_eq!(log.take(), "a b c z1 z2 z3");
    }
}

#[test]
fn the_waker_of_an_ended_task_wakes_no_other() {
    let (tasks, log) = (Loop::new(), Log::default());
    let stale = tasks.block_on(own_waker());
    let stepped = log.clone();
    tasks.defer(async move {
        let _waker = own_waker().await;
        suspend().await;
        stepped.push("woken");
    });
    tasks.block_on(next());
    stale.wake_by_ref();
    tasks.block_on(async {
        stale.wake_by_ref();
        log.steps("z", 3).await;
    });
    assert_eq!(log.take(), "z1 z2 z3");
}

#[test]
fn other_threads_can_use_a_waker_during_its_first_step() {
    let uses: [fn(&Waker); 2] = [Waker::wake_by_ref, |waker| [waker.clone()].map(Waker::wake)[0]];
    for wake in uses {
        let mut steps = 0;
        Loop::new().block_on(poll_fn(|context| {
            steps += 1;
            let waker = context.waker();
            thread::scope(|scope| (0..3).for_each(|_| drop(scope.spawn(|| wake(waker)))));
            if steps == 3 { Poll::Ready(()) } else { Poll::Pending }
        }));
        assert_eq!(steps, 3);
    }
}

#[test]
fn wakers_work_in_destructors_and_outlive_the_loop() {
    let (tasks, log) = (Loop::new(), Log::default());
    let wakers = Rc::new(RefCell::new(Vec::new()));
    for ends in [true, false, false] {
        let (wakers, log) = (wakers.clone(), log.clone());
        tasks.defer(async move {
            let waker = own_waker().await;
            wakers.borrow_mut().push(waker);
            let wakes = on_drop(move || {
                wakers.borrow().iter().for_each(Waker::wake_by_ref);
                log.push("woke");
            });
            holding(wakes, || if ends { Poll::Ready(()) } else { Poll::Pending }).await;
        });
    }
    tasks.block_on(next());
    drop(tasks);
    assert_eq!(log.take(), "woke woke woke");

    let wakers = wakers.take();
    wakers.iter().for_each(Waker::wake_by_ref);
    thread::spawn(|| wakers.into_iter().for_each(Waker::wake)).join().unwrap();
}

#[test]
fn a_loop_can_be_dropped_with_its_thread() {
    thread_local!(static TASKS: Loop = Loop::new());
    let (sender, dropped) = mpsc::channel();
    let work = move |tasks: &Loop| {
        let waker = tasks.block_on(own_waker());
        let wakes = on_drop(move || {
            waker.wake();
            sender.send(()).unwrap();
        });
        tasks.defer(holding(wakes, || Poll::Ready(())));
    };
    thread::spawn(|| TASKS.with(work)).join().unwrap();
    assert_eq!(dropped.recv(), Ok(()));
}

/// Each round hands a waker to a thread that answers through it. A lost wake-up hangs.
async fn rally(requests: mpsc::Sender<(Arc<AtomicU32>, Waker)>, rounds: u32) -> u32 {
    let answers = Arc::new(AtomicU32::new(0));
    for round in 0..rounds {
        requests.send((answers.clone(), own_waker().await)).unwrap();
        while answers.load(Relaxed) == round {
            suspend().await;
        }
    }
    answers.load(Relaxed)
}

#[test]
fn no_wake_up_is_lost_among_threads() {
    const ROUNDS: u32 = 50;
    thread::scope(|scope| {
        let answerer = || {
            let (requests, received) = mpsc::channel::<(Arc<AtomicU32>, Waker)>();
            scope.spawn(|| {
                // Each waker is used again later, when its task or its loop may be gone.
                let mut old = vec![Waker::noop().clone(); 7];
                for (count, (answers, waker)) in received.into_iter().enumerate() {
                    answers.fetch_add(1, Relaxed);
                    waker.wake_by_ref();
                    if count % 5 == 0 {
                        std::mem::replace(&mut old[count % 7], waker).wake();
                    }
                }
            });
            requests
        };
        let answerers = [answerer(), answerer(), answerer()];
        for width in 1..=12 {
            let (tasks, queues) = (Loop::new(), Queues::new());
            let rallies =
                || answerers.iter().cycle().take(width).map(|to| rally(to.clone(), ROUNDS));
            let handles: Vec<_> = rallies().map(|rally| tasks.defer(rally)).collect();
            for (tag, rally) in rallies().enumerate() {
                queues.queue(tag, async { assert_eq!(rally.await, ROUNDS) });
            }
            assert!(tasks.block_on(queues.consume()).is_ok());
            handles.into_iter().for_each(|handle| assert_eq!(tasks.block_on(handle), ROUNDS));
        }
    });
}
