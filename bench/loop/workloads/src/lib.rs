//! The loop's workloads, for taskyard's driver and the peers' alike.

use std::cell::Cell;
use std::future::poll_fn;
use std::mem;
use std::task::{Poll, Waker};
use std::time::Instant;

pub use bench_pool_workloads::{args, tiny};

const SWITCH_TASKS: u64 = 1000;
const YIELDS: u64 = 1000;
const SPAWN_TASKS: u64 = 1_000_000;

/// A single-thread executor, which is timed from its creation to its drop.
pub trait Executor {
    /// Runs `task(0)` to `task(count - 1)` as detached tasks, until all have ended.
    fn run<F>(&self, tally: &Tally, count: u64, task: impl Fn(u64) -> F)
    where
        F: Future<Output = ()> + 'static;
}

/// What the tasks of a workload share.
#[derive(Default)]
pub struct Tally {
    sum: Cell<u64>,
    last: Cell<u64>,
    running: Cell<u64>,
    waiter: Cell<Option<Waker>>,
}

impl Tally {
    #[inline]
    fn add(&self, value: u64) {
        self.sum.set(self.sum.get() + value);
    }

    #[inline]
    fn finish(&self) {
        self.running.set(self.running.get() - 1);
        if self.running.get() == 0 {
            self.waiter.take().into_iter().for_each(Waker::wake);
        }
    }

    /// Waits until every task has ended, for an executor that cannot tell.
    pub async fn finished(&self) {
        poll_fn(|context| {
            if self.running.get() == 0 {
                return Poll::Ready(());
            }
            self.waiter.set(Some(context.waker().clone()));
            Poll::Pending
        })
        .await
    }
}

/// Returns the tasks' sum and the seconds taken.
fn time<F>(
    executor: &impl Executor,
    count: u64,
    task: impl Fn(&'static Tally, u64) -> F,
) -> (u64, f64)
where
    F: Future<Output = ()> + 'static,
{
    let tally: &Tally = Box::leak(Box::default());
    tally.running.set(count);
    let start = Instant::now();
    executor.run(tally, count, |x| task(tally, x));
    let seconds = start.elapsed().as_secs_f64();
    assert_eq!(tally.running.get(), 0);
    (tally.sum.get(), seconds)
}

/// A yield that works on any executor, and is faster on tokio than its own `yield_now`.
#[inline]
pub fn wake_self() -> impl Future<Output = ()> {
    let mut has_yielded = false;
    poll_fn(move |context| {
        if mem::replace(&mut has_yielded, true) {
            return Poll::Ready(());
        }
        context.waker().wake_by_ref();
        Poll::Pending
    })
}

/// Tasks that yield with `pause`. Only a yield during which another task ran counts.
pub fn switch<P: Future>(executor: &impl Executor, pause: impl Fn() -> P + Copy + 'static) {
    let (switches, seconds) = time(executor, SWITCH_TASKS, |tally, id| async move {
        for _ in 0..YIELDS {
            tally.last.set(id);
            pause().await;
            tally.add(u64::from(tally.last.replace(id) != id));
        }
        tally.finish();
    });
    assert!(switches >= SWITCH_TASKS * YIELDS * 99 / 100);
    println!("{:.0}\tswitches/s", switches as f64 / seconds);
}

/// Tasks that end in their first step.
pub fn spawn(executor: &impl Executor) {
    let (sum, seconds) = time(executor, SPAWN_TASKS, |tally, x| async move {
        tally.add(tiny(x));
        tally.finish();
    });
    assert_eq!(sum, SPAWN_TASKS * SPAWN_TASKS);
    println!("{:.0}\ttasks/s", SPAWN_TASKS as f64 / seconds);
}

/// A ring of tasks, each of which stores its waker and waits for the one before it, as on a channel.
pub fn wake(executor: &impl Executor) {
    let ring: &[Cell<Option<Waker>>] =
        Vec::leak((0..SWITCH_TASKS).map(|_| Cell::new(None)).collect());
    let (wakes, seconds) = time(executor, SWITCH_TASKS, |tally, id| async move {
        for round in 0..YIELDS {
            poll_fn(|context| {
                if tally.sum.get() == round * SWITCH_TASKS + id {
                    return Poll::Ready(());
                }
                ring[id as usize].set(Some(context.waker().clone()));
                Poll::Pending
            })
            .await;
            tally.add(1);
            ring[((id + 1) % SWITCH_TASKS) as usize].take().into_iter().for_each(Waker::wake);
        }
        tally.finish();
    });
    assert_eq!(wakes, SWITCH_TASKS * YIELDS);
    println!("{:.0}\twakes/s", wakes as f64 / seconds);
}
