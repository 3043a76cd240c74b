//! Storing new jobs.
//!
//! The rules are applied here, to a copy that each call has the server confirm.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytesize::ByteSize;
use redis::Value;

use super::fault::Fault;
use super::link::Call;
use super::record::Identity;
use super::scripts::Script;
use super::wire::{self, Packer, Writer};
use super::{Redis, news, scripts};
use crate::queue::rules::queue_full;
use crate::queue::store::{Enqueued, NewJob, Topic, millis_in};
use crate::queue::{JobId, Rules};
use crate::task::Start;
use crate::{Error, ErrorKind};

/// Longer arguments skip the inbox, whose size has to stay bounded.
const MOST_APPENDED_BYTES: usize = 4 << 10;
/// Redis drops a client that sends more than 1 GiB at once.
pub(super) const MOST_CALL_BYTES: usize = 512 << 20;

/// The store's rules as they were last seen.
pub(super) struct KnownRules {
    pub rules: Rules,
    pub json: String,
    hash: String,
}

impl KnownRules {
    pub fn parse(json: String) -> Result<Self, Fault> {
        let hash = redis::Script::new(&json).get_hash().into();
        Ok(Self { rules: wire::from_json(json.as_bytes())?, json, hash })
    }
}

impl Redis {
    pub(super) fn enqueue(&self, batches: &[&[NewJob]]) -> Result<Enqueued, Fault> {
        if batches.len() > 1 && batches.iter().copied().map(weight).sum::<usize>() > MOST_CALL_BYTES
        {
            let alone = |batch| match self.enqueue(&[batch]) {
                Ok(mut answers) => answers.remove(0),
                Err(fault) => Err(fault.into_error(&self.link.url.name)),
            };
            return Ok(batches.iter().copied().map(alone).collect());
        }
        loop {
            let known = self.known_rules();
            if let [[job]] = batches
                && let Some(id) = self.append(&known, job)?
            {
                return Ok(vec![Ok(vec![self.note(id)])]);
            }
            let mut call = self.call_under(&known, &scripts::ENQUEUE);
            let add = |jobs: &&[_]| Ok(Batch::new(&known.rules, jobs)?.add_to(&mut call));
            let plans: Vec<_> = batches.iter().map(add).collect();
            let Some(replies) = self.send_under_rules(&call)? else { continue };
            let mut replies = replies.into_iter();
            let answer = |plan| match plan {
                Ok(runs) => self.read_answer(runs, replies.next().ok_or_else(wire::malformed)?),
                Err(refusal) => Ok(Err(refusal)),
            };
            return plans.into_iter().map(answer).collect();
        }
    }

    pub(super) fn known_rules(&self) -> Arc<KnownRules> {
        Arc::clone(&self.rules.lock())
    }

    /// A call of a script that does its work only if these are still the rules.
    pub(super) fn call_under(&self, known: &KnownRules, script: &'static Script) -> Call {
        let mut call = self.link.call(script).arg(&known.hash);
        call.must_last = |reply| matches!(reply, Value::Array(_));
        call
    }

    /// `None` if the rules have changed. They are then known.
    pub(super) fn send_under_rules(&self, call: &Call) -> Result<Option<Vec<Value>>, Fault> {
        match self.send(call)? {
            Value::Array(replies) => return Ok(Some(replies)),
            rules => *self.rules.lock() = Arc::new(KnownRules::parse(wire::decode(rules)?)?),
        }
        Ok(None)
    }

    /// The quick way, for a job that cannot be refused or be a duplicate. `None` if it was not taken.
    fn append(&self, known: &KnownRules, job: &NewJob) -> Result<Option<JobId>, Fault> {
        let (queue, priority) = known.rules.place(job);
        let limits = known.rules.limits(queue);
        let is_small = weight(std::slice::from_ref(job)) <= MOST_APPENDED_BYTES;
        if job.unique.is_some()
            || limits.capacity.is_some()
            || !is_small
            || limits.check_size(queue, job).is_err()
        {
            return Ok(None);
        }
        let entry = Writer::new().sized(4, spec(job, queue, priority)).bytes(&job.args);
        let call =
            self.link.call(&scripts::APPEND).arg(&known.hash).arg(["queue:", queue].concat());
        let mut call = call.arg(entry.0).arg(news::headline(Topic::Work(queue)));
        call.must_last = |reply| *reply != Value::Nil;
        Ok(self.ask::<Option<u64>>(&call)?.map(JobId))
    }

