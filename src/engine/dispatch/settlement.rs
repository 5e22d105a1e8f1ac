//! Recording how an attempt ended and what it cost.

use super::halts;
use super::lane::LaneIndex;
use super::steps::{RunningStep, read_result};
use crate::engine::event_buffer::EventBuffer;
use crate::money::{Amounts, Usd};
use crate::provider::{DecodedResponse, Exchange};
use crate::stored::{AttemptId, Event, RetryDecision, Settled, Status};

pub struct Settlement<'a> {
    pub attempt: AttemptId,
    pub lane: LaneIndex,
    pub hold: Amounts,
    pub exchange: &'a Exchange,
    pub decoded: DecodedResponse,
    pub retry: RetryDecision,
}

impl Settlement<'_> {
    /// Emits `Settled` and any halts, and gives the attempt's status and cost. `step` is the step that goes on from
    /// this result, if any: only it can tell whether a reply is malformed.
    pub fn record(self, buffer: &mut EventBuffer, step: Option<&mut RunningStep>) -> (Status, Usd) {
        let Self { attempt, lane, hold, exchange, decoded: DecodedResponse { result, bill }, retry } = self;
        let (state, name) = (&buffer.state, lane.name(&buffer.state.spec));
        let failure = result.as_ref().err().cloned();
        let served = result.as_ref().ok().and_then(|reply| reply.served.clone());
        let read = read_result(state, name, attempt, result, step);
        let (charge, usd, usage) = bill.charge(hold.usd);
        let (status, cause) = (read.status, read.cause.filter(|_| failure.is_none()));
        let wire = exchange.wire.clone();
        tracing::debug!(
            %attempt, model = %name, http = wire.status, ending = ?wire.ending, latency_ms = wire.latency_ms,
            %status, %usd, ?retry, "call settled"
        );
        let settled = Settled { attempt, wire, charge, usd, usage, status, cause, failure, served, sequel: retry };
        let halts = halts::of_settlement(state, name, hold, &settled);
        buffer.emit_with(Event::Settled(Box::new(settled)), exchange.body.clone());
        halts.into_iter().for_each(|halt| buffer.halt(halt));
        (status, usd)
    }
}
