use super::*;

pub(crate) fn a_waiting_job_is_cancelled_at_once(rig: &Rig) {
    let [before, ready, after, delayed] = rig.add([job(), job(), job(), job().delay(HOUR)]);
    assert_eq!(rig.job_change(&[ready, delayed, ready, JobId(99)], Change::Cancel).unwrap(), 2);
    assert!(rig.state(ready) == JobState::Cancelled && rig.get(delayed).ended_at.is_some());
    rig.advance(2 * HOUR);
    assert_eq!(rig.run(success()), [before, after]);
    assert!(!rig.change(before, Change::Cancel));
}

pub(crate) fn a_running_job_is_cancelled_through_its_service(rig: &Rig) {
    let [killed, failed, quick, lost, next] =
        rig.add([job().tag("a"), job(), job(), job(), job().tag("a")]);
    let haul = rig.claim(9);
    assert_eq!(rig.job_change(&haul.ids(), Change::Cancel).unwrap(), 4);
    let mut orders = rig.claim(9).answer;
    orders.cancelling.sort();
    assert!(orders.cancelling == haul.ids() && orders.claimed.is_empty());
    assert_eq!(rig.exchange_with(&[], |it| it.service = ServiceId(1)).answer.cancelling, []);

    let verdicts = [(killed, Verdict::Released), (failed, retry_in(HOUR)), (quick, success())];
    rig.record(&verdicts.map(|(id, verdict)| haul.outcome(id, verdict)));
    assert_eq!(rig.claim(0).answer.cancelling, [lost]);
    rig.lose_claims();
    assert_eq!(rig.listed(Filter::new().state(JobState::Cancelled)), [killed, failed, lost]);
    assert_eq!((rig.state(quick), rig.state(next)), (JobState::Succeeded, JobState::Ready));

    assert!(rig.change(lost, Change::Retry));
    assert_eq!(rig.record(&[haul.outcome(lost, success())]), [lost]);
    rig.run(Verdict::Released);
    assert_eq!(rig.state(lost), JobState::Ready);
}

pub(crate) fn a_retry_starts_afresh_or_ends_a_wait(rig: &Rig) {
    let [id] = rig.add([job().delay(HOUR)]);
    for (failures, verdict) in [(0, retry_in(HOUR)), (1, death()), (0, success())] {
        assert!(rig.change(id, Change::Retry) && !rig.change(id, Change::Retry));
        let haul = rig.claim(1);
        assert!(haul.answer.claimed[0].failures == failures && !rig.change(id, Change::Retry));
        rig.record(&haul.all(verdict));
    }
    assert!(!rig.change(id, Change::Retry));
    assert_eq!(rig.get(id).attempts.len(), 2);
}

pub(crate) fn only_a_running_job_cannot_be_deleted(rig: &Rig) {
    for verdict in [success(), death(), retry_in(HOUR)] {
        rig.add([job()]);
        rig.run(verdict);
    }
    let [running, ..] = rig.add([job(), job(), job().delay(HOUR)]);
    rig.claim(1);
    assert_eq!(rig.job_change(&rig.listed(Filter::new()), Change::Delete).unwrap(), 5);
    assert_eq!(rig.listed(Filter::new()), [running]);
    rig.advance(2 * HOUR);
    assert_eq!(rig.counts(), Counts { running: 1, ..Counts::default() });
    assert_eq!(rig.claim(9).answer.next_due, None);
}

pub(crate) fn finished_jobs_are_pruned_by_count_and_age(rig: &Rig) {
    let [dead] = rig.add([job()]);
    rig.run(death());
    let [late, _, _, _, kept] = rig.add([job().delay(HOUR), job(), job(), job(), job()]);
    rig.run(success());
    rig.advance(2 * HOUR);
    let outcomes = rig.claim(1).all(success());
    rig.exchange_with(&outcomes, |it| it.retention = Retention { jobs: 4, ..KEEP_ALL });
    assert_eq!(rig.counts().succeeded, 4);

    let prune = |retention| while rig.job_prune(retention).unwrap() {};
    prune(Retention { jobs: 2, ..KEEP_ALL });
    assert_eq!(rig.listed(Filter::new()), [dead, late, kept]);
    prune(Retention { age: HOUR, ..KEEP_ALL });
    assert_eq!(rig.listed(Filter::new()), [dead, late]);

    let many = rig.try_add(&vec![job(); 5000]).unwrap();
    assert_eq!(rig.job_change(&many[..10], Change::Cancel).unwrap(), 10);
    while !rig.run(success()).is_empty() {}
    prune(Retention { jobs: 0, ..KEEP_ALL });
    assert_eq!(
        (rig.listed(Filter::new()), rig.counts()),
        (vec![dead], Counts { dead: 1, ..Counts::default() })
    );
}

pub(crate) fn pruning_spares_a_job_that_was_retried(rig: &Rig) {
    let ids @ [_, retried, deleted, _] = rig.add([job(), job(), job(), job()]);
    rig.job_change(&ids, Change::Cancel).unwrap();
    assert!(rig.change(retried, Change::Retry) && rig.change(deleted, Change::Delete));
    while rig.job_prune(Retention { jobs: 0, ..KEEP_ALL }).unwrap() {}
    assert_eq!(rig.counts(), Counts { ready: 1, ..Counts::default() });
    assert_eq!((rig.listed(Filter::new()), rig.run(success())), (vec![retried], vec![retried]));
}

pub(crate) fn jobs_can_be_copied_to_another_store(rig: &Rig) {
    for verdict in [success(), death(), retry_in(HOUR)] {
        rig.add([job().priority(3)]);
        rig.run(verdict);
    }
    let [second, first] = rig.add([job().tag("a"), job().tag("a")]);
    assert!(rig.change(second, Change::Cancel) && rig.change(second, Change::Retry));
    let [keyed] = rig.add([job().unique("k").queue("q").delay(HOUR)]);
    rig.queue_pause("q", true).unwrap();
    let jobs = rig.job_get(&rig.listed(Filter::new())).unwrap();

    let copy = Rig::new(rig.new_site);
    let refusal = || rig.queue.copy_to(&copy.queue).unwrap_err().to_string();
    assert!(refusal().contains("has a running service"));
    [rig, &copy].iter().for_each(|store| store.service_remove(SERVICE).unwrap());
    assert_eq!(rig.queue.copy_to(&copy.queue).unwrap(), 6);
    assert!(refusal().contains("has jobs") && copy.queue_list().unwrap()[1].is_paused);
    copy.renew(SERVICE, HOUR);
    assert_eq!(jobs.iter().map(|job| copy.get(job.id)).collect::<Vec<_>>(), jobs);
    assert_eq!(copy.counts(), rig.counts());
    assert_eq!([copy.run(success()), copy.run(success())], [[first], [second]]);
    let [same, new] = copy.add([job().unique("k").queue("q"), job()]);
    assert!(same == keyed && new > keyed);
}
