//! Reading single jobs, and finding them.
//!
//! No index serves a search, since every job would pay for it. A page scans ids until it is full or
//! its time is up.

use std::time::{Duration, Instant};

use rusqlite::types::FromSqlError;
use rusqlite::{Connection, Result, Row, ToSql};

use super::entry::{self, State};
use super::sql::{self, Sql};
use crate::FailureKind;
use crate::queue::store::{Millis, duration_of, time_of};
use crate::queue::{Attempt, Cursor, Filter, JobId, JobInfo, JobState, Page, ServiceId};

const PAGE_TIME: Duration = Duration::from_millis(100);
/// Each scan of a page takes twice as many rows as the last, until one takes this long.
const SCAN_TIME: Duration = Duration::from_millis(5);

const KINDS: [(FailureKind, &str); 6] = [
    (FailureKind::Error, "error"),
    (FailureKind::Panic, "panic"),
    (FailureKind::Crash, "crash"),
    (FailureKind::Timeout, "timeout"),
    (FailureKind::OutOfMemory, "out_of_memory"),
    (FailureKind::Cancelled, "cancelled"),
];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Detail {
    Brief,
    Full,
}

impl Detail {
    fn text(self, row: &Row<'_>, column: usize) -> Result<Option<String>> {
        Ok(row.get_ref(column)?.as_bytes_or_null()?.map(|bytes| match self {
            Self::Full => String::from_utf8_lossy(bytes).into_owned(),
            Self::Brief => {
                let enough = &bytes[..bytes.len().min(4 * Page::BRIEF)];
                String::from_utf8_lossy(enough).chars().take(Page::BRIEF).collect()
            }
        }))
    }
}

pub(super) fn add_attempt(
    db: &Connection,
    job: i64,
    (kind, ended_at, took): (FailureKind, Millis, Duration),
    cause: &str,
    stderr: &str,
) -> Result<()> {
    let name = KINDS.iter().find(|(known, _)| *known == kind).map(|(_, name)| name);
    let row = (job, name, ended_at, sql::clamped(took.as_millis()), cause, stderr);
    db.run("INSERT INTO attempts VALUES (?, ?, ?, ?, ?, ?)", row).map(drop)
}

fn attempts(reader: &Connection, job: i64, detail: Detail) -> Result<Vec<Attempt>> {
    let sql = match detail {
        Detail::Full => "SELECT * FROM attempts WHERE job = ? ORDER BY rowid",
        Detail::Brief => {
            "SELECT job, kind, ended_at, took, cause, '' FROM attempts WHERE job = ?
             ORDER BY rowid DESC LIMIT 1"
        }
    };
    reader.all(sql, [job], |row| {
        let name = sql::text(row, 1)?;
        let kind = KINDS.iter().find(|(_, known)| *known == name);
        Ok(Attempt {
            kind: kind.ok_or(FromSqlError::InvalidType)?.0,
            ended_at: time_of(row.get(2)?),
            took: duration_of(row.get(3)?),
            cause: detail.text(row, 4)?.unwrap_or_default(),
            stderr: row.get(5)?,
        })
    })
}

pub(super) fn job(reader: &Connection, id: i64, detail: Detail) -> Result<Option<JobInfo>> {
    let sql = "SELECT jobs.queue, task, args, state, tag, unique_key, priority, timeout, retries,
                      backoff, enqueued_at, coalesce(due_at, enqueued_at + delay), started_at,
                      changed_at, service, result, coalesce(failures, 0), coalesce(turn, id)
               FROM jobs LEFT JOIN states USING (id) LEFT JOIN claims ON token = claim
               WHERE id = ? AND id <= (SELECT filed FROM meta)";
    reader.first(sql, [id], |row| {
        let stored = row.get::<_, Option<State>>(3)?.unwrap_or(State::Ready);
        let (state, options) = (stored.public(), entry::options(row, 7)?);
        let time = |column| row.get(column).map(|time: Option<Millis>| time.map(time_of));
        let service = row.get::<_, Option<i64>>(14)?.filter(|_| state == JobState::Running);
        let result = detail.text(row, 15)?;
        Ok(JobInfo {
            id: JobId(id as u64),
            queue: row.get(0)?,
            task: row.get(1)?,
            args: detail.text(row, 2)?.unwrap_or_default(),
            state,
            is_blocked: stored == State::Blocked,
            tag: row.get(4)?,
            unique: row.get(5)?,
            priority: row.get(6)?,
            timeout: options.timeout,
            retries: options.retries,
            backoff: options.backoff,
            enqueued_at: time_of(row.get(10)?),
            due_at: time_of(row.get(11)?),
            started_at: time(12)?,
            ended_at: time(13)?.filter(|_| state.has_ended()),
            service: service.map(|id| ServiceId(id as u64)),
            result: (state == JobState::Succeeded).then(|| result.unwrap_or_else(|| "null".into())),
            failures: row.get(16)?,
            attempts: attempts(reader, id, detail)?,
            turn: sql::count(row, 17)?,
        })
    })
}

