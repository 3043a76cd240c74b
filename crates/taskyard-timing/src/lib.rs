//! When a schedule of taskyard is due. Use it through that crate.
//!
//! It is a crate of its own so that `#[scheduled]` checks, as it is compiled, exactly what a service
//! checks in a configuration file. Times are milliseconds since 1970.
#![forbid(unsafe_code)]

mod calendar;
#[cfg(test)]
mod tests;

use std::time::Duration;

pub use calendar::Calendar;

/// The longest interval or initial delay: a hundred years.
const LONGEST: Duration = Duration::from_secs(100 * 31_557_600);

/// The keys that say when a schedule is due, as they were written.
#[derive(Clone, Copy, Debug, Default)]
#[expect(missing_docs, reason = "each is the key of its name")]
pub struct Keys<'a> {
    pub fixed_delay: Option<Duration>,
    pub fixed_rate: Option<Duration>,
    pub cron: Option<&'a str>,
    pub zone: Option<&'a str>,
    pub initial_delay: Option<Duration>,
    pub overlap: bool,
}

/// How one due time follows from another.
#[derive(Clone, Debug)]
pub enum Rhythm {
    /// This many milliseconds after a run has ended.
    Delay(i64),
    /// On a grid of this many milliseconds.
    Rate(i64),
    /// At the times that an expression matches.
    Cron(Box<Calendar>),
}

/// What is wrong with a schedule.
#[derive(Clone, Debug, PartialEq)]
pub struct Problem {
    /// The key to point at, if it is one key's fault.
    pub key: Option<&'static str>,
    /// A sentence that names the cause.
    pub message: String,
}

impl Problem {
    fn of(key: &'static str, message: impl Into<String>) -> Self {
        Self { key: Some(key), message: message.into() }
    }
}

impl Keys<'_> {
    /// Checks each key, and the keys against each other.
    pub fn rhythm(&self) -> Result<Rhythm, Problem> {
        self.initial_delay.map(|delay| millis("initial_delay", delay)).transpose()?;
        let rhythm = match (self.fixed_delay, self.fixed_rate, self.cron) {
            (Some(delay), None, None) => Rhythm::Delay(interval("fixed_delay", delay)?),
            (None, Some(rate), None) => Rhythm::Rate(interval("fixed_rate", rate)?),
            (None, None, Some(cron)) => Rhythm::Cron(Box::new(Calendar::new(cron, self.zone)?)),
            _ => {
                let message = "give exactly one of `fixed_delay`, `fixed_rate` and `cron`".into();
                return Err(Problem { key: None, message });
            }
        };
        if self.zone.is_some() && self.cron.is_none() {
            let message = "`zone` goes only with `cron`; an interval is the same in every zone";
            return Err(Problem::of("zone", message));
        }
        if self.overlap && self.fixed_delay.is_some() {
            let message = "`fixed_delay` counts from the end of a run, so its runs cannot \
                           `overlap`; use `fixed_rate`";
            return Err(Problem::of("overlap", message));
        }
        Ok(rhythm)
    }
}

fn interval(key: &'static str, span: Duration) -> Result<i64, Problem> {
    if span < Duration::from_millis(1) {
        return Err(Problem::of(key, format!("`{key}` must be at least 1ms")));
    }
    millis(key, span)
}

/// Rounds up, so that nothing is early.
fn millis(key: &'static str, span: Duration) -> Result<i64, Problem> {
    if span > LONGEST {
        let longest = humantime::format_duration(LONGEST);
        return Err(Problem::of(key, format!("`{key}` can be at most {longest}")));
    }
    Ok(span.as_nanos().div_ceil(1_000_000) as i64)
}
