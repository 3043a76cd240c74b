use std::iter;

use jiff::tz::TimeZoneDatabase;
use jiff::{Timestamp, ToSpan};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use super::*;

const DAY: i64 = 24 * 3600 * 1000;

fn due_times(cron: &str, zone: &str, from: i64) -> impl Iterator<Item = i64> + use<> {
    let calendar = Calendar::new(cron, Some(zone)).unwrap();
    iter::successors(calendar.after(from), move |&time| calendar.after(time))
}

#[track_caller]
fn assert_due(cron: &str, zone: &str, from: &str, expected: &[&str]) {
    let millis = |text: &str| text.parse::<Timestamp>().unwrap().as_millisecond();
    let show = |time| Timestamp::from_millisecond(time).unwrap();
    let found: Vec<_> =
        due_times(cron, zone, millis(from)).take(expected.len()).map(show).collect();
    let expected: Vec<_> = expected.iter().map(|text| show(millis(text))).collect();
    assert_eq!(found, expected, "{cron}");
}

#[test]
fn a_daily_time_keeps_its_local_hour() {
    let expected = ["2027-10-30T08:00Z", "2027-10-31T09:00Z"];
    assert_due("0 10 * * *", "Europe/Berlin", "2027-10-30T00:00Z", &expected);
}

#[test]
fn a_time_that_is_skipped_or_repeated_is_due_once() {
    let spring = ["2027-03-28T03:00+02:00", "2027-03-29T02:30+02:00"];
    assert_due("30 2 * * *", "Europe/Berlin", "2027-03-27T12:00Z", &spring);
    assert_due(
        "0,30 2,3 * * *",
        "Europe/Berlin",
        "2027-03-27T12:00Z",
        &["2027-03-28T03:00+02:00", "2027-03-28T03:30+02:00"],
    );
    let autumn = ["2027-10-31T02:30+02:00", "2027-11-01T02:30+01:00"];
    assert_due("30 2 * * *", "Europe/Berlin", "2027-10-30T12:00Z", &autumn);
    assert_due("30 2 * * *", "Europe/Berlin", "2027-10-31T02:10+01:00", &autumn[1..]);
}

#[test]
fn an_hourly_time_is_due_in_both_equal_hours() {
    let expected = ["2027-10-31T02:30+02:00", "2027-10-31T02:30+01:00", "2027-10-31T03:30+01:00"];
    assert_due("30 * * * *", "Europe/Berlin", "2027-10-31T02:00+02:00", &expected);
}

#[test]
fn days_are_read_as_in_crontab() {
    for sunday in ["0 0 * * 0", "0 0 * * 7", "0 0 * * SUN", "0 0 0 ? * sun", "@weekly"] {
        assert_due(sunday, "UTC", "2027-01-01T00:00Z", &["2027-01-03T00:00Z", "2027-01-10T00:00Z"]);
    }
    let either = ["2027-01-08T00:00Z", "2027-01-13T00:00Z", "2027-01-15T00:00Z"];
    assert_due("0 0 13 * 5", "UTC", "2027-01-02T00:00Z", &either);
    let odd_fridays = ["2027-01-15T00:00Z", "2027-01-29T00:00Z"];
    assert_due("0 0 */2 * 5", "UTC", "2027-01-02T00:00Z", &odd_fridays);
    assert_due("0 0 29 2 *", "UTC", "2027-01-02T00:00Z", &["2028-02-29T00:00Z"]);
    assert_due("0 0 L * *", "UTC", "2027-02-02T00:00Z", &["2027-02-28T00:00Z"]);
    assert_due("0 0 * * FRI#2", "UTC", "2027-01-01T00:00Z", &["2027-01-08T00:00Z"]);
}

#[test]
fn a_sixth_field_is_the_second() {
    let expected = ["2027-01-01T00:00:20Z", "2027-01-01T00:00:40Z"];
    assert_due("*/20 * * * * *", "UTC", "2027-01-01T00:00:00Z", &expected);
    assert_due(" 0/20\t* * * * * ", "utc", "2027-01-01T00:00:19.999Z", &expected);
}

