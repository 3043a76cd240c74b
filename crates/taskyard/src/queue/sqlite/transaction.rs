//! A write transaction. It gathers what many jobs do to one row, and writes that row once.

use std::mem;
use std::rc::Rc;
use std::sync::Arc;
use std::time::SystemTime;

use foldhash::{HashMap, HashSet};
use rusqlite::{Connection, Result};

use super::bell::{Bell, Channel};
use super::entry::State;
use super::lock;
use super::ready::Run;
use super::spans::Spans;
use super::sql::{self, Sql};
use crate::queue::Rules;
use crate::queue::store::{Millis, Topic, millis_of};

pub(super) fn now(clock_offset: Millis) -> Millis {
    millis_of(SystemTime::now()) + clock_offset
}

/// The connection that writes, and what it remembers between transactions.
pub(super) struct Writer {
    pub connection: Connection,
    /// As text and parsed.
    rules: (String, Arc<Rules>),
    /// Queues that are known to have their row. Those are never deleted.
    queues: HashSet<String>,
    /// Whether commits wait for the disk, once that has been set.
    is_synced: Option<bool>,
}

pub(super) struct Transaction<'w> {
    pub db: &'w Connection,
    pub now: Millis,
    pub rules: Arc<Rules>,
    /// The highest id that has been given out.
    pub last_id: i64,
    /// The highest id that has been filed, now and when the transaction began.
    pub filed: i64,
    filed_before: i64,
    kinds: Vec<Kind>,
    kinds_by_name: HashMap<Rc<Names>, KindId>,
    /// Jobs that have become ready, and are not in the table yet.
    pub new_runs: Vec<Run>,
    /// Jobs that have come to the front of their tags, and are still stored as blocked.
    pub unblocked: Vec<i64>,
    /// How many jobs of each claim have stopped running.
    pub left_claims: HashMap<i64, i64>,
    known_queues: &'w HashSet<String>,
    new_queues: Vec<String>,
    news: Vec<Channel>,
}

#[derive(PartialEq, Eq, Hash)]
pub(super) struct Names {
    pub queue: String,
    pub task: String,
}

/// Stands for a queue and a task, within one transaction.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct KindId(usize);

/// What has happened to the jobs of one task in one queue.
pub(super) struct Kind {
    names: Rc<Names>,
    pub count_changes: [i64; State::ALL.len()],
    pub succeeded: Spans,
    pub cancelled: Spans,
    /// Whether the queue's services should look again.
    pub has_work: bool,
}

impl Writer {
    pub fn new(connection: Connection) -> Self {
        Self { connection, rules: Default::default(), queues: HashSet::default(), is_synced: None }
    }

    pub fn set_synced(&mut self, is_synced: bool) -> Result<()> {
        if self.is_synced.take().is_none_or(|was| was != is_synced) {
            let level = if is_synced { "FULL" } else { "NORMAL" };
            self.connection.pragma_update(None, "synchronous", level)?;
        }
        self.is_synced = Some(is_synced);
        Ok(())
    }

    /// Commits what `act` does. Also returns what is still to be announced.
    pub fn transact<T>(
        &mut self,
        bell: &Bell,
        act: impl FnOnce(&mut Transaction<'_>) -> Result<T>,
    ) -> Result<(T, Vec<Channel>)> {
        let begun = lock::begin_writing(&self.connection, bell)?;
        let mut meta = self.connection.prepare_cached(
            "SELECT filed, (SELECT max(id) FROM jobs), clock_offset, rules FROM meta",
        )?;
        let (filed, highest, clock_offset): (i64, Option<i64>, _) = meta.query_row([], |row| {
            if sql::text(row, 3)? != self.rules.0 {
                self.rules = (row.get(3)?, Arc::new(sql::from_json(row, 3)?));
            }
            row.try_into()
        })?;
        let mut transaction = Transaction {
            db: &self.connection,
            now: now(clock_offset),
            rules: Arc::clone(&self.rules.1),
            last_id: filed.max(highest.unwrap_or(0)),
            filed,
            filed_before: filed,
            kinds: Vec::new(),
            kinds_by_name: HashMap::default(),
            new_runs: Vec::new(),
            unblocked: Vec::new(),
            left_claims: HashMap::default(),
            known_queues: &self.queues,
            new_queues: Vec::new(),
            news: Vec::new(),
        };
        let value = act(&mut transaction)?;
        transaction.finish()?;
        let Transaction { new_queues, mut news, .. } = transaction;
        // Whoever waits for work looks with an exchange, which has to wait for this commit. So
        // they can wake meanwhile, which takes about as long.
        news.extract_if(.., |channel| channel.is_for_work()).for_each(|channel| bell.ring(channel));
        begun.commit()?;
        self.queues.extend(new_queues);
        Ok((value, news))
    }
}

impl Transaction<'_> {
    #[inline]
    pub fn kind_of(&mut self, queue: &str, task: &str) -> KindId {
        let is_it = |kind: &Kind| kind.names.queue == queue && kind.names.task == task;
        match self.kinds.iter().take(8).position(is_it) {
            Some(index) => KindId(index),
            None => self.rare_kind(Names { queue: queue.to_owned(), task: task.to_owned() }),
        }
    }

