//! The calls that programs make through the meter, and what those mean for their steps.

use std::collections::{HashMap, HashSet};

use bytes::Bytes;

use super::call::{MeterRequestId, PendingCall};
use super::effect::Effect;
use crate::digest::Digest;
use crate::engine::meter::FailedCall;
use crate::journal::{RunState, StepId};
use crate::provider::Exchange;
use crate::steps::ReplyStatus;
use crate::stored::{ArmName, CallFailure, Halt, HaltReason, ModelName, Status};
use crate::text;

/// An arm that lists `models` may need none for some items, but hardly for this many before its first call.
const ANSWERS_WITHOUT_A_CALL: u32 = 8;

type MeterReply = Result<Bytes, FailedCall>;

#[derive(Default)]
pub struct MeterTraffic {
    programs: HashMap<StepId, ProgramTraffic>,
    /// For each arm that lists `models`, how many of its answers in this pass took no call.
    unmetered: HashMap<ArmName, u32>,
    /// The arms that have made a request in this pass.
    calling: HashSet<ArmName>,
}

/// What has passed between one running program and the meter.
#[derive(Default)]
pub struct ProgramTraffic {
    /// The calls in flight whose client has hung up, by their keys.
    orphans: Vec<(Digest, MeterRequestId)>,
    /// The replies to such calls, which are kept for the client's next try.
    unclaimed: Vec<(Digest, MeterReply)>,
    /// The first call that failed after all its retries.
    failed: Option<ReplyStatus>,
    /// Why the latest request has no reply. Any later reply clears this, since a program may try another way.
    unanswered: Option<String>,
}

fn take<T>(list: &mut Vec<(Digest, T)>, is_wanted: impl Fn(&(Digest, T)) -> bool) -> Option<T> {
    list.iter().position(is_wanted).map(|index| list.remove(index).1)
}

impl ProgramTraffic {
    pub fn deliver(&mut self, request: MeterRequestId, reply: MeterReply) -> Effect {
        self.unanswered = None;
        Effect::Deliver { request, answer: Some(reply) }
    }

    /// What the program is told of a call's final result.
    pub fn reply(&mut self, model: &ModelName, exchange: Exchange, failure: Option<CallFailure>) -> MeterReply {
        let Exchange { wire, body } = exchange;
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

    /// The reply to an earlier request with this key, which its client did not wait for.
    pub fn claim(&mut self, key: Digest) -> Option<MeterReply> {
        take(&mut self.unclaimed, |(own, _)| *own == key)
    }

    /// Notes that a request now waits for a call. Gives the same request of a client that hung up, if its call is
    /// still in flight.
    pub fn await_call(&mut self, model: &ModelName, key: Digest) -> Option<MeterRequestId> {
        self.unanswered = Some(format!("the program did not wait for the reply to its last call to {model}"));
        take(&mut self.orphans, |(own, _)| *own == key)
    }

    pub fn on_refused(&mut self, why: &str) {
        self.unanswered = Some(format!("the meter refused the program's last request: {why}"));
    }

    pub fn on_hang_up(&mut self, key: Digest, request: MeterRequestId) {
        self.orphans.push((key, request));
    }

    /// Whether this request's client has hung up. It is forgotten if so.
    pub fn take_orphan(&mut self, request: MeterRequestId) -> bool {
        take(&mut self.orphans, |(_, orphan)| *orphan == request).is_some()
    }

    /// Delivers a call's reply, or keeps it if its client has hung up.
    pub fn pass_on(&mut self, call: &PendingCall, request: MeterRequestId, reply: MeterReply) -> Option<Effect> {
        if self.take_orphan(request) {
            self.unclaimed.push((call.key, reply));
            return None;
        }
        Some(self.deliver(request, reply))
    }
}

impl MeterTraffic {
    pub fn of(&mut self, step: StepId) -> &mut ProgramTraffic {
        self.programs.entry(step).or_default()
    }

    pub fn note_request_by(&mut self, arm: &ArmName) {
        self.calling.insert(arm.clone());
    }

    /// Forgets a program that has ended. If one of its calls failed or went unanswered, says so.
    pub fn close(&mut self, step: StepId) -> Option<ReplyStatus> {
        let ProgramTraffic { failed, unanswered, .. } = self.programs.remove(&step)?;
        failed.or(unanswered.map(|cause| ReplyStatus::bad(Status::Failed, cause)))
    }

    /// Counts a program's answer. Gives a halt if an arm that lists `models` keeps answering without calling one,
    /// or has given the last of a small phase's answers that way.
    pub fn check_for_bypass(&mut self, state: &RunState, phase: usize, step: StepId) -> Option<Halt> {
        let column = state.grid.key(step.column);
        let (arm, models) = (&column.arm, state.spec.arms[&column.arm].models());
        if column.grader.is_some() || models.is_empty() || self.calling.contains(arm) {
            return None;
        }
        let answers = self.unmetered.entry(arm.clone()).or_default();
        *answers += 1;
        let has_called = || {
            let mut columns = state.calls.all().iter().map(|attempt| state.grid.key(attempt.step.column));
            columns.any(|called| called.arm == *arm && called.grader.is_none())
        };
        let is_last = || {
            state.work(phase).is_some_and(|(_, units)| {
                let mut tracks = units.tracks.iter().filter(|track| track.arm == *arm);
                tracks.all(|track| {
                    units.items.iter().all(|item| state.grid.cell(track.answers, *item).status != Status::Pending)
                })
            })
        };
        let is_due = *answers == ANSWERS_WITHOUT_A_CALL || (*answers < ANSWERS_WITHOUT_A_CALL && is_last());
        if !is_due || has_called() {
            return None;
        }
        let message = format!(
            "arm {arm} lists `models` ({}), but has given {} without one call through \
             the meter. If it calls a provider directly, that spend is outside the cap and the record. Have it use \
             OPENAI_BASE_URL and OPENAI_API_KEY (or ANTHROPIC_BASE_URL and ANTHROPIC_API_KEY) as they are in its \
             environment. If it calls no model, remove arms.{arm}.models.",
            models.join(", "),
            text::counted((*answers).into(), "answer")
        );
        Some(Halt { reason: HaltReason::Unmetered, subject: Some(arm.to_string()), message, calls: Vec::new() })
    }
}
