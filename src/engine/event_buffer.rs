//! New events, which are applied to the state at once and queued for the next commit.

use bytes::Bytes;
use jiff::Timestamp;

use super::command::Command;
use super::refusal::Refusal;
use crate::campaign::signature;
use crate::digest::Digest;
use crate::journal::{NextAction, PhaseState, RunState, Summary};
use crate::record::EntryUpdate;
use crate::secrets;
use crate::steps::person_key;
use crate::stored::{
    Charge, Clearing, Decision, Event, Evidence, Gate, Grade, Grader, Halt, PendingEvent, PhaseResult, Question,
    ResponseEnd, ResponseMeta, RetryDecision, Settled, Status, Steer, StepEnd, StepEnded, StepName, hash_to_sign,
};

/// Past either, work waits for the commit, so that memory does not follow the size of a run.
const FULL_RECORDS: usize = 4096;
const FULL_BYTES: usize = 4 << 20;
/// A summary lists every phase. With more than these, it is stored only when the run waits or stops.
const MOST_PHASES_ALWAYS_SUMMARISED: usize = 32;

pub struct EventBuffer {
    pub state: RunState,
    pub now: Timestamp,
    /// The current phase's values as of the last stop, for `status`.
    pub provisional: Option<PhaseResult>,
    records: Vec<PendingEvent>,
    bytes: usize,
}

/// Events that are committed together.
pub struct CommitGroup {
    pub records: Vec<PendingEvent>,
    /// Without one, `status` folds the events.
    pub summary: Option<Summary>,
    /// `None` until the run is registered.
    pub note: Option<EntryUpdate>,
}

impl CommitGroup {
    /// Appends the next group, which must make no claim.
    pub fn extend(&mut self, Self { records, summary, note }: Self) {
        let claim = self.note.as_ref().and_then(|note| note.claim);
        self.records.extend(records);
        (self.summary, self.note) = (summary, note.map(|note| EntryUpdate { claim, ..note }));
    }
}

impl EventBuffer {
    /// Takes over a run, charging the calls that its last process left in flight.
    pub fn open(state: RunState, now: Timestamp) -> Self {
        let mut buffer = Self { now: state.updated_at, state, provisional: None, records: Vec::new(), bytes: 0 };
        let lost = buffer.state.calls.in_flight.clone();
        for (&attempt, hold) in &lost {
            buffer.emit(Event::Settled(Box::new(Settled {
                attempt,
                wire: ResponseMeta { ending: ResponseEnd::Abandoned, ..ResponseMeta::default() },
                charge: Charge::Uncertain,
                usd: hold.usd,
                usage: None,
                status: Status::Failed,
                cause: Some("the process ended while this call was in flight".to_owned()),
                failure: None,
                served: None,
                sequel: RetryDecision::Pending,
            })));
        }
        if !lost.is_empty() || buffer.state.phases.iter().any(PhaseState::is_running) {
            buffer.emit(Event::Stopped { interrupted: true });
        }
        buffer.set_time(now);
        buffer
    }

    /// Keeps to whole milliseconds, as the journal does, so that a replay equals the live state.
    pub fn set_time(&mut self, now: Timestamp) {
        self.now = Timestamp::from_millisecond(now.as_millisecond()).unwrap_or(now);
    }

    pub fn emit(&mut self, event: Event) {
        self.emit_with(event, Bytes::new());
    }

    /// Every event passes here, so this is what keeps secrets out of the state, the journal, the log and the exports.
    ///
    /// Panics on an event that breaks the journal's rules: that is a bug, and nothing may be sent on it.
    pub fn emit_with(&mut self, event: Event, payload: impl Into<Bytes>) {
        let event = if may_quote(&event) { secrets::redact_fields(event) } else { event };
        if let Err(violation) = self.state.apply(self.now, &event) {
            panic!("{violation}");
        }
        let payload = secrets::redact_bytes(payload.into());
        self.bytes += payload.len();
        self.records.push(PendingEvent { at: self.now, event, payload });
    }

    /// Halts the run, unless it already has a halt with the same reason and subject.
    pub fn halt(&mut self, halt: Halt) {
        if !self.state.halts.iter().any(|known| (known.reason, &known.subject) == (halt.reason, &halt.subject)) {
            tracing::info!(reason = %halt.reason, "halting");
            self.emit(Event::Halted(halt));
        }
    }

    pub fn is_clear(&self) -> bool {
        self.records.is_empty()
    }

    pub fn is_full(&self) -> bool {
        self.records.len() >= FULL_RECORDS || self.bytes >= FULL_BYTES
    }

