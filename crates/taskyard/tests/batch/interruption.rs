//! Signals and `kill -9`.

use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;
use std::{fs, iter, process, thread};

use libc::{SIGINT, SIGTERM};
use signal_hook::low_level::raise;
use taskyard::{Batch, Job, Pool, ResumePoint, TaskError, job, task};

use crate::scenario::Program;
use crate::support::processes::{Signal, has_ended, send, status};
use crate::support::{Board, MOMENT, pool, wait_until};
use crate::{Rig, counts, say, words};

#[task]
fn step(board: Board, name: String) -> Result<(), TaskError> {
    if name == "failing" && board.count("mended") == 0 {
        return Err("broken".into());
    }
    board.stay(&name);
    Ok(())
}

const STEPS: [&str; 6] = ["quick", "failing", "one", "two", "late", "later"];

fn steps(board: &Board) -> impl Iterator<Item = Job<step>> {
    let tags = ["a", "b"].into_iter().cycle();
    iter::zip(STEPS, tags).map(|(name, tag)| step::job(board.clone(), name.into()).tag(tag))
}

/// Runs the steps until a signal comes, then again on the same pool.
fn run_steps(board: Board) {
    taskyard::init();
    let rig = Rig::new();
    let batch = rig.batch().report_every(Duration::MAX, |_| board.post("report"));
    board.release("quick");
    let report = batch.run(steps(&board), |_, _| Ok(())).unwrap();
    board.post(format!("first {:?} {:?} {}", counts(report), report.signal, report.interrupted));
    board.wait_for("mended");
    STEPS.into_iter().for_each(|name| board.release(name));
    let report = rig.batch().run(steps(&board), |_, _| Ok(())).unwrap();
    board.post(format!("second {:?} {}", counts(report), report.interrupted));
}

fn interrupt_steps(signal: Signal) -> (Program, [u32; 2]) {
    let program = scenario!(run_steps).start();
    let workers = ["one", "two"].map(|name| program.board.started(name));
    send(signal, program.pid());
    program.board.wait_for("report");
    (program, workers)
}

fn resume_steps(program: Program) -> String {
    assert!(!program.board.lines().iter().any(|line| line.starts_with("late")));
    program.board.post("mended");
    let second = program.board.wait_for("second ");
    program.succeed();
    second
}

#[test]
fn the_first_signal_lets_running_jobs_end_and_starts_no_others() {
    for signal in [Signal::INT, Signal::TERM] {
        let (program, _) = interrupt_steps(signal);
        ["one", "two"].into_iter().for_each(|name| program.board.release(name));
        let expected = format!("[3, 1, 0] Some({}) true", signal.as_raw());
        assert_eq!(program.board.wait_for("first "), expected);
        assert_eq!(resume_steps(program), "[3, 0, 3] false");
    }
}

#[test]
fn the_second_signal_kills_them() {
    let (program, workers) = interrupt_steps(Signal::INT);
    send(Signal::TERM, program.pid());
    assert_eq!(program.board.wait_for("first "), "[1, 1, 0] Some(2) true");
    assert!(workers.into_iter().all(has_ended));
    assert_eq!(resume_steps(program), "[5, 0, 1] false");
}

#[test]
fn signals_work_while_the_source_blocks_and_the_third_ends_the_program() {
    fn main(board: Board) {
        taskyard::init();
        let blocked = iter::from_fn(|| Some(board.hold(&board.wait_for("never"))));
        let jobs = iter::once(board.hold("running")).chain(blocked);
        Batch::new(&pool(1)).run(jobs, |_, _| Ok(())).unwrap();
    }
    let mut program = scenario!(main).start();
    let worker = program.board.started("running");
    send(Signal::INT, program.pid());
    send(Signal::TERM, program.pid());
    wait_until("the job is killed", || has_ended(worker));
    send(Signal::TERM, program.pid());
    assert_eq!(program.wait().signal(), Some(SIGTERM));
}

/// Runs a batch in which `signal` is raised, and returns whether that interrupted it.
fn is_interrupted_by(signal: i32, pool: &Pool) -> bool {
    Batch::new(pool).run(words("a"), |_, _| Ok(raise(signal)?)).unwrap().interrupted
}

#[test]
fn afterwards_signals_act_as_they_did_before() {
    fn main(_: Board) {
        taskyard::init();
        let (pool, was_handled) = (pool(1), Arc::new(AtomicBool::new(false)));
        signal_hook::flag::register(SIGINT, Arc::clone(&was_handled)).unwrap();
        assert!(is_interrupted_by(SIGINT, &pool) && !was_handled.load(SeqCst));
        raise(SIGINT).unwrap();
        assert!(was_handled.load(SeqCst));

        let outer = Batch::new(&pool).run(words("a"), |_, _| {
            assert!(is_interrupted_by(SIGTERM, &pool));
            // The inner batch has ended, and the outer one still has the signal.
            Ok(raise(SIGTERM)?)
        });
        assert!(outer.unwrap().interrupted);
        raise(SIGTERM).unwrap();
    }
    assert_eq!(scenario!(main).start().wait().signal(), Some(SIGTERM));
}

