//! A cron expression in a time zone.

use croner::Cron;
use croner::parser::{CronParser, FixedTimeRule, Year};
use jiff::Timestamp;
use jiff::tz::{self, TimeZone, TimeZoneDatabase};

use crate::Problem;

/// The times that a cron expression matches.
///
/// When clocks change, an expression that names its hours and minutes is due once: at the end of a
/// gap, or in the first of two equal hours. One with a `*` there follows the time that really passes.
#[derive(Clone, Debug)]
pub struct Calendar {
    cron: Cron,
    zone: TimeZone,
}

impl Calendar {
    pub(crate) fn new(expression: &str, zone: Option<&str>) -> Result<Self, Problem> {
        let wrong = |cause: &dyn std::fmt::Display| {
            Problem::of("cron", format!("`{expression}` is no cron expression: {cause}"))
        };
        let fields: Vec<_> = expression.split_whitespace().collect();
        let needs_both_days = match fields[..] {
            // As in crontab, either day will do only if neither starts with a star.
            [_, _, day, _, weekday] | [_, _, _, day, _, weekday] => {
                day.starts_with('*') || weekday.starts_with('*')
            }
            [nickname] if nickname.starts_with('@') => false,
            _ => {
                return Err(wrong(
                    &"write five fields (minute, hour, day, month, weekday), or six with the \
                      second first",
                ));
            }
        };
        let parser = CronParser::builder()
            .year(Year::Disallowed)
            .dom_and_dow(needs_both_days)
            .sloppy_ranges(true)
            .fixed_time_rule(FixedTimeRule::NoWildcard)
            .build();
        let cron = parser.parse(expression).map_err(|cause| wrong(&cause))?;
        let calendar = Self { cron, zone: zone.map_or(Ok(TimeZone::UTC), find_zone)? };
        match calendar.after(0) {
            Some(_) => Ok(calendar),
            None => {
                Err(Problem::of("cron", format!("`{expression}` never fires: no date fits it")))
            }
        }
    }

    /// The first match that is later than `time`.
    pub fn after(&self, time: i64) -> Option<i64> {
        let second = Timestamp::from_second(time.div_euclid(1000)).ok()?;
        let next = self
            .cron
            .find_next_occurrence(&second.to_zoned_datetime(self.zone.clone()), false)
            .ok()?;
        Some(next.timestamp().as_millisecond())
    }
}

/// The machine's rules come first, because they are updated without a new build.
fn find_zone(name: &str) -> Result<TimeZone, Problem> {
    let zone = tz::db().get(name).or_else(|_| TimeZoneDatabase::bundled().get(name));
    zone.ok().filter(|zone| !zone.is_unknown()).ok_or_else(|| {
        Problem::of(
            "zone",
            format!("`{name}` is no time zone; write a name like \"Europe/Berlin\""),
        )
    })
}
