//! Reading what is known about whole queues.

use rusqlite::{Connection, Result};

use super::entry::State;
use super::sql::{self, Sql};
use crate::queue::store::{Millis, duration_of, time_of};
use crate::queue::{Counts, HeldTag, JobId, Minute, QueueInfo, Rules};

/// Whether every job is filed, and none is due without being ready.
pub(super) fn is_settled(reader: &Connection, now: Millis) -> Result<bool> {
    reader.value(
        "SELECT NOT EXISTS (SELECT 1 FROM jobs WHERE id > filed)
            AND NOT EXISTS (SELECT 1 FROM queues CROSS JOIN timers ON queue = name AND due_at <= ?)
         FROM meta",
        [now],
    )
}

pub(super) fn queues(reader: &Connection, now: Millis) -> Result<Vec<QueueInfo>> {
    let rules = reader.first("SELECT rules FROM meta", [], |row| sql::from_json(row, 0))?;
    let rules: Rules = rules.unwrap_or_default();
    reader.all("SELECT name, is_paused FROM queues ORDER BY name", [], |row| {
        let (name, is_paused): (String, _) = row.try_into()?;
        let mut queue =
            QueueInfo { limits: rules.limits(&name), name, is_paused, ..Default::default() };
        let sql = "SELECT task, state, jobs FROM counts WHERE queue = ? AND jobs > 0";
        let read = |row: &rusqlite::Row<'_>| Ok((row.get(0)?, row.get(1)?, sql::count(row, 2)?));
        for (task, state, jobs) in reader.all::<(String, _, _)>(sql, [&queue.name], read)? {
            if state == State::Ready {
                let oldest = earliest_ready(reader, &queue.name, &task)?;
                queue.oldest_ready =
                    queue.oldest_ready.max(oldest.map(|due| duration_of(now - due)));
            }
            add(queue.tasks.entry(task).or_default(), state, jobs);
        }
        Ok(queue)
    })
}

fn add(counts: &mut Counts, state: State, jobs: u64) {
    match state {
        State::Blocked => counts.blocked = jobs,
        State::Retrying => counts.retrying = jobs,
        _ => {}
    }
    *match state {
        State::Blocked | State::Delayed | State::Retrying => &mut counts.scheduled,
        State::Ready => &mut counts.ready,
        State::Running => &mut counts.running,
        State::Succeeded => &mut counts.succeeded,
        State::Dead => &mut counts.dead,
        State::Cancelled => &mut counts.cancelled,
    } += jobs;
}

/// Looks at the first job of each priority, unless every job seems to have its own.
fn earliest_ready(reader: &Connection, queue: &str, task: &str) -> Result<Option<Millis>> {
    const MOST_PRIORITIES: usize = 1000;
    let sql = "SELECT rank, due_at FROM ready WHERE queue = ?1 AND task = ?2
               AND rank = (SELECT max(rank) FROM ready WHERE queue = ?1 AND task = ?2 AND rank < ?3)
               ORDER BY due_at";
    let (mut below, mut earliest) = (i64::MAX, None::<Millis>);
    // From the lowest priority up, since those wait longest.
    for _ in 0..MOST_PRIORITIES {
        let head = reader.first(sql, (queue, task, below), |row| row.try_into())?;
        let Some((rank, due_at)) = head else { break };
        (below, earliest) = (rank, Some(earliest.map_or(due_at, |other| other.min(due_at))));
    }
    Ok(earliest)
}

pub(super) fn minute_of(time: Millis) -> Millis {
    time - time.rem_euclid(60_000)
}

pub(super) fn history(reader: &Connection, since: Millis) -> Result<Vec<Minute>> {
    let sql = "SELECT * FROM history WHERE start >= ? ORDER BY start, queue";
    reader.all(sql, [minute_of(since)], |row| {
        Ok(Minute {
            start: time_of(row.get(0)?),
            queue: row.get(1)?,
            succeeded: sql::count(row, 2)?,
            failed: sql::count(row, 3)?,
            dead: sql::count(row, 4)?,
        })
    })
}

pub(super) fn held_tags(
    reader: &Connection,
    queue: Option<&str>,
    limit: usize,
) -> Result<Vec<HeldTag>> {
    let sql = "SELECT queue, tag, first, length - 1 FROM tags
               WHERE length > 1 AND (?1 IS NULL OR queue = ?1) ORDER BY length DESC, first LIMIT ?2";
    reader.all(sql, (queue, sql::clamped(limit)), |row| {
        Ok(HeldTag {
            queue: row.get(0)?,
            tag: row.get(1)?,
            holder: JobId(sql::count(row, 2)?),
            waiting: sql::count(row, 3)?,
        })
    })
}
