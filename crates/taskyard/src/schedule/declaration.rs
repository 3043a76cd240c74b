//! The `#[scheduled]` functions that are linked into this program.

use std::time::Duration;

use super::Timing;

/// What one `#[scheduled]` attribute says.
#[allow(missing_docs)]
pub struct Declaration {
    pub task: &'static str,
    pub queue: Option<&'static str>,
    pub fixed_delay: Option<Duration>,
    pub fixed_rate: Option<Duration>,
    pub cron: Option<&'static str>,
    pub zone: Option<&'static str>,
    pub initial_delay: Option<Duration>,
    pub overlap: bool,
    pub catch_up: bool,
}

inventory::collect!(Declaration);

impl Declaration {
    pub(crate) fn timing(&self) -> Timing {
        Timing {
            fixed_delay: self.fixed_delay,
            fixed_rate: self.fixed_rate,
            cron: self.cron.map(str::to_owned),
            zone: self.zone.map(str::to_owned),
            initial_delay: self.initial_delay,
            overlap: self.overlap,
            catch_up: self.catch_up,
        }
    }
}
