//! A run's record and a job's attempts, to and from what callers see.

use super::fault::Fault;
use super::wire::{self, Packer, Reader, Writer, malformed, text};
use crate::FailureKind;
use crate::queue::store::{Millis, duration_of, millis_of, time_of};
use crate::queue::{Attempt, JobId, JobInfo, JobState, ServiceId};
use crate::task::Options;

/// By the numbers that are stored. The first three are blocked, delayed and retrying.
pub(super) const STATES: [JobState; 8] = [
    JobState::Scheduled,
    JobState::Scheduled,
    JobState::Scheduled,
    JobState::Ready,
    JobState::Running,
    JobState::Succeeded,
    JobState::Dead,
    JobState::Cancelled,
];
pub(super) const BLOCKED: usize = 0;
pub(super) const RETRYING: usize = 2;

/// By the numbers that are stored.
const FAILURE_KINDS: [FailureKind; 6] = [
    FailureKind::Error,
    FailureKind::Panic,
    FailureKind::Crash,
    FailureKind::Timeout,
    FailureKind::OutOfMemory,
    FailureKind::Cancelled,
];

pub(super) fn number_of(state: JobState) -> u64 {
    STATES.iter().position(|&known| known == state).unwrap_or_default() as u64
}

/// What the jobs of a run have in common from the start.
pub(super) struct Identity<'a> {
    pub queue: &'a str,
    pub task: &'a str,
    pub priority: i32,
    pub options: Options,
    pub tag: Option<&'a str>,
    pub unique: Option<&'a str>,
}

impl Identity<'_> {
    /// Its kind, the name of its tag's line, and its field among the unique keys.
    pub fn write(&self, writer: Writer) -> Writer {
        let lane = || Writer::new().name(self.queue).name(self.task);
        let kind = lane().number(4, self.priority.abs_diff(i32::MAX).into()).options(self.options);
        let line = self.tag.map(|tag| Writer::new().name(self.queue).sized(4, tag));
        let key = self.unique.map(|key| lane().bytes(key));
        writer
            .sized(2, kind.0)
            .sized(4, line.unwrap_or_default().0)
            .sized(4, key.unwrap_or_default().0)
    }
}

/// The queue and the tag in a line's name.
pub(super) fn read_line(line: &[u8]) -> Result<(String, String), Fault> {
    let mut line = Reader(line);
    Ok((line.name()?, text(line.sized(4)?)))
}

/// What follows an attempt's two times.
pub(super) fn write_failure(
    writer: Writer,
    kind: FailureKind,
    cause: &str,
    stderr: &str,
) -> Writer {
    let number = FAILURE_KINDS.iter().position(|&known| known == kind).unwrap_or_default();
    writer.number(1, number as u64).sized(4, cause).bytes(stderr)
}

fn read_attempt(attempt: &[u8]) -> Result<Attempt, Fault> {
    let mut reader = Reader(attempt);
    Ok(Attempt {
        ended_at: time_of(reader.millis()?),
        took: duration_of(reader.millis()?),
        kind: *FAILURE_KINDS.get(reader.number(1)? as usize).ok_or_else(malformed)?,
        cause: text(reader.sized(4)?),
        stderr: text(reader.0),
    })
}

