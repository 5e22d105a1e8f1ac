//! The calls that a program makes through the meter, and what they mean for its step.

use std::collections::{HashMap, HashSet};

use bytes::Bytes;

use super::lanes::PendingCall;
use super::units::Pass;
use super::{Dispatcher, Effect, MeterRequestId};
use crate::digest::Digest;
use crate::engine::meter::FailedCall;
use crate::journal::StepId;
use crate::preflight::PreflightError;
use crate::provider::{EncodedRequest, Exchange};
use crate::steps::ReplyStatus;
use crate::stored::{ArmName, CallFailure, Halt, HaltReason, ModelName, Status};

/// An arm that lists `models` may need none for some items, but hardly for this many before its first call.
const ANSWERS_WITHOUT_A_CALL: u32 = 8;

type Answer = Result<Bytes, FailedCall>;

#[derive(Default)]
pub struct Metering {
    programs: HashMap<StepId, Traffic>,
    /// For each arm that lists `models`, its answers in this pass that took no call.
    unmetered: HashMap<ArmName, u32>,
    /// The arms that have made a request in this pass.
    calling: HashSet<ArmName>,
}

/// What has passed between one running program and the meter.
#[derive(Default)]
struct Traffic {
    /// Calls in flight whose client has hung up, by request.
    orphans: Vec<(Digest, MeterRequestId)>,
    /// The replies to such calls, which are kept for the client's next try.
    unclaimed: Vec<(Digest, Answer)>,
    /// The first call that failed for good.
    failed: Option<ReplyStatus>,
    /// Why the latest request has no reply. Any later reply clears it, since a program may try another way.
    unanswered: Option<String>,
}

impl Traffic {
    fn deliver(&mut self, ticket: MeterRequestId, answer: Answer) -> Effect {
        self.unanswered = None;
        Effect::Deliver { ticket, answer: Some(answer) }
    }

    /// What the program is to be told of a call's last outcome.
    fn answer(&mut self, model: &ModelName, Exchange { wire, body }: Exchange, failure: Option<CallFailure>) -> Answer {
        let (status, message) = match failure {
            Some(failure) => (Status::Failed, failure.message),
            None if wire.status.is_some_and(|status| status >= 300) => {
                (Status::Refused, "the provider declined the request".to_owned())
            }
            None => return Ok(body),
        };
        self.failed.get_or_insert_with(|| {
            ReplyStatus::bad(status, format!("the program's call to {model} failed: {message}"))
        });
        Err(FailedCall { status: wire.status, message })
    }
}

fn take<T>(list: &mut Vec<(Digest, T)>, is_wanted: impl Fn(&(Digest, T)) -> bool) -> Option<T> {
    list.iter().position(is_wanted).map(|index| list.remove(index).1)
}

impl Metering {
    fn of(&mut self, step: StepId) -> &mut Traffic {
        self.programs.entry(step).or_default()
    }

    /// Whether the client of a call in flight has hung up, so that the call is not worth another attempt.
    pub fn forget_orphan(&mut self, call: &PendingCall) -> bool {
        let traffic = call.ticket.and_then(|_| self.programs.get_mut(&call.step));
        traffic.and_then(|traffic| take(&mut traffic.orphans, |(_, ticket)| Some(*ticket) == call.ticket)).is_some()
    }

    /// For a program that has ended: why what it printed is not its answer, if a call lets it down.
    pub fn close(&mut self, step: StepId) -> Option<ReplyStatus> {
        let Traffic { failed, unanswered, .. } = self.programs.remove(&step)?;
        failed.or(unanswered.map(|cause| ReplyStatus::bad(Status::Failed, cause)))
    }
}

