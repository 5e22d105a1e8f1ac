//! Building a phase's steps, and taking each from one action to the next.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use super::call::{PendingCall, Priority};
use super::context::Context;
use super::embedding::Vectors;
use super::unit::UnitIndex;
use crate::chat::{Answer, Reply};
use crate::digest::Digest;
use crate::engine::error::RunError;
use crate::engine::event_buffer::EventBuffer;
use crate::journal::{Attempt, ColumnIndex, ItemIndex, PhaseUnits, Replay, RunState, Spare, StepId};
use crate::money::Usd;
use crate::provider::{self, Exchange};
use crate::steps::{
    Action, ActionResult, ActiveStep, ItemContext, JournalResults, ModelCall, PreparedCampaign, ProgramFailure,
    ProgramJob, ReplyStatus, call_result, recorded_answer, recorded_answers, recorded_exchange, restore_step,
};
use crate::stored::{AttemptId, CallFailure, CallPurpose, Event, ModelName, Status, StepEnd, StepEnded};

/// A step that a halt or a stop cuts off stays pending, and a later pass restores it from its recorded replies.
pub struct StepDriver {
    campaign: Arc<PreparedCampaign>,
    phase: usize,
    scope: Arc<PhaseUnits>,
    pub vectors: Vectors,
    /// How many attempts the run had made when this pass began, or last went back.
    earlier_attempts: usize,
    /// Loaded when the first step begins.
    spare: Option<Spare>,
    items: HashMap<ItemIndex, OpenItem>,
    /// The item of the next unit, which stays open even while none of its steps is running.
    upcoming: Option<ItemIndex>,
    units: BTreeMap<UnitIndex, RunningUnit>,
    steps: HashMap<StepId, (UnitIndex, RunningStep)>,
    updates: VecDeque<StepUpdate>,
}

/// What the rest of the pass has to act on.
pub enum StepUpdate {
    Call(PendingCall),
    Program(StepId, ProgramJob),
    Ended(Status),
    /// The unit has no step running any more.
    UnitEnded(UnitIndex, UnitUsage),
}

/// How a step's program ended.
pub enum ProgramOutcome {
    Ran(Result<String, ProgramFailure>),
    /// One of its calls failed, so what it printed is not its answer.
    CallFailed(ReplyStatus),
    /// Its result is not used. The step stays pending, and the next pass runs it again.
    Discarded,
}

#[derive(Clone, Copy)]
pub struct UnitUsage {
    pub usd: Usd,
    /// The phase's running time when the unit started.
    pub since: Duration,
}

/// An item whose units are under way.
struct OpenItem {
    context: ItemContext,
    answers: HashMap<ColumnIndex, Arc<Answer>>,
    started: Vec<UnitIndex>,
    grades_begun: HashSet<ColumnIndex>,
}

struct RunningUnit {
    steps: u32,
    usage: UnitUsage,
}

pub struct RunningStep {
    active: ActiveStep,
    replay: Replay,
}

/// How an attempt's result reads. `step` goes on from it, if there is one.
pub fn read_result(
    state: &RunState,
    model: &ModelName,
    attempt: AttemptId,
    result: Result<Reply, CallFailure>,
    step: Option<&mut RunningStep>,
) -> ReplyStatus {
    let result = call_result(state, model, result);
    match step {
        Some(step) => step.active.on_call_result(attempt, &result),
        None => result.status_unread(),
    }
}

/// Has a step take over a recorded result that it was served, if that was another step's.
fn take_over(buffer: &mut EventBuffer, step: StepId, attempt: AttemptId) {
    if buffer.state.calls.get(attempt).is_some_and(|call| call.step != step) {
        buffer.emit(Event::Reused { attempt, step: buffer.state.grid.name(step) });
    }
}

impl RunningStep {
    /// Notes that it has used a result that it does not read itself.
    pub fn note_attempt(&mut self, attempt: AttemptId) {
        self.active.attempts.push(attempt);
    }

