//! The calls on `Queue`.

use taskyard::{ErrorKind, Job, JobState, Queue, Timing};

use crate::support::*;

fn add_hourly(yard: &Yard, word: &str) {
    yard.queue.add_schedule("tick", Timing::fixed_rate(HOUR), say::job(word.into())).unwrap();
}

pub fn a_schedule_is_listed_with_its_last_outcome_and_next_times(yard: &Yard) {
    add_hourly(yard, "a");
    let new = yard.info("tick");
    assert_eq!((&*new.task, &*new.args, &*new.queue), ("say", r#"{"word":"a"}"#, "scheduled"));
    assert!(!new.is_declared && !new.is_served && !new.is_paused && new.last.is_none());

    let _service = yard.configure("keep: { jobs: 0 }").unwrap().start().unwrap();
    yard.settle("tick");
    wait_until("the run is pruned", || yard.runs("tick").is_empty());
    let all = yard.queue.schedules().unwrap();
    let names: Vec<_> =
        all.iter().map(|info| (&*info.name, info.is_declared, info.is_served)).collect();
    assert_eq!(names, [("nightly", true, true), ("sweep", true, true), ("tick", false, true)]);
    assert_eq!(all[2].next, [1, 2, 3, 4, 5].map(|hours| new.next[0] + hours * HOUR));
    let last = all[2].last.unwrap();
    assert_eq!(last.state, JobState::Succeeded);
    assert!([new.next[0], last.started_at.unwrap(), last.ended_at].is_sorted());
}

pub fn a_pause_outlasts_restarts_and_is_not_made_up_for(yard: &Yard) {
    let declared =
        |word| format!("tick: {{ task: say, args: {{ word: {word} }}, fixed_rate: 1h }}");
    let service = yard.serve(&declared("old"));
    assert_eq!(yard.settle("tick"), 1);
    let due = yard.info("tick").next[0];
    yard.queue.pause_schedule("tick").unwrap();
    yard.advance(HOUR);
    yard.await_round();
    drop(service);
    let _service = yard.serve(&declared("new"));
    assert!(yard.info("tick").is_paused && yard.info("tick").next.is_empty());

    yard.queue.resume_schedule("tick").unwrap();
    assert_eq!((yard.settle("tick"), yard.info("tick").next[0]), (1, due + HOUR));
    yard.advance(HOUR);
    assert_eq!(yard.settle("tick"), 2);
}

pub fn a_schedule_that_never_rests_can_be_changed_from_elsewhere(yard: &Yard) {
    let _service = yard.serve("busy: { task: say, args: { word: a }, fixed_rate: 1ms }");
    let elsewhere = Queue::open(&yard.url).unwrap();
    for _ in 0..5 {
        let before = yard.runs("busy").len();
        wait_until("it is firing", || yard.runs("busy").len() > before + 2);
        elsewhere.pause_schedule("busy").unwrap();
        let runs = yard.settle("busy");
        yard.await_round();
        assert_eq!(yard.runs("busy").len(), runs);
        elsewhere.resume_schedule("busy").unwrap();
    }
}

pub fn a_run_by_hand_takes_its_turn(yard: &Yard) {
    let _service = yard.serve("");
    yard.queue
        .add_schedule("slow", Timing::fixed_rate(HOUR), hold::job(yard.path("gate")))
        .unwrap();
    yard.await_running("slow", 1);
    let next = yard.info("slow").next;
    let run = yard.queue.run_schedule("slow").unwrap();
    assert_eq!(yard.queue.run_schedule("slow").unwrap(), run);
    assert!(yard.queue.job(run).unwrap().unwrap().is_blocked);
    yard.open_gate();
    assert_eq!((yard.settle("slow"), yard.info("slow").next), (2, next));

    yard.queue.pause_schedule("slow").unwrap();
    yard.queue.run_schedule("slow").unwrap();
    assert_eq!(yard.settle("slow"), 3);
}

pub fn a_schedule_can_be_changed_and_removed(yard: &Yard) {
    let _service = yard.serve("");
    add_hourly(yard, "old");
    assert_eq!(yard.settle("tick"), 1);
    add_hourly(yard, "new");
    assert_eq!(yard.settle("tick"), 1);
    yard.advance(HOUR);
    assert_eq!((yard.settle("tick"), &*yard.last_result::<String>("tick")), (2, "new"));

    assert!(yard.queue.remove_schedule("tick").unwrap());
    assert!(!yard.queue.remove_schedule("tick").unwrap());
    yard.advance(HOUR);
    yard.await_round();
    assert_eq!((yard.runs("tick").len(), yard.queue.schedule("tick").unwrap()), (2, None));
    add_hourly(yard, "again");
    assert_eq!(yard.settle("tick"), 3);
}

pub fn what_cannot_be_done_is_refused(yard: &Yard) {
    let (queue, _service) = (&yard.queue, yard.serve(""));
    let (hourly, job) = (|| Timing::fixed_rate(HOUR), || Job::raw("other", "{}"));
    let huge = Job::raw("other", format!("\"{}\"", "a".repeat(1 << 20)));
    for (outcome, cause) in [
        (queue.add_schedule("odd", Timing::cron("0 0 30 2 *"), job()), "`odd`: `0 0 30 2 *` never"),
        (queue.add_schedule("odd", hourly().zone("UTC"), job()), "only with `cron`"),
        (queue.add_schedule("odd", hourly(), job().delay(HOUR)), "`delay`"),
        (queue.add_schedule("odd", hourly(), job().unique("key")), "`unique`"),
        (queue.add_schedule("odd", hourly(), huge), "1.0 MiB"),
        (queue.add_schedule("", hourly(), job()), "cannot be empty"),
        (queue.add_schedule("sweep", hourly(), job()), "declares it"),
        (queue.remove_schedule("sweep").map(drop), "declares it"),
    ] {
        let error = outcome.unwrap_err();
        assert!(error.kind() == ErrorKind::Config && error.to_string().contains(cause), "{error}");
    }
    let run = queue.run_schedule("odd").map(drop);
    for outcome in [queue.pause_schedule("odd"), queue.resume_schedule("odd"), run] {
        assert_eq!(outcome.unwrap_err().kind(), ErrorKind::NotFound);
    }
}

pub fn each_call_has_an_async_form(yard: &Yard) {
    let queue = &yard.queue;
    tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async {
        let job = say::job("a".into());
        queue.add_schedule_async("tick", Timing::fixed_rate(HOUR), job).await.unwrap();
        queue.pause_schedule_async("tick").await.unwrap();
        assert!(queue.schedules_async().await.unwrap()[0].is_paused);
        queue.resume_schedule_async("tick").await.unwrap();
        let run = queue.run_schedule_async("tick").await.unwrap();
        let info = queue.schedule_async("tick").await.unwrap().unwrap();
        assert_eq!((info.is_paused, info.current), (false, Some(run)));
        assert!(queue.remove_schedule_async("tick").await.unwrap());
    });
}
