use super::*;
use crate::ErrorKind;
use crate::queue::{Limits, TaskRule};

pub(crate) fn a_job_comes_back_as_it_was_stored(rig: &Rig) {
    let options =
        Options { timeout: Some(HOUR), retries: Some(u32::MAX), backoff: Some(Duration::ZERO) };
    let before = rig.clock_now().unwrap();
    let odd =
        job().queue("q:{é}").tag("a'\0b").unique("").priority(i32::MIN).args(r#"{ "n": 1.0 }"#);
    let [id] = rig.add([NewJob { options, ..odd }]);
    let info = rig.reopen().job(id).unwrap().unwrap();
    assert!((before..=rig.clock_now().unwrap()).contains(&info.enqueued_at));
    let expected = JobInfo {
        id,
        queue: "q:{é}".into(),
        task: "task".into(),
        args: r#"{ "n": 1.0 }"#.into(),
        state: JobState::Ready,
        is_blocked: false,
        tag: Some("a'\0b".into()),
        unique: Some(String::new()),
        priority: i32::MIN,
        timeout: options.timeout,
        retries: options.retries,
        backoff: options.backoff,
        enqueued_at: info.enqueued_at,
        due_at: info.enqueued_at,
        started_at: None,
        ended_at: None,
        service: None,
        result: None,
        failures: 0,
        attempts: Vec::new(),
        turn: id.0,
    };
    assert_eq!(info, expected);
    assert_eq!(rig.job_get(&[JobId(0), JobId(u64::MAX), id]).unwrap(), [expected]);
}

pub(crate) fn ids_rise_and_are_never_used_again(rig: &Rig) {
    let [first, second] = rig.add([job(), job()]);
    assert!(rig.change(second, Change::Delete));
    let [third] = rig.add([job()]);
    assert!(first < second && second < third);
    assert_eq!(rig.try_add(&[]).unwrap(), []);
}

pub(crate) fn a_refused_batch_stores_nothing_and_spares_the_others(rig: &Rig) {
    rig.queue.set_limits("default", Limits { capacity: Some(3), max_args: 4 }).unwrap();
    let long = [job().unique("key"), job().args("12345")];
    let many = [job().queue("free"), job().unique("key"), job(), job()];
    let answers = rig.job_enqueue(&[&[job()], &long, &many, &[job().unique("key").args("1234")]]);
    let kinds: Vec<_> =
        answers.unwrap().into_iter().map(|it| it.err().map(|it| it.kind())).collect();
    assert_eq!(kinds, [None, Some(ErrorKind::TooLarge), Some(ErrorKind::QueueFull), None]);
    assert_eq!(rig.counts(), Counts { ready: 2, ..Counts::default() });
}

pub(crate) fn capacity_counts_the_jobs_that_wait(rig: &Rig) {
    rig.reopen().set_limits("default", Limits { capacity: Some(3), ..Limits::default() }).unwrap();
    rig.add([job().queue("free"), job().queue("free")]);
    let ids =
        rig.add([job().tag("a"), job().tag("a"), job().delay(HOUR).unique("k"), job().unique("k")]);
    assert_eq!(rig.try_add(&[job()]).unwrap_err().kind(), ErrorKind::QueueFull);
    assert_eq!(rig.add([job().unique("k")]), [ids[2]]);
    rig.claim(1);
    rig.add([job()]);
    assert_eq!(rig.try_add(&[job()]).unwrap_err().kind(), ErrorKind::QueueFull);
}

pub(crate) fn rules_place_jobs_for_every_producer(rig: &Rig) {
    static STORAGE: Storage =
        Storage { queue: Some("attribute"), priority: Some(1), ..Storage::UNSET };
    let place = |job: NewJob| {
        let info = rig.get(rig.add([NewJob { storage: &STORAGE, ..job }])[0]);
        (info.queue, info.priority)
    };
    assert_eq!(place(job()), ("attribute".into(), 1));
    let rule = TaskRule { queue: Some("rule".into()), priority: None };
    let set = |rules: &mut Rules| drop(rules.tasks.insert("task".into(), rule.clone()));
    assert_eq!(rig.reopen().store().rules_update(&set).unwrap().tasks["task"], rule);
    assert_eq!(place(job()), ("rule".into(), 1));
    assert_eq!(place(job().queue("own").priority(2)), ("own".into(), 2));
}

pub(crate) fn a_unique_key_is_held_until_its_job_is_claimed(rig: &Rig) {
    let keyed = || job().unique("k");
    let [first, same, of_task, of_queue] =
        rig.add([keyed(), keyed(), keyed().task("x"), keyed().queue("x")]);
    assert!(same == first && of_task != first && of_queue != first);

    assert_eq!(rig.run(Verdict::Released), [first]);
    assert_eq!(rig.add([keyed()]), [first]);

    let haul = rig.claim(1);
    let [second] = rig.add([keyed()]);
    assert_ne!(second, first);
    rig.record(&haul.all(success()));
    assert_eq!(rig.add([keyed()]), [second]);

    assert_eq!(rig.run(retry_in(HOUR)), [second]);
    let mut earlier = second;
    for change in [Change::Cancel, Change::Delete, Change::Cancel] {
        let [next] = rig.add([keyed()]);
        assert!(next > earlier && rig.change(next, change));
        earlier = next;
    }
}

pub(crate) fn a_delayed_job_is_never_early(rig: &Rig) {
    let now = rig.clock_now().unwrap();
    let at = |time| NewJob { start: Start::At(time), ..job() };
    let exact = now + 2 * HOUR + Duration::from_micros(1);
    let [past, in_one, in_two, never] =
        rig.add([at(now - HOUR), job().delay(HOUR), at(exact), job().delay(Duration::MAX)]);
    assert_eq!(rig.get(in_two).due_at, now + 2 * HOUR + Duration::from_millis(1));
    assert!(rig.get(in_one).due_at > now + HOUR);

    let haul = rig.claim(10);
    assert_eq!(haul.ids(), [past]);
    assert!((HOUR / 2..HOUR * 3 / 2).contains(&haul.answer.next_due.unwrap()));
    rig.advance(HOUR * 3 / 2);
    assert_eq!(rig.counts(), Counts { scheduled: 2, ready: 1, running: 1, ..Counts::default() });
    assert_eq!(rig.state(in_one), JobState::Ready);
    rig.advance(HOUR);
    assert_eq!(rig.claim(10).ids(), [in_one, in_two]);
    assert_eq!(rig.state(never), JobState::Scheduled);
}

pub(crate) fn a_large_batch_is_stored_whole(rig: &Rig) {
    let jobs: Vec<_> = (0..10_000).map(|n| job().args(n.to_string())).collect();
    let ids = rig.try_add(&jobs).unwrap();
    assert!(ids.is_sorted() && ids.len() == 10_000);
    assert_eq!((rig.counts().ready, rig.get(ids[9_999]).args), (10_000, "9999".into()));
}
