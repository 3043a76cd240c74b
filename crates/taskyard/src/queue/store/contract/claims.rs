use super::*;

pub(crate) fn jobs_go_by_priority_and_then_in_order(rig: &Rig) {
    let [a, low, b, c] = rig.add([job(), job().priority(-1), job().task("other"), job()]);
    let [high] = rig.add([job().task("other").priority(i32::MAX)]);
    let [d, e] = rig.add([job(), job()]);
    assert_eq!(rig.claim(3).ids(), [high, a, b]);
    assert_eq!(rig.claim(2).ids(), [c, d]);
    assert_eq!(rig.claim(9).ids(), [e, low]);
}

pub(crate) fn unknown_tasks_and_other_queues_are_not_in_the_way(rig: &Rig) {
    rig.try_add(&vec![job().task("unknown").priority(1); 5000]).unwrap();
    let [_, _, _, known] =
        rig.add([job().queue("q"), job().task("unknown").tag("a"), job().tag("a"), job().tag("b")]);
    let haul = rig.claim(5);
    assert_eq!(haul.ids(), [known]);
    assert!(!haul.answer.has_more);
    assert_eq!(rig.tasks[haul.answer.claimed[0].task], "task");
}

pub(crate) fn a_claim_stops_at_its_limits(rig: &Rig) {
    let ids = rig.add([(); 5].map(|()| job().args("1234567890")));
    let by_bytes = |bytes| rig.exchange_with(&[], |it| (it.limit, it.byte_limit) = (9, bytes));
    for (haul, claimed) in [
        (rig.claim(0), &ids[..0]),
        (rig.claim(1), &ids[..1]),
        (by_bytes(1), &ids[1..2]),
        (by_bytes(11), &ids[2..4]),
    ] {
        assert_eq!((&haul.ids()[..], haul.answer.has_more), (claimed, true));
    }
    assert!(!rig.claim(9).answer.has_more);
}

pub(crate) fn outcomes_are_recorded_once(rig: &Rig) {
    let [first, second, third] = rig.add([job(), job(), job()]);
    let haul = rig.claim(2);
    let running = rig.get(first);
    assert_eq!((running.state, running.service), (JobState::Running, Some(SERVICE)));

    let verdict = Verdict::Succeeded { result: "[1]".into(), took: Duration::from_millis(5) };
    let outcomes = [haul.outcome(second, retry_in(Duration::ZERO)), haul.outcome(first, verdict)];
    let forged = Outcome { token: Token(1), ..outcomes[1].clone() };
    assert_eq!(rig.record(&[forged, haul.outcome(JobId(99), success())]).len(), 2);
    assert_eq!(rig.record(&outcomes), []);
    assert_eq!(rig.record(&outcomes).len(), 2);

    let done = rig.get(first);
    assert_eq!(
        (done.state, done.service, done.result),
        (JobState::Succeeded, None, Some("[1]".into()))
    );
    assert_eq!(done.started_at.unwrap() + Duration::from_millis(5), done.ended_at.unwrap());
    assert_eq!(rig.get(second).failures, 1);
    assert_eq!(rig.run(success()).len(), 2);
    assert_eq!(rig.get(third).result.as_deref(), Some("null"));
}

pub(crate) fn a_failure_is_kept_and_retried_or_dead(rig: &Rig) {
    let options = Options { retries: Some(1), ..Options::UNSET };
    let [id] = rig.add([NewJob { options, ..job() }]);
    rig.run(retry_in(HOUR));
    assert_eq!(rig.counts(), Counts { scheduled: 1, retrying: 1, ..Counts::default() });
    assert_eq!(rig.claim(1).ids(), []);

    rig.advance(2 * HOUR);
    let haul = rig.claim(1);
    let claimed = &haul.answer.claimed[0];
    assert_eq!((claimed.failures, claimed.options.retries), (1, Some(1)));
    assert!((HOUR / 2..HOUR * 3 / 2).contains(&claimed.waited));
    let last = FailedAttempt { kind: FailureKind::OutOfMemory, ..attempt(None) };
    rig.record(&haul.all(Verdict::Failed(Box::new(last))));

    let dead = rig.get(id);
    assert_eq!((dead.state, dead.failures, dead.result), (JobState::Dead, 2, None));
    let [one, two] = &dead.attempts[..] else { panic!("{:?}", dead.attempts) };
    assert_eq!((one.kind, two.kind), (FailureKind::Panic, FailureKind::OutOfMemory));
    assert_eq!((&*one.cause, &*one.stderr, one.took.as_millis()), ("it broke", "last words", 7));
    assert_eq!(Some(two.ended_at), dead.ended_at);
}

pub(crate) fn a_released_job_has_cost_nothing(rig: &Rig) {
    let [id] = rig.add([job()]);
    let haul = rig.claim(1);
    let again = rig.exchange_with(&haul.all(Verdict::Released), |it| it.limit = 1);
    let claimed = &again.answer.claimed[0];
    assert_eq!((claimed.id, claimed.failures, claimed.losses), (id, 0, 0));
    assert_eq!(rig.record(&haul.all(success())), [id]);
}

pub(crate) fn a_repeated_exchange_leaves_no_job_behind(rig: &Rig) {
    let [first, second, third] = rig.add([job(), job(), job()]);
    let outcomes = rig.claim(1).all(success());
    let unheard = rig.exchange_with(&outcomes, |it| it.limit = 2);
    let repeat = rig.exchange_with(&outcomes, |it| {
        (it.limit, it.token, it.is_repeat) = (1, unheard.token, true)
    });
    assert_eq!((repeat.ids().len(), repeat.answer.claimed[0].losses), (1, 0));
    assert_eq!(rig.counts(), Counts { ready: 1, running: 1, succeeded: 1, ..Counts::default() });
    assert_eq!(rig.record(&repeat.all(success())), []);
    rig.run(success());
    assert_eq!(rig.listed(Filter::new().state(JobState::Succeeded)), [first, second, third]);
}

pub(crate) fn payloads_and_large_ids_pass_unchanged(rig: &Rig) {
    let [seed] = rig.add([job().queue("seed")]);
    let large = JobId(100_000_000_000_001);
    rig.job_import(&[JobInfo { id: large, turn: large.0, ..rig.get(seed) }]).unwrap();

    let text = r#"{"n":18446744073709551615, "a":[],"o":{},"f":1.10,"s":"\u00e9é\/"}"#;
    let [id] = rig.add([job().args(text).tag("a").delay(HOUR)]);
    assert!(id > large);
    for verdict in [retry_in(HOUR), death()] {
        rig.advance(2 * HOUR);
        let haul = rig.claim(1);
        assert_eq!((haul.ids(), &*haul.answer.claimed[0].args), (vec![id], text));
        rig.record(&haul.all(verdict));
    }
    assert!(rig.change(id, Change::Retry));
    rig.run(Verdict::Succeeded { result: text.into(), took: HOUR });
    let done = rig.get(id);
    assert_eq!((&*done.args, done.result.as_deref()), (text, Some(text)));
}

pub(crate) fn a_paused_queue_gives_nothing(rig: &Rig) {
    let [_, second] = rig.add([job(), job()]);
    let outcomes = rig.claim(1).all(success());
    rig.queue_pause("default", true).unwrap();
    let paused = rig.exchange_with(&outcomes, |it| it.limit = 1).answer;
    assert!(
        paused.is_paused
            && paused.claimed.is_empty()
            && paused.refused.is_empty()
            && !paused.has_more
    );
    rig.queue_pause("default", false).unwrap();
    assert_eq!(rig.claim(1).ids(), [second]);
}
