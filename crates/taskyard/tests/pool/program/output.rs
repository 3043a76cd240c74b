//! Where workers' output and `tracing` events go.

use std::io;

use taskyard::{Output, Pool, PoolBuilder, job, try_job};
use tracing::level_filters::LevelFilter;

use crate::support::*;

fn print_in_a_job(builder: PoolBuilder) {
    taskyard::init();
    let print = job((), |()| {
        println!("a line");
        print!("no newline");
        eprintln!("a warning");
    });
    builder.build().unwrap().spawn(print).join().unwrap();
}

#[test]
fn output_goes_to_the_parents_by_default() {
    fn main(_: Board) {
        print_in_a_job(Pool::builder());
    }
    let printed = scenario!(main).run();
    assert_eq!([printed.stdout, printed.stderr], ["a line\nno newline", "a warning\n"]);
}

#[test]
fn output_can_be_discarded() {
    fn main(_: Board) {
        print_in_a_job(Pool::builder().stdout(Output::Discard).stderr(Output::Discard));
    }
    let printed = scenario!(main).run();
    assert_eq!([printed.stdout, printed.stderr], ["", ""]);
}

#[test]
fn what_the_parent_left_in_its_buffer_is_not_printed_by_each_worker() {
    fn main(board: Board) {
        board.post("main");
        print!("[before init]");
        taskyard::init();
        let pool = builder(1).recycle_after(1).build().unwrap();
        pool.map(0..5, |_: u8| println!()).for_each(Result::unwrap);
        print!("main ran {} times", board.count("main"));
    }
    let stdout = scenario!(main).run().stdout;
    let copies = stdout.matches("[before init]").count();
    assert!(stdout.ends_with("main ran 2 times") && copies <= 2, "{stdout}");
}

#[test]
fn stderr_arrives_while_the_job_is_running() {
    fn main(board: Board) {
        taskyard::init();
        let copy = std::fs::File::options().append(true).open(board.path()).unwrap();
        rustix::stdio::dup2_stderr(copy).unwrap();
        let pool = Pool::new().unwrap();
        let progress = job(board, |board| {
            eprintln!("halfway");
            board.wait_for("halfway");
        });
        pool.spawn(progress).join().unwrap();
    }
    scenario!(main).run();
}

fn log_to_stdout(level: LevelFilter) {
    tracing_subscriber::fmt().with_max_level(level).with_writer(io::stdout).with_ansi(false).init();
}

fn log_in_a_job(builder: PoolBuilder) {
    let log = job((), |()| {
        tracing::debug!("details");
        tracing::info!(target: "shop", items = 3, "packed");
        tracing::error!("last words");
        misdeeds::abort(())
    });
    // With stdout discarded, only the parent's subscriber can print.
    builder.stdout(Output::Discard).build().unwrap().spawn(log).join().unwrap_err();
}

#[test]
fn events_reach_the_parents_subscriber_at_its_level_even_before_a_crash() {
    fn main(_: Board) {
        taskyard::init();
        log_to_stdout(LevelFilter::INFO);
        log_in_a_job(builder(1));
    }
    let stdout = scenario!(main).run().stdout;
    let packed = stdout.lines().find(|line| line.contains("packed")).expect(&stdout);
    assert!(["INFO", "shop", "items=3"].iter().all(|part| packed.contains(part)), "{packed}");
    assert_eq!(stdout.matches("last words").count(), 1, "{stdout}");
    assert!(!stdout.contains("details"), "{stdout}");
}

