//! Checks the races between a parent and a worker with loom, which tries their interleavings.
//!
//! The cursors are the real ones. Records are one unit long, and their contents are loom cells, so
//! that an access which the protocol does not order is reported as a data race.
#![allow(unsafe_code)]

#[path = "../src/pool/transport/cursors.rs"]
mod cursors;

use cursors::{Awaiting, Cursors, START};
use loom::cell::UnsafeCell;
use loom::sync::atomic::{self, AtomicBool, Ordering::Relaxed};
use loom::sync::{Arc, Notify};
use loom::thread;

#[derive(Default)]
struct Channel {
    cursors: Cursors,
    jobs: [Record; 3],
    result: Record,
    bell: Notify,
}

#[derive(Default)]
struct Record(UnsafeCell<u64>);

// SAFETY: loom fails the test if two threads use a cell without synchronising.
unsafe impl Sync for Record {}

impl Record {
    fn write(&self, value: u64) {
        // SAFETY: as above.
        self.0.with_mut(|cell| unsafe { *cell = value });
    }

    fn read(&self) -> u64 {
        // SAFETY: as above.
        self.0.with(|cell| unsafe { *cell })
    }
}

impl Channel {
    fn new() -> Arc<Self> {
        let channel = Arc::new(Self::default());
        channel.cursors.begin();
        channel
    }

    /// Sends the `number`-th job, whose content is its number.
    fn send(&self, number: u64) {
        self.jobs[number as usize].write(number);
        if self.cursors.publish(START + number + 1) {
            self.bell.notify();
        }
    }

    fn claim(&self, published: &mut u64) -> Option<u64> {
        let position = self.cursors.claim(published, |_| 1)?;
        Some(self.jobs[(position - START) as usize].read())
    }

    fn claim_all(&self) -> Vec<u64> {
        let mut published = START;
        std::iter::from_fn(|| self.claim(&mut published)).collect()
    }

    fn sleep_until(&self, awaiting: Awaiting, is_ready: impl Fn() -> bool) {
        while !is_ready() {
            self.cursors.doze(awaiting, &is_ready, || self.bell.wait());
        }
    }
}

fn worker<T: 'static>(
    channel: &Arc<Channel>,
    body: impl FnOnce(&Channel) -> T + 'static,
) -> thread::JoinHandle<T> {
    let channel = Arc::clone(channel);
    thread::spawn(move || body(&channel))
}

#[test]
fn each_job_is_claimed_or_taken_back_and_never_both() {
    loom::model(|| {
        let channel = Channel::new();
        let worker = worker(&channel, Channel::claim_all);
        channel.send(0);
        channel.send(1);
        let started = channel.cursors.take_back(START + 2) - START;
        // The parent owns the room of those that it took back.
        (started..2).for_each(|number| channel.jobs[number as usize].write(99));

        assert_eq!(worker.join().unwrap(), (0..started).collect::<Vec<_>>());
    });
}

#[test]
fn a_job_sent_after_a_take_back_is_not_confused_with_one_before() {
    loom::model(|| {
        let channel = Channel::new();
        channel.send(0);
        channel.send(1);
        let worker = worker(&channel, Channel::claim_all);
        let started = channel.cursors.take_back(START + 2) - START;
        channel.send(2);

        let mut claimed = worker.join().unwrap();
        claimed.extend(channel.claim_all());
        assert_eq!(claimed, (0..started).chain([2]).collect::<Vec<_>>());
    });
}

#[test]
fn a_kill_that_was_meant_for_one_job_cannot_hit_the_next() {
    loom::model(|| {
        let channel = Channel::new();
        channel.send(0);
        channel.send(1);
        let mut published = START;
        assert_eq!(channel.claim(&mut published), Some(0));
        let has_started_next = Arc::new(AtomicBool::new(false));
        let flag = Arc::clone(&has_started_next);
        let worker = worker(&channel, move |channel| {
            channel.cursors.answer(START + 1);
            flag.store(channel.claim(&mut published).is_some(), Relaxed);
        });

        assert!(channel.cursors.claimed() > START);
        let may_kill = channel.cursors.take_back(START + 2) == START + 1;
        // If the next job has started, the result of the first can be seen.
        assert!(may_kill || channel.cursors.answered() == START + 1);
        worker.join().unwrap();
        assert_ne!(may_kill, has_started_next.load(Relaxed));
    });
}

/// loom reports a lost wake-up as a deadlock.
#[test]
fn a_worker_never_sleeps_through_a_job() {
    // Two sleeps have too many interleavings to try them all; a lost wake-up needs only two switches.
    let mut model = loom::model::Builder::new();
    model.preemption_bound = Some(4);
    model.check(|| {
        let channel = Channel::new();
        let worker = worker(&channel, |channel| {
            let mut claimed = Vec::new();
            while claimed.len() < 2 {
                channel.sleep_until(Awaiting::Job, || channel.cursors.has_job());
                claimed.extend(channel.claim_all());
            }
            claimed
        });
        channel.send(0);
        channel.send(1);
        assert_eq!(worker.join().unwrap(), [0, 1]);
    });
}

#[test]
fn a_worker_never_sleeps_through_the_collection_of_its_result() {
    loom::model(|| {
        let channel = Channel::new();
        let worker = worker(&channel, |channel| {
            channel.result.write(7);
            channel.cursors.answer(START + 1);
            channel.sleep_until(Awaiting::Collection, || channel.cursors.collected() == START + 1);
            // The room is the worker's again.
            channel.result.write(8);
        });
        while channel.cursors.answered() == START {
            thread::yield_now();
        }
        assert_eq!(channel.result.read(), 7);
        if channel.cursors.collect(START + 1) {
            channel.bell.notify();
        }
        worker.join().unwrap();
    });
}