/// The arguments that `import.lua` takes for one job.
pub(super) fn write_job(job: &JobInfo) -> Vec<Vec<u8>> {
    let times = [Some(job.enqueued_at), Some(job.due_at), job.started_at, job.ended_at];
    let record = Writer::new().number(2, 1).number(1, number_of(job.state)).flag(false).flag(false);
    let record =
        times.into_iter().fold(record, |record, time| record.millis(time.map_or(0, millis_of)));
    let record =
        record.number(4, job.failures.into()).number(4, 0).number(4, job.attempts.len() as u64);
    let identity = Identity {
        queue: &job.queue,
        task: &job.task,
        priority: job.priority,
        options: Options { timeout: job.timeout, retries: job.retries, backoff: job.backoff },
        tag: job.tag.as_deref(),
        unique: job.unique.as_deref(),
    };
    // No order, service or token yet.
    let record = identity.write(record.number(8, job.turn).bytes([0; 24]));

    let (mut args, mut result) = (Packer::default(), Packer::default());
    args.push(job.args.as_bytes());
    let took =
        job.ended_at.zip(job.started_at).and_then(|(end, start)| end.duration_since(start).ok());
    result.push_result(job.result.as_deref().unwrap_or("null"), took.unwrap_or_default());
    let attempts = job.attempts.iter().map(|attempt| {
        let times = Writer::new()
            .millis(millis_of(attempt.ended_at))
            .millis(attempt.took.as_millis() as Millis);
        write_failure(times, attempt.kind, &attempt.cause, &attempt.stderr).0
    });
    [job.id.0.to_be_bytes().into(), record.0, args.take(), result.take()]
        .into_iter()
        .chain(attempts)
        .collect()
}

/// Some jobs of a run: the first id, how many, the record, their arguments, results and attempts.
pub(super) type Part = (u64, usize, Vec<u8>, Vec<u8>, Vec<u8>, Vec<Vec<u8>>);

pub(super) fn read_jobs(
    (first, count, record, args, results, attempts): Part,
) -> Result<Vec<JobInfo>, Fault> {
    let mut shared = read_record(&record)?;
    shared.attempts =
        attempts.iter().map(|attempt| read_attempt(attempt)).collect::<Result<_, _>>()?;
    let mut results = wire::unpack(&results, count).into_iter().flatten();
    let read = |(id, args)| {
        let turn = if shared.turn == 0 { id } else { shared.turn };
        let mut job = JobInfo { id: JobId(id), turn, args: text(args), ..shared.clone() };
        if job.state == JobState::Succeeded {
            let (result, took) = wire::read_result(results.next().unwrap_or_default())?;
            job.result = Some(text(result));
            job.started_at = job.ended_at.map(|end| time_of(millis_of(end) - took));
        }
        Ok(job)
    };
    (first..).zip(wire::unpack(&args, count)?).map(read).collect()
}

fn read_record(record: &[u8]) -> Result<JobInfo, Fault> {
    let mut record = Reader(record);
    let (_count, stored_state, _marks) =
        (record.bytes(2)?, record.number(1)? as usize, record.bytes(2)?);
    let state = *STATES.get(stored_state).ok_or_else(malformed)?;
    let (enqueued, due) = (record.millis()?, record.millis()?);
    let (started, ended) = (record.millis()?, record.millis()?);
    let (failures, _losses_and_attempts) = (record.number(4)?, record.bytes(8)?);
    let (turn, _order) = (record.number(8)?, record.bytes(8)?);
    let (service, _token) = (record.number(8)?, record.bytes(8)?);
    let (mut kind, line, key) = (Reader(record.sized(2)?), record.sized(4)?, record.sized(4)?);
    let (queue, task, rank) = (kind.name()?, kind.name()?, kind.number(4)?);
    let options = kind.options()?;
    Ok(JobInfo {
        id: JobId(0),
        args: String::new(),
        state,
        is_blocked: stored_state == BLOCKED,
        tag: (!line.is_empty()).then(|| read_line(line)).transpose()?.map(|(_, tag)| tag),
        unique: key.get(2 + queue.len() + task.len()..).map(text),
        queue,
        task,
        priority: i32::MAX.wrapping_sub_unsigned(rank as u32),
        timeout: options.timeout,
        retries: options.retries,
        backoff: options.backoff,
        enqueued_at: time_of(enqueued),
        due_at: time_of(due),
        started_at: (started > 0).then(|| time_of(started)),
        ended_at: state.has_ended().then(|| time_of(ended)),
        service: (state == JobState::Running).then_some(ServiceId(service)),
        result: None,
        failures: failures as u32,
        attempts: Vec::new(),
        turn,
    })
}
