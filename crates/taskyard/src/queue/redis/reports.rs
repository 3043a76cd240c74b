//! Reading what is known about whole queues, and about services.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::Duration;

use super::fault::Fault;
use super::record::{self, BLOCKED, RETRYING, STATES};
use super::wire::{self, Reader};
use super::{Redis, scripts};
use crate::queue::store::{Millis, Profile, duration_of, millis_in, time_of};
use crate::queue::{
    Counts, HeldTag, JobId, JobState, Minute, QueueInfo, Rules, ServiceId, ServiceInfo,
};

const MINUTES_PER_CALL: usize = 4096;

/// Fields or members that are bytes, each with a number.
type Numbered<T> = Vec<(Vec<u8>, T)>;

impl Redis {
    pub(super) fn queues(&self) -> Result<Vec<QueueInfo>, Fault> {
        let (now, meta, counts, earliest): (
            Millis,
            BTreeMap<String, String>,
            Numbered<String>,
            Numbered<Millis>,
        ) = self.ask(&self.link.call(&scripts::QUEUES))?;
        let rules: Rules =
            wire::from_json(meta.get("rules").ok_or_else(wire::malformed)?.as_bytes())?;
        let blank = |name: &str| QueueInfo {
            name: name.into(),
            is_paused: meta.contains_key(&format!("paused:{name}")),
            limits: rules.limits(name),
            ..QueueInfo::default()
        };
        let names = meta.keys().filter_map(|field| field.strip_prefix("queue:"));
        let mut queues: BTreeMap<_, _> = names.map(|name| (name, blank(name))).collect();
        for (field, jobs) in counts {
            // The other fields are totals, for scripts.
            let Some((&state @ ..8, lane)) = field.split_first() else { continue };
            let mut lane = Reader(lane);
            let queue = queues.get_mut(&*lane.name()?).ok_or_else(wire::malformed)?;
            let jobs = jobs.parse().map_err(|_| wire::malformed())?;
            add(queue.tasks.entry(lane.name()?).or_default(), state.into(), jobs);
        }
        for (lane, due) in earliest {
            let queue = queues.get_mut(&*Reader(&lane).name()?).ok_or_else(wire::malformed)?;
            queue.oldest_ready = queue.oldest_ready.max(Some(duration_of(now - due)));
        }
        Ok(queues.into_values().collect())
    }

    pub(super) fn history(&self, span: Duration) -> Result<Vec<Minute>, Fault> {
        let (mut minutes, mut last) = (Vec::new(), Vec::new());
        loop {
            let call = self.link.call(&scripts::HISTORY).arg(millis_in(span)).arg(&last);
            let members: Vec<Vec<u8>> = self.ask(&call.arg(MINUTES_PER_CALL))?;
            for member in &members {
                let mut reader = Reader(member);
                let (start, queue) = (time_of(reader.millis()?), reader.name()?);
                // Past this minute and queue, whatever its numbers become.
                last = [&member[..member.len() - reader.0.len()], &[0xff; 19]].concat();
                let (succeeded, failed, dead) =
                    (reader.number(6)?, reader.number(6)?, reader.number(6)?);
                minutes.push(Minute { queue, start, succeeded, failed, dead });
            }
            if members.len() < MINUTES_PER_CALL {
                minutes.sort_by(|one, other| {
                    (one.start, &one.queue).cmp(&(other.start, &other.queue))
                });
                return Ok(minutes);
            }
        }
    }

    pub(super) fn held_tags(
        &self,
        queue: Option<&str>,
        limit: usize,
    ) -> Result<Vec<HeldTag>, Fault> {
        let call =
            self.link.call(&scripts::HELD_TAGS).arg(queue.unwrap_or("")).arg(limit.min(1 << 31));
        let read = |(line, holder, waiting): (Vec<u8>, Vec<u8>, u64)| {
            let (queue, tag) = record::read_line(&line)?;
            Ok(HeldTag { queue, tag, holder: JobId(Reader(&holder).number(8)?), waiting })
        };
        let mut tags: Vec<_> =
            self.ask::<Vec<_>>(&call)?.into_iter().map(read).collect::<Result<_, Fault>>()?;
        tags.sort_by_key(|tag| (Reverse(tag.waiting), tag.holder));
        tags.truncate(limit);
        Ok(tags)
    }

    pub(super) fn services(&self) -> Result<Vec<ServiceInfo>, Fault> {
        let (now, services): (Millis, Vec<_>) = self.ask(&self.link.call(&scripts::SERVICES))?;
        let read = |(id, expires_at, record, running): (Vec<u8>, Millis, Vec<u8>, u64)| {
            let mut record = Reader(&record);
            let started_at = time_of(record.millis()?);
            let Profile { host, pid, queues, tasks, is_scheduling } = wire::from_json(record.0)?;
            Ok(ServiceInfo {
                id: ServiceId(Reader(&id).number(8)?),
                host,
                pid,
                queues,
                tasks,
                is_scheduling,
                started_at,
                expires_at: time_of(expires_at),
                is_expired: expires_at <= now,
                running,
            })
        };
        let mut services: Vec<_> = services.into_iter().map(read).collect::<Result<_, Fault>>()?;
        services.sort_by_key(|service| (service.started_at, service.id.0));
        Ok(services)
    }
}

fn add(counts: &mut Counts, state: usize, jobs: u64) {
    match state {
        BLOCKED => counts.blocked = jobs,
        RETRYING => counts.retrying = jobs,
        _ => {}
    }
    *match STATES[state] {
        JobState::Scheduled => &mut counts.scheduled,
        JobState::Ready => &mut counts.ready,
        JobState::Running => &mut counts.running,
        JobState::Succeeded => &mut counts.succeeded,
        JobState::Dead => &mut counts.dead,
        JobState::Cancelled => &mut counts.cancelled,
    } += jobs;
}
