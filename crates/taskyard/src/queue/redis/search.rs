//! Reading single jobs, and finding them.
//!
//! No index serves a search, since every job would pay for it. A page takes short steps through the
//! ids until it is full or its time is up, and the server is free between them.

use std::time::{Duration, Instant};

use super::fault::Fault;
use super::record::{self, Part, STATES};
use super::wire::{self, HIGHEST_ID, Writer};
use super::{Redis, scripts};
use crate::queue::{Cursor, Filter, JobId, JobInfo, Page};

const PAGE_TIME: Duration = Duration::from_millis(100);
/// The most jobs that one step gives.
const STEP: usize = 1000;

impl Redis {
    pub(super) fn get(&self, ids: &[JobId]) -> Result<Vec<JobInfo>, Fault> {
        let mut jobs = Vec::with_capacity(ids.len());
        let ids = wire::write_ids(ids);
        let mut rest = &ids[..];
        while !rest.is_empty() {
            let call = self.link.call(&scripts::GET).arg(&rest[..rest.len().min(8 * STEP)]);
            let (done, parts): (usize, Vec<Part>) = self.ask(&call)?;
            for part in parts {
                jobs.append(&mut record::read_jobs(part)?);
            }
            rest = rest.get(8 * done..).ok_or_else(wire::malformed)?;
        }
        Ok(jobs)
    }

    pub(super) fn page(
        &self,
        filter: &Filter,
        after: Option<Cursor>,
        limit: usize,
    ) -> Result<Page, Fault> {
        let is_wanted = |state: &_| filter.state.is_none_or(|wanted| wanted == *state);
        let states = [STATES.iter().position(is_wanted), STATES.iter().rposition(is_wanted)];
        let sized = |width, text: &Option<String>| {
            text.as_ref().map(|text| Writer::new().sized(width, text).0).unwrap_or_default()
        };
        let start = if filter.is_oldest_first { 0 } else { u64::MAX };
        let mut passed = after.map_or(start, |cursor| cursor.0).min(HIGHEST_ID + 1);
        let (began, mut jobs) = (Instant::now(), Vec::new());
        loop {
            let request = Writer::new().number(8, passed).flag(filter.is_oldest_first);
            let request = request.number(4, (limit - jobs.len()).min(STEP) as u64);
            let request = request.bytes(states.map(|state| state.unwrap_or_default() as u8));
            // Enough bytes for the characters, and for the time that comes before a result.
            let call =
                self.link.call(&scripts::LIST).arg(request.number(4, 4 * Page::BRIEF as u64 + 6).0);
            let call = call
                .arg(sized(1, &filter.queue))
                .arg(sized(1, &filter.task))
                .arg(sized(4, &filter.tag));
            let (next, parts): (i64, Vec<Part>) =
                self.ask(&call.arg(filter.text.as_deref().unwrap_or("")))?;
            for part in parts {
                let mut found = record::read_jobs(part)?;
                if !filter.is_oldest_first {
                    found.reverse();
                }
                jobs.extend(found.into_iter().map(abridge));
            }
            match u64::try_from(next) {
                Ok(next) if jobs.len() < limit && began.elapsed() < PAGE_TIME => passed = next,
                next => return Ok(Page { jobs, next: next.ok().map(Cursor) }),
            }
        }
    }
}

fn abridge(mut job: JobInfo) -> JobInfo {
    let causes = job.attempts.iter_mut().map(|attempt| &mut attempt.cause);
    for text in causes.chain([&mut job.args]).chain(&mut job.result) {
        text.truncate(text.char_indices().nth(Page::BRIEF).map_or(text.len(), |(at, _)| at));
    }
    job
}