    /// How many retries earlier processes used on a request that is about to be sent again.
    pub fn take_retries(&mut self, key: Digest) -> u32 {
        self.replay.take_retries(key)
    }
}

impl StepDriver {
    pub fn new(campaign: Arc<PreparedCampaign>, state: &RunState, phase: usize, scope: Arc<PhaseUnits>) -> Self {
        Self {
            vectors: Vectors::new(campaign.clone()),
            campaign,
            phase,
            scope,
            earlier_attempts: state.calls.all().len(),
            spare: None,
            items: HashMap::new(),
            upcoming: None,
            units: BTreeMap::new(),
            steps: HashMap::new(),
            updates: VecDeque::new(),
        }
    }

    pub fn next_update(&mut self) -> Option<StepUpdate> {
        self.updates.pop_front()
    }

    pub fn is_idle(&self) -> bool {
        self.steps.is_empty()
    }

    pub fn is_running(&self, step: StepId) -> bool {
        self.steps.contains_key(&step)
    }

    pub fn get_mut(&mut self, step: StepId) -> Option<&mut RunningStep> {
        self.steps.get_mut(&step).map(|(_, running)| running)
    }

    pub fn running_units(&self) -> usize {
        self.units.len()
    }

    pub fn oldest_unit(&self) -> Option<(UnitIndex, UnitUsage)> {
        self.units.iter().map(|(index, unit)| (*index, unit.usage)).min_by_key(|(_, usage)| usage.since)
    }

    /// Adds a call's cost to the unit of its step, if that is running.
    pub fn charge(&mut self, step: StepId, usd: Usd) -> Option<(UnitIndex, UnitUsage)> {
        let (index, _) = self.steps.get(&step)?;
        let usage = &mut self.units.get_mut(index)?.usage;
        usage.usd += usd;
        Some((*index, *usage))
    }

    /// Forgets what it has read, because batches have ended steps since. No step may be running.
    pub fn start_over(&mut self, state: &RunState) {
        self.items.clear();
        self.earlier_attempts = state.calls.all().len();
    }

    pub fn start_unit(&mut self, cx: &mut Context, unit: UnitIndex) -> Result<(), RunError> {
        let (scope, state) = (self.scope.clone(), &cx.buffer.state);
        let Some((item, track)) = unit.look_up(&scope) else { return Ok(()) };
        self.upcoming = unit.next().look_up(&scope).map(|(item, _)| item);
        let step = StepId { column: track.answers, item };
        let open = match self.items.entry(item) {
            Entry::Occupied(open) => open.into_mut(),
            Entry::Vacant(slot) => slot.insert(OpenItem {
                context: self.vectors.item_context(state, cx.reader, self.phase, step)?,
                answers: HashMap::new(),
                started: Vec::new(),
                grades_begun: HashSet::new(),
            }),
        };
        open.started.push(unit);
        if state.grid.cell(track.answers, item).status == Status::Pending {
            let inputs = self.campaign.inputs(state.grid.name(step), open.context.clone(), Vec::new())?;
            self.begin(cx, unit, step, ActiveStep::new(&self.campaign.compiled, &inputs))?;
        }
        self.begin_grades(cx, item)
    }

    /// Passes over a unit that has nothing left to do.
    pub fn skip_unit(&mut self, unit: UnitIndex) {
        self.upcoming = unit.next().look_up(&self.scope).map(|(item, _)| item);
        if let Some((item, _)) = unit.look_up(&self.scope) {
            self.close_units(item);
        }
    }

    /// Takes a step on after it has been given a result.
    pub fn advance(&mut self, cx: &mut Context, step: StepId) -> Result<(), RunError> {
        let Some((unit, running)) = self.steps.remove(&step) else { return Ok(()) };
        self.drive(cx, unit, step, running)?;
        self.begin_grades(cx, step.item)
    }

