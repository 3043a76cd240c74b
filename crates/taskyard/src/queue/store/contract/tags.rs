use super::*;

pub(crate) fn only_the_first_job_of_a_tag_is_ready(rig: &Rig) {
    let [a1, b1, a2, elsewhere] = rig.add([
        job().tag("a"),
        job().tag("b"),
        job().tag("a").priority(9),
        job().tag("a").queue("q"),
    ]);
    let [a3] = rig.add([job().tag("a").task("other")]);
    assert_eq!(rig.counts(), Counts { ready: 3, scheduled: 2, blocked: 2, ..Counts::default() });
    assert!(rig.get(a2).is_blocked && rig.state(elsewhere) == JobState::Ready);

    let haul = rig.claim(9);
    assert!(haul.ids() == [a1, b1] && haul.answer.claimed[0].is_tagged);
    assert_eq!(rig.claim(9).ids(), []);
    let next = rig.exchange_with(&haul.all(success()), |it| it.limit = 9);
    assert_eq!(next.ids(), [a2]);
    rig.record(&next.all(death()));
    assert_eq!(rig.run(success()), [a3]);
    let [a4] = rig.add([job().tag("a")]);
    assert_eq!(rig.run(success()), [a4]);
}

pub(crate) fn a_delayed_or_retrying_job_holds_its_tag(rig: &Rig) {
    let tagged = || job().tag("a");
    let [first, second, third] =
        rig.add([tagged().delay(HOUR), tagged().delay(9 * HOUR), tagged()]);
    for (verdict, job) in [(retry_in(HOUR), first), (success(), first)] {
        assert_eq!(rig.claim(9).ids(), []);
        rig.advance(2 * HOUR);
        assert_eq!(rig.run(Verdict::Released), [job]);
        assert_eq!(rig.run(verdict), [job]);
    }
    assert_eq!(rig.claim(9).ids(), []);
    rig.advance(6 * HOUR);
    assert_eq!([rig.run(success()), rig.run(success())], [[second], [third]]);
}

pub(crate) fn a_job_can_leave_any_place_in_its_line(rig: &Rig) {
    for change in [Change::Cancel, Change::Delete] {
        let [first, second, third, fourth, fifth] = rig.add([(); 5].map(|()| job().tag("a")));
        assert_eq!(rig.job_change(&[third, fifth, first], change).unwrap(), 3);
        let [sixth] = rig.add([job().tag("a")]);
        assert_eq!([(); 3].map(|()| rig.run(success())), [[second], [fourth], [sixth]]);
    }
}

pub(crate) fn a_job_retried_by_hand_joins_the_end(rig: &Rig) {
    let [first, second] = rig.add([job().tag("a"), job().tag("a")]);
    rig.run(death());
    assert!(rig.change(first, Change::Retry));
    let [third] = rig.add([job().tag("a")]);
    assert!([second, first, third].map(|id| rig.get(id).turn).is_sorted_by(|a, b| a < b));
    assert_eq!([(); 3].map(|()| rig.run(success())), [[second], [first], [third]]);
}

pub(crate) fn held_tags_are_listed_with_their_holders(rig: &Rig) {
    let ids = rig.add(["free", "two", "three", "two", "three", "three"].map(|tag| job().tag(tag)));
    let [other, _] = rig.add([job().tag("two").queue("q"), job().tag("two").queue("q")]);
    let held = |queue: &str, tag: &str, holder, waiting| HeldTag {
        queue: queue.into(),
        tag: tag.into(),
        holder,
        waiting,
    };
    let in_default = [held("default", "three", ids[2], 2), held("default", "two", ids[1], 1)];
    assert_eq!(rig.tag_list_held(Some("default"), 9).unwrap(), in_default);
    assert_eq!(rig.tag_list_held(None, 1).unwrap(), in_default[..1]);
    rig.run(success());
    assert_eq!(
        rig.tag_list_held(Some("default"), 9).unwrap(),
        [held("default", "three", ids[4], 1)]
    );
    assert_eq!(rig.tag_list_held(Some("q"), 9).unwrap(), [held("q", "two", other, 1)]);
}
