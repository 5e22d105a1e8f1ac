//! Which unit starts next, and which calls and programs are waiting or under way.

use std::sync::Arc;

use foldhash::HashMap;
use jiff::Timestamp;

use super::call::{Caller, MeterRequestId, PendingCall};
use super::call_queue::CallQueue;
use super::lane::LaneIndex;
use super::program_queue::ProgramQueue;
use super::rate_limiter::RateLimiter;
use super::tool_queue::ToolQueue;
use super::unit::UnitIndex;
use crate::journal::{ArmRepeat, ItemIndex, PhaseUnits, RunState};
use crate::steps::programs_at_once;
use crate::stored::{Arm, AttemptId, Grader, ModelName, PhaseWork, Spec};

pub struct Scheduler {
    phase: usize,
    scope: Arc<PhaseUnits>,
    /// The phase's `concurrency`.
    unit_limit: Option<u32>,
    /// The next unit to start.
    cursor: UnitIndex,
    pub calls: CallQueue,
    pub programs: ProgramQueue,
    pub tools: ToolQueue,
    in_flight: HashMap<AttemptId, PendingCall>,
}

impl Scheduler {
    pub fn new(spec: &Spec, phase: usize, work: &PhaseWork, scope: Arc<PhaseUnits>) -> Self {
        Self {
            phase,
            scope,
            unit_limit: work.concurrency,
            cursor: UnitIndex::FIRST,
            calls: CallQueue::new(spec),
            programs: ProgramQueue::new(programs_at_once(work)),
            tools: ToolQueue::new(programs_at_once(work)),
            in_flight: HashMap::default(),
        }
    }

    pub fn cursor(&self) -> UnitIndex {
        self.cursor
    }

    /// `None` once every unit has been started or skipped.
    pub fn next_unit(&self) -> Option<(ItemIndex, &ArmRepeat)> {
        self.cursor.look_up(&self.scope)
    }

    /// Moves on from the next unit, and gives it.
    pub fn take_unit(&mut self) -> UnitIndex {
        let unit = self.cursor;
        self.cursor = unit.next();
        unit
    }

    pub fn go_back_to(&mut self, unit: UnitIndex) {
        self.cursor = self.cursor.min(unit);
    }

    pub fn on_sent(&mut self, attempt: AttemptId, call: PendingCall) {
        self.in_flight.insert(attempt, call);
    }

    pub fn on_ended(&mut self, attempt: AttemptId) -> Option<PendingCall> {
        self.in_flight.remove(&attempt)
    }

    pub fn is_in_flight(&self, attempt: AttemptId) -> bool {
        self.in_flight.contains_key(&attempt)
    }

    pub fn any_in_flight(&self) -> bool {
        !self.in_flight.is_empty()
    }

    pub fn in_flight_for(&mut self, request: MeterRequestId) -> Option<&mut PendingCall> {
        self.in_flight.values_mut().find(|call| call.caller == Caller::Program(request))
    }

    /// A unit starts only when its first call can leave and its later calls will not pile up. Memory then follows
    /// concurrency, and a halt leaves few answers without their grades.
    pub fn may_start(&self, state: &RunState, limiter: &RateLimiter, running_units: usize, now: Timestamp) -> bool {
        let Some((item, track)) = self.next_unit() else { return false };
        if self.unit_limit.is_some_and(|limit| running_units >= limit as usize) {
            return false;
        }
        let spec = &*state.spec;
        let is_free = |model: &ModelName| {
            let lane = LaneIndex::of(spec, model);
            self.calls.ready_in(lane) == 0 && limiter.is_open(lane, now, state.concurrency)
        };
        let has_room = |model: &ModelName| {
            let lane = LaneIndex::of(spec, model);
            self.calls.ready_in(lane) < limiter.concurrency(lane)
        };
        let is_pending = |column| state.grid.is_wanted(track, column, item);
        let arm = Some(&spec.arms[&track.arm]).filter(|_| is_pending(track.answers));
        let buys_answer = arm.is_some_and(|arm| !arm.models().is_empty());
        let graders =
            || track.grades.iter().filter(|grade| is_pending(grade.column)).map(|grade| &spec.graders[&grade.grader]);

        let can_answer = match arm {
            Some(arm @ Arm::Model(_)) => arm.models_called().all(is_free) && self.tools.has_room_to_wait(),
            Some(Arm::Command(arm)) if arm.workers.is_some() => self.programs.are_workers_free(&track.arm),
            Some(Arm::Command(_)) => self.programs.is_free(),
            _ => true,
        };
        let can_grade = graders().all(|grader| match grader {
            Grader::Judge(judge) => grader.models().all(has_room) && (buys_answer || is_free(&judge.model)),
            Grader::Command { .. } | Grader::Tests { .. } => self.programs.has_room_to_wait(),
            _ => true,
        });
        // Calls that wait for a retry take up room too. Otherwise an outage would start every unit.
        let most_retries = limiter.lanes().map(|lane| limiter.concurrency(lane)).max().unwrap_or(1);
        let costs = buys_answer || graders().any(|grader| grader.models().next().is_some());
        can_answer && can_grade && self.calls.retry_count() < most_retries && !(costs && self.is_at_halt_line(state))
    }

    /// Whether `halt_usd` keeps the next unit from starting. A unit that this phase has paid towards goes on.
    pub fn is_at_halt_line(&self, state: &RunState) -> bool {
        let Some((item, track)) = self.next_unit() else { return false };
        let last_attempts =
            || track.columns().filter_map(|column| state.calls.get(state.grid.cell(column, item).last_attempt?));
        state.halt_lines(self.phase).any(|(line, ledger, _)| ledger.committed().usd >= line)
            && !last_attempts().any(|attempt| usize::from(attempt.phase) == self.phase)
    }

    /// Whether the next unit's arm or one of its first judges is this model.
    pub fn next_unit_calls(&self, spec: &Spec, model: &ModelName) -> bool {
        self.next_unit().is_some_and(|(_, track)| {
            let judges = track.grades.iter().filter_map(|grade| spec.graders[&grade.grader].models().next());
            spec.arms[&track.arm].models().iter().chain(judges).any(|called| called == model)
        })
    }
}
