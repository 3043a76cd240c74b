//! When a schedule is due, as somebody wrote it.

use std::fmt;
use std::time::Duration;

use humantime::format_duration;
use serde::{Deserialize, Serialize};
use taskyard_timing::Keys;

/// When a schedule is due. It is checked when it is given to
/// [`Queue::add_schedule`](crate::Queue::add_schedule).
///
/// It prints as a phrase such as `every 20s`, and serializes with the keys of a configuration file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[must_use]
pub struct Timing {
    #[serde(default, with = "as_text", skip_serializing_if = "Option::is_none")]
    pub(crate) fixed_delay: Option<Duration>,
    #[serde(default, with = "as_text", skip_serializing_if = "Option::is_none")]
    pub(crate) fixed_rate: Option<Duration>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) cron: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) zone: Option<String>,
    #[serde(default, with = "as_text", skip_serializing_if = "Option::is_none")]
    pub(crate) initial_delay: Option<Duration>,
    pub(crate) overlap: bool,
    pub(crate) catch_up: bool,
}

impl Timing {
    pub(crate) const UNSET: Self = Self {
        fixed_delay: None,
        fixed_rate: None,
        cron: None,
        zone: None,
        initial_delay: None,
        overlap: false,
        catch_up: true,
    };

    /// Due at once, and then this long after each run has ended.
    pub fn fixed_delay(delay: Duration) -> Self {
        Self { fixed_delay: Some(delay), ..Self::UNSET }
    }

    /// Due at once, and then at each multiple of `interval` from that time.
    pub fn fixed_rate(interval: Duration) -> Self {
        Self { fixed_rate: Some(interval), ..Self::UNSET }
    }

    /// Due at the times that match five fields as in crontab, or six with the second first.
    pub fn cron(expression: impl Into<String>) -> Self {
        Self { cron: Some(expression.into()), ..Self::UNSET }
    }

    /// Reads the cron expression in a time zone such as `Europe/Berlin`, instead of UTC.
    pub fn zone(self, name: impl Into<String>) -> Self {
        Self { zone: Some(name.into()), ..self }
    }

    /// Nothing is due until this long after the schedule was first stored.
    pub fn initial_delay(self, delay: Duration) -> Self {
        Self { initial_delay: Some(delay), ..self }
    }

    /// Whether a run may start while an earlier one is under way. By default it may not.
    pub fn overlap(self, overlap: bool) -> Self {
        Self { overlap, ..self }
    }

    /// Whether one late run makes up for the times that were missed. By default it does.
    pub fn catch_up(self, catch_up: bool) -> Self {
        Self { catch_up, ..self }
    }

    pub(super) fn keys(&self) -> Keys<'_> {
        Keys {
            fixed_delay: self.fixed_delay,
            fixed_rate: self.fixed_rate,
            cron: self.cron.as_deref(),
            zone: self.zone.as_deref(),
            initial_delay: self.initial_delay,
            overlap: self.overlap,
        }
    }

    /// Whether one due time follows from another in the same way.
    pub(super) fn has_rhythm_of(&self, other: &Self) -> bool {
        (self.fixed_delay, self.fixed_rate, &self.cron, &self.zone)
            == (other.fixed_delay, other.fixed_rate, &other.cron, &other.zone)
    }
}

impl fmt::Display for Timing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&match (self.fixed_delay, self.fixed_rate) {
            (Some(delay), _) => format!("{} after each run", format_duration(delay)),
            (_, Some(interval)) => format!("every {}", format_duration(interval)),
            (None, None) => {
                let (cron, zone) = (self.cron.as_deref(), self.zone.as_deref());
                format!("{} ({})", cron.unwrap_or_default(), zone.unwrap_or("UTC"))
            }
        })
    }
}

/// An optional duration as text like `1h 30m`.
pub(crate) mod as_text {
    use std::time::Duration;

    use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

    pub fn serialize<S: Serializer>(span: &Option<Duration>, to: S) -> Result<S::Ok, S::Error> {
        span.map(|span| humantime::format_duration(span).to_string()).serialize(to)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Duration>, D::Error> {
        let text = Option::<String>::deserialize(from)?;
        text.as_deref().map(humantime::parse_duration).transpose().map_err(de::Error::custom)
    }
}
