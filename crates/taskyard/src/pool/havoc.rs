//! A dispatcher whose one worker does anything at all to their shared memory. A property test and a
//! fuzz target both play scripts against it.

use std::io::{Seek, SeekFrom, Write};
use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use super::dispatch::{Death, Dispatcher, Owner, Parcel};
use super::link::{Encoded, Link};
use super::relay::Relay;
use super::settings::{Output, Program, Settings};
use super::transport::{Channel, Header, START};
use super::worker::Terms;
use crate::os;
use crate::task::Options;

/// Plays `script`, eight bytes to a step.
///
/// # Panics
/// If the parent does, or if a job is left without an outcome.
pub fn play(script: &[u8]) {
    let settings = Arc::new(Settings {
        concurrency: 1,
        capacity: None,
        job_defaults: Options::UNSET,
        start_timeout: Duration::from_secs(10),
        log_level: None,
        terms: Terms::default(),
        program: Program::default(),
    });
    let relay = Arc::new(Relay::new(Output::Discard, None));
    let mut parent = Dispatcher::new(settings, relay, Waker::noop().clone());
    let channel = Arc::new(Channel::create().expect("there is memory for a channel"));
    let bell = Waker::noop().clone();
    parent.hired(Arc::new(Link { id: 1, channel: Arc::clone(&channel), bell, stderr: None }));

    let (mut jobs, mut published, mut answered) = (Vec::new(), START, START);
    for step in script.as_chunks::<8>().0 {
        let [action, a, b, c, ref rest @ ..] = *step;
        match action % 8 {
            0 => {
                let arguments = Encoded::Own(vec![a; usize::from(b) * usize::from(c)]);
                let parcel = Parcel { arguments, timeout: a.into(), ..Parcel::default() };
                jobs.push(parent.submit(Ok(parcel), Owner::Handle(None)));
            }
            1 => {
                let size_at = |at| channel.jobs().header(at).map_or(8, |header| header.size());
                // A real worker with this cursor would crash, and harm only itself.
                if channel.cursors().claimed() < 2 * START {
                    channel.cursors().claim(&mut published, size_at);
                }
            }
            2 => {
                let len = u32::from_le_bytes(*rest) >> (c % 32);
                let header =
                    Header { kind: 0xA0 + a % 8, flags: b, len, word: u64::from(c) << (a / 4) };
                channel.results().write(answered, header, &step.repeat(4 << 10));
                answered += header.size();
                channel.cursors().answer(answered);
            }
            3 => {
                // Mostly among the cursors and gauges, which come first.
                let offset = u64::from(u32::from_le_bytes([a, b, c % 4, 0]) >> (c / 32));
                let bulk = channel.bulk();
                let mut file = bulk.file();
                file.seek(SeekFrom::Start(offset))
                    .and_then(|_| file.write_all(rest))
                    .expect("writable");
            }
            4 => channel.cursors().answer(answered.wrapping_add_signed((a as i8).into())),
            5 => jobs.get(usize::from(a) % 8).into_iter().for_each(|&job| parent.cancel(job)),
            6 => drop(parent.plan(os::now())),
            _ => drop(parent.status()),
        }
    }

    parent.died(1, Death::Gone("was killed".into()));
    parent.stop(None);
    assert_eq!(parent.board.unfinished(), 0);
    for job in jobs {
        let outcome = parent.board.take(job).expect("every job has an outcome");
        let _any = outcome.result.map(|result| result.read(|bytes| bytes.last().copied()));
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn no_worker_can_crash_the_parent_or_leave_a_job_unanswered() {
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..1000 {
            let mut script = vec![0; 8 * random.usize(..60)];
            random.fill(&mut script);
            super::play(&script);
        }
    }
}
