//! Moving a job from state to state, with all that has to follow. The caller saves it afterwards.

use rusqlite::Result;

use super::entry::{Entry, State};
use super::sql::Sql;
use super::transaction::{Names, Transaction};

/// The most jobs of one queue that one transaction makes ready because they are due.
const MOST_ROUSED: usize = 4096;

impl Transaction<'_> {
    /// Takes the job out of its state. It has to enter another, or be deleted.
    pub fn leave(&mut self, job: &Entry) -> Result<()> {
        self.count(job.kind, job.state, -1);
        match job.state {
            State::Ready => self.remove_ready(job)?,
            State::Delayed | State::Retrying => {
                let key = (&self.names(job.kind).queue, job.due_at, job.id);
                self.db
                    .run("DELETE FROM timers WHERE queue = ? AND due_at = ? AND job = ?", key)?;
            }
            State::Running => *self.left_claims.entry(job.claim.unwrap_or(0)).or_default() += 1,
            State::Blocked | State::Succeeded | State::Dead | State::Cancelled => {}
        }
        Ok(())
    }

    pub fn enter(&mut self, job: &mut Entry, state: State) -> Result<()> {
        job.state = state;
        self.count(job.kind, state, 1);
        match state {
            State::Ready => self.add_ready(job),
            State::Delayed | State::Retrying => {
                let key = (&self.names(job.kind).queue, job.due_at, job.id);
                self.db.run("INSERT INTO timers VALUES (?, ?, ?)", key)?;
            }
            State::Succeeded => self.kind(job.kind).succeeded.push(job.id),
            State::Cancelled => self.kind(job.kind).cancelled.push(job.id),
            State::Blocked | State::Running | State::Dead => {}
        }
        Ok(())
    }

    /// For a job that is new, or starts afresh.
    #[inline]
    pub fn admit(&mut self, job: &mut Entry) -> Result<()> {
        self.join_tag(job)?;
        let state = if job.previous.is_some() { State::Blocked } else { self.unblocked_state(job) };
        self.enter(job, state)
    }

    /// For a job that no other is ahead of.
    pub fn wait(&mut self, job: &mut Entry) -> Result<()> {
        self.kind(job.kind).has_work = true;
        self.enter(job, self.unblocked_state(job))
    }

    fn unblocked_state(&self, job: &Entry) -> State {
        match job.failures {
            _ if job.due_at <= self.now => State::Ready,
            0 => State::Delayed,
            _ => State::Retrying,
        }
    }

    /// For a job that has left an unfinished state.
    pub fn end(&mut self, job: &mut Entry, state: State) -> Result<()> {
        self.let_go(job, state)?;
        self.enter(job, state)
    }

    /// Gives up the job's unique key and its place in its tag, as it ends in `state`.
    pub fn let_go(&mut self, job: &mut Entry, state: State) -> Result<()> {
        self.tell_schedule(job, state)?;
        self.free_unique(job)?;
        self.quit_tag(job)
    }

    /// For a job that has stopped running through no fault of its own.
    pub fn hand_back(&mut self, job: &mut Entry) -> Result<()> {
        if self.take_cancellation(job)? {
            return self.end(job, State::Cancelled);
        }
        self.retake_unique(job)?;
        self.wait(job)
    }

    /// Whether the running job was to be cancelled.
    pub fn take_cancellation(&self, job: &Entry) -> Result<bool> {
        Ok(self.db.run("DELETE FROM cancellations WHERE job = ?", [job.id])? > 0)
    }

    pub fn retake_unique(&self, job: &Entry) -> Result<()> {
        if let Some(key) = job.unique.as_ref().filter(|_| job.failures == 0) {
            let Names { queue, task } = self.names(job.kind);
            let row = (queue, task, key, job.id);
            self.db.run("INSERT OR IGNORE INTO uniques VALUES (?, ?, ?, ?)", row)?;
        }
        Ok(())
    }

    pub fn free_unique(&self, job: &Entry) -> Result<()> {
        let Names { queue, task } = self.names(job.kind);
        job.unique.as_ref().map_or(Ok(()), |key| self.free_key(queue, task, key, job.id))
    }

    pub fn free_key(&self, queue: &str, task: &str, key: &str, id: i64) -> Result<()> {
        let sql = "DELETE FROM uniques WHERE queue = ? AND task = ? AND unique_key = ? AND job = ?";
        self.db.run(sql, (queue, task, key, id)).map(drop)
    }

    #[inline]
    fn join_tag(&mut self, job: &mut Entry) -> Result<()> {
        let Some(tag) = &job.tag else { return Ok(()) };
        let queue = &self.names(job.kind).queue;
        job.previous =
            self.db.maybe("SELECT last FROM tags WHERE queue = ? AND tag = ?", (queue, tag))?;
        self.db.run(
            "INSERT INTO tags VALUES (?1, ?2, ?3, ?3, 1)
             ON CONFLICT DO UPDATE SET last = ?3, length = length + 1",
            (queue, tag, job.id),
        )?;
        self.link(job.previous, Some(job.id))
    }

    fn link(&self, previous: Option<i64>, next: Option<i64>) -> Result<()> {
        if let Some(previous) = previous {
            self.db.run("UPDATE states SET next = ? WHERE id = ?", (next, previous))?;
        }
        Ok(())
    }

    fn quit_tag(&mut self, job: &mut Entry) -> Result<()> {
        let Some(tag) = &job.tag else { return Ok(()) };
        let queue = &self.names(job.kind).queue;
        let (previous, next) = (job.previous.take(), job.next.take());
        if (previous, next) == (None, None) {
            self.db.run("DELETE FROM tags WHERE queue = ? AND tag = ?", (queue, tag))?;
            return Ok(());
        }
        self.db.run(
            "UPDATE tags SET first = iif(?3 IS NULL, ?4, first), last = iif(?4 IS NULL, ?3, last),
                             length = length - 1
             WHERE queue = ?1 AND tag = ?2",
            (queue, tag, previous, next),
        )?;
        self.link(previous, next)?;
        match (previous, next) {
            (_, None) => {}
            (None, Some(next)) => self.unblocked.push(next),
            (Some(_), _) => {
                self.db.run("UPDATE states SET previous = ? WHERE id = ?", (previous, next))?;
            }
        }
        Ok(())
    }

    /// Lets the jobs that have come to the front of their tags wait for a worker or for their time.
    pub fn flush_unblocked(&mut self) -> Result<()> {
        let mut ids = std::mem::take(&mut self.unblocked);
        ids.sort_unstable();
        for span in ids.chunk_by(|one, next| one + 1 == *next) {
            let mut jobs = self.load_span(span[0], span[span.len() - 1])?;
            for job in &mut jobs {
                self.leave(job)?;
                self.wait(job)?;
            }
            for alike in jobs.chunk_by(|one, next| one.state == next.state) {
                self.db.run(
                    "UPDATE states SET state = ?, changed_at = ?, previous = NULL
                     WHERE id BETWEEN ? AND ?",
                    (alike[0].state as i64, self.now, alike[0].id, alike[alike.len() - 1].id),
                )?;
            }
        }
        Ok(())
    }

    /// Makes ready the queue's jobs whose time has come.
    pub fn rouse(&mut self, queue: &str) -> Result<()> {
        let sql = "SELECT job FROM timers WHERE queue = ? AND due_at <= ? ORDER BY due_at, job";
        let db = self.db;
        let mut due = db.prepare_cached(sql)?;
        let due = due.query_map((queue, self.now), |row| row.get(0))?.take(MOST_ROUSED);
        for id in due.collect::<Result<Vec<i64>>>()? {
            if let Some(mut job) = self.load(id)? {
                self.leave(&job)?;
                self.wait(&mut job)?;
                self.save(&job)?;
            }
        }
        Ok(())
    }

    pub fn rouse_everywhere(&mut self) -> Result<()> {
        let queues: Vec<String> = self.db.column("SELECT name FROM queues", [])?;
        queues.iter().try_for_each(|queue| self.rouse(queue))
    }
}
