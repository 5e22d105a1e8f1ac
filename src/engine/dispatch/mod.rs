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
mod outcomes;
mod retry;
mod units;
mod vigil;

use std::collections::HashMap;
use std::sync::Arc;

use bytes::Bytes;
use jiff::Timestamp;

use self::allowance::Allowance;
pub use self::batches::{Errand, News};
use self::lanes::{Call, Lanes};
use self::units::Pass;
use super::Command;
use super::desk::Desk;
use super::meter::Unanswered;
use crate::campaign::{ModelName, Spec};
use crate::journal::{AttemptId, BatchId, Event, Halt, Reader, Steer, StepId};
use crate::preflight::PreflightError;
use crate::provider::{Purpose, Request};
use crate::steps::{Job, Study};

/// Names one request that a command arm made of the meter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Ticket(pub u64);

/// Carried out in order, and only after the events before it are durable, apart from `Deliver`.
pub enum Effect {
    Send {
        attempt: AttemptId,
        model: ModelName,
        request: Request,
        purpose: Purpose,
    },
    /// Gives up a call, which is then answered as abandoned.
    Abandon(AttemptId),
    /// `tag` starts the custom id of each of its requests.
    Batch {
        batch: BatchId,
        model: ModelName,
        tag: String,
        errand: Box<Errand>,
    },
    Run {
        step: StepId,
        job: Job,
        /// As registered, so that the meter words requests by the terms that the run stored.
        spec: Arc<Spec>,
    },
    /// Ends a program, which is then not answered.
    Kill(StepId),
    /// `None` if the request was not made, because its step is over.
    Deliver {
        ticket: Ticket,
        answer: Option<Result<Bytes, Unanswered>>,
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
    pub desk: Desk,
    /// Only for what was committed before the pass under way began.
    pub reader: Reader,
    study: Arc<Study>,
    effects: Vec<Effect>,
    lanes: Lanes,
    allowance: Allowance,
    flying: HashMap<AttemptId, Call>,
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
    pub fn new(desk: Desk, reader: Reader, study: Arc<Study>) -> Self {
        Self {
            desk,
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
                self.keep_vigil(&mut pass);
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
            if !std::mem::take(&mut self.drift_checked) && self.desk.state.open_phase() == Some(pass.phase) {
                self.pass = Some(pass);
                return Ok(Need::DriftCheck);
            }
            self.end_pass(&pass);
        }
        Ok(self.idle())
    }

    fn may_go_on(&self, pass: &Pass) -> bool {
        self.stop == Stop::No && !pass.decided && self.desk.state.open_phase() == Some(pass.phase)
    }

    /// Whether a call whose hold has just become durable may still leave.
    pub fn may_send(&self) -> bool {
        self.stop == Stop::No && self.desk.state.open_phase().is_some()
    }

    /// When time alone will next let something happen.
    pub fn next_wake(&self) -> Option<Timestamp> {
        let (pass, now) = (self.pass.as_ref()?, self.desk.now);
        let for_calls = (self.may_go_on(pass) && !self.desk.state.paused).then(|| pass.next_wake(&self.lanes, now));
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
        !self.desk.is_clear() || self.must_claim()
    }

    pub fn stopping(&self) -> Stop {
        self.stop
    }

    pub fn stop(&mut self, stop: Stop) {
        if stop == Stop::Now && self.stop < stop {
            self.effects.extend(self.desk.state.calls.in_flight.keys().copied().map(Effect::Abandon));
        }
        self.stop = self.stop.max(stop);
    }

    /// Latches a halt, unless one for the same reason and subject is already waiting.
    pub fn halt(&mut self, halt: Halt) {
        if !self.desk.state.halts.iter().any(|known| (known.reason, &known.subject) == (halt.reason, &halt.subject)) {
            self.desk.emit(Event::Halted(halt));
        }
    }

    /// Whether calls are in flight or about to be, so that the campaign must not change under them.
    pub fn is_busy(&self) -> bool {
        !self.flying.is_empty() || (self.pass.is_some() && !self.desk.state.paused)
    }

    pub fn command(&mut self, command: Command, by: String) -> Result<(), String> {
        let state = &self.desk.state;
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
            other => return self.desk.obey(other, by),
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
        self.desk.emit(Event::Steered { steer, by });
        Ok(())
    }
}
