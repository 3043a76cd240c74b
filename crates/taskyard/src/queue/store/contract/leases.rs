use super::*;

pub(crate) fn only_a_service_with_a_lease_claims(rig: &Rig) {
    let [id] = rig.add([job()]);
    assert_eq!(rig.exchange_with(&[], |it| (it.service, it.limit) = (ServiceId(1), 1)).ids(), []);
    assert_eq!(rig.renew(SERVICE, Duration::ZERO), Renewal::InTime);
    assert!(rig.claim(1).ids().is_empty() && rig.service_list().unwrap()[0].is_expired);

    let profile = Profile {
        is_scheduling: true,
        host: "h".into(),
        pid: 7,
        queues: [("q".into(), 2)].into(),
        tasks: vec!["t".into()],
    };
    assert_eq!(rig.service_renew(SERVICE, &profile, HOUR).unwrap(), Renewal::Late);
    rig.advance(9 * HOUR);
    assert_eq!((rig.claim(1).ids(), rig.service_reap().unwrap()), (vec![id], 0));
    let [ServiceInfo { id, host, pid, queues, tasks, is_scheduling, is_expired, running, .. }] =
        rig.service_list().unwrap().try_into().unwrap();
    assert_eq!((id, is_expired, running), (SERVICE, false, 1));
    assert_eq!(Profile { host, pid, queues, tasks, is_scheduling }, profile);
}

pub(crate) fn the_jobs_of_a_reaped_service_are_lost_at_no_cost(rig: &Rig) {
    let [done, lost, _blocked, kept] = rig.add([job(), job().tag("a"), job().tag("a"), job()]);
    let haul = rig.claim(2);
    rig.record(&[haul.outcome(done, success())]);
    rig.renew(ServiceId(1), HOUR);
    assert_eq!(
        rig.exchange_with(&[], |it| (it.service, it.limit) = (ServiceId(1), 9)).ids(),
        [kept]
    );
    for losses in 1..=2 {
        assert_eq!(rig.lose_claims(), 1);
        let [again] = rig.claim(9).answer.claimed.try_into().unwrap();
        assert_eq!(
            (again.id, again.failures, again.losses, again.was_alone),
            (lost, 0, losses, false)
        );
    }
    assert_eq!(rig.get(kept).service, Some(ServiceId(1)));
}

pub(crate) fn a_late_outcome_counts_unless_the_job_was_claimed_again(rig: &Rig) {
    let [taken, left, next] = rig.add([job().tag("a").priority(1), job(), job().tag("a")]);
    let old = rig.claim(2);
    rig.lose_claims();
    let new = rig.claim(1);
    assert_eq!(new.ids(), [taken]);
    assert_eq!(rig.record(&old.all(success())), [taken]);
    assert_eq!([taken, left].map(|id| rig.state(id)), [JobState::Running, JobState::Succeeded]);
    assert_eq!(rig.claim(9).ids(), []);
    rig.record(&new.all(success()));
    assert_eq!(rig.claim(9).ids(), [next]);
}

pub(crate) fn a_job_lost_while_alone_says_so(rig: &Rig) {
    let [id] = rig.add([job()]);
    let claim = |losses, was_alone| {
        let haul = rig.claim(1);
        let job = &haul.answer.claimed[0];
        assert_eq!((job.losses, job.was_alone), (losses, was_alone));
        haul
    };
    let haul = claim(0, false);
    assert_eq!(rig.record(&haul.all(Verdict::Alone)), []);
    assert_eq!(rig.state(id), JobState::Running);
    rig.lose_claims();
    assert_eq!(rig.record(&haul.all(Verdict::Alone)), [id]);

    let charge = FailedAttempt { is_loss: true, ..attempt(Some(Duration::ZERO)) };
    rig.record(&claim(1, true).all(Verdict::Failed(Box::new(charge))));
    let haul = claim(1, false);
    let outcomes = [haul.outcome(id, Verdict::Alone), haul.outcome(id, retry_in(Duration::ZERO))];
    assert_eq!(rig.record(&outcomes), []);
    claim(0, false);
}

pub(crate) fn a_removed_service_releases_its_jobs(rig: &Rig) {
    rig.add([job()]);
    rig.claim(1);
    rig.service_remove(SERVICE).unwrap();
    assert_eq!(rig.service_list().unwrap(), []);
    assert_eq!(rig.renew(SERVICE, HOUR), Renewal::Fresh);
    assert_eq!(rig.claim(1).answer.claimed[0].losses, 0);
}
