//! How far a batch has come.

use std::fmt;
use std::time::Duration;

use humantime::format_duration;

/// What a [`Batch`](super::Batch) has done so far, or in all. It prints as one line.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Report {
    /// Items whose job succeeded and whose callback returned `Ok`.
    pub succeeded: u64,
    /// Items whose job failed, after any retries.
    pub failed: u64,
    /// Items that an earlier run had done.
    pub skipped: u64,
    /// The number of items, if the source has an exact `size_hint` or has ended.
    pub total: Option<u64>,
    /// The time since the run began.
    pub elapsed: Duration,
    /// Whether a signal came, or the pool was stopped.
    pub interrupted: bool,
    /// The number of that signal.
    pub signal: Option<i32>,
}

impl Report {
    /// Jobs that have ended, per second. Skipped items do not count.
    pub fn rate(&self) -> f64 {
        (self.succeeded + self.failed) as f64 / self.elapsed.as_secs_f64().max(1e-9)
    }

    /// The items that have succeeded, failed or been skipped.
    pub fn handled(&self) -> u64 {
        self.succeeded + self.failed + self.skipped
    }

    /// Those as a share of the total, from 0 to 100.
    pub fn percent(&self) -> Option<f64> {
        let share = |total| if total == 0 { 1.0 } else { self.handled() as f64 / total as f64 };
        self.total.map(|total| 100.0 * share(total))
    }

    /// How long the other items would take at the present rate.
    pub fn time_left(&self) -> Option<Duration> {
        match self.total?.saturating_sub(self.handled()) {
            0 => Some(Duration::ZERO),
            left => Duration::try_from_secs_f64(left as f64 / self.rate()).ok(),
        }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { succeeded, failed, skipped, .. } = self;
        let elapsed = match self.elapsed.as_secs() {
            0 => Duration::from_millis(self.elapsed.subsec_millis().into()),
            seconds => Duration::from_secs(seconds),
        };
        let rate = self.rate();
        let decimals = usize::from(rate < 100.0) + usize::from(rate < 1.0);
        write!(
            f,
            "{succeeded} succeeded, {failed} failed, {skipped} skipped in {} ({rate:.decimals$}/s)",
            format_duration(elapsed)
        )?;
        if let (Some(percent), Some(total)) = (self.percent(), self.total) {
            write!(f, ", {}% of {total}", percent.floor())?;
        }
        match self.time_left().filter(|left| !left.is_zero()) {
            _ if self.interrupted => f.write_str(", interrupted"),
            Some(left) => write!(f, ", {} left", format_duration(rounded(left))),
            None => Ok(()),
        }
    }
}

/// An estimate, rounded up to what is worth showing.
fn rounded(left: Duration) -> Duration {
    let seconds = left.as_secs().saturating_add(1).min(u32::MAX.into());
    let unit = match seconds {
        ..3600 => 1,
        3600..86_400 => 60,
        _ => 3600,
    };
    Duration::from_secs(seconds.next_multiple_of(unit))
}
