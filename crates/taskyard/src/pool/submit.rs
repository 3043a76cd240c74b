//! From a caller's job to one that the dispatcher has accepted.

use std::io::{self, Write};
use std::mem;
use std::task::{Poll, Waker};
use std::time::Duration;

use super::dispatch::{Dispatcher, Parcel};
use super::link::{Encoded, Lease};
use super::shared::{Locked, PumpOnDrop, Shared};
use crate::codec::{self, Sink};
use crate::os;
use crate::task::{Call, Failure, FailureKind, Job, offset_of};

const DEFAULT_BACKOFF: Duration = Duration::from_millis(100);

/// A job in the form that the pool keeps, or the reason why it has failed already.
pub(crate) type Prepared = Result<Parcel, Failure>;

impl Shared {
    /// Decides the job's options and encodes its call. The tag is moved out of the job.
    ///
    /// Submit the result without delay: long arguments may be in the memory of a worker, which
    /// takes no other job meanwhile.
    #[inline(always)]
    pub(crate) fn prepare<C: Call>(&self, job: &mut Job<C>) -> Prepared {
        if job.unique.is_some() {
            return Err(refusal(
                "a pool cannot honour `unique`; give the job to a batch or a queue",
            ));
        }
        if let Some(placement) = &job.placement {
            return Err(refusal(placement.refusal()));
        }
        let options = job.options.or(C::ROUTE.defaults).or(&self.settings.job_defaults);
        let retries = options.retries.unwrap_or(0);
        let mut buffer = Encoded::buffer();
        let runner = match self.is_same_build {
            true => offset_of(C::ROUTE.runner as *const ()),
            false => write_name(C::ROUTE.name, &mut buffer).map(|()| 0)?,
        };

        // A job that may have to wait, or to run again, needs a copy of its own.
        let may_lease = retries == 0 && job.tag.is_none() && self.settings.capacity.is_none();
        let mut spill =
            Spill { to: Spilled::Nothing, lender: may_lease.then_some(self), abandoned: None };
        let encoded = codec::encode(&job.call.as_sent(), Sink::spilling(&mut buffer, &mut spill));
        encoded
            .map_err(|cause| refusal(format_args!("cannot send the job's arguments: {cause}")))?;
        let arguments = if buffer.is_empty() { spill.finish() } else { Encoded::Own(buffer) };

        let timeout = options.timeout.map_or(0, |timeout| os::nanos(timeout).max(1));
        let backoff = options.backoff.unwrap_or(DEFAULT_BACKOFF);
        Ok(Parcel {
            runner,
            arguments,
            timeout,
            retries,
            backoff,
            tag: job.tag.take(),
            is_fenced: false,
            is_retry: false,
        })
    }

    /// The lock, if the backlog has room for a job. If not, `waker` learns when it may have.
    #[inline(always)]
    pub(super) fn poll_room(&self, waker: &Waker) -> Poll<Locked<'_>> {
        let mut locked = self.lock();
        while locked.is_full() {
            drop(locked);
            let has_room = |dispatcher: &mut Dispatcher| (!dispatcher.is_full()).then_some(());
            std::task::ready!(
                self.poll(has_room, |dispatcher| dispatcher.board.lobby.enter(waker))
            );
            locked = self.lock();
        }
        Poll::Ready(locked)
    }
}

#[cold]
fn write_name(name: Option<&str>, buffer: &mut Vec<u8>) -> Result<(), Failure> {
    let name = name.ok_or_else(|| {
        refusal("the pool's workers are another program, which can run only named tasks; write this one with `#[task]`")
    })?;
    buffer.push(
        name.len().try_into().map_err(|_| refusal("a task's name is longer than 255 bytes"))?,
    );
    buffer.extend_from_slice(name.as_bytes());
    Ok(())
}

fn refusal(message: impl std::fmt::Display) -> Failure {
    Failure::new(FailureKind::Error, message)
}

/// Takes arguments that turn out to be too long for a ring.
struct Spill<'a> {
    to: Spilled,
    lender: Option<&'a Shared>,
    /// Dropped after the lease, if encoding fails or panics.
    abandoned: Option<PumpOnDrop<'a>>,
}

enum Spilled {
    Nothing,
    Heap(Vec<u8>),
    Worker(Lease),
}

impl Spill<'_> {
    #[cold]
    fn finish(mut self) -> Encoded {
        mem::forget(self.abandoned.take());
        match self.to {
            Spilled::Nothing => Encoded::default(),
            Spilled::Heap(bytes) => Encoded::Own(bytes),
            Spilled::Worker(lease) => Encoded::Leased(lease),
        }
    }
}

impl Write for Spill<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match &mut self.to {
            Spilled::Heap(heap) => return heap.write(bytes),
            Spilled::Worker(lease) => return lease.append(bytes).map(|()| bytes.len()),
            Spilled::Nothing => {}
        }
        self.to = match self.lender.and_then(|shared| shared.lock().lease()) {
            Some(lease) => {
                self.abandoned = self.lender.map(PumpOnDrop);
                Spilled::Worker(lease)
            }
            None => Spilled::Heap(Vec::new()),
        };
        self.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
