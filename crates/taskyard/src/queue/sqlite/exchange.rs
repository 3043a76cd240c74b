//! Recording outcomes and claiming jobs.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::time::Duration;

use rusqlite::Result;

use super::entry::{self, Entry, State};
use super::ready::Run;
use super::spans::Spans;
use super::sql::{self, Sql};
use super::transaction::Transaction;
use super::{prune, reports, search};
use crate::queue::JobId;
use crate::queue::store::*;

/// What an exchange adds to its queue's history.
#[derive(Default, PartialEq)]
struct Tally {
    succeeded: i64,
    failed: i64,
    dead: i64,
}

/// The jobs that are being claimed.
#[derive(Default)]
struct Haul {
    jobs: Vec<Claimed>,
    ids: Spans,
    bytes: usize,
}

impl Haul {
    fn is_full(&self, exchange: &Exchange<'_>) -> bool {
        self.jobs.len() >= exchange.limit || self.bytes >= exchange.byte_limit
    }
}

impl Transaction<'_> {
    pub fn exchange(&mut self, exchange: &Exchange<'_>) -> Result<Exchanged> {
        let (queue, service) = (exchange.queue, exchange.service.0 as i64);
        let mut answer = Exchanged::default();
        if exchange.is_repeat {
            self.release_claim(exchange.token.0 as i64, 0)?;
            self.flush_unblocked()?;
        }
        if !exchange.outcomes.is_empty() {
            self.record(exchange, &mut answer.refused)?;
            self.prune(exchange.retention, exchange.outcomes.len() + prune::STEP)?;
        }

        let (is_paused, has_lease, mut next_due, has_cancellations) = self.standing(exchange)?;
        if next_due.is_some_and(|due| due <= self.now) {
            self.rouse(queue)?;
            next_due = self.standing(exchange)?.2;
        }
        answer.is_paused = is_paused;
        answer.next_due = next_due.map(|due| duration_of(due - self.now));
        if !is_paused && has_lease {
            (answer.claimed, answer.has_more) = self.claim(exchange)?;
        }
        if has_cancellations {
            answer.cancelling = self.db.all(
                "SELECT job FROM cancellations
                 CROSS JOIN states ON id = job CROSS JOIN claims ON token = claim
                 WHERE service = ? AND queue = ?",
                (service, queue),
                |row| sql::count(row, 0).map(JobId),
            )?;
        }
        Ok(answer)
    }

    /// Whether the queue is paused, whether the service has a lease, when the queue's next job is
    /// due, and whether any job is to be cancelled.
    fn standing(&self, exchange: &Exchange<'_>) -> Result<(bool, bool, Option<Millis>, bool)> {
        let mut select = self.db.prepare_cached(
            "SELECT EXISTS (SELECT 1 FROM queues WHERE name = ?1 AND is_paused),
                    EXISTS (SELECT 1 FROM services WHERE id = ?2 AND expires_at > ?3),
                    (SELECT min(due_at) FROM timers WHERE queue = ?1),
                    EXISTS (SELECT 1 FROM cancellations)",
        )?;
        select
            .query_row((exchange.queue, exchange.service.0 as i64, self.now), |row| row.try_into())
    }

    fn record(&mut self, exchange: &Exchange<'_>, refused: &mut Vec<JobId>) -> Result<()> {
        let mut outcomes: Vec<_> = exchange.outcomes.iter().collect();
        outcomes.sort_by_key(|outcome| outcome.id);
        let mut tally = Tally::default();
        for span in outcomes.chunk_by(|one, next| next.id.0 - one.id.0 <= 1) {
            let jobs = self.load_span(span[0].id.0 as i64, span[span.len() - 1].id.0 as i64)?;
            let mut jobs = jobs.into_iter().peekable();
            for outcomes in span.chunk_by(|one, next| one.id == next.id) {
                let mut job = jobs.next_if(|job| job.id as u64 == outcomes[0].id.0);
                for outcome in outcomes {
                    match job.as_mut().filter(|job| accepts(job, outcome)) {
                        Some(job) => self.apply(job, &outcome.verdict, &mut tally)?,
                        None => refused.push(outcome.id),
                    }
                }
            }
        }
        self.flush_unblocked()?;
        if tally.succeeded > 0 {
            let sql = "DELETE FROM cancellations
                       WHERE (SELECT state FROM states WHERE id = job) = ?";
            self.db.run(sql, [State::Succeeded as i64])?;
        }
        if tally != Tally::default() {
            let start = reports::minute_of(self.now);
            self.db.run(
                "INSERT INTO history VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT DO UPDATE
                 SET succeeded = succeeded + ?3, failed = failed + ?4, dead = dead + ?5",
                (start, exchange.queue, tally.succeeded, tally.failed, tally.dead),
            )?;
        }
        self.announce(Topic::Progress);
        Ok(())
    }

    fn apply(&mut self, job: &mut Entry, verdict: &Verdict, tally: &mut Tally) -> Result<()> {
        job.is_alone = matches!(verdict, Verdict::Alone);
        match verdict {
            Verdict::Alone => {}
            Verdict::Succeeded { result, took } => {
                self.leave(job)?;
                job.started_at = Some(self.start_of(*took));
                self.end(job, State::Succeeded)?;
                tally.succeeded += 1;
                return self.save_success(job, result);
            }
            Verdict::Released => {
                self.leave(job)?;
                job.claim = None;
                self.hand_back(job)?;
            }
            Verdict::Failed(attempt) => {
                self.leave(job)?;
                self.fail(job, attempt)?;
                tally.failed += 1;
                tally.dead += i64::from(job.state == State::Dead);
            }
        }
        self.save(job)
    }

    fn start_of(&self, took: Duration) -> Millis {
        self.now - took.as_millis() as Millis
    }

    fn fail(&mut self, job: &mut Entry, attempt: &FailedAttempt) -> Result<()> {
        let FailedAttempt { kind, cause, stderr, took, retry_in, is_loss } = attempt;
        search::add_attempt(self.db, job.id, (*kind, self.now, *took), cause, stderr)?;
        job.claim = None;
        job.started_at = Some(self.start_of(*took));
        job.failures = job.failures.saturating_add(1);
        job.losses = if *is_loss { job.losses } else { 0 };
        match retry_in {
            _ if self.take_cancellation(job)? => self.end(job, State::Cancelled),
            None => self.end(job, State::Dead),
            Some(pause) => {
                job.due_at = crate::task::Start::After(*pause).due(self.now);
                self.free_unique(job)?;
                self.wait(job)
            }
        }
    }

    /// Merges the ready jobs of the tasks that the service knows. Also returns whether it left any.
    fn claim(&mut self, exchange: &Exchange<'_>) -> Result<(Vec<Claimed>, bool)> {
        self.flush()?;
        let sql = "SELECT task FROM counts WHERE queue = ? AND state = ? AND jobs > 0";
        let tasks: Vec<String> = self.db.column(sql, (exchange.queue, State::Ready as i64))?;
        let tasks: Vec<_> =
            tasks.iter().flat_map(|task| exchange.tasks.binary_search(task)).collect();
        let share = (exchange.limit / tasks.len().max(1)).max(1);

        let mut lines: Vec<VecDeque<Run>> = Vec::new();
        let mut heads = BinaryHeap::new();
        for (line, &task) in tasks.iter().enumerate() {
            let kind = self.kind_of(exchange.queue, &exchange.tasks[task]);
            lines.push(self.first_runs(kind, share)?);
            heads.extend(lines[line].front().map(|run| Reverse((run.order(), line))));
        }
        let mut haul = Haul::default();
        while !haul.is_full(exchange)
            && let Some(Reverse((_, line))) = heads.pop()
            && let Some(run) = lines[line].pop_front()
        {
            self.claim_from(&run, tasks[line], exchange, &mut haul)?;
            if lines[line].is_empty() {
                lines[line] = self.first_runs(run.kind, share)?;
            }
            match lines[line].front() {
                Some(next) => heads.push(Reverse((next.order(), line))),
                None => self.kind(run.kind).has_work = false,
            }
        }
        if !haul.jobs.is_empty() {
            let (token, service) = (exchange.token.0 as i64, exchange.service.0 as i64);
            self.db.run(
                "INSERT INTO claims VALUES (?, ?, ?, ?, ?)",
                (token, service, exchange.queue, haul.jobs.len() as i64, sql::to_json(&haul.ids)?),
            )?;
        }
        Ok((haul.jobs, !heads.is_empty()))
    }

    fn claim_from(
        &mut self,
        run: &Run,
        task: usize,
        exchange: &Exchange<'_>,
        haul: &mut Haul,
    ) -> Result<()> {
        let db = self.db;
        let mut select = db.prepare_cached(
            "SELECT id, args, tag IS NOT NULL, unique_key, timeout, retries, backoff,
                    coalesce(failures, 0), coalesce(losses, 0), coalesce(is_alone, 0)
             FROM jobs LEFT JOIN states USING (id) WHERE id BETWEEN ? AND ? ORDER BY id",
        )?;
        let mut rows = select.query((run.first, run.last))?;
        let (before, mut last) = (haul.jobs.len(), run.last);
        while let Some(row) = rows.next()? {
            let id = row.get(0)?;
            let key = row.get_ref(3)?.as_str_or_null()?;
            if let Some(key) = key {
                self.free_key(exchange.queue, &exchange.tasks[task], key, id)?;
            }
            // Whatever somebody has written there is for this job alone to fail on.
            let args = row.get_ref(1)?.as_bytes()?;
            let args = str::from_utf8(args)
                .map_or_else(|_| String::from_utf8_lossy(args).into(), String::from);
            haul.bytes += args.len();
            haul.ids.push(id);
            haul.jobs.push(Claimed {
                id: JobId(id as u64),
                task,
                args,
                is_tagged: row.get(2)?,
                is_run: key.is_some_and(|key| key.starts_with(RUN_KEY_PREFIX)),
                options: entry::options(row, 4)?,
                failures: row.get(7)?,
                losses: row.get(8)?,
                was_alone: row.get(9)?,
                waited: duration_of(self.now - run.due_at),
            });
            if haul.is_full(exchange) {
                last = id;
                break;
            }
        }
        drop(rows);
        db.run(
            "INSERT INTO states (id, state, due_at, started_at, changed_at, claim)
             SELECT id, ?3, ?4, ?5, ?5, ?6 FROM jobs WHERE id BETWEEN ?1 AND ?2
             ON CONFLICT DO UPDATE SET state = ?3, started_at = ?5, changed_at = ?5, claim = ?6",
            (run.first, last, State::Running as i64, run.due_at, self.now, exchange.token.0 as i64),
        )?;
        let claimed = (haul.jobs.len() - before) as i64;
        self.count(run.kind, State::Ready, -claimed);
        self.count(run.kind, State::Running, claimed);
        self.shorten_run(run, last)
    }
}

/// A job that is ready and has a token was lost.
fn accepts(job: &Entry, outcome: &Outcome) -> bool {
    let is_open = match job.state {
        State::Running => true,
        State::Ready => !matches!(outcome.verdict, Verdict::Alone),
        _ => false,
    };
    is_open && job.claim == Some(outcome.token.0 as i64)
}
