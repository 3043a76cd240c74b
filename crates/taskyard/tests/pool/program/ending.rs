//! Workers end with their parent, and only then.

use std::process::{self, Command};
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use taskyard::job;

use crate::support::misdeeds::{block_all_signals, hang};
use crate::support::processes::{Signal, parent_of, send, wait_for_end};
use crate::support::*;

/// Has a busy worker with a child, and an idle worker. Exits without a clean-up when released.
fn with_workers(board: Board) {
    taskyard::init();
    let pool = pool(2);
    let _busy = pool.spawn(job(board.clone(), |board| {
        block_all_signals();
        let child = Command::new("setsid").args(["sleep", "300"]).spawn().unwrap().id();
        board.post(format!("busy {} {child}", process::id()));
        hang(())
    }));
    let (busy, idle) = (board.wait_for("busy "), worker_pid(&pool));
    board.post(format!("all {busy} {idle} {}", parent_of(idle)));
    board.stay("program");
    process::exit(0);
}

fn with_executed_workers(board: Board) {
    thread::spawn(|| hang(()));
    with_workers(board);
}

#[test]
fn everything_is_gone_within_two_seconds_of_the_parents_death() {
    for scenario in [scenario!(with_workers), scenario!(with_executed_workers)] {
        for signal in [Some(Signal::KILL), Some(Signal::TERM), None] {
            let mut program = scenario.start();
            let pids = program.board.wait_for("all ");
            match signal {
                Some(signal) => send(signal, program.pid()),
                None => program.board.release("program"),
            }
            program.wait();
            let died = Instant::now();
            pids.split(' ').for_each(|pid| wait_for_end(pid.parse().unwrap()));
            assert!(died.elapsed() < Duration::from_secs(2), "{:?}", died.elapsed());
        }
    }
}

#[test]
fn a_child_of_the_parent_does_not_keep_the_workers_alive() {
    fn main(board: Board) {
        taskyard::init();
        let pool = pool(1);
        let worker = worker_pid(&pool);
        let mut child = Command::new("sleep").arg("60").spawn().unwrap();
        board.post(format!("pids {worker} {}", child.id()));
        child.wait().unwrap();
    }
    let program = scenario!(main).start();
    let pids = program.board.wait_for("pids ");
    let (worker, child) = pids.split_once(' ').unwrap();
    send(Signal::KILL, program.pid());
    wait_for_end(worker.parse().unwrap());
    send(Signal::KILL, child.parse().unwrap());
}

#[test]
fn a_sigterm_to_every_process_leaves_the_shutdown_to_the_parent() {
    fn forked(board: Board) {
        taskyard::init();
        signal_hook::flag::register(libc::SIGTERM, Arc::default()).unwrap();
        let pool = pool(2);
        let busy = pool.spawn(board.hold("busy"));
        let worker = board.started("busy");
        let idle = worker_pid(&pool);
        board.post(format!("idle {idle}"));
        assert_eq!(busy.join().unwrap(), worker);
        assert!(!processes::has_ended(idle));
        warm_up(&pool);
    }
    fn executed(board: Board) {
        thread::spawn(|| hang(()));
        forked(board);
    }
    for scenario in [scenario!(forked), scenario!(executed)] {
        let program = scenario.start();
        let idle = program.board.wait_for("idle ").parse().unwrap();
        for pid in [program.pid(), parent_of(idle), idle, program.board.started("busy")] {
            send(Signal::TERM, pid);
        }
        thread::sleep(MOMENT);
        program.board.release("busy");
        program.succeed();
    }
}
