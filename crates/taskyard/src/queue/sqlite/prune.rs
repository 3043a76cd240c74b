//! Deleting finished jobs and old history.

use rusqlite::Result;

use super::entry::State;
use super::spans::Spans;
use super::sql::{self, Sql};
use super::transaction::{KindId, Transaction};
use crate::queue::store::{HISTORY_KEPT, Millis, Retention, millis_in};

/// The most jobs that one transaction prunes, beyond as many as it finishes.
pub(super) const STEP: usize = 2048;

/// A row of `endings`. Its jobs may since have been retried or deleted by hand.
struct Ending {
    serial: i64,
    kind: KindId,
    state: State,
    ended_at: Millis,
    ids: Spans,
}

impl Transaction<'_> {
    /// Looks at up to `budget` jobs. Returns whether that was too few.
    pub fn prune(&mut self, retention: Retention, budget: usize) -> Result<bool> {
        self.flush()?;
        let kept: i64 = self.db.value(
            "SELECT coalesce(sum(jobs), 0) FROM queues CROSS JOIN counts ON queue = name
             WHERE state IN (?, ?)",
            (State::Succeeded as i64, State::Cancelled as i64),
        )?;
        let mut excess = kept.saturating_sub(sql::clamped(retention.jobs));
        let (mut budget, oldest_kept) = (budget as i64, self.now - millis_in(retention.age));
        while let Some(mut ending) = self.first_ending()? {
            let is_old = ending.ended_at <= oldest_kept;
            let mut done = 0;
            while let Some([first, last]) = ending.ids.0.get(done).copied()
                && let count @ 1.. = if is_old { budget } else { budget.min(excess) }
            {
                let through = last.min(first + count - 1);
                excess -= self.delete_ended(&ending, first, through)?;
                budget -= through - first + 1;
                ending.ids.0[done][0] = through + 1;
                done += usize::from(through == last);
                if done == ending.ids.0.len() {
                    self.db.run("DELETE FROM endings WHERE serial = ?", [ending.serial])?;
                } else if budget == 0 || (!is_old && excess <= 0) {
                    let rest = (sql::to_json(&&ending.ids.0[done..])?, ending.serial);
                    self.db.run("UPDATE endings SET ids = ? WHERE serial = ?", rest)?;
                }
            }
            if done < ending.ids.0.len() {
                return Ok(budget == 0);
            }
        }
        Ok(false)
    }

    fn first_ending(&mut self) -> Result<Option<Ending>> {
        let db = self.db;
        db.first("SELECT * FROM endings ORDER BY serial", [], |row| {
            Ok(Ending {
                serial: row.get(0)?,
                kind: self.kind_of(sql::text(row, 1)?, sql::text(row, 2)?),
                state: row.get(3)?,
                ended_at: row.get(4)?,
                ids: sql::from_json(row, 5)?,
            })
        })
    }

    /// Returns how many jobs it deleted.
    fn delete_ended(&mut self, ending: &Ending, first: i64, last: i64) -> Result<i64> {
        let deleted = self.db.run(
            "DELETE FROM states WHERE id BETWEEN ? AND ? AND state = ? AND changed_at <= ?",
            (first, last, ending.state as i64, ending.ended_at),
        )? as i64;
        if deleted == last - first + 1 {
            self.delete_payloads(first, last)?;
        } else {
            for id in first..=last {
                if self.db.maybe::<i64>("SELECT id FROM states WHERE id = ?", [id])?.is_none() {
                    self.delete_payloads(id, id)?;
                }
            }
        }
        self.count(ending.kind, ending.state, -deleted);
        Ok(deleted)
    }

    pub fn delete_payloads(&self, first: i64, last: i64) -> Result<()> {
        self.db.run("DELETE FROM jobs WHERE id BETWEEN ? AND ?", (first, last))?;
        self.db.run("DELETE FROM attempts WHERE job BETWEEN ? AND ?", (first, last)).map(drop)
    }

    pub fn prune_history(&self) -> Result<()> {
        let oldest = super::reports::minute_of(self.now - millis_in(HISTORY_KEPT));
        self.db.run("DELETE FROM history WHERE start < ?", [oldest]).map(drop)
    }
}
