//! Taking each of a phase's steps from one action to the next.

mod open;
mod restoring;
mod running;
mod units;

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use foldhash::HashMap;

pub use self::open::UnitUsage;
use self::open::{OpenItem, RunningUnit};
pub use self::running::{RunningStep, read_result};
use super::call::PendingCall;
use super::context::DispatchContext;
use super::effect::Effect;
use super::embedding::Vectors;
use super::lookahead::Lookahead;
use super::step_jobs::{JobResults, Jobs, ReadyStep, StepBuilder, StepJob};
use super::tool_queue::ToolRound;
use super::unit::UnitIndex;
use crate::engine::error::RunError;
use crate::engine::event_buffer::EventBuffer;
use crate::journal::{ItemIndex, PhaseUnits, Replay, RunState, Spare, StepId};
use crate::steps::{Action, ActionResult, PreparedCampaign, ProgramFailure, ProgramJob, ReplyStatus, ToolOutcome};
use crate::stored::{PhaseWork, Status, StepEnd};

/// A step that a halt or a stop cuts off stays pending, and a later pass restores it from its recorded replies.
pub struct StepDriver {
    builder: StepBuilder,
    pub vectors: Vectors,
    lookahead: Lookahead,
    /// How many attempts the run had made when this pass began, or last went back.
    earlier_attempts: usize,
    /// Loaded when the first step begins.
    spare: Option<Spare>,
    items: HashMap<ItemIndex, OpenItem>,
    /// The item of the next unit, which stays open even while none of its steps is running.
    upcoming: Option<ItemIndex>,
    units: BTreeMap<UnitIndex, RunningUnit>,
    /// The steps that wait for the result of an action.
    steps: HashMap<StepId, (UnitIndex, RunningStep)>,
    /// The steps that have a job, in `jobs` or with the worker.
    preparing: HashMap<StepId, (UnitIndex, Replay)>,
    /// The next batch. The worker has one at a time.
    jobs: Vec<(StepId, StepJob)>,
    /// Whether the worker has just returned every job but those that arose while it was busy.
    has_caught_up: bool,
    /// The steps that may have results on record, which are served in the next long turn.
    restoring: VecDeque<(UnitIndex, StepId, Replay, ReadyStep)>,
    updates: VecDeque<StepUpdate>,
}

/// What the rest of the pass has to act on.
pub enum StepUpdate {
    Call(PendingCall),
    Program(StepId, ProgramJob),
    Tools(ToolRound),
    Ended(Status),
    /// The unit has no step running any more.
    UnitEnded(UnitIndex, UnitUsage),
}

/// How a step's program ended.
pub enum ProgramOutcome {
    Ran(Result<String, ProgramFailure>, std::time::Duration),
    /// One of its calls failed, so what it printed is not its answer.
    CallFailed(ReplyStatus),
    /// Its result is not used. The step stays pending, and the next pass runs it again.
    Discarded,
}

impl StepDriver {
    /// Every step that has ended must be on disk.
    pub fn new(
        campaign: Arc<PreparedCampaign>,
        state: &RunState,
        phase: usize,
        (work, scope): (&PhaseWork, &Arc<PhaseUnits>),
    ) -> Self {
        Self {
            vectors: Vectors::new(campaign.clone()),
            builder: StepBuilder { campaign, spec: state.spec.clone(), phase, scope: scope.clone(), embeddings: None },
            lookahead: Lookahead::new(&state.spec, work, state.events),
            preparing: HashMap::default(),
            jobs: Vec::new(),
            has_caught_up: false,
            restoring: VecDeque::new(),
            earlier_attempts: state.calls.all().len(),
            spare: None,
            items: HashMap::default(),
            upcoming: None,
            units: BTreeMap::new(),
            steps: HashMap::default(),
            updates: VecDeque::new(),
        }
    }

    pub fn next_update(&mut self) -> Option<StepUpdate> {
        self.updates.pop_front()
    }

    pub fn is_idle(&self) -> bool {
        self.steps.is_empty() && self.preparing.is_empty() && self.restoring.is_empty()
    }

    /// Whether the worker has jobs, or is about to get some.
    pub fn is_preparing(&self) -> bool {
        !self.preparing.is_empty() || self.lookahead.is_building()
    }

    /// Whether new units must wait. The steps that are being prepared may make calls, which go first, or may end their
    /// units and so stop the phase. Under load there is always some such step, so those that arose while the worker
    /// was busy do not count. It is as if their replies had come a moment later.
    pub fn holds_back_units(&self) -> bool {
        !self.preparing.is_empty() && !self.has_caught_up
    }

    pub fn is_running(&self, step: StepId) -> bool {
        self.steps.contains_key(&step)
    }

    pub fn get_mut(&mut self, step: StepId) -> Option<&mut RunningStep> {
        self.steps.get_mut(&step).map(|(_, running)| running)
    }

    /// Forgets what it has read, because batches have ended steps since. No step or job may be running.
    pub fn start_over(&mut self, state: &RunState) {
        self.items.clear();
        self.lookahead.start_over(state.events);
        self.earlier_attempts = state.calls.all().len();
    }

