//! `init()`, and how workers come to be.
#![allow(unsafe_code)]

use std::fs::{self, File};
use std::io::Read;
use std::process::{self, Command};
use std::sync::OnceLock;
use std::{env, thread};

use taskyard::FailureKind::Crash;
use taskyard::{Pool, job};

use crate::support::misdeeds::{abort, hang};
use crate::support::*;

/// The process that ran `main` up to `init()`.
static RAN_MAIN: OnceLock<u32> = OnceLock::new();

fn init_and_ask_if_workers_are_forked() -> bool {
    RAN_MAIN.set(process::id()).unwrap();
    taskyard::init();
    let ask = job((), |()| (*RAN_MAIN.get().unwrap(), process::id()));
    let (ran_main, worker) = pool(1).spawn(ask).join().unwrap();
    assert_ne!(ran_main, process::id(), "a worker is never a fork of the caller");
    ran_main != worker
}

#[test]
fn a_plain_main_gets_forked_workers() {
    fn main(_: Board) {
        assert!(init_and_ask_if_workers_are_forked());
    }
    scenario!(main).run();
}

#[test]
fn a_thread_started_before_init_exists_in_each_worker() {
    fn main(_: Board) {
        thread::spawn(|| hang(()));
        assert!(!init_and_ask_if_workers_are_forked());
    }
    scenario!(main).run();
}

#[test]
fn a_file_opened_before_init_is_each_workers_own() {
    static FILE: OnceLock<File> = OnceLock::new();
    fn main(_: Board) {
        FILE.set(File::open(env::current_exe().unwrap()).unwrap()).unwrap();
        taskyard::init();
        let pool = builder(1).recycle_after(1).build().unwrap();
        let starts = pool.map([(); 3], |()| {
            let mut start = [0; 4];
            FILE.get().unwrap().read_exact(&mut start).unwrap();
            start
        });
        assert!(starts.map(Result::unwrap).eq([*b"\x7fELF"; 3]));
    }
    scenario!(main).run();
}

#[test]
fn code_after_init_has_no_effect_in_workers() {
    static LATE: OnceLock<()> = OnceLock::new();
    fn main(board: Board) {
        taskyard::init();
        board.post("after init");
        LATE.set(()).unwrap();
        assert!(pool(1).spawn(job((), |()| LATE.get().is_none())).join().unwrap());
        assert_eq!(board.count("after init"), 1);
    }
    scenario!(main).run();
}

#[test]
fn init_works_as_the_first_line_of_a_tokio_main() {
    async fn body() {
        taskyard::init();
        let pool = pool(1);
        assert_fails(pool.spawn(job((), abort)).await, Crash, "SIGABRT");
        let own_runtime = job((), |()| {
            tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async { 42 })
        });
        assert_eq!(pool.spawn(own_runtime).await.unwrap(), 42);
    }
    #[tokio::main]
    async fn multi_thread(_: Board) {
        body().await
    }
    #[tokio::main(flavor = "current_thread")]
    async fn current_thread(_: Board) {
        body().await
    }
    scenario!(multi_thread).run();
    scenario!(current_thread).run();
}

#[test]
fn forgetting_init_is_an_error_and_main_runs_once() {
    fn main(board: Board) {
        board.post("main");
        let error = Pool::new().unwrap_err().to_string();
        assert!(error.contains("taskyard::init()"), "{error}");
        worker_pid(&Pool::builder().in_process(true).build().unwrap());
        assert_eq!(board.count("main"), 1);
    }
    scenario!(main).run();
}

#[test]
fn workers_that_stop_starting_fail_their_jobs_without_a_storm_and_recover() {
    fn main(board: Board) {
        // The thread makes each worker run this code anew.
        thread::spawn(|| hang(()));
        if board.count("broken") > board.count("mended") {
            board.post("refused");
            eprintln!("no configuration file");
            process::exit(3);
        }
        taskyard::init();
        let pool = pool(2);
        board.post("broken");
        for outcome in pool.map(0..200, |n| n) {
            let failure = assert_fails(outcome, Crash, "code 3");
            assert!(format!("{failure:?}").contains("no configuration file"), "{failure:?}");
        }
        assert!(board.count("refused") <= 1000, "{} starts", board.count("refused"));
        board.post("mended");
        wait_until("workers start again", || pool.spawn(pid_job()).join().is_ok());
    }
    scenario!(main).run();
}

#[test]
fn a_worker_that_hangs_before_its_handshake_fails_the_job_in_time() {
    fn main(board: Board) {
        thread::spawn(|| hang(()));
        if board.count("broken") > 0 {
            board.post(format!("stuck {}", process::id()));
            hang(());
        }
        taskyard::init();
        let pool = builder(1).start_timeout(20 * MOMENT).build().unwrap();
        board.post("broken");
        assert_fails(pool.spawn(pid_job()).join(), Crash, "2s");
        processes::wait_for_end(board.wait_for("stuck ").parse().unwrap());
    }
    scenario!(main).run();
}

#[test]
fn a_deploy_over_the_running_executable_does_not_change_its_workers() {
    fn forked(board: Board) {
        taskyard::init();
        let early = builder(1).recycle_after(1).build().unwrap();
        board.stay("program");
        for pool in [early, pool(1)] {
            assert!(pool.map(0..3, |n| n * 2).map(Result::unwrap).eq([0, 2, 4]));
        }
    }
    fn executed(board: Board) {
        thread::spawn(|| hang(()));
        forked(board);
    }
    for scenario in [scenario!(forked), scenario!(executed)] {
        let directory = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let (installed, update) = (directory.path().join("app"), directory.path().join("update"));
        // A file that this process had open for writing could be busy in another thread's fork.
        let copy = Command::new("cp").arg(env::current_exe().unwrap()).arg(&installed).status();
        assert!(copy.unwrap().success());
        let program = scenario.start_from(&installed);
        program.board.started("program");
        fs::copy("/bin/false", &update).unwrap();
        fs::rename(update, installed).unwrap();
        program.board.release("program");
        program.succeed();
    }
}

#[test]
fn a_program_that_ignores_sigchld_still_learns_how_workers_end() {
    fn main(_: Board) {
        // SAFETY: no handler is installed.
        unsafe { libc::signal(libc::SIGCHLD, libc::SIG_IGN) };
        taskyard::init();
        assert_fails(pool(1).spawn(job((), abort)).join(), Crash, "SIGABRT");
    }
    scenario!(main).run();
}
