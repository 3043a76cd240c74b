//! One entry under `schedules`.

use serde::{Deserialize, Serialize};

use super::values::{Name, Span};
use crate::queue::{Definition, RunOptions};
use crate::schedule::Timing;

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(in crate::service) struct ScheduleSection {
    pub enabled: Option<bool>,
    task: Option<Name>,
    args: Option<serde_json::Value>,
    fixed_delay: Option<Span<1>>,
    fixed_rate: Option<Span<1>>,
    cron: Option<String>,
    zone: Option<String>,
    initial_delay: Option<Span<0>>,
    overlap: Option<bool>,
    catch_up: Option<bool>,
    queue: Option<Name>,
    priority: Option<i32>,
    timeout: Option<Span<1>>,
    retries: Option<u32>,
    backoff: Option<Span<0>>,
}

impl ScheduleSection {
    /// Whether it only makes sense as a change to an attribute.
    pub fn is_override(&self) -> bool {
        self.task.is_none() && !self.has_rhythm()
    }

    fn has_rhythm(&self) -> bool {
        self.fixed_delay.is_some() || self.fixed_rate.is_some() || self.cron.is_some()
    }

    /// `base`, with each key that is given here in place of its own.
    pub fn lay_over(&self, base: Definition) -> Definition {
        let mut timing = base.timing;
        if self.has_rhythm() {
            // What suited only the old rhythm goes with it.
            timing = Timing {
                fixed_delay: self.fixed_delay.map(|delay| delay.0),
                fixed_rate: self.fixed_rate.map(|interval| interval.0),
                cron: self.cron.clone(),
                zone: timing.zone.filter(|_| self.cron.is_some()),
                overlap: timing.overlap && self.fixed_delay.is_none(),
                ..timing
            };
        }
        Definition {
            task: self.task.clone().map_or(base.task, Into::into),
            args: self.args.as_ref().map_or(base.args, ToString::to_string),
            queue: self.queue.clone().map_or(base.queue, Into::into),
            timing: Timing {
                zone: self.zone.clone().or(timing.zone),
                initial_delay: self.initial_delay.map(|delay| delay.0).or(timing.initial_delay),
                overlap: self.overlap.unwrap_or(timing.overlap),
                catch_up: self.catch_up.unwrap_or(timing.catch_up),
                ..timing
            },
            options: RunOptions {
                tag: None,
                priority: self.priority,
                timeout: self.timeout.map(|limit| limit.0),
                retries: self.retries,
                backoff: self.backoff.map(|first| first.0),
            },
        }
    }
}
