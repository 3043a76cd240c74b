//! Services' records and leases, and what becomes of their jobs when they go.

use std::time::Duration;

use rusqlite::{Connection, Result};

use super::entry::State;
use super::spans::Spans;
use super::sql::{self, Sql};
use super::transaction::Transaction;
use crate::queue::store::{Millis, Profile, Renewal, Topic, millis_in, time_of};
use crate::queue::{ServiceId, ServiceInfo};

impl Transaction<'_> {
    pub fn renew(&self, service: ServiceId, profile: &Profile, lease: Duration) -> Result<Renewal> {
        let id = service.0 as i64;
        let expiry: Option<Millis> =
            self.db.maybe("SELECT expires_at FROM services WHERE id = ?", [id])?;
        self.db.run(
            "INSERT INTO services VALUES (?1, ?2, ?3, ?4)
             ON CONFLICT DO UPDATE SET expires_at = ?3, profile = ?4",
            (id, self.now, self.now + millis_in(lease), sql::to_json(profile)?),
        )?;
        Ok(match expiry {
            Some(expiry) if expiry > self.now => Renewal::InTime,
            Some(_) => Renewal::Late,
            None => Renewal::Fresh,
        })
    }

    pub fn reap(&mut self) -> Result<u64> {
        let expired: Vec<i64> =
            self.db.column("SELECT id FROM services WHERE expires_at <= ?", [self.now])?;
        expired.into_iter().map(|service| self.remove_service(service, 1)).sum()
    }

    /// Each of its jobs gets `losses` more of those. Returns how many jobs it had.
    pub fn remove_service(&mut self, service: i64, losses: u32) -> Result<u64> {
        self.db.run("DELETE FROM services WHERE id = ?", [service])?;
        let tokens: Vec<i64> =
            self.db.column("SELECT token FROM claims WHERE service = ?", [service])?;
        tokens.into_iter().map(|token| self.release_claim(token, losses)).sum()
    }

    /// Hands back the jobs that are running under `token`. Returns how many there were.
    pub fn release_claim(&mut self, token: i64, losses: u32) -> Result<u64> {
        let sql = "SELECT ids FROM claims WHERE token = ?";
        let ids: Option<Spans> = self.db.first(sql, [token], |row| sql::from_json(row, 0))?;
        let mut released = 0;
        for id in ids.unwrap_or_default().ids() {
            let job = self.load(id)?;
            let Some(mut job) =
                job.filter(|job| job.state == State::Running && job.claim == Some(token))
            else {
                continue;
            };
            self.leave(&job)?;
            job.losses = job.losses.saturating_add(losses);
            job.claim = job.claim.filter(|_| losses > 0);
            self.hand_back(&mut job)?;
            self.save(&job)?;
            self.announce(Topic::Progress);
            released += 1;
        }
        Ok(released)
    }
}

pub(super) fn list(reader: &Connection, now: Millis) -> Result<Vec<ServiceInfo>> {
    let sql = "SELECT *, (SELECT coalesce(sum(running), 0) FROM claims WHERE service = id)
               FROM services ORDER BY started_at, id";
    reader.all(sql, [], |row| {
        let (id, started_at, expires_at): (i64, _, _) = row.try_into()?;
        let Profile { host, pid, queues, tasks, is_scheduling } = sql::from_json(row, 3)?;
        Ok(ServiceInfo {
            id: ServiceId(id as u64),
            host,
            pid,
            queues,
            tasks,
            is_scheduling,
            started_at: time_of(started_at),
            expires_at: time_of(expires_at),
            is_expired: expires_at <= now,
            running: sql::count(row, 4)?,
        })
    })
}
