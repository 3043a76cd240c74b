//! The jobs that a service really has.
//!
//! A failover or a power cut can undo an outcome that the server had acknowledged. The store then
//! has the job running, under a live service that has forgotten it, and no lease would ever free it.
//! So now and then the store's claims are compared with these, and the surplus is released.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use super::fault::Fault;
use super::wire::{Reader, Writer};
use super::{Redis, scripts};
use crate::queue::JobId;
use crate::queue::store::{Exchange, Exchanged, Outcome, Token, Verdict};

const AUDIT_INTERVAL: Duration = Duration::from_secs(3);

/// For one service and queue.
pub(super) struct Ledger {
    /// The last id of each span, by its token and first id.
    spans: BTreeMap<(u64, u64), u64>,
    audited_at: Instant,
}

impl Default for Ledger {
    fn default() -> Self {
        Self { spans: BTreeMap::new(), audited_at: Instant::now() }
    }
}

impl Ledger {
    /// `outcomes` are by id.
    pub fn enter(&mut self, outcomes: &[&Outcome], token: Token, answer: &Exchanged) {
        let is_final = |outcome: &Outcome| !matches!(outcome.verdict, Verdict::Alone);
        let spans = outcomes.chunk_by(|one, next| {
            (next.id.0 - one.id.0, next.token) == (1, one.token) && is_final(one) && is_final(next)
        });
        for span in spans.filter(|span| is_final(span[0])) {
            self.remove(span[0].token, span[0].id.0, span[span.len() - 1].id.0);
        }
        for span in answer.claimed.chunk_by(|one, next| one.id.0 + 1 == next.id.0) {
            self.spans.insert((token.0, span[0].id.0), span[span.len() - 1].id.0);
        }
    }

    /// The last span that starts at or before `id`.
    fn span_before(&self, token: Token, id: u64) -> Option<(u64, u64)> {
        let found = self.spans.range((token.0, 0)..=(token.0, id)).next_back();
        found.map(|(&(_, first), &last)| (first, last))
    }

    fn remove(&mut self, token: Token, from: u64, to: u64) {
        while let Some((first, last)) =
            self.span_before(token, to).filter(|&(_, last)| last >= from)
        {
            self.spans.remove(&(token.0, first));
            self.spans.extend((first < from).then(|| ((token.0, first), from - 1)));
            self.spans.extend((last > to).then(|| ((token.0, to + 1), last)));
        }
    }

    fn has(&self, token: Token, id: u64) -> bool {
        self.span_before(token, id).is_some_and(|(_, last)| id <= last)
    }
}

impl Redis {
    /// The outcomes that would release what the service does not know it has, if an audit is due.
    pub(super) fn audit(
        &self,
        ledger: &mut Ledger,
        exchange: &Exchange<'_>,
    ) -> Result<Vec<Outcome>, Fault> {
        let mut surplus = Vec::new();
        if ledger.audited_at.elapsed() < AUDIT_INTERVAL {
            return Ok(surplus);
        }
        let call = self.link.call(&scripts::CLAIMS).arg(&exchange.service.0.to_be_bytes());
        for member in self.ask::<Vec<Vec<u8>>>(&call.arg(Writer::new().name(exchange.queue).0))? {
            let mut member = Reader(&member);
            let (_service, token) = (member.bytes(8)?, Token(member.number(8)?));
            let (count, first) = (member.number(2)?, member.number(8)?);
            let unknown = (first..first + count).filter(|&id| !ledger.has(token, id));
            surplus.extend(unknown.map(|id| Outcome {
                id: JobId(id),
                token,
                verdict: Verdict::Released,
            }));
        }
        ledger.audited_at = Instant::now();
        Ok(surplus)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_removal_can_cut_spans_and_cross_them() {
        let mut ledger = Ledger::default();
        ledger.spans.extend([((1, 1), 5), ((1, 6), 7), ((1, 9), 12), ((2, 3), 3)]);
        ledger.remove(Token(1), 4, 9);
        ledger.remove(Token(1), 11, 11);
        assert_eq!(
            Vec::from_iter((0..14).filter(|&id| ledger.has(Token(1), id))),
            [1, 2, 3, 10, 12]
        );
        assert!(ledger.has(Token(2), 3) && !ledger.has(Token(2), 2));
    }
}
