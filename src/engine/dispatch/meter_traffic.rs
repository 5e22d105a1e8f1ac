//! The calls that programs make through the meter, and what those mean for their steps.

use std::collections::{HashMap, HashSet};

use bytes::Bytes;

use super::call::{MeterRequestId, PendingCall};
use super::effect::Effect;
use crate::digest::Digest;
use crate::engine::meter::FailedCall;
use crate::journal::{ColumnKey, RunState, StepId};
use crate::provider::Exchange;
use crate::steps::ReplyStatus;
use crate::stored::{ArmName, CallFailure, GraderName, Halt, HaltReason, ModelName, Status};
use crate::text;

/// An arm that lists `models` may need none for some items, but hardly for this many before its first call.
const ANSWERS_WITHOUT_A_CALL: u32 = 8;

type MeterReply = Result<Bytes, FailedCall>;

#[derive(Clone, PartialEq, Eq, Hash)]
enum ProgramName {
    Arm(ArmName),
    Grader(GraderName),
}

impl ProgramName {
    fn of(column: &ColumnKey) -> Self {
        column.grader.clone().map_or_else(|| Self::Arm(column.arm.clone()), Self::Grader)
    }
}

#[derive(Default)]
pub struct MeterTraffic {
    programs: HashMap<StepId, ProgramTraffic>,
    /// For each program that lists `models`, how many of its steps in this pass took no call.
    unmetered: HashMap<ProgramName, u32>,
    /// The programs that have made a request in this pass.
    calling: HashSet<ProgramName>,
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

    pub fn note_request_by(&mut self, column: &ColumnKey) {
        self.calling.insert(ProgramName::of(column));
    }

    /// Forgets a program that has ended. If one of its calls failed or went unanswered, says so.
    pub fn close(&mut self, step: StepId) -> Option<ReplyStatus> {
        let ProgramTraffic { failed, unanswered, .. } = self.programs.remove(&step)?;
        failed.or(unanswered.map(|cause| ReplyStatus::bad(Status::Failed, cause)))
    }

    /// Counts a program's result. Gives a halt if one that lists `models` keeps answering without calling one,
    /// or has given the last of a small phase's answers that way.
    pub fn check_for_bypass(&mut self, state: &RunState, phase: usize, step: StepId) -> Option<Halt> {
        let program = ProgramName::of(state.grid.key(step.column));
        let (kind, name, result, models): (_, &str, _, Vec<&str>) = match &program {
            ProgramName::Arm(arm) => {
                ("arm", arm, "answer", state.spec.arms[arm].models_called().map(|model| &**model).collect())
            }
            ProgramName::Grader(grader) => {
                ("grader", grader, "grade", state.spec.graders[grader].models().map(|model| &**model).collect())
            }
        };
        if models.is_empty() || self.calling.contains(&program) {
            return None;
        }
        let answers = self.unmetered.entry(program.clone()).or_default();
        *answers += 1;
        let is_its = |step: &StepId| ProgramName::of(state.grid.key(step.column)) == program;
        let has_called = || state.calls.all().iter().any(|attempt| is_its(&attempt.step));
        let is_last = || {
            let has_ended = |step: StepId| state.grid.cell(step.column, step.item).status != Status::Pending;
            state.work(phase).is_some_and(|(_, units)| units.steps().filter(is_its).all(has_ended))
        };
        let is_due = *answers == ANSWERS_WITHOUT_A_CALL || (*answers < ANSWERS_WITHOUT_A_CALL && is_last());
        if !is_due || has_called() {
            return None;
        }
        let message = format!(
            "{kind} {name} lists `models` ({}), but has given {} without one call through \
             the meter. If it calls a provider directly, that spend is outside the cap and the record. Have it use \
             OPENAI_BASE_URL and OPENAI_API_KEY (or ANTHROPIC_BASE_URL and ANTHROPIC_API_KEY) as they are in its \
             environment. If it calls no model, remove {kind}s.{name}.models.",
            models.join(", "),
            text::counted((*answers).into(), result)
        );
        Some(Halt { reason: HaltReason::Unmetered, subject: Some(name.to_owned()), message, calls: Vec::new() })
    }
}
