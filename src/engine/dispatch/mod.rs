//! The dispatcher: the only owner of a run's state. It has no clock, sends nothing and writes nothing. It is told
//! what happened, and answers with events to commit and effects to carry out once they are durable.

mod admission;
mod allowance;
mod batches;
mod drift;
mod embedding;
mod gaps;
mod gates;
mod lanes;
mod metered;
mod monitoring;
mod outcomes;
mod retry;
mod units;

use std::collections::HashMap;
use std::sync::Arc;

use bytes::Bytes;
use jiff::Timestamp;

use self::allowance::Allowance;
pub use self::batches::{BatchOp, BatchOpResult};
use self::lanes::{Lanes, PendingCall};
use self::units::Pass;
use super::Command;
use super::event_buffer::EventBuffer;
use super::meter::FailedCall;
use crate::journal::{Reader, StepId};
use crate::preflight::PreflightError;
use crate::provider::EncodedRequest;
use crate::steps::{PreparedCampaign, ProgramJob};
use crate::stored::{AttemptId, BatchId, CallPurpose, Event, Halt, ModelName, Spec, Steer};

/// Names one request that a command arm made of the meter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MeterRequestId(pub u64);

/// Carried out in order, and only after the events before it are durable, apart from `Deliver`.
pub enum Effect {
    Send {
        attempt: AttemptId,
        model: ModelName,
        request: EncodedRequest,
        purpose: CallPurpose,
    },
    /// Gives up a call, which is then answered as abandoned.
    Abandon(AttemptId),
    /// `tag` starts the custom id of each of its requests.
    Batch {
        batch: BatchId,
        model: ModelName,
        tag: String,
        operation: Box<BatchOp>,
    },
    Run {
        step: StepId,
        job: ProgramJob,
        /// As registered, so that the meter words requests by the terms that the run stored.
        spec: Arc<Spec>,
    },
    /// Ends a program, which is then not answered.
    Kill(StepId),
    /// `None` if the request was not made, because its step is over.
    Deliver {
        ticket: MeterRequestId,
        answer: Option<Result<Bytes, FailedCall>>,
    },
}

/// What the run needs next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Need {
    /// Replies, programs or time.
    Work,
    Checklist(usize),
    /// A last look at the pinned files and HEAD, before a phase ends.
    DriftCheck,
    Person,
    /// It is complete, rejected or stopped.
    Nothing,
}

/// Ranked, so that nothing can soften a stop.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stop {
    #[default]
    No,
    AfterCallsInFlight,
    Now,
}

pub struct Dispatcher {
    pub buffer: EventBuffer,
    /// Only for what was committed before the pass under way began.
    pub reader: Reader,
    study: Arc<PreparedCampaign>,
    effects: Vec<Effect>,
    lanes: Lanes,
    allowance: Allowance,
    flying: HashMap<AttemptId, PendingCall>,
    pass: Option<Pass>,
    stop: Stop,
    /// Whether what the run waits for rests on a checklist that this process made.
    checked: bool,
    /// Whether a key asked for the checklist that is due.
    recheck_asked: bool,
    /// Calls that may go although the run is paused.
    allowed_while_paused: u32,
    /// Whether this process has seen to the batches that it found open.
    has_tended: bool,
    /// Whether the pass that is about to end has had its [`Need::DriftCheck`].
    drift_checked: bool,
}

impl Dispatcher {
    pub fn new(buffer: EventBuffer, reader: Reader, study: Arc<PreparedCampaign>) -> Self {
        Self {
            buffer,
            reader,
            study,
            effects: Vec::new(),
            lanes: Lanes::default(),
            allowance: Allowance::default(),
            flying: HashMap::new(),
            pass: None,
            stop: Stop::No,
            checked: false,
            recheck_asked: false,
            allowed_while_paused: 0,
            has_tended: false,
            drift_checked: false,
        }
    }

    /// Does all that can be done now.
    pub fn advance(&mut self) -> Result<Need, PreflightError> {
        self.allowance.begin_turn();
        if let Some(mut pass) = self.pass.take().or_else(|| self.clearing_pass()) {
            if self.may_go_on(&pass) {
                self.watch_gaps(&mut pass);
                self.check_monitors(&mut pass);
                self.pump(&mut pass)?;
            }
            let awaits_batches = self.tend_batches(&mut pass)?;
            if !self.may_go_on(&pass) {
                self.cut_off(&mut pass);
            }
            if awaits_batches || !self.flying.is_empty() || (self.may_go_on(&pass) && !pass.is_exhausted()) {
                self.pass = Some(pass);
                return Ok(Need::Work);
            }
            if !std::mem::take(&mut self.drift_checked) && self.buffer.state.open_phase() == Some(pass.phase) {
                self.pass = Some(pass);
                return Ok(Need::DriftCheck);
            }
            self.end_pass(&pass);
        }
        Ok(self.idle())
    }

