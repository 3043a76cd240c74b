//! How a job's arguments leave shared memory and its result enters it.

use std::io::{self, Write};
use std::sync::MutexGuard;
use std::sync::atomic::Ordering::Acquire;

use super::Outbox;
use crate::codec::{self, Sink};
use crate::pool::transport::{Awaiting, Bulk, Record, flag};
use crate::task::{ATTEMPT, Exchange, Registration, Runner, TaskError, runner_at};

pub(super) struct Transfer<'a, 'b> {
    job: Record<'a>,
    /// The length of the task's name, with its prefix, at the start of the job's bytes.
    name_len: usize,
    /// The length of the attempt's number at their end.
    attempt_len: usize,
    buffer: &'b mut Vec<u8>,
    spill: Spill<'a>,
}

impl<'a, 'b> Transfer<'a, 'b> {
    pub fn new(
        outbox: &'a Outbox,
        job: Record<'a>,
        buffer: &'b mut Vec<u8>,
        bulk_sent: u64,
    ) -> Self {
        buffer.clear();
        let spill = Spill { outbox, bulk: None, bulk_sent, len: 0 };
        Self { job, name_len: 0, attempt_len: 0, buffer, spill }
    }

    pub fn runner(&mut self) -> Result<Runner, TaskError> {
        if self.job.header.has(flag::BULK) {
            let mapped = self.spill.bulk().reach(self.job.header.len as usize);
            mapped.map_err(|cause| {
                TaskError::from(cause).context("cannot read the job's arguments")
            })?;
        }
        let number = self.arguments().last_chunk().filter(|_| self.job.header.has(flag::RETRY));
        ATTEMPT.set(number.map_or(1, |&number| u32::from_le_bytes(number)));
        self.attempt_len = number.map_or(0, |number| number.len());
        if self.job.header.word != 0 {
            return Ok(runner_at(self.job.header.word as i64));
        }
        let (&len, rest) = self.arguments().split_first().ok_or("the job names no task")?;
        let runner = Registration::find(&String::from_utf8_lossy(&rest[..len.into()]))?.runner;
        self.name_len = 1 + usize::from(len);
        Ok(runner)
    }

    /// Replaces whatever part of a result has been written.
    pub fn fail(&mut self, error: &TaskError) {
        if let Err(cause) = codec::encode(&error.0, self.result()) {
            self.fail(&TaskError::from(cause).context("cannot send the job's error"));
        }
    }

    /// How much of the result is in the bulk area: all of it, or nothing.
    pub fn into_spilled(self) -> usize {
        self.spill.len
    }
}

impl Exchange for Transfer<'_, '_> {
    fn arguments(&self) -> &[u8] {
        let bytes = match &self.spill.bulk {
            Some(bulk) => bulk.bytes(self.job.header.len as usize),
            None => self.job.inline,
        };
        &bytes[self.name_len..bytes.len() - self.attempt_len]
    }

    fn result(&mut self) -> Sink<'_> {
        self.buffer.clear();
        self.spill.len = 0;
        Sink::spilling(self.buffer, &mut self.spill)
    }
}

/// Writes a long result to the bulk area, once the parent has finished with the one before.
struct Spill<'a> {
    outbox: &'a Outbox,
    bulk: Option<MutexGuard<'a, Bulk>>,
    bulk_sent: u64,
    len: usize,
}

impl Spill<'_> {
    fn bulk(&mut self) -> &mut Bulk {
        self.bulk.get_or_insert_with(|| self.outbox.channel.bulk())
    }
}

impl Write for Spill<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let released = &self.outbox.channel.gauges().from_parent.bulk_released;
        let is_free = || released.load(Acquire) == self.bulk_sent;
        self.outbox.sleep_until(Awaiting::Collection, is_free).ok_or(io::ErrorKind::BrokenPipe)?;
        let at = self.len;
        self.bulk().write(at, bytes)?;
        self.len += bytes.len();
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
