//! Which schedule needs attention next.

use std::collections::BTreeSet;

use foldhash::HashMap;

use crate::queue::store::Millis;

/// At most one time for each name.
#[derive(Default)]
pub(super) struct Agenda {
    by_time: BTreeSet<(Millis, String)>,
    by_name: HashMap<String, Millis>,
}

impl Agenda {
    pub fn set(&mut self, name: &str, time: Millis) {
        if let Some(old) = self.by_name.insert(name.into(), time) {
            self.by_time.remove(&(old, name.into()));
        }
        self.by_time.insert((time, name.into()));
    }

    pub fn first_time(&self) -> Option<Millis> {
        self.by_time.first().map(|&(time, _)| time)
    }

    /// Takes out the names whose time has come, the earliest first.
    pub fn take_due(&mut self, now: Millis) -> Vec<String> {
        let due = self.by_time.extract_if(..(now + 1, String::new()), |_| true);
        due.map(|(_, name)| name).inspect(|name| _ = self.by_name.remove(name)).collect()
    }
}