#[test]
fn what_is_wrong_is_named() {
    let second = Some(Duration::from_secs(1));
    let none = Keys::default();
    let cron = |cron| Keys { cron: Some(cron), ..none };
    let cases = [
        (none, None, "exactly one"),
        (Keys { fixed_rate: second, ..cron("@daily") }, None, "exactly one"),
        (Keys { fixed_rate: Some(Duration::from_micros(999)), ..none }, Some("fixed_rate"), "1ms"),
        (Keys { fixed_delay: Some(Duration::MAX), ..none }, Some("fixed_delay"), "100years"),
        (Keys { initial_delay: Some(Duration::MAX), ..none }, Some("initial_delay"), "at most"),
        (Keys { fixed_delay: second, overlap: true, ..none }, Some("overlap"), "use `fixed_rate`"),
        (Keys { fixed_rate: second, zone: Some("UTC"), ..none }, Some("zone"), "only with `cron`"),
        (Keys { zone: Some("Berlin"), ..cron("@daily") }, Some("zone"), "no time zone"),
        (Keys { zone: Some("Etc/Unknown"), ..cron("@daily") }, Some("zone"), "no time zone"),
        (cron("0 0 30 2 *"), Some("cron"), "never fires"),
        (cron("0 0 31 4,6 *"), Some("cron"), "never fires"),
        (cron(""), Some("cron"), "five fields"),
        (cron("0 0 0 1 1 * 2030"), Some("cron"), "five fields"),
        (cron("60 * * * *"), Some("cron"), "no cron expression"),
        (cron("*/0 * * * *"), Some("cron"), "no cron expression"),
        (cron("@reboot"), Some("cron"), "not a time"),
    ];
    for (keys, key, words) in cases {
        let problem = keys.rhythm().unwrap_err();
        assert!(problem.key == key && problem.message.contains(words), "{keys:?}: {problem:?}");
    }
}

/// Any zone, but mostly those whose clocks change at midnight, by half an hour or by two.
fn zones() -> impl Strategy<Value = String> {
    let all: Vec<_> =
        TimeZoneDatabase::bundled().available().map(|name| name.to_string()).collect();
    let odd = ["America/Havana", "America/Santiago", "Antarctica/Troll", "Australia/Lord_Howe"];
    let usual = ["Africa/Cairo", "America/New_York", "America/Nuuk", "Europe/Berlin"];
    prop_oneof![select(all), select([odd, usual].concat()).prop_map(str::to_owned)]
}

/// Up to two days before one of the zone's clock changes from 2026 on, if it has any.
fn before_a_change(zone: &str, change: usize, lead: i64) -> i64 {
    let start: Timestamp = "2026-01-01T00:00Z".parse().unwrap();
    let change = jiff::tz::db().get(zone).ok().and_then(|zone| {
        zone.following(start).nth(change).map(|transition| transition.timestamp())
    });
    change.unwrap_or(start).as_millisecond() - lead
}

fn field(first: u8, last: u8) -> impl Strategy<Value = String> {
    prop_oneof![
        Just("*".to_owned()),
        (1..=last / 2).prop_map(|step| format!("*/{step}")),
        (first..=last).prop_map(|value| value.to_string()),
        (first..=last, first..=last).prop_map(|(one, other)| format!("{one},{other}")),
        (first..=last, first..=last).prop_map(|(a, b)| format!("{}-{}", a.min(b), a.max(b))),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn due_times_rise_and_do_not_depend_on_when_one_asks(
        zone in zones(),
        (minute, hour) in (field(0, 59), prop_oneof![field(0, 3), field(0, 23)]),
        days in prop_oneof![3 => Just(("*".into(), "*".into())), 1 => (field(1, 28), field(0, 7))],
        (change, lead) in (0..20usize, 0..DAY / 8),
        fraction in 0.0..1.0,
    ) {
        let cron = format!("{minute} {hour} {} * {}", days.0, days.1);
        let calendar = Calendar::new(&cron, Some(&zone)).unwrap();
        let mut previous = before_a_change(&zone, change, lead);
        for _ in 0..40 {
            let due = calendar.after(previous).unwrap();
            prop_assert!(due > previous);
            let between = previous + ((due - previous) as f64 * fraction) as i64;
            prop_assert_eq!(calendar.after(between), Some(due), "from {}", between);
            prop_assert_eq!(calendar.after(due - 1), Some(due));
            previous = due;
        }
    }

    #[test]
    fn a_daily_time_is_due_once_per_local_day(
        name in zones(),
        (hour, minute) in (prop_oneof![0..4i8, 0..24i8], 0..60i8),
        change in 0..20usize,
    ) {
        let zone = jiff::tz::db().get(&name).or(TimeZoneDatabase::bundled().get(&name)).unwrap();
        let local = |time| zone.to_datetime(Timestamp::from_millisecond(time).unwrap());
        let from = before_a_change(&name, change, 3 * DAY);
        let mut times = due_times(&format!("{minute} {hour} * * *"), &name, from);
        let first = local(times.next().unwrap());
        prop_assert_eq!((first.hour(), first.minute()), (hour, minute));
        for (due, day) in times.zip(first.date().series(1.day()).skip(1)).take(6) {
            // The clock has just reached that day's time, or jumped over it, and not by going back.
            let wanted = day.at(hour, minute, 0, 0);
            prop_assert!(local(due - 1) < wanted && wanted <= local(due), "{}", local(due));
        }
    }
}