impl Dispatcher {
    /// Takes a request that a program made of the meter, which is answered by [`Effect::Deliver`].
    pub fn metered(
        &mut self,
        step: StepId,
        ticket: MeterRequestId,
        model: &ModelName,
        request: EncodedRequest,
    ) -> Result<(), PreflightError> {
        if !self.pass.as_ref().is_some_and(|pass| pass.programs.contains_key(&step)) {
            self.effects.push(Effect::Deliver { ticket, answer: None });
            return Ok(());
        }
        self.in_pass(|this, pass| {
            let key = this.study.compiled.metered_key(model, &request.body);
            pass.metering.calling.insert(this.buffer.state.grid.key(step.column).arm.clone());
            let traffic = pass.metering.of(step);
            if let Some(answer) = take(&mut traffic.unclaimed, |(own, _)| *own == key) {
                this.effects.push(traffic.deliver(ticket, answer));
            } else if let Some(running) = pass.steps.get_mut(&step)
                && let Some(attempt) =
                    running.replay.take(key, pass.spare.get_or_insert_default(), (&this.buffer.state, &this.reader))?
            {
                this.hear_again(step, running, attempt);
                let (exchange, result) = this.reader.exchange(&this.buffer.state, attempt)?;
                let answer = traffic.answer(model, exchange, result.err());
                this.effects.push(traffic.deliver(ticket, answer));
            } else {
                traffic.unanswered =
                    Some(format!("the program did not wait for the reply to its last call to {model}"));
                let orphan = take(&mut traffic.orphans, |(own, _)| *own == key);
                match orphan.and_then(|orphan| this.flying.values_mut().find(|call| call.ticket == Some(orphan))) {
                    Some(call) => call.ticket = Some(ticket),
                    None => {
                        let retries_used =
                            pass.steps.get_mut(&step).map_or(0, |running| running.replay.take_retries(key));
                        pass.enqueue(PendingCall {
                            ticket: Some(ticket),
                            retries_used,
                            ..this.call(step, model, request, key)
                        });
                    }
                }
            }
            Ok(())
        })
    }

    /// Takes word that the meter turned down a program's request.
    pub fn meter_refused(&mut self, step: StepId, why: &str) {
        if let Some(pass) = self.pass.as_mut().filter(|pass| pass.programs.contains_key(&step)) {
            pass.metering.of(step).unanswered = Some(format!("the meter refused the program's last request: {why}"));
        }
    }

    /// Takes word that a request's client has stopped waiting. A call that has not left is not bought.
    pub fn hung_up(&mut self, step: StepId, ticket: MeterRequestId) {
        let Some(pass) = self.pass.as_mut().filter(|pass| pass.programs.contains_key(&step)) else { return };
        match self.flying.values().find(|call| call.ticket == Some(ticket)) {
            Some(call) => pass.metering.of(step).orphans.push((call.key, ticket)),
            None => drop(pass.withdraw(|_, call| call.ticket == Some(ticket))),
        }
    }

    /// Passes on the last outcome of a program's call, or keeps it if its client has hung up.
    pub(super) fn answer_program(
        &mut self,
        pass: &mut Pass,
        (call, ticket): (&PendingCall, MeterRequestId),
        exchange: Exchange,
        failure: Option<CallFailure>,
    ) {
        let is_orphan = pass.metering.forget_orphan(call);
        let traffic = pass.metering.of(call.step);
        let answer = traffic.answer(self.model_of(call.lane).0, exchange, failure);
        if is_orphan {
            traffic.unclaimed.push((call.key, answer));
        } else {
            self.effects.push(traffic.deliver(ticket, answer));
        }
    }

    /// Halts the run if an arm that lists `models` keeps answering without ever having called one.
    pub(super) fn watch_for_bypass(&mut self, pass: &mut Pass, step: StepId) {
        let state = &self.buffer.state;
        let column = state.grid.key(step.column);
        let (arm, models) = (&column.arm, state.spec.arms[&column.arm].models());
        if column.grader.is_some() || models.is_empty() || pass.metering.calling.contains(arm) {
            return;
        }
        let answers = pass.metering.unmetered.entry(arm.clone()).or_default();
        *answers += 1;
        let has_called = || {
            let mut columns = state.calls.all().iter().map(|attempt| state.grid.key(attempt.step.column));
            columns.any(|called| called.arm == *arm && called.grader.is_none())
        };
        if *answers != ANSWERS_WITHOUT_A_CALL || has_called() {
            return;
        }
        let message = format!(
            "arm {arm} lists `models` ({}), but has given {ANSWERS_WITHOUT_A_CALL} answers without one call through \
             the meter. If it calls a provider directly, that spend is outside the cap and the record. Have it use \
             OPENAI_BASE_URL and OPENAI_API_KEY (or ANTHROPIC_BASE_URL and ANTHROPIC_API_KEY) as they are in its \
             environment. If it calls no model, remove arms.{arm}.models.",
            models.join(", ")
        );
        self.halt(Halt { reason: HaltReason::Unmetered, subject: Some(arm.to_string()), message, calls: Vec::new() });
    }
}