    fn rare_kind(&mut self, names: Names) -> KindId {
        *self.kinds_by_name.entry(Rc::new(names)).or_insert_with_key(|names| {
            self.kinds.push(Kind {
                names: Rc::clone(names),
                count_changes: Default::default(),
                succeeded: Spans::default(),
                cancelled: Spans::default(),
                has_work: false,
            });
            KindId(self.kinds.len() - 1)
        })
    }

    #[inline]
    pub fn kind(&mut self, kind: KindId) -> &mut Kind {
        &mut self.kinds[kind.0]
    }

    #[inline]
    pub fn names(&self, kind: KindId) -> &Names {
        &self.kinds[kind.0].names
    }

    #[inline]
    pub fn count(&mut self, kind: KindId, state: State, change: i64) {
        self.kind(kind).count_changes[state as usize] += change;
    }

    /// Has the topic's watchers woken after the commit.
    pub fn announce(&mut self, topic: Topic<'_>) {
        let channel = topic.into();
        if !self.news.contains(&channel) {
            self.news.push(channel);
        }
    }

    pub fn add_queue(&mut self, name: &str) -> Result<()> {
        if !self.known_queues.contains(name) && !self.new_queues.iter().any(|new| new == name) {
            if self.db.run("INSERT OR IGNORE INTO queues (name) VALUES (?)", [name])? > 0 {
                self.announce(Topic::Queues);
            }
            self.new_queues.push(name.to_owned());
        }
        Ok(())
    }

    /// Writes what has been gathered, so that the tables can be read.
    pub fn flush(&mut self) -> Result<()> {
        self.flush_unblocked()?;
        self.flush_runs()?;
        for (token, left) in self.left_claims.drain() {
            let delete = "DELETE FROM claims WHERE token = ?1 AND running = ?2";
            if self.db.run(delete, (token, left))? == 0 {
                let update = "UPDATE claims SET running = running - ?2 WHERE token = ?1";
                self.db.run(update, (token, left))?;
            }
        }
        for kind in &mut self.kinds {
            let Names { queue, task } = &*kind.names;
            let changes = State::ALL.into_iter().zip(mem::take(&mut kind.count_changes));
            for (state, change) in changes.filter(|&(_, change)| change != 0) {
                self.db.run(
                    "INSERT INTO counts VALUES (?1, ?2, ?3, ?4)
                     ON CONFLICT DO UPDATE SET jobs = jobs + ?4",
                    (queue, state as i64, task, change),
                )?;
            }
            for (state, ids) in
                [(State::Succeeded, &mut kind.succeeded), (State::Cancelled, &mut kind.cancelled)]
            {
                if !ids.0.is_empty() {
                    self.db.run(
                        "INSERT INTO endings VALUES (NULL, ?, ?, ?, ?, ?)",
                        (queue, task, state as i64, self.now, sql::to_json(&mem::take(ids))?),
                    )?;
                }
            }
        }
        Ok(())
    }

    fn finish(&mut self) -> Result<()> {
        self.flush()?;
        if self.filed != self.filed_before {
            self.db.run("UPDATE meta SET filed = ?", [self.filed])?;
        }
        for kind in mem::take(&mut self.kinds).iter().filter(|kind| kind.has_work) {
            self.announce(Topic::Work(&kind.names.queue));
        }
        Ok(())
    }

    pub fn advance_clock(&mut self, by: Millis) -> Result<()> {
        self.db.run("UPDATE meta SET clock_offset = clock_offset + ?", [by])?;
        self.db.run("UPDATE services SET expires_at = expires_at + ?", [by])?;
        self.news = Channel::all().collect();
        Ok(())
    }

    pub fn update_rules(&mut self, change: &dyn Fn(&mut Rules)) -> Result<Rules> {
        let mut rules = Rules::clone(&self.rules);
        change(&mut rules);
        if rules != *self.rules {
            self.db.run("UPDATE meta SET rules = ?", [sql::to_json(&rules)?])?;
        }
        Ok(rules)
    }
}