    /// Has the worker build the units from `cursor` on, unless enough of them are ready.
    pub fn look_ahead(&mut self, cx: &mut DispatchContext, cursor: UnitIndex) -> Result<(), RunError> {
        let jobs = self.lookahead.plan((&cx.buffer.state, cx.reader), &self.builder.scope, cursor)?;
        if !jobs.is_empty() {
            let builder = StepBuilder { embeddings: self.vectors.embeddings(), ..self.builder.clone() };
            cx.effects.push(Effect::Prepare(Box::new(Jobs::Units(builder, jobs))));
        }
        Ok(())
    }

    /// Hands the worker the jobs that have gathered, unless it still has a batch. This ends each turn.
    pub fn submit_jobs(&mut self, effects: &mut Vec<Effect>) {
        self.has_caught_up = false;
        if !self.jobs.is_empty() && self.jobs.len() == self.preparing.len() {
            effects.push(Effect::Prepare(Box::new(Jobs::Steps(self.builder.clone(), std::mem::take(&mut self.jobs)))));
        }
    }

    /// Answers [`Effect::Prepare`].
    pub fn on_prepared(&mut self, cx: &mut DispatchContext, results: JobResults) -> Result<(), RunError> {
        match results {
            JobResults::Units(units) => self.lookahead.on_built(units),
            JobResults::Steps(steps) => {
                for (step, ready) in steps {
                    let (unit, replay) = self.preparing.remove(&step).expect("a result answers a job");
                    self.restore_or_act(cx.buffer, (unit, step), replay, ready);
                    self.begin_grades(cx, step.item)?;
                }
                self.has_caught_up = true;
            }
        }
        Ok(())
    }

    /// Takes a step on after it has been given a result.
    pub fn advance(&mut self, cx: &mut DispatchContext, step: StepId) -> Result<(), RunError> {
        let Some((unit, running)) = self.steps.remove(&step) else { return Ok(()) };
        if running.active.output().is_none() {
            self.preparing.insert(step, (unit, running.replay));
            self.jobs.push((step, StepJob::Continue(running.active)));
            return Ok(());
        }
        self.leave_unit(cx.buffer, unit, step, running);
        self.begin_grades(cx, step.item)
    }

    /// Gives a step one tool's outcome, and takes it on once it has those of the whole round.
    pub fn on_tool_result(
        &mut self,
        cx: &mut DispatchContext,
        step: StepId,
        index: u32,
        outcome: ToolOutcome,
    ) -> Result<(), RunError> {
        let Some(running) = self.get_mut(step) else { return Ok(()) };
        running.active.resume(ActionResult::Tool(index, outcome));
        if matches!(running.active.action(), Some(Action::Tools(_))) { Ok(()) } else { self.advance(cx, step) }
    }

    /// Ends a program's step, and gives how it ended unless it stays pending.
    pub fn end_program(
        &mut self,
        cx: &mut DispatchContext,
        step: StepId,
        outcome: ProgramOutcome,
    ) -> Result<Option<StepEnd>, RunError> {
        let Some((unit, mut running)) = self.steps.remove(&step) else { return Ok(None) };
        match outcome {
            ProgramOutcome::Ran(output, took) => {
                running.active.resume(ActionResult::Program(output));
                if cx.buffer.state.grid.key(step.column).grader.is_none() {
                    running.active.note_program_time(took);
                }
            }
            ProgramOutcome::CallFailed(read) => running.active.fail(read),
            ProgramOutcome::Discarded => {}
        }
        let end = running.active.output().map(|output| output.end.clone());
        self.leave_unit(cx.buffer, unit, step, running);
        self.begin_grades(cx, step.item)?;
        Ok(end)
    }

    /// Drops a step from memory and leaves it pending. Gives its unit.
    pub fn suspend(&mut self, buffer: &mut EventBuffer, step: StepId) -> Option<UnitIndex> {
        let (unit, running) = self.steps.remove(&step)?;
        self.leave_unit(buffer, unit, step, running);
        self.close_units(step.item);
        Some(unit)
    }

    /// Drops a step of a pass that is ending.
    pub fn forget(&mut self, step: StepId) {
        self.steps.remove(&step);
    }

    /// Starts a step's next action, or records its end. The caller then begins the grades that this allows.
    fn act(&mut self, buffer: &mut EventBuffer, (unit, step): (UnitIndex, StepId), replay: Replay, ready: ReadyStep) {
        let mut running = RunningStep { active: ready.active, replay };
        let update = match (ready.call, running.active.action()) {
            (Some(call), _) => {
                StepUpdate::Call(PendingCall { retries_used: running.replay.take_retries(call.key), ..call })
            }
            (None, Some(Action::Tools(jobs))) => {
                let reply = *running.active.attempts.last().expect("only a reply asks for tools");
                StepUpdate::Tools(ToolRound { step, reply, jobs: jobs.to_vec() })
            }
            (None, Some(Action::Program(job))) => StepUpdate::Program(step, job.clone()),
            (None, Some(Action::Call(_) | Action::Review) | None) => {
                return self.leave_unit(buffer, unit, step, running);
            }
        };
        self.updates.push_back(update);
        self.steps.insert(step, (unit, running));
    }
}