#[test]
fn an_event_arrives_within_the_spans_that_were_open_around_it() {
    fn main(_: Board) {
        taskyard::init();
        log_to_stdout(LevelFilter::INFO);
        let log = job((), |()| {
            let order =
                tracing::info_span!("order", id = 7, paid = tracing::field::Empty).entered();
            order.record("paid", true);
            let shelf = tracing::info_span!("shelf", row = "b");
            drop(order);
            tracing::info!("outside");
            let current = shelf.in_scope(tracing::Span::current);
            std::thread::spawn(move || current.in_scope(|| tracing::info!("inside")))
                .join()
                .unwrap();
            let nested = (0..500).map(|depth| tracing::info_span!("nested", depth).entered());
            let _nested: Vec<_> = nested.collect();
            tracing::info!("deep");
        });
        builder(1).stdout(Output::Discard).build().unwrap().spawn(log).join().unwrap();
    }
    let stdout = scenario!(main).run().stdout;
    let [outside, inside, deep] = stdout.lines().collect::<Vec<_>>()[..] else {
        panic!("{stdout}")
    };
    assert!(!outside.contains("order"), "{outside}");
    assert!(inside.contains(r#" order{id=7 paid=true}:shelf{row="b"}: "#), "{inside}");
    assert!(deep.contains(" nested{depth=0}:nested{depth=1}:") && deep.ends_with("deep"), "{deep}");
}

#[test]
fn log_level_filters_events() {
    fn main(_: Board) {
        taskyard::init();
        log_to_stdout(LevelFilter::TRACE);
        log_in_a_job(builder(1).log_level(LevelFilter::WARN));
    }
    let stdout = scenario!(main).run().stdout;
    assert!(stdout.contains("last words") && !stdout.contains("packed"), "{stdout}");
}

#[test]
fn a_subscriber_set_before_init_gets_each_event_once() {
    fn main(_: Board) {
        log_to_stdout(LevelFilter::INFO);
        taskyard::init();
        pool(1).spawn(job((), |()| tracing::info!("packed"))).join().unwrap();
    }
    let stdout = scenario!(main).run().stdout;
    assert_eq!(stdout.matches("packed").count(), 1, "{stdout}");
}

#[test]
fn a_flood_of_events_arrives_whole_and_in_order() {
    fn main(_: Board) {
        taskyard::init();
        log_to_stdout(LevelFilter::INFO);
        let flood = job((), |()| (0..10_000).for_each(|n| tracing::info!("event {n}")));
        builder(1).stdout(Output::Discard).build().unwrap().spawn(flood).join().unwrap();
    }
    let stdout = scenario!(main).run().stdout;
    let events = stdout.split("event ").skip(1);
    assert!(
        events.map(|rest| rest.split_whitespace().next()?.parse().ok()).eq((0..10_000).map(Some))
    );
}

#[test]
fn failures_that_nobody_saw_are_logged_when_the_pool_is_dropped() {
    fn main(_: Board) {
        taskyard::init();
        log_to_stdout(LevelFilter::WARN);
        let pool = pool(1);
        let failing = |text: &str| try_job(text.to_string(), |text| Err::<(), _>(text.into()));
        pool.spawn(failing("joined")).join().unwrap_err();
        drop(pool.spawn(failing("overlooked")));
    }
    let stdout = scenario!(main).run().stdout;
    assert!(stdout.contains("overlooked") && !stdout.contains("joined"), "{stdout}");
}

#[test]
fn a_caller_may_hold_the_locks_of_stderr_and_stdout() {
    fn main(_: Board) {
        taskyard::init();
        log_to_stdout(LevelFilter::INFO);
        let pool = Pool::new().unwrap();
        let _locks = (io::stdout().lock(), io::stderr().lock());
        pool.spawn(job((), |()| eprintln!("from the job"))).join().unwrap();
        eprintln!("from the caller");
        pool.map(0..100, |_: u8| tracing::info!("packed")).for_each(Result::unwrap);
    }
    let printed = scenario!(main).run();
    assert_eq!(printed.stderr, "from the job\nfrom the caller\n");
    assert_eq!(printed.stdout.matches("packed").count(), 100);
}

#[test]
fn a_stderr_that_nobody_reads_holds_up_no_outcome() {
    let (_reader, writer) = io::pipe().unwrap();
    let unread = std::fs::File::from(std::os::fd::OwnedFd::from(writer));
    let pool = builder(1).stderr(unread).build().unwrap();
    // Dropped first, which lets the pool end.
    let _reader = _reader;
    pool.spawn(job((), |()| eprint!("{}", "x".repeat(200_000)))).join().unwrap();
    pool.spawn(job((), |()| -> () { panic!("boom") })).join().unwrap_err();
    pool.wait().unwrap();
}

#[test]
fn events_are_passed_on_before_wait_returns_or_a_crash_is_reported() {
    fn main(_: Board) {
        taskyard::init();
        let slow = || {
            std::thread::sleep(MOMENT / 10);
            io::stdout()
        };
        tracing_subscriber::fmt().with_writer(slow).init();
        let pool = pool(1);
        drop(pool.spawn(job((), |()| tracing::info!("detached"))));
        pool.wait().unwrap();
        println!("waited");
        let crash = job((), |()| {
            tracing::info!("last words");
            misdeeds::abort(())
        });
        pool.spawn(crash).join().unwrap_err();
        println!("joined");
    }
    let stdout = scenario!(main).run().stdout;
    let order =
        ["detached", "waited", "last words", "joined"].map(|text| stdout.find(text).unwrap());
    assert!(order.is_sorted(), "{stdout}");
}

#[test]
fn a_line_without_an_end_is_not_lost_to_a_later_crash() {
    fn main(_: Board) {
        taskyard::init();
        let pool = pool(1);
        let print = job((), |()| {
            print!("no newline");
            std::thread::sleep(MOMENT / 100);
        });
        pool.spawn(print).join().unwrap();
        pool.spawn(job((), misdeeds::abort)).join().unwrap_err();
    }
    assert_eq!(scenario!(main).run().stdout, "no newline");
}

#[test]
fn a_job_may_leave_a_thread_that_holds_stdout() {
    let leave = job((), |()| {
        let (locked, is_locked) = std::sync::mpsc::channel();
        std::thread::spawn(move || {
            let _lock = io::stdout().lock();
            locked.send(()).unwrap();
            misdeeds::hang(())
        });
        is_locked.recv().unwrap();
        std::process::id()
    });
    let pool = pool(1);
    assert_eq!(pool.spawn(leave).join().unwrap(), worker_pid(&pool));
}