    pub fn take(&mut self) -> CommitGroup {
        self.bytes = 0;
        let is_registered = !self.state.registrations.is_empty();
        let wants_summary = self.state.phases.len() <= MOST_PHASES_ALWAYS_SUMMARISED
            || self.state.next_action() != NextAction::Run
            || self.records.last().is_some_and(|last| matches!(last.event, Event::Stopped { .. }));
        CommitGroup {
            records: std::mem::take(&mut self.records),
            summary: (is_registered && wants_summary).then(|| Summary::of(&self.state, self.provisional.as_ref())),
            note: is_registered.then(|| EntryUpdate::of(&self.state, self.now)),
        }
    }

    /// The evidence is redacted first, so that its hash is of the bytes that are stored.
    pub fn gate(&self, name: &str, question: Question) -> (Gate, Vec<u8>) {
        let RunState { run, turn, registration_sha256: registration, .. } = self.state;
        Gate::new(name, Evidence { run, turn, registration, question: secrets::redact_fields(question) })
    }

    /// Records a command that needs no more than the journal, or says why not.
    pub fn apply_command(&mut self, command: Command, by: String) -> Result<(), Refusal> {
        match command {
            Command::Ratify { gate, reason, signature, waive } => {
                let reason = non_blank(reason);
                if self.open_gate(gate)?.needs_reason() && reason.is_none() {
                    return Err(Refusal::OverrideWithoutReason);
                }
                if waive && !self.open_gate(gate)?.can_be_waived() {
                    return Err(Refusal::CannotBeWaived);
                }
                if waive && reason.is_none() {
                    return Err(Refusal::WaiverWithoutReason);
                }
                let clearing = if waive { Clearing::Waive } else { Clearing::AskAgain };
                let clearing = (!self.state.halts.is_empty()).then_some(clearing);
                let (by, signature) = match (&self.state.spec.ratifiers[..], signature) {
                    ([], _) => (by, None),
                    (_, None) => return Err(Refusal::Unsigned),
                    (ratifiers, Some(armored)) => {
                        (signature::verify(ratifiers, &hash_to_sign(gate, waive), &armored)?, Some(armored))
                    }
                };
                self.emit(Event::Ratified(Decision { gate, by, reason, signature, clearing }));
            }
            Command::Reject { gate, reason } => {
                self.open_gate(gate)?;
                self.emit(Event::Rejected(Decision {
                    gate,
                    by,
                    reason: non_blank(reason),
                    signature: None,
                    clearing: None,
                }));
            }
            Command::Steer(steer @ (Steer::Note(_) | Steer::Export)) => self.emit(Event::Steered { steer, by }),
            Command::Grade { step, grade } => self.record_grade(step, grade, by)?,
            Command::Steer(_) | Command::Recheck | Command::Retry(_) | Command::Amend { .. } => {
                return Err(Refusal::NotRunning);
            }
        }
        Ok(())
    }

    fn open_gate(&self, sha256: Digest) -> Result<&Gate, Refusal> {
        let gate = self.state.awaiting().ok_or(Refusal::NoGate)?;
        (gate.sha256 == sha256).then_some(gate).ok_or(Refusal::EvidenceChanged)
    }

    fn record_grade(&mut self, step: StepName, grade: Option<Grade>, by: String) -> Result<(), Refusal> {
        let (spec, grid) = (self.state.spec.clone(), &self.state.grid);
        let is_persons = |grader: &&_| matches!(spec.graders.get(*grader), None | Some(Grader::Human { .. }));
        let rubric = step.grader.as_ref().filter(is_persons).and_then(|grader| spec.rubric_of(grader));
        let rubric = rubric.ok_or(Refusal::NotHumanGrader)?;
        let cell = |name: &StepName| grid.find(name).map(|step| grid.cell(step.column, step.item)).unwrap_or_default();
        if self.state.rejected && step.grader.as_ref().is_some_and(|grader| spec.graders.contains_key(grader)) {
            return Err(Refusal::GradesAreFinal);
        }
        if self.state.proposal.is_some() {
            return Err(Refusal::AmendmentPending);
        }
        if cell(&StepName { grader: None, ..step.clone() }).status != Status::Ok {
            return Err(Refusal::NoAnswer);
        }
        if cell(&step).ended.is_some() {
            self.emit(Event::Withdrawn { step: step.clone(), by: by.clone() });
        }
        if grade.is_some() {
            let end = StepEnd { status: Status::Ok, grade, by: Some(by), ..StepEnd::default() };
            self.emit(Event::StepEnded(Box::new(StepEnded { step, key: person_key(rubric), heard: Vec::new(), end })));
        }
        Ok(())
    }
}

/// Whether an event may hold text that is not taken from a payload or the campaign. The frequent ones do not.
fn may_quote(event: &Event) -> bool {
    match event {
        Event::Items { .. } | Event::Held(_) => false,
        Event::Settled(settled) => settled.status != Status::Ok,
        Event::StepEnded(ended) => ended.end.cause.is_some() || ended.end.by.is_some(),
        _ => true,
    }
}

fn non_blank(reason: Option<String>) -> Option<String> {
    reason.map(|reason| reason.trim().to_owned()).filter(|reason| !reason.is_empty())
}
