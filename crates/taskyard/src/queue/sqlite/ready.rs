//! The ready jobs, in the order in which they are claimed: by priority, due time and id.

use std::collections::VecDeque;

use rusqlite::Result;

use super::entry::Entry;
use super::sql::Sql;
use super::transaction::{KindId, Names, Transaction};
use crate::queue::store::Millis;

/// Ready jobs with consecutive ids that are alike in all that orders them.
#[derive(Clone, Copy)]
pub(super) struct Run {
    pub kind: KindId,
    rank: i64,
    pub due_at: Millis,
    pub first: i64,
    pub last: i64,
}

impl Run {
    fn of(job: &Entry) -> Self {
        let rank = -i64::from(job.priority);
        Self { kind: job.kind, rank, due_at: job.due_at, first: job.id, last: job.id }
    }

    pub fn order(&self) -> (i64, Millis, i64) {
        (self.rank, self.due_at, self.last)
    }
}

impl Transaction<'_> {
    #[inline]
    pub fn add_ready(&mut self, job: &Entry) {
        let new = Run::of(job);
        match self.new_runs.last_mut() {
            Some(run)
                if run.kind == new.kind && run.order() == (new.rank, new.due_at, job.id - 1) =>
            {
                run.last = job.id;
            }
            _ => self.new_runs.push(new),
        }
    }

    pub fn flush_runs(&mut self) -> Result<()> {
        std::mem::take(&mut self.new_runs).iter().try_for_each(|run| self.write_run(run))
    }

    fn write_run(&self, run: &Run) -> Result<()> {
        let Names { queue, task } = self.names(run.kind);
        let row = (queue, task, run.rank, run.due_at, run.last, run.first);
        self.db.run("REPLACE INTO ready VALUES (?, ?, ?, ?, ?, ?)", row).map(drop)
    }

    /// Removes the run's jobs up to and including `id`.
    pub fn shorten_run(&self, run: &Run, id: i64) -> Result<()> {
        if id < run.last {
            return self.write_run(&Run { first: id + 1, ..*run });
        }
        let Names { queue, task } = self.names(run.kind);
        let sql = "DELETE FROM ready
                   WHERE queue = ? AND task = ? AND rank = ? AND due_at = ? AND last = ?";
        self.db.run(sql, (queue, task, run.rank, run.due_at, run.last)).map(drop)
    }

    pub fn remove_ready(&mut self, job: &Entry) -> Result<()> {
        self.flush_runs()?;
        let (Names { queue, task }, alone) = (self.names(job.kind), Run::of(job));
        let run = self.db.first(
            "SELECT first, last FROM ready
             WHERE queue = ? AND task = ? AND rank = ? AND due_at = ? AND last >= ? ORDER BY last",
            (queue, task, alone.rank, alone.due_at, job.id),
            |row| Ok(Run { first: row.get(0)?, last: row.get(1)?, ..alone }),
        )?;
        let Some(run) = run.filter(|run| run.first <= job.id) else { return Ok(()) };
        if run.first < job.id {
            self.write_run(&Run { last: job.id - 1, ..run })?;
        }
        self.shorten_run(&run, job.id)
    }

    /// The first runs of a kind: enough for `jobs` jobs, if it has that many.
    pub fn first_runs(&self, kind: KindId, jobs: usize) -> Result<VecDeque<Run>> {
        let Names { queue, task } = self.names(kind);
        let mut select = self.db.prepare_cached(
            "SELECT rank, due_at, first, last FROM ready WHERE queue = ? AND task = ?
             ORDER BY rank, due_at, last",
        )?;
        let mut rows = select.query((queue, task))?;
        let (mut runs, mut found) = (VecDeque::new(), 0);
        while found < jobs
            && let Some(row) = rows.next()?
        {
            let (rank, due_at, first, last) = row.try_into()?;
            runs.push_back(Run { kind, rank, due_at, first, last });
            found += (last - first + 1) as usize;
        }
        Ok(runs)
    }
}
