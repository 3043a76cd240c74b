//! When runs start, and when they do not.

use std::time::{Duration, SystemTime};

use taskyard::{FailureKind, JobState, Timing, task};

use crate::support::*;

pub fn each_due_time_gives_one_run_among_many_services(yard: &Yard) {
    let declared = "rate: { task: say, args: { word: a }, fixed_rate: 24h }";
    let _services = [(); 4].map(|()| yard.serve(declared));
    // Half a day from the other, so that the clock is never near one when it is moved to the other.
    let hour =
        yard.queue.now().unwrap().duration_since(SystemTime::UNIX_EPOCH).unwrap().as_secs() / 3600;
    let daily = Timing::cron(format!("0 {} * * *", (hour + 12 + 9) % 24)).zone("Asia/Tokyo");
    yard.queue.add_schedule("daily", daily, say::job("b".into())).unwrap();
    for day in 1..=15 {
        assert_eq!((yard.settle("rate"), yard.settle("daily")), (day, day - 1));
        yard.advance_to(yard.info("daily").next[0]);
        assert_eq!((yard.settle("rate"), yard.settle("daily")), (day, day));
        yard.advance_to(yard.info("rate").next[0]);
    }
}

pub fn no_run_is_early_or_off_the_grid(yard: &Yard) {
    let interval = Duration::from_millis(20);
    let timing = Timing::fixed_rate(interval).initial_delay(interval);
    yard.queue.add_schedule("quick", timing, say::job("a".into())).unwrap();
    let first = yard.info("quick").next[0];
    let service = yard.serve("");
    wait_until("it has run often", || yard.runs("quick").len() > 10);
    service.shutdown().unwrap();
    for (index, run) in yard.runs("quick")[..10].iter().enumerate() {
        assert!(run.started_at >= Some(first + interval * index as u32), "{run:?}");
    }
    let next = yard.info("quick").next[0].duration_since(first).unwrap();
    assert_eq!(next.as_nanos() % interval.as_nanos(), 0);
}

pub fn a_delay_counts_from_the_end_of_a_run(yard: &Yard) {
    let _service = yard.serve("");
    yard.queue
        .add_schedule("slow", Timing::fixed_delay(HOUR), hold::job(yard.path("gate")))
        .unwrap();
    yard.await_running("slow", 1);
    yard.advance(5 * HOUR);
    assert_eq!(yard.info("slow").next, []);
    yard.open_gate();
    assert_eq!(yard.settle("slow"), 1);
    let info = yard.info("slow");
    assert_eq!(info.next, [info.last.unwrap().ended_at + HOUR + Duration::from_millis(1)]);
    yard.advance(HOUR);
    assert_eq!(yard.settle("slow"), 2);
}

pub fn a_slow_run_builds_no_backlog(yard: &Yard) {
    let _services = [yard.serve(""), yard.serve("")];
    for (name, catch_up) in [("once", true), ("never", false)] {
        let timing = Timing::fixed_rate(HOUR).catch_up(catch_up);
        yard.queue.add_schedule(name, timing, hold::job(yard.path("gate")).queue(name)).unwrap();
        yard.await_running(name, 1);
    }
    for _ in 0..3 {
        yard.advance(HOUR);
        yard.await_round();
    }
    assert_eq!((yard.runs("once").len(), yard.runs("never").len()), (1, 1));
    yard.open_gate();
    assert_eq!((yard.settle("once"), yard.settle("never")), (2, 1));
}

pub fn runs_overlap_if_asked_to(yard: &Yard) {
    let _service = yard.serve("");
    let timing = Timing::fixed_rate(HOUR).overlap(true);
    yard.queue.add_schedule("both", timing, hold::job(yard.path("gate")).queue("own")).unwrap();
    yard.await_running("both", 1);
    yard.advance(HOUR);
    yard.await_running("both", 2);
    yard.queue.pause("own").unwrap();
    for _ in 0..3 {
        yard.advance(HOUR);
        yard.await_round();
    }
    assert_eq!(yard.runs("both").len(), 3, "only one run waits");
    yard.open_gate();
}

#[task]
fn go_wrong(how: String) -> Result<(), String> {
    match &*how {
        "panic" => panic!("on purpose"),
        "crash" => std::process::exit(3),
        "hang" => loop {
            std::thread::park();
        },
        _ => Err(how),
    }
}

pub fn failures_are_not_retried_and_stop_nothing(yard: &Yard) {
    let ways = [
        ("error", FailureKind::Error),
        ("panic", FailureKind::Panic),
        ("crash", FailureKind::Crash),
        ("hang", FailureKind::Timeout),
    ];
    for (how, _) in ways {
        let limit = if how == "hang" { Duration::from_millis(20) } else { HOUR };
        let job = go_wrong::job(how.into()).timeout(limit);
        yard.queue.add_schedule(how, Timing::fixed_delay(HOUR), job).unwrap();
    }
    let retried = go_wrong::job("error".into()).retries(2).backoff(Duration::ZERO);
    yard.queue.add_schedule("retried", Timing::fixed_rate(HOUR), retried).unwrap();
    let _service = yard.serve("");
    for round in 1..=2 {
        for (how, kind) in ways {
            assert_eq!(yard.settle(how), round);
            let last = yard.info(how).last.unwrap();
            let attempts = yard.queue.job(last.job).unwrap().unwrap().attempts;
            assert_eq!((last.state, attempts.len(), attempts[0].kind), (JobState::Dead, 1, kind));
        }
        assert_eq!(yard.settle("retried"), round);
        assert_eq!(yard.runs("retried")[round - 1].failures, 3);
        yard.advance(HOUR);
    }
}

pub fn a_backlog_of_other_jobs_delays_no_run(yard: &Yard) {
    yard.queue.enqueue_all((0..50).map(|_| hold::job(yard.path("gate")))).unwrap();
    let _service = yard.serve("tick: { task: say, args: { word: a }, fixed_rate: 1h }");
    assert_eq!(yard.settle("tick"), 1);
    yard.advance(HOUR);
    assert_eq!((yard.settle("tick"), yard.queue.counts().unwrap().succeeded), (2, 2));
    yard.open_gate();
}

pub fn a_full_queue_only_postpones_a_run(yard: &Yard) {
    yard.queue.pause("scheduled").unwrap();
    for name in ["a", "b"] {
        yard.queue.add_schedule(name, Timing::fixed_rate(HOUR), say::job(name.into())).unwrap();
    }
    let _service =
        yard.configure("queues: { scheduled: { capacity: 1 } }").unwrap().start().unwrap();
    assert_eq!(yard.queue.counts().unwrap().ready, 1);
    yard.queue.resume("scheduled").unwrap();
    assert_eq!((yard.settle("a"), yard.settle("b")), (1, 1));
}
