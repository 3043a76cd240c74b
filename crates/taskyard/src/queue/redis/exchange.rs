//! Recording outcomes and claiming jobs.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};

use redis::Value;

use super::enqueue::MOST_CALL_BYTES;
use super::fault::Fault;
use super::link::Call;
use super::wire::{self, Packer, Reader, Writer};
use super::{PRUNE_STEP, Redis, record, scripts};
use crate::queue::JobId;
use crate::queue::store::*;

/// Orders this process's exchanges, so that the server can tell one that comes after its repeat.
static SEQUENCE: AtomicU64 = AtomicU64::new(0);
/// Where the head of a claimed run says whether it has a tag, and whether it is a schedule's.
const EXCLUSIVE_FLAGS: Range<usize> = 14..16;

/// Whether the queue is paused, whether there is more, the time until the next job is due, the
/// refused ids, the jobs to cancel, and each claimed run's head and arguments.
type Reply = (bool, u32, Millis, Vec<u8>, Vec<Vec<u8>>, Vec<(Vec<u8>, Vec<u8>)>);

impl Redis {
    pub(super) fn exchange(&self, exchange: &Exchange<'_>) -> Result<Exchanged, Fault> {
        let key = (exchange.service, exchange.queue.to_owned());
        let mut ledger = self.ledgers.lock().remove(&key).unwrap_or_default();
        let answer = self.audit(&mut ledger, exchange).and_then(|surplus| {
            let mut outcomes: Vec<_> = exchange.outcomes.iter().chain(&surplus).collect();
            outcomes.sort_by_key(|outcome| outcome.id);
            let mut answer = self.trade(exchange, &outcomes)?;
            ledger.enter(&outcomes, exchange.token, &answer);
            if !surplus.is_empty() {
                answer
                    .refused
                    .retain(|&id| exchange.outcomes.iter().any(|outcome| outcome.id == id));
            }
            Ok(answer)
        });
        self.ledgers.lock().insert(key, ledger);
        answer
    }

    /// `outcomes` are by id, and stand in for the exchange's own.
    fn trade(&self, exchange: &Exchange<'_>, outcomes: &[&Outcome]) -> Result<Exchanged, Fault> {
        let possible = outcomes.partition_point(|outcome| outcome.id.0 <= wire::HIGHEST_ID);
        let (mut rest, impossible) = outcomes.split_at(possible);
        let mut refused: Vec<_> = impossible.iter().map(|outcome| outcome.id).collect();
        // Huge results go ahead in calls of their own.
        loop {
            let mut call = self.link.call(&scripts::EXCHANGE);
            let (part, bytes) = take_part(&mut rest);
            let limit = if rest.is_empty() { exchange.limit } else { 0 };
            call.allow_for(bytes, part.len());
            call.must_last = claims_an_exclusive_job;
            call.command.arg(request(exchange, limit)).arg(Writer::new().name(exchange.queue).0);
            call.command.arg(exchange.tasks.len()).arg(exchange.tasks);
            add_outcomes(&mut call, part);

            let (is_paused, lanes_left, next_due, refusals, cancelling, runs): Reply =
                self.ask(&call)?;
            refused.extend(wire::read_ids(&refusals));
            if !rest.is_empty() {
                continue;
            }
            let mut claimed = Vec::with_capacity(runs.len());
            for (head, args) in runs {
                read_run(&head, &args, &mut claimed)?;
            }
            self.note(claimed.iter().map(|job| job.id).max().unwrap_or(JobId(0)));
            let id_of =
                |member: &Vec<u8>| member.last_chunk().map(|&id| JobId(u64::from_be_bytes(id)));
            return Ok(Exchanged {
                claimed,
                has_more: lanes_left > 0,
                refused,
                cancelling: cancelling.iter().filter_map(id_of).collect(),
                is_paused,
                next_due: (next_due >= 0).then(|| duration_of(next_due)),
            });
        }
    }
}

fn request(exchange: &Exchange<'_>, limit: usize) -> Vec<u8> {
    let request = Writer::new().number(8, exchange.service.0).number(8, exchange.token.0);
    let request =
        request.number(8, SEQUENCE.fetch_add(1, Ordering::Relaxed)).flag(exchange.is_repeat);
    let request = request.number(4, limit as u64).number(6, exchange.byte_limit as u64);
    let request =
        request.number(6, exchange.retention.jobs).millis(millis_in(exchange.retention.age));
    request.number(4, (exchange.outcomes.len() + PRUNE_STEP) as u64).0
}