    fn may_go_on(&self, pass: &Pass) -> bool {
        self.stop == Stop::No && !pass.decided && self.buffer.state.open_phase() == Some(pass.phase)
    }

    /// Whether a call whose hold has just become durable may still leave.
    pub fn may_send(&self) -> bool {
        self.stop == Stop::No && self.buffer.state.open_phase().is_some()
    }

    /// When time alone will next let something happen.
    pub fn next_wake(&self) -> Option<Timestamp> {
        let (pass, now) = (self.pass.as_ref()?, self.buffer.now);
        let for_calls = (self.may_go_on(pass) && !self.buffer.state.paused).then(|| pass.next_wake(&self.lanes, now));
        for_calls.flatten().into_iter().chain(pass.batching.next_wake(now)).chain(self.allowance.next_wake(now)).min()
    }

    pub fn take_effects(&mut self) -> Vec<Effect> {
        std::mem::take(&mut self.effects)
    }

    pub fn take_deliveries(&mut self) -> Vec<Effect> {
        self.effects.extract_if(.., |effect| matches!(effect, Effect::Deliver { .. })).collect()
    }

    pub fn effect_count(&self) -> usize {
        self.effects.len()
    }

    pub fn has_output(&self) -> bool {
        !self.effects.is_empty() || self.needs_commit()
    }

    pub fn needs_commit(&self) -> bool {
        !self.buffer.is_clear() || self.must_claim()
    }

    pub fn stopping(&self) -> Stop {
        self.stop
    }

    pub fn stop(&mut self, stop: Stop) {
        if stop == Stop::Now && self.stop < stop {
            self.effects.extend(self.buffer.state.calls.in_flight.keys().copied().map(Effect::Abandon));
        }
        self.stop = self.stop.max(stop);
    }

    /// Latches a halt, unless one for the same reason and subject is already waiting.
    pub fn halt(&mut self, halt: Halt) {
        if !self.buffer.state.halts.iter().any(|known| (known.reason, &known.subject) == (halt.reason, &halt.subject)) {
            self.buffer.emit(Event::Halted(halt));
        }
    }

    /// Whether calls are in flight or about to be, so that the campaign must not change under them.
    pub fn is_busy(&self) -> bool {
        !self.flying.is_empty() || (self.pass.is_some() && !self.buffer.state.paused)
    }

    pub fn command(&mut self, command: Command, by: String) -> Result<(), String> {
        let state = &self.buffer.state;
        let steer = match command {
            Command::Recheck if self.pass.is_some() || !state.halts.is_empty() || state.current().is_none() => {
                return Err("the checklist runs before a phase starts or resumes".to_owned());
            }
            Command::Recheck => {
                (self.checked, self.recheck_asked) = (false, true);
                return Ok(());
            }
            Command::Ratify { .. } if !self.flying.is_empty() => return Err("calls are still in flight".to_owned()),
            Command::Ratify { .. } if self.pass.is_some() && !state.batches.open.is_empty() => {
                return Err("batches are still being cancelled and collected".to_owned());
            }
            Command::Steer(steer) => steer,
            other => return self.buffer.obey(other, by),
        };
        match steer {
            Steer::Pause if state.current().is_none() => return Err("the run is complete".to_owned()),
            Steer::OneCall if !state.paused => return Err("pause the run first".to_owned()),
            Steer::Concurrency(Some(0)) => return Err("concurrency cannot go below 1; pause instead".to_owned()),
            Steer::Cancel(attempt)
                if state.calls.get(attempt).is_some_and(|call| call.is_batched && call.end.is_none()) =>
            {
                return Err(
                    "that call is in a batch; to cancel batches, quit and use `run --batches cancel`".to_owned()
                );
            }
            Steer::Cancel(attempt) if !self.flying.contains_key(&attempt) => {
                return Err("that call has ended".to_owned());
            }
            Steer::Cancel(attempt) => self.effects.push(Effect::Abandon(attempt)),
            Steer::OneCall => self.allowed_while_paused += 1,
            Steer::Pause | Steer::Resume => {
                self.allowed_while_paused = 0;
                self.pass.iter_mut().for_each(Pass::disturb_programs);
            }
            Steer::Concurrency(_) | Steer::Note(_) | Steer::Export => {}
        }
        self.buffer.emit(Event::Steered { steer, by });
        Ok(())
    }
}
