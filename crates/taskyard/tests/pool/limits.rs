//! Workers are started on demand, reused, and replaced by job count or memory.

use std::collections::HashSet;
use std::process::{self, Command};
use std::thread;

use taskyard::FailureKind::OutOfMemory;
use taskyard::{Closure, Job, job};

use crate::support::misdeeds::{hang, leak};
use crate::support::processes::wait_until_reaped;
use crate::support::*;

fn leaking(mebibytes: u64) -> Job<Closure<u64, u32>> {
    job(mebibytes, |mebibytes| {
        leak(mebibytes);
        process::id()
    })
}

#[test]
fn workers_start_on_demand_and_are_reused() {
    let pool = pool(8);
    assert!(pool.status().workers <= 1);
    let workers: HashSet<_> = (0..100).map(|_| worker_pid(&pool)).collect();
    assert!(workers.len() <= 2, "{workers:?}");
    assert!(!workers.contains(&process::id()));
}

#[test]
fn as_many_jobs_run_as_the_concurrency_and_no_more() {
    let (board, pool) = (Board::new(), pool(3));
    let names = ["a", "b", "c"];
    names.into_iter().for_each(|name| drop(pool.spawn(board.hold(name))));
    let mut fourth = pool.spawn(pid_job());
    let workers = names.map(|name| board.started(name));
    assert!(fourth.join_timeout(MOMENT).is_none());

    board.release("b");
    assert_eq!(fourth.join().unwrap(), workers[1]);
    names.into_iter().for_each(|name| board.release(name));
    pool.wait().unwrap();
}

#[test]
fn no_job_waits_behind_a_slow_one_while_a_worker_is_idle() {
    let (board, pool) = (Board::new(), pool(2));
    for round in 0..10 {
        warm_up(&pool);
        let name = round.to_string();
        let slow = pool.spawn(board.hold(&name));
        // Nobody joins these, so the pool has to move them by itself.
        (0..50).for_each(|_| drop(pool.spawn(board.note(format!("quick {round}")))));
        wait_until("the quick jobs have run", || board.count(&format!("quick {round}")) == 50);
        board.release(&name);
        slow.join().unwrap();
    }
}

#[test]
fn recycle_after_counts_exactly_although_the_pool_is_dropped_at_once() {
    let pool = builder(1).recycle_after(2).build().unwrap();
    let handles: Vec<_> = (0..10).map(|_| pool.spawn(pid_job())).collect();
    drop(pool);
    let pids: Vec<_> = handles.into_iter().map(|handle| handle.join().unwrap()).collect();
    assert!(pids.chunks(2).all(|pair| pair[0] == pair[1]), "{pids:?}");
    assert_eq!(HashSet::<_>::from_iter(pids).len(), 5);
}

#[test]
fn recycle_after_one_gives_each_job_a_new_process() {
    let pool = builder(2).recycle_after(1).build().unwrap();
    let pids: HashSet<_> = pool.run((0..50).map(|_| pid_job())).map(Result::unwrap).collect();
    assert_eq!(pids.len(), 50);
    wait_until("all are counted", || pool.status().recycled == 50);
    pids.into_iter().for_each(wait_until_reaped);
}

#[test]
fn workers_share_no_random_state() {
    use std::hash::{BuildHasher, RandomState};
    let pool = builder(1).recycle_after(1).build().unwrap();
    let draws = pool.map(0..10, |_: u8| (RandomState::new().hash_one(0), fastrand::u64(..)));
    let (hashes, numbers): (HashSet<_>, HashSet<_>) = draws.map(Result::unwrap).unzip();
    assert_eq!((hashes.len(), numbers.len()), (10, 10));
}

#[test]
fn a_worker_recycled_for_memory_delivers_its_result() {
    let pool = builder(1).recycle_above(64 * MIB).build().unwrap();
    let worker = worker_pid(&pool);
    assert_eq!(pool.spawn(leaking(1)).join().unwrap(), worker);

    let (big, next) = (pool.spawn(leaking(80)), pool.spawn(pid_job()));
    assert_eq!(big.join().unwrap(), worker);
    assert_ne!(next.join().unwrap(), worker);
    let status = pool.status();
    assert_eq!((status.recycled, status.failed), (1, 0));
}

#[test]
fn a_slow_leak_is_recycled_too() {
    let pool = builder(1).recycle_above(48 * MIB).build().unwrap();
    let pids: Vec<_> = pool.run((0..200).map(|_| leaking(1))).map(Result::unwrap).collect();
    let longest_life = pids.chunk_by(|a, b| a == b).map(<[_]>::len).max().unwrap();
    assert!((10..=64).contains(&longest_life), "{longest_life}");
}

#[test]
fn by_default_only_growth_after_the_first_job_counts() {
    let pool = pool(1);
    let worker = pool.spawn(leaking(300)).join().unwrap();
    assert_eq!(worker_pid(&pool), worker);
    assert_eq!(pool.spawn(leaking(300)).join().unwrap(), worker);
    assert_ne!(worker_pid(&pool), worker);
}

#[test]
fn kill_above_fails_only_the_job_that_grows() {
    let (board, pool) = (Board::new(), builder(2).kill_above(64 * MIB).build().unwrap());
    let modest = pool.spawn(board.hold("modest"));
    board.started("modest");
    let greedy = pool.spawn(job(100, |mebibytes| {
        leak(mebibytes);
        hang(())
    }));
    let next = pool.spawn(pid_job());
    assert_fails(greedy.join(), OutOfMemory, "64");
    next.join().unwrap();
    board.release("modest");
    modest.join().unwrap();
}

#[test]
fn kill_above_does_not_blame_a_job_for_an_earlier_ones_leak() {
    let pool = builder(1).kill_above(64 * MIB).build().unwrap();
    let (leaky, innocent) = (pool.spawn(leaking(70)), pool.spawn(job(3 * MOMENT, thread::sleep)));
    assert!(leaky.join().err().is_none_or(|failure| failure.kind() == OutOfMemory));
    innocent.join().unwrap();
}

#[test]
fn kill_above_counts_the_jobs_descendants() {
    let pool = builder(1).kill_above(64 * MIB).build().unwrap();
    // `dd` fills its buffer, then waits for `sleep` to read it.
    let script = "dd if=/dev/zero bs=100M count=1 | sleep 20";
    let greedy = job(script.to_string(), |script| {
        Command::new("setsid").args(["sh", "-c", &script]).status().unwrap().code()
    });
    assert_fails(pool.spawn(greedy).join(), OutOfMemory, "64");
}

#[test]
fn recycle_above_counts_the_workers_descendants() {
    let pool = builder(1).recycle_above(64 * MIB).build().unwrap();
    let leave_a_big_child = job((), |()| {
        let script = "dd if=/dev/zero bs=100M count=1 | (head -c1; exec sleep 20)";
        let mut shell = Command::new("sh");
        let shell = shell.args(["-c", script]).stdout(process::Stdio::piped()).spawn();
        std::io::Read::read_exact(&mut shell.unwrap().stdout.unwrap(), &mut [0]).unwrap();
        process::id()
    });
    let worker = pool.spawn(leave_a_big_child).join().unwrap();
    wait_until("the worker is replaced", || worker_pid(&pool) != worker);
    assert_eq!(pool.status().failed, 0);
}
