//! What reaches the callback, and what ends a batch.

use std::cell::{Cell, RefCell};
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;
use std::{io, iter};

use futures_core::Stream;
use taskyard::{Batch, ErrorKind, FailureKind, Job, ResumePoint, job, try_job};

use crate::support::misdeeds::{abort, hang, leak};
use crate::support::{Board, MIB, builder, pool, processes};
use crate::{Rig, counts, say, words};

#[test]
fn the_callback_gets_each_call_with_its_result() {
    for pool in [pool(2), builder(2).capacity(1).build().unwrap()] {
        let mut sum = 0;
        let jobs = (0..10_000u64).map(|n| job(n, |n| n * 2));
        let report = Batch::new(&pool).run(jobs, |call, result| {
            assert_eq!(result?, call.data * 2);
            sum += call.data;
            Ok(())
        });
        assert_eq!((counts(report.unwrap()), sum), ([10_000, 0, 0], 49_995_000));
    }
}

#[test]
fn an_empty_source_is_complete() {
    let report = Rig::new().batch().run(words(""), |_, _| unreachable!()).unwrap();
    assert_eq!(
        (counts(report), report.percent(), report.interrupted),
        ([0; 3], Some(100.0), false)
    );
}

#[test]
fn limits_and_retries_apply() {
    let pool = builder(2).kill_above(64 * MIB).build().unwrap();
    let jobs = [
        job((), hang).timeout(Duration::from_millis(50)),
        job((), abort).retries(1).backoff(Duration::ZERO),
        job((), |()| {
            leak(200);
            hang(())
        }),
        try_job((), |()| if taskyard::attempt() < 3 { Err("no".into()) } else { Ok(()) })
            .retries(2)
            .backoff(Duration::from_millis(1)),
    ];
    let mut endings = Vec::new();
    let batch = Batch::new(&pool).keep_order(true).run(jobs, |_, result| {
        endings.push(result.err().map(|failure| (failure.kind(), failure.attempts())));
        Ok(())
    });
    use FailureKind::*;
    assert_eq!(endings, [Some((Timeout, 1)), Some((Crash, 2)), Some((OutOfMemory, 1)), None]);
    assert_eq!(counts(batch.unwrap()), [1, 3, 0]);
    pool.wait().expect("the callback has seen the failures");
}

#[test]
fn jobs_of_a_tag_run_in_order() {
    let board = Board::new();
    let jobs = (0..200).map(|n| board.note(n).tag(n % 2));
    Batch::new(&pool(4)).run(jobs, |_, result| Ok(result?)).unwrap();
    let numbers: Vec<u32> = board.lines().iter().map(|line| line.parse().unwrap()).collect();
    assert_eq!(numbers.len(), 200);
    assert!((0..2).all(|tag| numbers.iter().filter(|&n| n % 2 == tag).is_sorted()));
}

#[test]
fn other_items_run_while_many_wait_for_a_retry() {
    let jobs = words("! ! ! ! ! ! ! ! last").map(|job| job.retries(1).backoff(Duration::MAX));
    let error = Batch::new(&pool(1)).run(jobs, |call, _| Err(call.word.into())).unwrap_err();
    assert_eq!(error.to_string(), "last");
}

#[test]
fn an_endless_source_is_pulled_only_so_far_past_a_slow_item() {
    let (board, pulled) = (Board::new(), Cell::new(0));
    let quick = iter::repeat_with(|| job((board.clone(), String::new()), |_| 0));
    let jobs =
        iter::once(board.hold("slow")).chain(quick).inspect(|_| pulled.set(pulled.get() + 1));
    let pool = pool(2);
    let batch = Batch::new(&pool).keep_order(true).report_every(Duration::from_millis(5), |_| {
        if pool.status().succeeded == 4095 {
            board.release("slow");
        }
    });
    let error = batch.run(jobs, |call, _| Err(call.data.1.into())).unwrap_err();
    assert_eq!((error.to_string().as_str(), pulled.get()), ("slow", 4096));
}

#[test]
fn an_error_from_the_callback_kills_the_running_jobs_and_leaves_its_item_undone() {
    let (rig, board) = (Rig::new(), Board::new());
    let jobs = || ["held", "first", "second"].map(|name| board.hold(name).unique(name));
    ["first", "second"].into_iter().for_each(|name| board.release(name));
    let error = rig.batch().run(jobs(), |call, _| {
        board.started("held");
        if call.data.1 == "second" {
            Err(io::Error::other("the disk is full").into())
        } else {
            Ok(())
        }
    });
    let error = error.unwrap_err();
    assert_eq!((error.kind(), &*error.to_string()), (ErrorKind::Callback, "the disk is full"));
    assert!(processes::has_ended(board.started("held")));
    board.release("held");
    assert_eq!(counts(rig.batch().run(jobs(), |_, _| Ok(())).unwrap()), [2, 0, 1]);
}