/// Takes as many outcomes as one call can carry. Also returns about how many bytes they are.
fn take_part<'a, 'o>(outcomes: &mut &'a [&'o Outcome]) -> (&'a [&'o Outcome], usize) {
    let mut bytes = 0;
    let fits = |outcome: &&&Outcome| {
        let had_room = bytes < MOST_CALL_BYTES;
        bytes +=
            if let Verdict::Succeeded { result, .. } = &outcome.verdict { result.len() } else { 0 };
        had_room
    };
    let part;
    (part, *outcomes) = outcomes.split_at(outcomes.iter().take_while(fits).count());
    (part, bytes)
}

/// Neighbours that succeeded, or were released, go as one span.
fn add_outcomes(call: &mut Call, outcomes: &[&Outcome]) {
    let are_alike = |one: &&Outcome, next: &&Outcome| {
        let verdicts = (&one.verdict, &next.verdict);
        (next.id.0 - one.id.0, next.token) == (1, one.token)
            && matches!(
                verdicts,
                (Verdict::Succeeded { .. }, Verdict::Succeeded { .. })
                    | (Verdict::Released, Verdict::Released)
            )
    };
    let mut results = Packer::default();
    for mut span in outcomes.chunk_by(are_alike) {
        while let Some(first) = span.first() {
            let (verdict, count, body) = match &first.verdict {
                Verdict::Succeeded { .. } => {
                    for outcome in span {
                        let Verdict::Succeeded { result, took } = &outcome.verdict else { break };
                        if results.count() > 0 && !results.has_room_for(result.len()) {
                            break;
                        }
                        results.push_result(result, *took);
                    }
                    let (count, is_blank, pack) =
                        (results.count(), results.is_blank(), results.take());
                    (0, count, if is_blank { Vec::new() } else { pack })
                }
                Verdict::Released => (1, span.len().min(u16::MAX.into()), Vec::new()),
                Verdict::Alone => (2, 1, Vec::new()),
                Verdict::Failed(attempt) => (3, 1, write_attempt(attempt)),
            };
            let head =
                Writer::new().number(1, verdict).number(8, first.id.0).number(2, count as u64);
            call.command.arg(head.number(8, first.token.0).0).arg(body);
            span = &span[count..];
        }
    }
}

fn write_attempt(attempt: &FailedAttempt) -> Vec<u8> {
    let FailedAttempt { kind, cause, stderr, took, retry_in, is_loss } = attempt;
    let head = Writer::new().flag(retry_in.is_some()).millis(retry_in.map_or(0, millis_in));
    record::write_failure(
        head.flag(*is_loss).millis(took.as_millis() as Millis),
        *kind,
        cause,
        stderr,
    )
    .0
}

/// If a failover undid such a claim, another service could run the tag or the schedule beside it.
fn claims_an_exclusive_job(reply: &Value) -> bool {
    let runs =
        reply.as_sequence().and_then(|reply| reply.last()?.as_sequence()).unwrap_or_default();
    runs.iter().step_by(2).any(
        |head| matches!(head, Value::BulkString(it) if it.get(EXCLUSIVE_FLAGS) != Some(&[0, 0])),
    )
}

fn read_run(head: &[u8], args: &[u8], claimed: &mut Vec<Claimed>) -> Result<(), Fault> {
    let mut head = Reader(head);
    let (task, first, count) =
        (head.number(4)? as usize, head.number(8)?, head.number(2)? as usize);
    let (is_tagged, is_run, was_alone) = (head.flag()?, head.flag()?, head.flag()?);
    let (failures, losses) = (head.number(4)? as u32, head.number(4)? as u32);
    let (waited, options) = (duration_of(head.millis()?), head.options()?);
    claimed.reserve(count);
    claimed.extend((first..).zip(wire::unpack(args, count)?).map(|(id, args)| Claimed {
        id: JobId(id),
        task,
        args: wire::text(args),
        is_tagged,
        is_run,
        options,
        failures,
        losses,
        was_alone,
        waited,
    }));
    Ok(())
}