    /// `runs` has the number of jobs in each.
    pub(super) fn read_answer(
        &self,
        runs: Vec<usize>,
        reply: Value,
    ) -> Result<Result<Vec<JobId>, Error>, Fault> {
        let Value::BulkString(firsts) = reply else {
            let (queue, capacity, waiting, added): (String, _, _, _) = wire::decode(reply)?;
            return Ok(Err(queue_full(&queue, capacity, waiting, added)));
        };
        let mut ids = Vec::with_capacity(runs.iter().sum());
        for (first, count) in wire::read_ids(&firsts).zip(runs) {
            ids.extend((first.0..).take(count).map(JobId));
            self.note(ids[ids.len() - 1]);
        }
        Ok(Ok(ids))
    }
}

/// At least the bytes that the jobs take in a call.
fn weight(jobs: &[NewJob]) -> usize {
    let key = |key: &Option<String>| key.as_ref().map_or(0, String::len);
    jobs.iter().map(|job| 128 + job.args.len() + key(&job.tag) + key(&job.unique)).sum()
}

fn spec(job: &NewJob, queue: &str, priority: i32) -> Vec<u8> {
    let start = match job.start {
        Start::After(delay) => Writer::new().flag(false).millis(millis_in(delay)),
        at @ Start::At(_) => Writer::new().flag(true).millis(at.due(0)),
    };
    let (tag, unique) = (job.tag.as_deref(), job.unique.as_deref());
    Identity { queue, task: &job.task, priority, options: job.options, tag, unique }.write(start).0
}

/// Whether they can share a run.
#[inline]
fn are_alike(one: &NewJob, other: &NewJob) -> bool {
    let options = |job: &NewJob| (job.options.timeout, job.options.retries, job.options.backoff);
    [one, other].iter().all(|job| job.tag.is_none() && job.unique.is_none())
        && (&one.task, &one.queue, one.priority) == (&other.task, &other.queue, other.priority)
        && (one.storage.queue, one.storage.priority)
            == (other.storage.queue, other.storage.priority)
        && (one.start, options(one)) == (other.start, options(other))
}

/// Jobs that the rules allow, cut into runs.
#[derive(Default)]
pub(super) struct Batch<'a> {
    capacities: BTreeMap<&'a str, u64>,
    /// The count, the spec and the arguments of each.
    runs: Vec<(usize, Vec<u8>, Vec<u8>)>,
    bytes: usize,
}

impl<'a> Batch<'a> {
    pub fn new(rules: &'a Rules, jobs: &'a [NewJob]) -> Result<Self, Error> {
        let (mut batch, mut packer) =
            (Self { bytes: weight(jobs), ..Self::default() }, Packer::default());
        if batch.bytes > MOST_CALL_BYTES {
            let most = ByteSize(MOST_CALL_BYTES as u64);
            let message = format!("a Redis store takes at most {most} of jobs at once");
            return Err(Error::new(ErrorKind::TooLarge, message));
        }
        for alike in jobs.chunk_by(are_alike) {
            let (queue, priority) = rules.place(&alike[0]);
            let (limits, spec) = (rules.limits(queue), spec(&alike[0], queue, priority));
            batch.capacities.extend(limits.capacity.map(|capacity| (queue, capacity)));
            for job in alike {
                limits.check_size(queue, job)?;
                if packer.count() > 0 && !packer.has_room_for(job.args.len()) {
                    batch.runs.push((packer.count(), spec.clone(), packer.take()));
                }
                packer.push(job.args.as_bytes());
            }
            batch.runs.push((packer.count(), spec, packer.take()));
        }
        Ok(batch)
    }

    /// Returns the number of jobs in each run.
    pub fn add_to(self, call: &mut Call) -> Vec<usize> {
        call.allow_for(self.bytes, self.runs.len());
        call.command.arg(self.capacities.len()).arg(self.runs.len());
        for (queue, capacity) in self.capacities {
            call.command.arg(Writer::new().name(queue).0).arg(capacity);
        }
        let add = |(count, spec, args): (usize, Vec<u8>, Vec<u8>)| {
            call.command.arg(count).arg(spec).arg(args);
            count
        };
        self.runs.into_iter().map(add).collect()
    }
}