#[test]
fn a_panic_in_the_callback_keeps_what_was_done_before() {
    let rig = Rig::new();
    let panicking = |call: say, _| match call.word.as_str() {
        "c" => std::panic::resume_unwind(Box::new(())),
        _ => Ok(()),
    };
    let run = || rig.batch().keep_order(true).run(words("a b c d"), panicking);
    assert!(std::panic::catch_unwind(std::panic::AssertUnwindSafe(run)).is_err());
    assert_eq!(ResumePoint::read(&rig.state).unwrap().finished, 2);
    assert_eq!(rig.run("a b c d"), "c d");
}

#[test]
fn an_error_from_the_source_comes_after_the_items_before_it() {
    let rig = Rig::new();
    let source = words("a b").map(Ok).chain([Err(io::Error::other("connection lost"))]);
    let source = source.chain(iter::from_fn(|| unreachable!()));
    let error = rig.batch().try_run(source, |_, _| Ok(())).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Source);
    assert_eq!(error.to_string(), "the batch's source failed: connection lost");
    assert_eq!(rig.run("a b c"), "c");
}

#[test]
fn fail_fast_starts_nothing_after_a_failure() {
    let pool = pool(1);
    let report = Batch::new(&pool).fail_fast(true).run(words("a ! ! b c"), |_, _| Ok(())).unwrap();
    assert_eq!((counts(report), report.interrupted), ([1, 1, 0], false));
    assert_eq!((pool.status().succeeded, pool.status().failed), (1, 1));
}

#[test]
fn stopping_the_pool_interrupts_an_endless_batch() {
    let pool = pool(2);
    let report = Batch::new(&pool).run(iter::repeat_with(|| job((), |()| ())), |_, result| {
        pool.stop();
        Ok(result?)
    });
    let report = report.unwrap();
    assert_eq!((report.interrupted, report.signal, report.failed), (true, None, 0));
}

#[test]
fn the_hook_comes_between_the_callback_and_the_save() {
    let rig = Rig::new();
    let (buffered, flushed) = (RefCell::new(Vec::new()), Cell::new(0));
    let batch = rig.batch().keep_order(true).before_save(|| {
        assert_eq!(ResumePoint::read(&rig.state)?.finished, flushed.get());
        let words = buffered.take();
        if words.contains(&"full".to_string()) {
            return Err("cannot flush".into());
        }
        flushed.set(flushed.get() + words.len() as u64);
        Ok(())
    });
    let error = batch.run(words("a b c full"), |_, word| {
        buffered.borrow_mut().push(word?);
        Ok(())
    });
    assert_eq!(error.unwrap_err().to_string(), "cannot flush");
    assert!(flushed.get() > 0);
    assert_eq!(rig.run("a b c full"), ["a", "b", "c", "full"][flushed.get() as usize..].join(" "));
}

/// Yields its jobs, and is then pending for ever.
struct Idle<I>(I);

impl<I: Iterator<Item = Job<say>> + Unpin> Stream for Idle<I> {
    type Item = Job<say>;

    fn poll_next(mut self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<Option<Job<say>>> {
        self.0.next().map_or(Poll::Pending, |job| Poll::Ready(Some(job)))
    }
}

#[test]
fn work_is_saved_and_reported_while_a_stream_is_idle() {
    let (rig, reported) = (Rig::new(), Cell::new(0));
    let batch = rig.batch().report_every(Duration::from_millis(5), |r| reported.set(r.succeeded));
    let has_caught_up = async {
        while reported.get() < 3 || ResumePoint::read(&rig.state).unwrap().finished < 3 {
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
    };
    tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap().block_on(async {
        tokio::select! {
            ended = batch.run_async(Idle(words("a b c")), |_, _| Ok(())) => panic!("{ended:?}"),
            () = has_caught_up => {}
        }
    });
    assert_eq!(rig.run("a b c d"), "d");
}

#[test]
fn a_batch_runs_in_process_too() {
    let rig = Rig { pool: builder(2).in_process(true).build().unwrap(), ..Rig::new() };
    assert_eq!([rig.run("a !b"), rig.run("a !b c")], ["a !b", "!b c"]);
}
