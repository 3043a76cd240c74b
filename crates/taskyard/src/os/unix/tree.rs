//! A process together with all that it has started.

use std::collections::BTreeMap;
use std::time::Duration;

use super::{Pid, now, system};
use crate::os::{Nanos, nanos};

pub(super) struct Process {
    pub pid: Pid,
    pub parent: Pid,
    pub is_zombie: bool,
}

/// Who was whose parent at one moment.
///
/// No `HashMap` here: the keeper's thread must not seed one, or all its workers would share the seed.
#[derive(Default)]
pub(crate) struct ProcessTable(BTreeMap<Pid, Vec<Process>>);

impl ProcessTable {
    pub fn read() -> Self {
        let mut table = Self::default();
        for process in system::processes() {
            table.0.entry(process.parent).or_default().push(process);
        }
        table
    }

    pub fn children(&self, parent: Pid) -> impl Iterator<Item = Pid> {
        self.0.get(&parent).into_iter().flatten().map(|child| child.pid)
    }

    pub fn descendants(&self, root: Pid) -> Vec<Pid> {
        let mut found: Vec<_> = self.children(root).collect();
        let mut visited = 0;
        while let Some(&parent) = found.get(visited) {
            // The table is not read in one instant, so a reused id could close a circle.
            found.extend(self.children(parent).filter(|&child| child != root));
            visited += 1;
        }
        found
    }
}

/// Reads the memory of process trees, often and cheaply.
#[derive(Default)]
pub(crate) struct TreeMeter {
    table: ProcessTable,
    stale_at: Nanos,
}

impl TreeMeter {
    /// The memory that `pid` alone has in RAM, without mapped files and shared memory.
    pub fn of_process(pid: Pid) -> u64 {
        system::private_memory(pid).unwrap_or(0)
    }

    pub fn of_tree(&mut self, root: Pid) -> u64 {
        self.refresh();
        self.table.descendants(root).into_iter().chain([root]).map(Self::of_process).sum()
    }

    /// Children of `parent` that had ended, but were not reaped, at the last reading.
    pub fn zombies(&self, parent: Pid) -> usize {
        self.table.0.get(&parent).into_iter().flatten().filter(|child| child.is_zombie).count()
    }

    /// Listing every process on the machine is slow, so it gets at most 1% of the time.
    fn refresh(&mut self) {
        let start = now();
        if start >= self.stale_at {
            self.table = ProcessTable::read();
            self.stale_at = start + ((now() - start) * 100).clamp(nanos(Duration::from_millis(50)), nanos(Duration::from_secs(2)));
        }
    }
}
