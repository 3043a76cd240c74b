//! Bar charts of a store's history.

use std::str::FromStr;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use askama::Template;
use taskyard::Minute;

use crate::words;

/// How far back the charts reach.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Period {
    pub name: &'static str,
    bars: u64,
    /// What a bar stands for, in seconds and in words.
    step: (u64, &'static str),
}

impl Period {
    pub const ALL: [Self; 3] = [
        Self { name: "hour", bars: 60, step: (60, "minute") },
        Self { name: "day", bars: 48, step: (1800, "half hour") },
        Self { name: "week", bars: 56, step: (3 * 3600, "3 hours") },
    ];

    pub fn length(self) -> Duration {
        Duration::from_secs(self.bars * self.step.0)
    }
}

impl FromStr for Period {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Self::ALL.into_iter().find(|period| period.name == text).ok_or("it is hour, day or week")
    }
}

#[derive(Template)]
#[template(path = "chart.html")]
pub(crate) struct Chart {
    title: &'static str,
    /// What it counts. Also the class that colours it.
    outcome: &'static str,
    period: Period,
    /// When each bar starts, and its count.
    bars: Vec<(SystemTime, u64)>,
}

impl askama::filters::HtmlSafe for Chart {}

impl Chart {
    /// Of throughput, and of failures. Their last bars are still filling.
    pub fn both(minutes: &[Minute], period: Period, now: SystemTime) -> [Self; 2] {
        let step = period.step.0;
        let index =
            |time: SystemTime| time.duration_since(UNIX_EPOCH).map_or(0, |t| t.as_secs() / step);
        let first = (index(now) + 1).saturating_sub(period.bars);
        let chart = |title, outcome, count: fn(&Minute) -> u64| {
            let start = |bar| UNIX_EPOCH + Duration::from_secs((first + bar) * step);
            let mut bars: Vec<_> = (0..period.bars).map(|bar| (start(bar), 0)).collect();
            for minute in minutes {
                let bar = index(minute.start).checked_sub(first);
                if let Some((_, sum)) = bar.and_then(|bar| bars.get_mut(bar as usize)) {
                    *sum += count(minute);
                }
            }
            Self { title, outcome, period, bars }
        };
        [
            chart("Jobs that succeeded", "succeeded", |minute| minute.succeeded),
            chart("Attempts that failed", "failed", |minute| minute.failed),
        ]
    }

    fn total(&self) -> u64 {
        self.bars.iter().map(|(_, count)| count).sum()
    }

    fn peak(&self) -> u64 {
        self.bars.iter().map(|(_, count)| *count).max().unwrap_or_default()
    }

    /// Out of 100. One failure beside a million must still show.
    fn height(&self, count: &u64) -> u64 {
        (count * 100 / self.peak()).max(2)
    }

    fn label(start: &SystemTime) -> String {
        words::utc(*start).replace(":00 UTC", " UTC")
    }
}
