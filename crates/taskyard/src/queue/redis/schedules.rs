//! Schedules' records. `lua/flow.lua` notes in them how their runs end.

use redis::Value;

use super::enqueue::Batch;
use super::fault::Fault;
use super::link::Call;
use super::record::{self, STATES};
use super::wire::{self, Reader, Writer};
use super::{Redis, scripts};
use crate::queue::JobId;
use crate::queue::store::*;

impl Redis {
    /// Sends a call of `schedules.lua`.
    pub(super) fn schedules(&self, call: Call) -> Result<(Vec<StoredSchedule>, Millis), Fault> {
        let (now, schedules): (Millis, Vec<(String, Vec<u8>)>) = self.ask(&call)?;
        Ok((schedules.into_iter().map(read_schedule).collect::<Result<_, _>>()?, now))
    }

    pub(super) fn write_schedules(&self, writes: &[ScheduleWrite]) -> Result<Vec<Written>, Fault> {
        loop {
            let known = self.known_rules();
            let mut call = self.call_under(&known, &scripts::WRITE_SCHEDULES);
            let mut plans = Vec::new();
            for ScheduleWrite { name, expected, record, run } in writes {
                let run = if record.is_some() { run.as_slice() } else { &[] };
                let (batch, refusal) = match Batch::new(&known.rules, run) {
                    Ok(batch) => (batch, None),
                    Err(refusal) => (Batch::default(), Some(refusal)),
                };
                let record = if refusal.is_some() {
                    b"?".into()
                } else {
                    record.as_ref().map(write_record).unwrap_or_default()
                };
                let expected = expected.map(|revision| revision.to_be_bytes().to_vec());
                call.command.arg(name).arg(expected.unwrap_or_default()).arg(record);
                plans.push((batch.add_to(&mut call), refusal));
            }
            let Some(replies) = self.send_under_rules(&call)? else { continue };
            let answer = |((runs, refusal), reply)| {
                Ok(match (reply, refusal) {
                    (Value::Int(_), _) => Written::Outdated,
                    (_, Some(refusal)) => Written::Refused(refusal),
                    (reply, None) => match self.read_answer(runs, reply)? {
                        Ok(mut ids) => Written::Done(ids.pop()),
                        Err(refusal) => Written::Refused(refusal),
                    },
                })
            };
            return plans.into_iter().zip(replies).map(answer).collect();
        }
    }
}

/// Without its revision. Zero stands for what is not there.
fn write_record(ScheduleRecord { document, current, last }: &ScheduleRecord) -> Vec<u8> {
    let record = Writer::new().number(8, current.map_or(0, |id| id.0));
    let record = match last {
        None => record.bytes([0; 21]),
        Some(run) => {
            let record = record.number(8, run.job.0).number(1, record::number_of(run.state));
            record.millis(run.claimed_at.unwrap_or(0)).millis(run.ended_at)
        }
    };
    record.bytes(document).0
}

fn read_schedule((name, record): (String, Vec<u8>)) -> Result<StoredSchedule, Fault> {
    let mut record = Reader(&record);
    let job = |id| (id > 0).then_some(JobId(id));
    let (revision, current, last) =
        (record.number(8)?, job(record.number(8)?), job(record.number(8)?));
    let state = *STATES.get(record.number(1)? as usize).ok_or_else(wire::malformed)?;
    let (claimed_at, ended_at) = (Some(record.millis()?).filter(|&at| at > 0), record.millis()?);
    let last = last.map(|job| EndedRun { job, state, claimed_at, ended_at });
    Ok(StoredSchedule {
        name,
        revision,
        record: ScheduleRecord { document: wire::text(record.0), current, last },
    })
}
