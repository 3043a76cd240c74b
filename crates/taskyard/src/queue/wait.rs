//! Waiting for a stored job's result.

use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;

use super::store::Topic;
use super::{JobId, JobInfo, JobState, Queue, Signal};
use crate::blocking::block_until;
use crate::{Error, ErrorKind, Failure, FailureKind};

impl Queue {
    /// Waits until the job has ended, in any process, and gives its result or its last failure.
    ///
    /// `T` is the task's output; `serde_json::Value` fits any. A job that has been pruned or deleted
    /// is [`ErrorKind::NotFound`].
    pub fn wait<T: DeserializeOwned>(&self, id: JobId) -> Result<Result<T, Failure>, Error> {
        Ok(self.wait_timeout(id, Duration::MAX)?.expect("there is no deadline"))
    }

    /// Like [`wait`](Self::wait), but gives `None` if the job has not ended within `limit`.
    pub fn wait_timeout<T: DeserializeOwned>(
        &self,
        id: JobId,
        limit: Duration,
    ) -> Result<Option<Result<T, Failure>>, Error> {
        let (deadline, signal) = (Instant::now().checked_add(limit), Signal::new());
        loop {
            self.store().watch(Topic::Progress, signal.waker());
            let result = result_of(id, self.job(id)?)?;
            let is_late = deadline.is_some_and(|deadline| Instant::now() >= deadline);
            if result.is_some() || is_late {
                return Ok(result);
            }
            block_until(deadline, |waker| signal.poll(waker));
        }
    }

    /// Like [`wait`](Self::wait).
    pub async fn wait_async<T: DeserializeOwned>(
        &self,
        id: JobId,
    ) -> Result<Result<T, Failure>, Error> {
        let signal = Signal::new();
        loop {
            self.store().watch(Topic::Progress, signal.waker());
            if let Some(result) = result_of(id, self.job_async(id).await?)? {
                return Ok(result);
            }
            signal.raised().await;
        }
    }
}

fn result_of<T: DeserializeOwned>(
    id: JobId,
    job: Option<JobInfo>,
) -> Result<Option<Result<T, Failure>>, Error> {
    let missing = format_args!("there is no job {id}; it may have been pruned or deleted");
    let mut job = job.ok_or_else(|| Error::new(ErrorKind::NotFound, missing))?;
    let failure = match (job.state, job.attempts.pop()) {
        (JobState::Scheduled | JobState::Ready | JobState::Running, _) => return Ok(None),
        (JobState::Succeeded, _) => match serde_json::from_str(&job.result.unwrap_or_default()) {
            Ok(value) => return Ok(Some(Ok(value))),
            Err(cause) => Failure::new(
                FailureKind::Error,
                format_args!("cannot read the job's result: {cause}"),
            ),
        },
        (JobState::Dead, Some(last)) => {
            Failure::new(last.kind, last.cause).with_stderr(last.stderr)
        }
        (JobState::Dead, None) => Failure::new(FailureKind::Error, "the job is dead"),
        (JobState::Cancelled, _) => Failure::new(FailureKind::Cancelled, "the job was cancelled"),
    };
    Ok(Some(Err(failure.with_attempts(job.failures))))
}