/// The statements for one filter. Its values are bound, and never part of the text.
struct Scan<'f> {
    /// Gives the id that is `?2` rows past `?1`.
    boundary: String,
    /// Gives the ids from `?1` to `?2` that pass.
    matches: String,
    values: Vec<&'f dyn ToSql>,
}

impl<'f> Scan<'f> {
    fn new(filter: &'f Filter) -> Self {
        let (past, order) = if filter.is_oldest_first { (">", "ASC") } else { ("<", "DESC") };
        let mut condition = "id BETWEEN ?1 AND ?2".to_owned();
        let (table, tables) = match filter.state {
            None => ("jobs", "jobs"),
            Some(JobState::Ready) => {
                condition += &format!(" AND coalesce(state = {}, TRUE)", State::Ready as i64);
                ("jobs", "jobs LEFT JOIN states USING (id)")
            }
            Some(wanted) => {
                let states = State::ALL.into_iter().filter(|state| state.public() == wanted);
                let states: Vec<_> = states.map(|state| (state as i64).to_string()).collect();
                condition += &format!(" AND state IN ({})", states.join(", "));
                ("states", "states CROSS JOIN jobs USING (id)")
            }
        };
        let mut values = Vec::<&dyn ToSql>::new();
        let in_text = "(instr(args, ?) OR EXISTS \
                       (SELECT 1 FROM attempts WHERE job = id AND instr(cause, ?)))";
        for (value, test) in [
            (&filter.queue, "queue = ?"),
            (&filter.task, "task = ?"),
            (&filter.tag, "tag = ?"),
            (&filter.text, in_text),
        ] {
            if value.is_some() {
                values.push(value);
                condition +=
                    &format!(" AND {}", test.replace('?', &format!("?{}", values.len() + 2)));
            }
        }
        Self {
            boundary: format!(
                "SELECT id FROM {table} WHERE id {past} ?1 ORDER BY id {order} LIMIT 1 OFFSET ?2"
            ),
            matches: format!("SELECT id FROM {tables} WHERE {condition} ORDER BY id {order}"),
            values,
        }
    }
}

pub(super) fn page(
    reader: &Connection,
    filter: &Filter,
    after: Option<Cursor>,
    limit: usize,
) -> Result<Page> {
    let (began, scan) = (Instant::now(), Scan::new(filter));
    let mut matches = reader.prepare_cached(&scan.matches)?;
    let (start, end) = if filter.is_oldest_first { (0, i64::MAX) } else { (i64::MAX, 0) };
    let mut passed = after.map_or(start, |cursor| sql::clamped(cursor.0));
    let (mut jobs, mut rows_per_scan) = (Vec::new(), 4i64);
    loop {
        let scan_began = Instant::now();
        let boundary: Option<i64> = reader.maybe(&scan.boundary, (passed, rows_per_scan))?;
        let through = boundary.unwrap_or(end);
        let (low, high) = match filter.is_oldest_first {
            true => (passed.saturating_add(1), through),
            false => (through, passed - 1),
        };
        let params = [&low as &dyn ToSql, &high].into_iter().chain(scan.values.iter().copied());
        let mut rows = matches.query(rusqlite::params_from_iter(params))?;
        while let Some(row) = rows.next()? {
            if jobs.len() >= limit || (!jobs.is_empty() && began.elapsed() >= PAGE_TIME) {
                return Ok(Page { jobs, next: Some(Cursor(passed as u64)) });
            }
            passed = row.get(0)?;
            jobs.extend(job(reader, passed, Detail::Brief)?);
        }
        passed = through;
        if boundary.is_none() || began.elapsed() >= PAGE_TIME {
            return Ok(Page { jobs, next: boundary.map(|id| Cursor(id as u64)) });
        }
        rows_per_scan = match scan_began.elapsed() < SCAN_TIME {
            true => rows_per_scan * 2,
            false => rows_per_scan / 2 + 1,
        };
    }
}
