use super::*;
use crate::queue::Limits;

pub(crate) fn queues_tell_their_counts_and_oldest_job(rig: &Rig) {
    assert_eq!(rig.queue_list().unwrap(), []);
    rig.add([job().priority(-1), job().delay(9 * HOUR)]);
    rig.advance(HOUR);
    rig.add([job().priority(1), job().task("other")]);
    rig.queue_pause("a", true).unwrap();
    let limits = Limits { capacity: Some(1), max_args: 9 };
    rig.queue.set_limits("a", limits).unwrap();

    let [paused, default] = rig.queue_list().unwrap().try_into().unwrap();
    assert_eq!(
        paused,
        QueueInfo { name: "a".into(), is_paused: true, limits, ..QueueInfo::default() }
    );
    assert_eq!(default.tasks["task"], Counts { ready: 2, scheduled: 1, ..Counts::default() });
    assert_eq!((default.tasks.len(), default.tasks["other"].ready), (2, 1));
    assert!((HOUR..2 * HOUR).contains(&default.oldest_ready.unwrap()));
    rig.claim(9);
    assert_eq!(rig.queue_list().unwrap()[1].oldest_ready, None);
}

pub(crate) fn history_counts_outcomes_by_the_minute(rig: &Rig) {
    rig.add([job()]);
    rig.run(success());
    rig.advance(HOUR);
    let ids = rig.add([job(), job(), job(), job()]);
    let haul = rig.claim(4);
    let verdicts = [success(), retry_in(HOUR), death(), Verdict::Released];
    rig.record(
        &ids.into_iter().zip(verdicts).map(|(id, it)| haul.outcome(id, it)).collect::<Vec<_>>(),
    );

    let history = rig.queue_history(2 * HOUR).unwrap();
    let facts: Vec<_> =
        history.iter().map(|it| (&*it.queue, it.succeeded, it.failed, it.dead)).collect();
    assert_eq!(facts, [("default", 1, 0, 0), ("default", 1, 2, 1)]);
    assert_eq!(millis_of(history[0].start) % 60_000, 0);
    assert_eq!(rig.queue_history(HOUR / 2).unwrap(), history[1..]);
    rig.advance(2 * HISTORY_KEPT);
    while rig.job_prune(KEEP_ALL).unwrap() {}
    assert_eq!(rig.queue_history(Duration::MAX).unwrap(), []);
}

pub(crate) fn listings_filter_and_page(rig: &Rig) {
    let [dead] = rig.add([job()]);
    rig.run(death());
    let ready = rig.try_add(&vec![job(); 100]).unwrap();
    let [tagged, blocked, other] = rig.add([
        job().tag("a").args(r#""50%_'""#),
        job().tag("a"),
        job().task("other").queue("q"),
    ]);
    for (filter, expected) in [
        (Filter::new().state(JobState::Dead), &[dead][..]),
        (Filter::new().state(JobState::Scheduled), &[blocked]),
        (Filter::new().state(JobState::Ready).tag("a"), &[tagged]),
        (Filter::new().queue("q"), &[other]),
        (Filter::new().task("other"), &[other]),
        (Filter::new().task("other").queue("default"), &[]),
        (Filter::new().text("%_'"), &[tagged]),
        (Filter::new().text("broke").task("task"), &[dead]),
    ] {
        assert_eq!(rig.listed(filter.clone()), expected, "{filter:?}");
    }

    let rising = [&ready[..], &[tagged, other]].concat();
    let falling: Vec<_> = rising.iter().rev().copied().collect();
    let filter = Filter::new().state(JobState::Ready);
    for (filter, expected) in [(filter.clone(), falling), (filter.oldest_first(), rising)] {
        let (mut seen, mut from) = (Vec::new(), Some(None));
        while let Some(after) = from {
            let page = rig.job_list(&filter, after, 7).unwrap();
            assert!(page.jobs.len() <= 7);
            seen.extend(page.jobs.iter().map(|job| job.id));
            from = page.next.map(Some);
        }
        assert_eq!(seen, expected);
    }
}

pub(crate) fn listings_are_brief(rig: &Rig) {
    let long = "é".repeat(3 * Page::BRIEF);
    rig.add([job().args(format!("{long}needle"))]);
    rig.run(retry_in(Duration::ZERO));
    rig.run(Verdict::Failed(Box::new(FailedAttempt {
        cause: long.clone(),
        ..attempt(Some(Duration::ZERO))
    })));
    rig.run(Verdict::Succeeded { result: long, took: HOUR });
    let [job] =
        rig.job_list(&Filter::new().text("needle"), None, 9).unwrap().jobs.try_into().unwrap();
    let ([attempt], brief) = (job.attempts.try_into().unwrap(), "é".repeat(Page::BRIEF));
    assert!([job.args, job.result.unwrap(), attempt.cause].iter().all(|text| *text == brief));
    assert_eq!((job.failures, &*attempt.stderr), (2, ""));
}
