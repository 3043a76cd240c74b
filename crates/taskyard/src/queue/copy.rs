//! Copying one store into another.

use std::collections::BTreeMap;
use std::mem;

use super::store::{ScheduleWrite, StoredSchedule, Written};
use super::{Filter, JobInfo, Queue};
use crate::{Error, ErrorKind};

/// How many jobs are read in full at once. Each may be large.
const STEP: usize = 100;

impl Queue {
    /// Copies every job into an empty store, with its id, its attempts and its place in its tag, and
    /// the schedules and the queues' limits and pauses. Returns how many jobs.
    ///
    /// Nothing may use either store meanwhile. Jobs of a service that died arrive as ready.
    pub fn copy_to(&self, target: &Self) -> Result<u64, Error> {
        let refusal = |store: &Self, problem: &str| {
            let name = store.store().name();
            Err(Error::new(ErrorKind::Config, format_args!("the store {name} {problem}")))
        };
        if target.queues()?.iter().any(|queue| !queue.tasks.is_empty()) {
            return refusal(target, "has jobs; copy into an empty one");
        }
        for store in [self, target] {
            if store.services()?.iter().any(|service| !service.is_expired) {
                return refusal(store, "has a running service; stop it first");
            }
        }
        let rules = self.store().rules_update(&|_| ())?;
        target.store().rules_update(&|own| own.extend(&rules))?;
        for queue in self.queues()? {
            target.store().queue_pause(&queue.name, queue.is_paused)?;
        }

        // A job that was retried by hand has a turn above its id, and waits here until that comes.
        let (mut by_turn, mut copied) = (BTreeMap::<u64, JobInfo>::new(), 0);
        let mut import = |jobs: BTreeMap<u64, JobInfo>| {
            copied += jobs.len() as u64;
            target.store().job_import(&jobs.into_values().collect::<Vec<_>>())
        };
        for page in self.pages(&Filter::new().oldest_first()) {
            let ids: Vec<_> = page?.iter().map(|job| job.id).collect();
            for ids in ids.chunks(STEP) {
                by_turn.extend(self.store().job_get(ids)?.into_iter().map(|job| (job.turn, job)));
                let later = by_turn.split_off(&(ids[ids.len() - 1].0 + 1));
                import(mem::replace(&mut by_turn, later))?;
            }
        }
        import(by_turn)?;
        self.copy_schedules(target)?;

        let (mut left, mut arrived) = (self.counts()?, target.counts()?);
        for counts in [&mut left, &mut arrived] {
            // Jobs move between these by themselves.
            counts.ready += mem::take(&mut counts.running) + mem::take(&mut counts.scheduled);
            (counts.blocked, counts.retrying) = (0, 0);
        }
        if left != arrived {
            return refusal(self, "was used during the copy; stop its producers, and start again");
        }
        Ok(copied)
    }

    fn copy_schedules(&self, target: &Self) -> Result<(), Error> {
        let mut after = 0;
        loop {
            let (schedules, _) = self.store().schedule_list(after, STEP)?;
            let Some(last) = schedules.last() else { return Ok(()) };
            after = last.revision;
            let write = |StoredSchedule { name, record, .. }| {
                let expected = target.store().schedule_get(&name)?.map(|old| old.revision);
                Ok(ScheduleWrite { name, expected, record: Some(record), run: None })
            };
            let writes: Vec<_> = schedules.into_iter().map(write).collect::<Result<_, Error>>()?;
            if !target
                .store()
                .schedule_write(&writes)?
                .iter()
                .all(|it| matches!(it, Written::Done(_)))
            {
                let message =
                    format!("the store {} was used during the copy", target.store().name());
                return Err(Error::new(ErrorKind::Config, message));
            }
        }
    }

    /// Like [`copy_to`](Self::copy_to).
    pub async fn copy_to_async(&self, target: &Self) -> Result<u64, Error> {
        let target = target.clone();
        self.unblock(move |queue| queue.copy_to(&target)).await
    }
}