#[test]
fn batches_on_several_threads_share_a_signal() {
    fn main(board: Board) {
        taskyard::init();
        let pool = pool(2);
        thread::scope(|scope| {
            for name in ["one", "two"] {
                let (pool, board) = (&pool, &board);
                scope.spawn(move || {
                    let batch =
                        Batch::new(pool).report_every(Duration::MAX, |_| board.release(name));
                    assert!(batch.run([board.hold(name)], |_, _| Ok(())).unwrap().interrupted);
                });
            }
            _ = ["one", "two"].map(|name| board.started(name));
            raise(SIGTERM).unwrap();
        });
        raise(SIGTERM).unwrap();
    }
    assert_eq!(scenario!(main).start().wait().signal(), Some(SIGTERM));
}

#[test]
fn an_ignored_signal_stays_ignored_and_a_handler_added_meanwhile_stays() {
    fn main(_: Board) {
        taskyard::init();
        let (pool, was_handled) = (pool(1), Arc::new(AtomicBool::new(false)));
        crate::ignore_sigint(true);
        assert!(!is_interrupted_by(SIGINT, &pool));
        let ignored = u64::from_str_radix(&status(process::id(), "SigIgn").unwrap(), 16).unwrap();
        assert_eq!(ignored >> (SIGINT - 1) & 1, 1);

        let register =
            |_: say, _| Ok(signal_hook::flag::register(SIGTERM, was_handled.clone()).map(drop)?);
        Batch::new(&pool).run(words("a"), register).unwrap();
        raise(SIGTERM).unwrap();
        assert!(was_handled.load(SeqCst));
    }
    scenario!(main).run();
}

fn state_of(board: &Board) -> std::path::PathBuf {
    board.wait_for("state ").into()
}

fn finished(state: &Path) -> u64 {
    ResumePoint::read(state).unwrap().finished
}

#[test]
fn after_a_kill_only_the_slow_jobs_that_were_running_are_repeated() {
    fn slow(n: u32, board: &Board) -> Job<taskyard::Closure<(u32, Board), ()>> {
        let body = |(n, board): (u32, Board)| match n {
            ..4 => thread::sleep(MOMENT / 10),
            _ => drop(board.stay(&n.to_string())),
        };
        job((n, board.clone()), body).unique(n).tag(n % 2)
    }
    fn main(board: Board) {
        taskyard::init();
        let (pool, jobs) = (pool(2), (0..8).map(|n| slow(n, &board)));
        let batch = Batch::new(&pool).checkpoint(state_of(&board));
        batch.run(jobs, |_, _| Ok(())).unwrap();
    }
    let (rig, mut program) = (Rig::new(), scenario!(main).start());
    let board = program.board.clone();
    board.post(format!("state {}", rig.state.display()));
    _ = ["4", "5"].map(|name| board.started(name));
    wait_until("the first four are saved", || finished(&rig.state) == 4);
    send(Signal::KILL, program.pid());
    program.wait();
    (4..8).for_each(|n| board.release(&n.to_string()));
    let report = rig.batch().run((0..8).map(|n| slow(n, &board)), |_, _| Ok(())).unwrap();
    assert_eq!(counts(report), [4, 0, 4]);
}

#[test]
fn kills_at_any_instant_lose_no_item() {
    const ITEMS: u32 = 20_000;
    fn main(board: Board) {
        taskyard::init();
        let (pool, state) = (pool(2), state_of(&board));
        let log = Board::from(state.with_extension("log"));
        let jobs = (0..ITEMS).map(|n| say::job(n.to_string()));
        Batch::new(&pool)
            .checkpoint(state)
            .run(jobs, |_, word| Ok(word.map(|word| log.post(word))?))
            .unwrap();
    }
    let rig = Rig::new();
    let log = Board::from(rig.state.with_extension("log"));
    fs::write(log.path(), "").unwrap();
    let start = || {
        let program = scenario!(main).start();
        program.board.post(format!("state {}", rig.state.display()));
        program
    };
    for round in 1..=5 {
        let _killed = start();
        wait_until("more is done", || finished(&rig.state) >= round * 3000);
    }
    start().succeed();
    let mut lines = log.lines();
    assert!(lines.len() < 2 * ITEMS as usize, "{} results", lines.len());
    lines.sort();
    lines.dedup();
    assert_eq!(lines.len(), ITEMS as usize);
}
