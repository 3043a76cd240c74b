//! Sleeping, on both clocks.

use std::sync::Arc;
use std::task::{Context, Wake, Waker};
use std::time::{Duration, Instant};

use taskyard::local::{Loop, elapsed, next, sleep};

use crate::{Log, SECOND, poll_once};

const MOMENT: Duration = Duration::from_millis(5);

fn both_clocks() -> [Loop; 2] {
    [Loop::new(), Loop::with_virtual_clock()]
}

#[test]
fn sleeps_overlap_and_ties_keep_the_order_of_deferral() {
    let (tasks, log) = (Loop::with_virtual_clock(), Log::default());
    let (first, second) = (log.after(SECOND, "a1"), log.after(4 * SECOND, "a5"));
    tasks.defer(async {
        first.await;
        second.await;
    });
    tasks.defer(log.after(5 * SECOND, "b5"));
    tasks.defer(log.after(2 * SECOND, "c2"));
    tasks.run();
    assert_eq!(log.take(), "a1 c2 a5 b5");
    assert_eq!(tasks.elapsed(), 5 * SECOND);
    assert_eq!(tasks.block_on(async { elapsed() }), 5 * SECOND);
}

#[test]
fn a_zero_sleep_does_not_yield_and_any_other_does() {
    for tasks in both_clocks() {
        let log = Log::default();
        tasks.defer(log.after(Duration::from_nanos(1), "short"));
        tasks.defer(log.after(Duration::ZERO, "zero"));
        tasks.defer(log.now("other"));
        tasks.run();
        assert_eq!(log.take(), "zero other short");
    }
}

#[test]
fn a_real_sleep_lasts_its_length_however_often_it_is_polled() {
    let start = Instant::now();
    Loop::new().block_on(async {
        let mut nap = sleep(MOMENT);
        while poll_once(&mut nap).await.is_pending() {
            next().await;
        }
    });
    assert!(start.elapsed() >= MOMENT);
}

#[test]
fn a_task_that_yields_for_ever_does_not_starve_timers() {
    // The longer one is far enough off for the loop to stop reading the clock in each pass.
    for length in [MOMENT, 30 * MOMENT] {
        for tasks in both_clocks() {
            tasks.defer(async {
                loop {
                    next().await;
                }
            });
            tasks.defer(sleep(3600 * SECOND));
            tasks.block_on(next());
            tasks.block_on(sleep(length));
            assert!((length..3600 * SECOND).contains(&tasks.elapsed()));
        }
    }
}

#[test]
fn the_longest_sleeps_do_not_overflow() {
    for length in [Duration::MAX, Duration::from_secs(u64::MAX / 2 - 1_000_000_000)] {
        let tasks = Loop::new();
        let endless = tasks.defer(sleep(length));
        // The loop parks with that sleep as its only deadline.
        tasks.block_on(crate::wakers::woken_from_afar(MOMENT));
        assert!(!endless.is_finished());
    }

    let tasks = Loop::with_virtual_clock();
    for length in [SECOND, Duration::MAX, Duration::MAX] {
        tasks.block_on(sleep(length));
    }
    assert_eq!(tasks.elapsed(), Duration::MAX);
}

#[test]
fn a_dropped_sleep_leaves_no_timer() {
    struct Counted;
    impl Wake for Counted {
        fn wake(self: Arc<Self>) {
            panic!("the sleep was dropped");
        }
    }
    for tasks in both_clocks() {
        tasks.defer(async {
            let counted = Arc::new(Counted);
            let mut nap = Box::pin(sleep(3600 * SECOND));
            let polled = nap.as_mut().poll(&mut Context::from_waker(&Waker::from(counted.clone())));
            assert!(polled.is_pending());
            assert_eq!(Arc::strong_count(&counted), 2);
            drop(nap);
            assert_eq!(Arc::strong_count(&counted), 1);
        });
        tasks.run();
        assert!(tasks.elapsed() < 3600 * SECOND);
    }
}

#[test]
fn a_sleep_follows_its_owner_to_another_task_or_loop() {
    let (first, second) = (Loop::with_virtual_clock(), Loop::with_virtual_clock());
    let (mut near, mut far) = (sleep(2 * SECOND), sleep(5 * SECOND));
    assert!(first.block_on(poll_once(&mut near)).is_pending());
    assert!(first.block_on(poll_once(&mut far)).is_pending());
    first.block_on(near);
    second.block_on(far);
    assert_eq!((first.elapsed(), second.elapsed()), (2 * SECOND, 3 * SECOND));
}

#[cfg(unix)]
#[test]
fn an_idle_loop_parks() {
    use rustix::time::{ClockId, clock_gettime};

    let cpu_time = || Duration::try_from(clock_gettime(ClockId::ThreadCPUTime)).unwrap();
    let before = cpu_time();
    Loop::new().block_on(async {
        sleep(40 * MOMENT).await;
        crate::wakers::woken_from_afar(40 * MOMENT).await;
    });
    assert!(cpu_time() - before < 8 * MOMENT);
}