    /// Ends a program's step, and gives how it ended unless it stays pending.
    pub fn end_program(
        &mut self,
        cx: &mut Context,
        step: StepId,
        outcome: ProgramOutcome,
    ) -> Result<Option<StepEnd>, RunError> {
        let Some((unit, mut running)) = self.steps.remove(&step) else { return Ok(None) };
        match outcome {
            ProgramOutcome::Ran(output) => drop(running.active.resume(ActionResult::Program(output))),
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

    /// The recorded reply to a request that a step's program has made before, if there is one.
    pub fn replay_for_program(
        &mut self,
        cx: &mut Context,
        step: StepId,
        key: Digest,
    ) -> Result<Option<(Exchange, Option<CallFailure>)>, RunError> {
        let Some((_, running)) = self.steps.get_mut(&step) else { return Ok(None) };
        let recorded = running.replay.take(key, self.spare.get_or_insert_default(), (&cx.buffer.state, cx.reader))?;
        let Some(attempt) = recorded else { return Ok(None) };
        take_over(cx.buffer, step, attempt);
        running.note_attempt(attempt);
        let (exchange, result) = recorded_exchange(&cx.buffer.state, cx.reader, attempt)?;
        Ok(Some((exchange, result.err())))
    }

    /// How many retries the journal has of a call that is in a batch.
    pub fn retries_used(cx: &Context, call: &Attempt) -> Result<u32, RunError> {
        Ok(match cx.reader.event(call.held)? {
            Event::Held(held) => Replay::load(&cx.buffer.state, cx.reader, call.step)?.take_retries(held.key),
            _ => 0,
        })
    }

    /// The step of a call in a batch, as it stood when the call was held. Hand it to [`StepDriver::record_end`].
    pub fn restore(&mut self, cx: &Context, call: &Attempt) -> Result<Option<RunningStep>, RunError> {
        let (state, reader, step) = (&cx.buffer.state, cx.reader, call.step);
        let Some(answers) = recorded_answers(state, reader, step)? else { return Ok(None) };
        let context = self.vectors.item_context(state, reader, call.phase.into(), step)?;
        let inputs = self.campaign.inputs(state.grid.name(step), context, answers)?;
        let mut replay = Replay::load(state, reader, step)?;
        let mut recorded = JournalResults { state, reader, replay: &mut replay, spare: &mut Spare::default() };
        let active = restore_step(&self.campaign.compiled, &inputs, &mut recorded)?;
        Ok(Some(RunningStep { active, replay }))
    }

    /// Records a step's end, if it has one. Otherwise it stays pending.
    pub fn record_end(&mut self, buffer: &mut EventBuffer, step: StepId, running: RunningStep) {
        let mut active = running.active;
        let Some(output) = active.take_output() else { return };
        self.updates.push_back(StepUpdate::Ended(output.end.status));
        let name = buffer.state.grid.name(step);
        if let Some(open) = self.items.get_mut(&step.item).filter(|_| name.grader.is_none()) {
            open.answers.insert(step.column, output.to_answer());
        }
        let ended = StepEnded { step: name, key: active.key, heard: active.attempts, end: output.end };
        buffer.emit_with(Event::StepEnded(Box::new(ended)), output.text);
    }

    /// Begins each grade of an item's started units whose answers are there.
    fn begin_grades(&mut self, cx: &mut Context, item: ItemIndex) -> Result<(), RunError> {
        let (state, grid) = (&cx.buffer.state, &cx.buffer.state.grid);
        let Some(open) = self.items.get_mut(&item) else { return Ok(()) };
        let mut ready = Vec::new();
        for (unit, track) in open.started.iter().filter_map(|unit| Some((*unit, unit.look_up(&self.scope)?.1))) {
            for grade in &track.grades {
                let step = StepId { column: grade.column, item };
                let needed = || std::iter::once(track.answers).chain(grade.versus);
                if !needed().all(|answers| grade.can_grade(grid.cell(answers, item).status))
                    || grid.cell(grade.column, item).status != Status::Pending
                    || !open.grades_begun.insert(grade.column)
                    || state.is_in_batch(step)
                {
                    continue;
                }
                let mut answers = Vec::with_capacity(2);
                for column in needed() {
                    if !open.answers.contains_key(&column) {
                        let answer = recorded_answer(cx.reader, grid.cell(column, item))?;
                        open.answers.extend(answer.map(|answer| (column, answer)));
                    }
                    answers.push(open.answers[&column].clone());
                }
                ready.push((unit, step, self.campaign.inputs(grid.name(step), open.context.clone(), answers)?));
            }
        }
        for (unit, step, inputs) in ready {
            self.begin(cx, unit, step, ActiveStep::new(&self.campaign.compiled, &inputs))?;
        }
        self.close_units(item);
        Ok(())
    }

    /// Ends an item's units that have no step running, and closes the item once that is all of them.
    fn close_units(&mut self, item: ItemIndex) {
        let Some(open) = self.items.get(&item) else { return };
        for index in &open.started {
            if let Some(usage) = self.units.get(index).filter(|unit| unit.steps == 0).map(|unit| unit.usage) {
                self.units.remove(index);
                self.updates.push_back(StepUpdate::UnitEnded(*index, usage));
            }
        }
        if self.upcoming != Some(item) && open.started.iter().all(|index| !self.units.contains_key(index)) {
            self.items.remove(&item);
        }
    }

    fn begin(&mut self, cx: &mut Context, unit: UnitIndex, step: StepId, active: ActiveStep) -> Result<(), RunError> {
        let (state, reader) = (&cx.buffer.state, cx.reader);
        let usage = UnitUsage { usd: Usd::ZERO, since: state.phases[self.phase].running_time(cx.buffer.now) };
        self.units.entry(unit).or_insert(RunningUnit { steps: 0, usage }).steps += 1;
        if self.spare.is_none() {
            self.spare = Some(reader.in_one_snapshot(|| Spare::load(state, reader))?);
        }
        let replay = Replay::among_first(self.earlier_attempts, state, reader, step)?;
        self.drive(cx, unit, step, RunningStep { active, replay })
    }

    /// Takes a step as far as it goes without waiting.
    fn drive(
        &mut self,
        cx: &mut Context,
        unit: UnitIndex,
        step: StepId,
        mut running: RunningStep,
    ) -> Result<(), RunError> {
        let (compiled, spare) = (&self.campaign.compiled, self.spare.get_or_insert_default());
        let (state, reader, known) = (&cx.buffer.state, cx.reader, running.active.attempts.len());
        running.active.catch_up(compiled, &mut JournalResults { state, reader, replay: &mut running.replay, spare })?;
        running.active.attempts[known..].iter().for_each(|attempt| take_over(cx.buffer, step, *attempt));
        let spec = &cx.buffer.state.spec;
        let update = match running.active.action() {
            Some(Action::Call(ModelCall { model, prompt, purpose })) => {
                let opens_unit = purpose == CallPurpose::Answer && running.active.attempts.is_empty();
                let (request, key) = (provider::encode(&spec.models[model], prompt), compiled.call_key(model, prompt));
                StepUpdate::Call(PendingCall {
                    priority: if opens_unit { Priority::OpensUnit } else { Priority::ContinuesUnit },
                    purpose,
                    retries_used: running.replay.take_retries(key),
                    ..PendingCall::new(spec, step, model, request, key)
                })
            }
            Some(Action::Program(job)) => StepUpdate::Program(step, job.clone()),
            Some(Action::Review) | None => {
                self.leave_unit(cx.buffer, unit, step, running);
                return Ok(());
            }
        };
        self.updates.push_back(update);
        self.steps.insert(step, (unit, running));
        Ok(())
    }

    fn leave_unit(&mut self, buffer: &mut EventBuffer, unit: UnitIndex, step: StepId, running: RunningStep) {
        if let Some(unit) = self.units.get_mut(&unit) {
            unit.steps -= 1;
        }
        self.record_end(buffer, step, running);
    }
}
