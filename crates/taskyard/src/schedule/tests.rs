use std::time::Duration;

use super::*;

const SECOND: i64 = 1000;
const HOUR: i64 = 3600 * SECOND;

fn span(millis: i64) -> Duration {
    Duration::from_millis(millis as u64)
}

/// One schedule, stored at time 0, and a service that is on duty.
struct Model {
    timing: Timing,
    table: Timetable,
    cursor: Cursor,
    last: Option<Ending>,
    on_duty: i64,
}

impl Model {
    fn new(timing: Timing) -> Self {
        let table = Timetable::of(&timing).unwrap();
        Self { cursor: table.start(0), timing, table, last: None, on_duty: 0 }
    }

    /// Whether a run starts at `now`. It then takes `took`.
    fn fires(&mut self, now: i64, took: i64) -> bool {
        let step = self.table.step(self.cursor, self.last, now, self.on_duty);
        if let Step::Fire(cursor) | Step::Skip(cursor) = step {
            self.cursor = cursor;
        }
        let fires = matches!(step, Step::Fire(_));
        if fires {
            self.last = Some(Ending { claimed_at: Some(now), ended_at: now + took });
        }
        fires
    }

    fn next(&self, now: i64) -> Vec<i64> {
        self.table.upcoming(self.cursor, self.last, false, now, self.on_duty).take(2).collect()
    }

    fn change(&mut self, timing: Timing, now: i64) {
        self.table = Timetable::of(&timing).unwrap();
        self.cursor = self.table.take_over(self.cursor, &self.timing, &timing, now);
        self.timing = timing;
    }
}

#[test]
fn a_rate_keeps_its_grid_however_late_each_run_is() {
    let mut model = Model::new(Timing::fixed_rate(span(100)));
    for tick in 0..1000 {
        assert!(tick == 0 || !model.fires(tick * 100 - 1, 0));
        assert!(model.fires(tick * 100 + tick % 90, 5));
    }
    assert_eq!(model.next(99_950), [100_000, 100_100]);
}

#[test]
fn a_delay_counts_from_the_end_of_a_run() {
    let mut model = Model::new(Timing::fixed_delay(span(100)).initial_delay(span(50)));
    assert!(!model.fires(50, 0) && model.fires(51, 700));
    assert_eq!(model.next(760), [852]);
}

#[test]
fn downtime_is_made_up_for_once_or_not_at_all() {
    for timing in [Timing::fixed_rate(span(SECOND)), Timing::cron("* * * * * *")] {
        for catch_up in [true, false] {
            let mut model = Model::new(timing.clone().catch_up(catch_up));
            assert!(model.fires(SECOND, 0));
            model.on_duty = 31_500;
            assert_eq!(model.next(31_500)[0], if catch_up { 2000 } else { 32_000 });
            assert_eq!((model.fires(31_500, 0), model.fires(31_501, 0)), (catch_up, false));
            assert!(model.fires(32_000, 0));
            assert_eq!(model.fires(200_500, 0), catch_up, "the machine slept");
        }
    }
}

#[test]
fn times_that_pass_during_a_run_are_made_up_for_once_or_not_at_all() {
    for catch_up in [true, false] {
        let mut model = Model::new(Timing::fixed_rate(span(100)).catch_up(catch_up));
        assert!(model.fires(0, 550));
        assert_eq!((model.fires(550, 0), model.fires(551, 0)), (catch_up, false));
        assert!(model.fires(600, 0));
    }
}

#[test]
fn a_run_that_waited_out_the_downtime_is_the_catch_up() {
    let mut model = Model::new(Timing::fixed_rate(span(SECOND)));
    assert!(model.fires(0, 0));
    model.last = Some(Ending { claimed_at: Some(100_200), ended_at: 100_300 });
    assert!(!model.fires(100_300, 0) && model.fires(101_000, 0));
}

#[test]
fn a_new_interval_counts_from_the_last_run_and_repeats_no_initial_delay() {
    let hourly = Timing::fixed_rate(span(HOUR));
    let mut model = Model::new(hourly.clone().initial_delay(span(9 * HOUR)));
    model.change(hourly.clone().initial_delay(span(HOUR)), 5);
    assert!(model.fires(HOUR + 7, 0));
    model.change(hourly.initial_delay(span(5 * HOUR)).catch_up(false), HOUR + 9);
    assert_eq!(model.next(HOUR + 9), [2 * HOUR + 1, 3 * HOUR + 1]);
    model.change(Timing::fixed_rate(span(2 * HOUR)), HOUR + 9);
    assert_eq!(model.next(HOUR + 9), [3 * HOUR + 7, 5 * HOUR + 7]);
}

#[test]
fn a_new_expression_neither_loses_a_run_nor_adds_one() {
    let mut model = Model::new(Timing::cron("0 10 * * *"));
    model.change(Timing::cron("0 9 * * *"), 9 * HOUR + 5);
    assert_eq!(model.next(9 * HOUR + 5)[0], 33 * HOUR);
    model.change(Timing::cron("0 9,21 * * *"), 33 * HOUR + 5);
    assert!(model.fires(33 * HOUR + 5, 0));
    model.change(Timing::cron("0 9 * * *"), 33 * HOUR + 5);
    assert_eq!(model.next(33 * HOUR + 5)[0], 57 * HOUR);
}

#[test]
fn times_that_pass_in_a_pause_are_left_out() {
    for (timing, due) in
        [(Timing::fixed_rate(span(100)), 600), (Timing::fixed_delay(span(100)), 550)]
    {
        let mut model = Model::new(timing);
        assert!(model.fires(0, 0));
        assert_eq!(model.table.resume(model.cursor, 50), model.cursor);
        model.cursor = model.table.resume(model.cursor, 550);
        assert_eq!(model.next(550)[0], due);
    }
}

#[test]
fn a_clock_that_is_set_back_repeats_nothing() {
    let mut model = Model::new(Timing::cron("@hourly"));
    assert!(model.fires(2 * HOUR, 0));
    assert!(!model.fires(HOUR, 0) && !model.fires(2 * HOUR, 0) && model.fires(3 * HOUR, 0));
}

#[test]
fn a_timing_prints_as_a_phrase_and_serializes_as_it_is_configured() {
    let delay = Timing::fixed_delay(span(1500));
    assert_eq!(delay.to_string(), "1s 500ms after each run");
    assert_eq!(Timing::fixed_rate(span(HOUR)).to_string(), "every 1h");
    assert_eq!(Timing::cron("@daily").zone("Asia/Tokyo").to_string(), "@daily (Asia/Tokyo)");
    let json = r#"{"fixed_delay":"1s 500ms","overlap":false,"catch_up":true}"#;
    assert_eq!(serde_json::to_string(&delay).unwrap(), json);
    assert_eq!(serde_json::from_str::<Timing>(json).unwrap(), delay);
}
