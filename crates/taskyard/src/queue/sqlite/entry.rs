//! A job without its payload, as a transaction changes it.

use rusqlite::types::{FromSql, FromSqlError, FromSqlResult, ValueRef};
use rusqlite::{Result, Row};

use super::sql::{self, Sql};
use super::transaction::{KindId, Transaction};
use crate::queue::JobState;
use crate::queue::store::{Millis, duration_of};
use crate::task::Options;

/// The numbers are stored.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum State {
    Blocked = 0,
    Delayed = 1,
    Retrying = 2,
    Ready = 3,
    Running = 4,
    Succeeded = 5,
    Dead = 6,
    Cancelled = 7,
}

impl State {
    pub const ALL: [Self; 8] = [
        Self::Blocked,
        Self::Delayed,
        Self::Retrying,
        Self::Ready,
        Self::Running,
        Self::Succeeded,
        Self::Dead,
        Self::Cancelled,
    ];

    pub fn public(self) -> JobState {
        match self {
            Self::Blocked | Self::Delayed | Self::Retrying => JobState::Scheduled,
            Self::Ready => JobState::Ready,
            Self::Running => JobState::Running,
            Self::Succeeded => JobState::Succeeded,
            Self::Dead => JobState::Dead,
            Self::Cancelled => JobState::Cancelled,
        }
    }
}

impl FromSql for State {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        let number = value.as_i64()?;
        Self::ALL.get(number as usize).copied().ok_or(FromSqlError::OutOfRange(number))
    }
}

pub(super) struct Entry {
    pub id: i64,
    pub kind: KindId,
    pub priority: i32,
    pub tag: Option<String>,
    pub unique: Option<String>,
    pub state: State,
    pub due_at: Millis,
    pub started_at: Option<Millis>,
    pub claim: Option<i64>,
    pub failures: u32,
    pub losses: u32,
    pub is_alone: bool,
    pub turn: Option<i64>,
    pub previous: Option<i64>,
    pub next: Option<i64>,
}

impl Entry {
    /// A job that is in no state yet.
    pub fn new(id: i64, kind: KindId, priority: i32, due_at: Millis) -> Self {
        Self {
            id,
            kind,
            priority,
            tag: None,
            unique: None,
            state: State::Ready,
            due_at,
            started_at: None,
            claim: None,
            failures: 0,
            losses: 0,
            is_alone: false,
            turn: None,
            previous: None,
            next: None,
        }
    }
}

/// Most jobs return nothing, and their rows then keep their size and their place.
fn stored(result: &str) -> Option<&str> {
    (result != "null").then_some(result)
}

/// The three columns from `first` on.
pub(super) fn options(row: &Row<'_>, first: usize) -> Result<Options> {
    let span = |column| row.get(column).map(|span: Option<Millis>| span.map(duration_of));
    Ok(Options { timeout: span(first)?, retries: row.get(first + 1)?, backoff: span(first + 2)? })
}

impl Transaction<'_> {
    pub fn load(&mut self, id: i64) -> Result<Option<Entry>> {
        self.flush_unblocked()?;
        Ok(self.load_span(id, id)?.pop())
    }

    /// The jobs that exist from `first` to `last`. One that has just been unblocked may not show it.
    pub fn load_span(&mut self, first: i64, last: i64) -> Result<Vec<Entry>> {
        let sql = "SELECT id, queue, task, priority, coalesce(due_at, enqueued_at + delay), tag,
                          unique_key, state, started_at, claim, failures, losses, is_alone, turn,
                          previous, next
                   FROM jobs LEFT JOIN states USING (id) WHERE id BETWEEN ? AND ? ORDER BY id";
        let db = self.db;
        db.all(sql, (first, last), |row| {
            let kind = self.kind_of(sql::text(row, 1)?, sql::text(row, 2)?);
            let plain = Entry {
                tag: row.get(5)?,
                unique: row.get(6)?,
                ..Entry::new(row.get(0)?, kind, row.get(3)?, row.get(4)?)
            };
            let Some(state) = row.get(7)? else { return Ok(plain) };
            Ok(Entry {
                state,
                started_at: row.get(8)?,
                claim: row.get(9)?,
                failures: row.get(10)?,
                losses: row.get(11)?,
                is_alone: row.get(12)?,
                turn: row.get(13)?,
                previous: row.get(14)?,
                next: row.get(15)?,
                ..plain
            })
        })
    }

    pub fn save(&self, job: &Entry) -> Result<()> {
        self.save_with(job, None)
    }

    /// Like `save_with`, for a job that was claimed and has succeeded. It is about twice as fast.
    pub fn save_success(&self, job: &Entry, result: &str) -> Result<()> {
        let sql = "UPDATE states SET state = ?, started_at = ?, changed_at = ?, result = ?,
                                     is_alone = 0, next = NULL
                   WHERE id = ?";
        let row = (job.state as i64, job.started_at, self.now, stored(result), job.id);
        self.db.run(sql, row).map(drop)
    }

    pub fn save_with(&self, job: &Entry, result: Option<&str>) -> Result<()> {
        let row = (
            job.id,
            job.state as i64,
            job.due_at,
            job.started_at,
            self.now,
            job.claim,
            job.failures,
            job.losses,
            job.is_alone,
            job.turn,
            job.previous,
            job.next,
            result.and_then(stored),
        );
        self.db
            .run("REPLACE INTO states VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", row)
            .map(drop)
    }
}
