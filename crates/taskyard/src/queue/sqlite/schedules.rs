//! Schedules' records, and what the ends of their runs do to them.

use rusqlite::{Connection, Result, Row};

use super::entry::{Entry, State};
use super::sql::{self, Sql};
use super::transaction::Transaction;
use crate::queue::JobId;
use crate::queue::store::*;

impl Transaction<'_> {
    pub fn write_schedule(&mut self, write: &ScheduleWrite) -> Result<Written> {
        let ScheduleWrite { name, expected, record, run } = write;
        let sql = "SELECT revision FROM schedules WHERE name = ?";
        if self.db.first(sql, [name], |row| sql::count(row, 0))? != *expected {
            return Ok(Written::Outdated);
        }
        let Some(ScheduleRecord { document, current, last }) = record else {
            self.db.run("DELETE FROM schedules WHERE name = ?", [name])?;
            return Ok(Written::Done(None));
        };
        let run = match self.enqueue(run.as_slice())? {
            Ok(ids) => ids.first().copied(),
            Err(refusal) => return Ok(Written::Refused(refusal)),
        };
        let state =
            |run: EndedRun| State::ALL.into_iter().find(|state| state.public() == run.state);
        let row = (
            name,
            self.revise_schedules()?,
            run.or(*current).map(|id| id.0 as i64),
            last.map(|run| run.job.0 as i64),
            last.and_then(state).map(|state| state as i64),
            last.and_then(|run| run.claimed_at),
            last.map(|run| run.ended_at),
            document,
        );
        self.db.run("REPLACE INTO schedules VALUES (?, ?, ?, ?, ?, ?, ?, ?)", row)?;
        Ok(Written::Done(run))
    }

    /// For any job that is ending, before it is saved.
    #[inline]
    pub fn tell_schedule(&mut self, job: &Entry, state: State) -> Result<()> {
        let Some(name) = job.unique.as_ref().and_then(|key| key.strip_prefix(RUN_KEY_PREFIX))
        else {
            return Ok(());
        };
        let revision = self.revise_schedules()?;
        self.db.run(
            "UPDATE schedules
             SET revision = ?2, current_job = nullif(current_job, ?3), last_job = ?3, last_state = ?4,
                 last_claimed_at = (SELECT started_at FROM states WHERE id = ?3), last_ended_at = ?5
             WHERE name = ?1",
            (name, revision, job.id, state as i64, self.now),
        )?;
        Ok(())
    }

    fn revise_schedules(&mut self) -> Result<i64> {
        self.announce(Topic::Schedules);
        self.db.value("UPDATE meta SET revision = revision + 1 RETURNING revision", [])
    }
}

pub(super) fn get(reader: &Connection, name: &str) -> Result<Option<StoredSchedule>> {
    reader.first("SELECT * FROM schedules WHERE name = ?", [name], read)
}

pub(super) fn list(
    reader: &Connection,
    after: Revision,
    limit: usize,
) -> Result<Vec<StoredSchedule>> {
    let sql = "SELECT * FROM schedules WHERE revision > ? ORDER BY revision";
    let mut select = reader.prepare_cached(sql)?;
    select.query_map([sql::clamped(after)], read)?.take(limit).collect()
}

fn read(row: &Row<'_>) -> Result<StoredSchedule> {
    let job = |column| row.get(column).map(|id: Option<i64>| id.map(|id| JobId(id as u64)));
    let ended = |job| -> Result<_> {
        let state = row.get::<_, State>(4)?.public();
        Ok(EndedRun { job, state, claimed_at: row.get(5)?, ended_at: row.get(6)? })
    };
    let (current, last) = (job(2)?, job(3)?.map(ended).transpose()?);
    let record = ScheduleRecord { document: row.get(7)?, current, last };
    Ok(StoredSchedule { name: row.get(0)?, revision: sql::count(row, 1)?, record })
}
