//! Storing new jobs, and filing them.

use foldhash::{HashMap, HashSet};
use rusqlite::{Result, Statement};

use super::entry::{Entry, State};
use super::sql::Sql;
use super::transaction::Transaction;
use crate::Error;
use crate::queue::rules::queue_full;
use crate::queue::store::{Millis, NewJob, Topic, millis_in};
use crate::queue::{JobId, Rules};
use crate::task::Options;

/// The most jobs that are left unfiled, which bounds what a reader may have to do.
const MOST_UNFILED: i64 = 256;
/// A larger batch is filed at once, which saves reading it back.
const MOST_APPENDED: usize = 16;

pub(super) const INSERT_JOB: &str = "INSERT INTO jobs VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)";

/// A row of `jobs`.
pub(super) struct JobRow<'a> {
    pub id: i64,
    pub queue: &'a str,
    pub task: &'a str,
    pub priority: i32,
    pub enqueued_at: Millis,
    pub due_at: Millis,
    pub tag: Option<&'a str>,
    pub unique: Option<&'a str>,
    pub options: Options,
    pub args: &'a str,
}

impl JobRow<'_> {
    pub fn insert(&self, statement: &mut Statement<'_>) -> Result<()> {
        let row = (
            self.id,
            self.queue,
            self.task,
            self.priority,
            self.enqueued_at,
            self.due_at - self.enqueued_at,
            self.tag,
            self.unique,
            self.options.timeout.map(millis_in),
            self.options.retries,
            self.options.backoff.map(millis_in),
            self.args,
        );
        statement.execute(row).map(drop)
    }

    pub fn entry(&self, transaction: &mut Transaction<'_>) -> Entry {
        let kind = transaction.kind_of(self.queue, self.task);
        let (tag, unique) = (self.tag.map(str::to_owned), self.unique.map(str::to_owned));
        Entry { tag, unique, ..Entry::new(self.id, kind, self.priority, self.due_at) }
    }
}

impl Transaction<'_> {
    /// The inner error is a refusal, after which the transaction goes on.
    pub fn enqueue(&mut self, jobs: &[NewJob]) -> Result<Result<Vec<JobId>, Error>> {
        let rules = self.rules.clone();
        if let Err(refusal) = self.check_limits(&rules, jobs)? {
            return Ok(Err(refusal));
        }
        let is_filed_now = jobs.len() > MOST_APPENDED || self.last_id - self.filed >= MOST_UNFILED;
        if is_filed_now {
            self.file()?;
        }
        let db = self.db;
        let mut insert = db.prepare_cached(INSERT_JOB)?;
        let (mut ids, mut latest_queue) = (Vec::with_capacity(jobs.len()), None);
        for job in jobs {
            let (queue, priority) = rules.place(job);
            if let Some(holder) = self.holder_of_key(queue, job)? {
                ids.push(JobId(holder as u64));
                continue;
            }
            self.last_id += 1;
            let row = JobRow {
                id: self.last_id,
                queue,
                task: &job.task,
                priority,
                enqueued_at: self.now,
                due_at: job.start.due(self.now),
                tag: job.tag.as_deref(),
                unique: job.unique.as_deref(),
                options: job.options,
                args: &job.args,
            };
            row.insert(&mut insert)?;
            if let Some(key) = row.unique {
                db.run("INSERT INTO uniques VALUES (?, ?, ?, ?)", (queue, row.task, key, row.id))?;
            }
            if latest_queue.replace(queue) != Some(queue) {
                self.add_queue(queue)?;
                self.announce(Topic::Work(queue));
            }
            if is_filed_now {
                let entry = row.entry(self);
                self.file_one(entry)?;
            }
            ids.push(JobId(row.id as u64));
        }
        Ok(Ok(ids))
    }

    fn holder_of_key(&self, queue: &str, job: &NewJob) -> Result<Option<i64>> {
        let Some(key) = &job.unique else { return Ok(None) };
        let sql = "SELECT job FROM uniques WHERE queue = ? AND task = ? AND unique_key = ?";
        self.db.maybe(sql, (queue, &job.task, key))
    }

    fn check_limits(&mut self, rules: &Rules, jobs: &[NewJob]) -> Result<Result<(), Error>> {
        // For each queue that has a capacity: that, and the jobs that need room.
        let mut demands = HashMap::<&str, (u64, u64)>::default();
        let mut keys = HashSet::default();
        for job in jobs {
            let (queue, _) = rules.place(job);
            let limits = rules.limits(queue);
            if let Err(refusal) = limits.check_size(queue, job) {
                return Ok(Err(refusal));
            }
            if let Some(capacity) = limits.capacity
                && job.unique.as_ref().is_none_or(|key| keys.insert((queue, &job.task, key)))
                && self.holder_of_key(queue, job)?.is_none()
            {
                demands.entry(queue).or_insert((capacity, 0)).1 += 1;
            }
        }
        for (queue, (capacity, added)) in demands {
            // The unfiled jobs may be any queue's, which matters only if this one is nearly full.
            let unfiled = (self.last_id - self.filed) as u64;
            if self.waiting_in(queue)? + unfiled + added > capacity {
                self.file()?;
                let waiting = self.waiting_in(queue)?;
                if waiting + added > capacity {
                    return Ok(Err(queue_full(queue, capacity, waiting, added)));
                }
            }
        }
        Ok(Ok(()))
    }

    fn waiting_in(&mut self, queue: &str) -> Result<u64> {
        self.flush()?;
        let sql = "SELECT coalesce(sum(jobs), 0) FROM counts WHERE queue = ? AND state <= ?";
        self.db.value(sql, (queue, State::Ready as i64)).map(|jobs: i64| jobs as u64)
    }

    /// Files the jobs that have only been appended.
    pub fn file(&mut self) -> Result<()> {
        while self.filed < self.last_id {
            let last = self.last_id.min(self.filed + MOST_UNFILED);
            for job in self.load_span(self.filed + 1, last)? {
                self.file_one(job)?;
            }
            self.filed = last;
        }
        Ok(())
    }

    #[inline]
    fn file_one(&mut self, mut job: Entry) -> Result<()> {
        self.filed = job.id;
        self.admit(&mut job)?;
        if job.tag.is_some() || job.state != State::Ready { self.save(&job) } else { Ok(()) }
    }
}
