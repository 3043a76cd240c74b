//! What operators do: cancel, retry, delete, pause and import.

use std::mem;

use rusqlite::Result;

use super::enqueue::{INSERT_JOB, JobRow};
use super::entry::{Entry, State};
use super::search;
use super::sql::Sql;
use super::transaction::Transaction;
use crate::queue::store::{Change, Topic, millis_of};
use crate::queue::{JobInfo, JobState};
use crate::task::Options;

impl Transaction<'_> {
    /// Returns whether the job was in a state for it.
    pub fn change(&mut self, id: i64, change: Change) -> Result<bool> {
        let Some(mut job) = self.load(id)? else { return Ok(false) };
        let has_ended = job.state.public().has_ended();
        match (change, job.state) {
            (Change::Cancel, State::Running) => {
                self.db.run("INSERT OR IGNORE INTO cancellations VALUES (?)", [id])?;
                let queue = self.names(job.kind).queue.clone();
                self.announce(Topic::Orders(&queue));
            }
            (Change::Cancel, _) if !has_ended => {
                self.leave(&job)?;
                self.end(&mut job, State::Cancelled)?;
                self.save(&job)?;
            }
            (Change::Retry, State::Dead | State::Cancelled) => self.restart(job)?,
            (Change::Retry, State::Delayed | State::Retrying) => {
                self.leave(&job)?;
                job.due_at = self.now;
                self.wait(&mut job)?;
                self.save(&job)?;
            }
            (Change::Delete, state) if state != State::Running => {
                self.leave(&job)?;
                if !has_ended {
                    self.let_go(&mut job, State::Cancelled)?;
                }
                self.db.run("DELETE FROM states WHERE id = ?", [id])?;
                self.delete_payloads(id, id)?;
            }
            _ => return Ok(false),
        }
        self.announce(Topic::Progress);
        Ok(true)
    }

    fn restart(&mut self, old: Entry) -> Result<()> {
        self.leave(&old)?;
        self.use_ids_through(self.last_id + 1);
        let fresh = Entry::new(old.id, old.kind, old.priority, self.now);
        let mut job = Entry { tag: old.tag, turn: Some(self.last_id), ..fresh };
        self.admit(&mut job)?;
        self.kind(job.kind).has_work = true;
        self.save(&job)
    }

    /// Every job must have been filed.
    fn use_ids_through(&mut self, id: i64) {
        self.last_id = self.last_id.max(id);
        self.filed = self.last_id;
    }

    pub fn pause(&mut self, queue: &str, is_paused: bool) -> Result<()> {
        self.add_queue(queue)?;
        self.db.run("UPDATE queues SET is_paused = ? WHERE name = ?", (is_paused, queue))?;
        self.announce(if is_paused { Topic::Orders(queue) } else { Topic::Work(queue) });
        self.announce(Topic::Progress);
        Ok(())
    }

    pub fn import(&mut self, info: &JobInfo) -> Result<()> {
        let row = JobRow {
            id: info.id.0 as i64,
            queue: &info.queue,
            task: &info.task,
            priority: info.priority,
            enqueued_at: millis_of(info.enqueued_at),
            due_at: millis_of(info.due_at),
            tag: info.tag.as_deref(),
            unique: info.unique.as_deref(),
            options: Options {
                timeout: info.timeout,
                retries: info.retries,
                backoff: info.backoff,
            },
            args: &info.args,
        };
        row.insert(&mut *self.db.prepare_cached(INSERT_JOB)?)?;
        self.add_queue(row.queue)?;
        self.use_ids_through(row.id.max(info.turn as i64));
        for attempt in &info.attempts {
            let facts = (attempt.kind, millis_of(attempt.ended_at), attempt.took);
            search::add_attempt(self.db, row.id, facts, &attempt.cause, &attempt.stderr)?;
        }
        let mut job = Entry {
            started_at: info.started_at.map(millis_of),
            failures: info.failures,
            turn: Some(info.turn as i64).filter(|&turn| turn != row.id),
            ..row.entry(self)
        };
        let state = match info.state {
            JobState::Succeeded => State::Succeeded,
            JobState::Dead => State::Dead,
            JobState::Cancelled => State::Cancelled,
            JobState::Scheduled | JobState::Ready | JobState::Running => {
                self.admit(&mut job)?;
                self.retake_unique(&job)?;
                self.kind(job.kind).has_work = true;
                return self.save(&job);
            }
        };
        // It keeps the time at which it ended, while its retention counts from now.
        self.enter(&mut job, state)?;
        let ended_at = info.ended_at.map_or(self.now, millis_of).min(self.now);
        let now = mem::replace(&mut self.now, ended_at);
        let saved = self.save_with(&job, info.result.as_deref());
        self.now = now;
        saved
    }
}
