//! The items and units under way: which step begins when, and when a unit has ended.

use foldhash::{HashMap, HashSet};

use super::open::{OpenItem, RunningUnit, UnitUsage};
use super::{RunningStep, StepDriver, StepUpdate};
use crate::engine::dispatch::context::DispatchContext;
use crate::engine::dispatch::step_jobs::{ReadyStep, StepJob};
use crate::engine::dispatch::unit::UnitIndex;
use crate::engine::error::RunError;
use crate::engine::event_buffer::EventBuffer;
use crate::journal::{ItemIndex, Replay, Spare, StepId};
use crate::money::Usd;
use crate::steps::recorded_answer;
use crate::stored::{Event, Status, StepEnded};

/// A step that is about to begin.
#[expect(
    clippy::large_enum_variant,
    reason = "it is moved once and never stored, so a box would only add an allocation"
)]
enum NewStep {
    Built(ReadyStep),
    Unbuilt(StepJob),
}

impl StepDriver {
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

    /// False if the unit has not been built yet.
    pub fn start_unit(&mut self, cx: &mut DispatchContext, unit: UnitIndex) -> Result<bool, RunError> {
        let (scope, grid) = (&self.builder.scope, &cx.buffer.state.grid);
        let Some(((item, track), ready)) = unit.look_up(scope).zip(self.lookahead.take(unit)) else { return Ok(false) };
        self.upcoming = unit.next().look_up(scope).map(|(item, _)| item);
        let open = self.items.entry(item).or_insert_with(|| OpenItem {
            context: ready.item,
            answers: HashMap::default(),
            first_unit: unit.first_of_item(scope),
            built: HashMap::default(),
            due: Vec::new(),
            waiting: HashMap::default(),
            emptied: Vec::new(),
            grades_begun: HashSet::default(),
        });
        open.due.extend((0..track.grades.len()).map(|grade| (unit, grade)));
        open.built.extend(ready.steps.into_iter().map(|(step, built)| (step.column, built)));
        let (step, jobs) = (StepId { column: track.answers, item }, self.jobs.len());
        if grid.cell(step.column, item).status == Status::Pending {
            let job = |open: &OpenItem| StepJob::Build {
                name: grid.name(step),
                item: open.context.clone(),
                answers: Vec::new(),
            };
            let new = open.take_built(step).map_or_else(|| NewStep::Unbuilt(job(open)), NewStep::Built);
            self.begin(cx, unit, step, new)?;
        }
        self.begin_grades(cx, item)?;
        self.has_caught_up &= self.jobs.len() == jobs;
        Ok(true)
    }

    /// Passes over a unit that has nothing left to do.
    pub fn skip_unit(&mut self, unit: UnitIndex) {
        self.upcoming = unit.next().look_up(&self.builder.scope).map(|(item, _)| item);
        if let Some((item, _)) = unit.look_up(&self.builder.scope) {
            self.close_units(item);
        }
    }

    /// Begins each grade of an item's started units whose answers are there.
    pub(super) fn begin_grades(&mut self, cx: &mut DispatchContext, item: ItemIndex) -> Result<(), RunError> {
        let (state, grid) = (&cx.buffer.state, &cx.buffer.state.grid);
        let Some(open) = self.items.get_mut(&item) else { return Ok(()) };
        let mut ready = Vec::new();
        open.due.sort_unstable();
        for (unit, index) in std::mem::take(&mut open.due) {
            let Some((_, track)) = unit.look_up(&self.builder.scope) else { continue };
            let grade = &track.grades[index];
            let step = StepId { column: grade.column, item };
            let needed = || std::iter::once(track.answers).chain(grade.versus);
            if let Some(awaited) = needed().find(|answers| grid.cell(*answers, item).status == Status::Pending) {
                open.waiting.entry(awaited).or_default().push((unit, index));
                continue;
            }
            if !needed().all(|answers| grade.can_grade(grid.cell(answers, item).status))
                || !grid.is_wanted(track, grade.column, item)
                || !open.grades_begun.insert(grade.column)
                || state.is_in_batch(step)
            {
                continue;
            }
            if let Some(built) = open.take_built(step) {
                ready.push((unit, step, NewStep::Built(built)));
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
            let job = StepJob::Build { name: grid.name(step), item: open.context.clone(), answers };
            ready.push((unit, step, NewStep::Unbuilt(job)));
        }
        for (unit, step, new) in ready {
            self.begin(cx, unit, step, new)?;
        }
        self.close_units(item);
        Ok(())
    }

    /// Ends an item's units that have no step running, and closes the item once that is all of them.
    pub(super) fn close_units(&mut self, item: ItemIndex) {
        let Some(open) = self.items.get_mut(&item) else { return };
        open.emptied.sort_unstable();
        for index in &std::mem::take(&mut open.emptied) {
            if let Some(usage) = self.units.get(index).filter(|unit| unit.steps == 0).map(|unit| unit.usage) {
                self.units.remove(index);
                self.updates.push_back(StepUpdate::UnitEnded(*index, usage));
            }
        }
        let running = self.units.range(open.first_unit..).next();
        let is_running = running.is_some_and(|(unit, _)| unit.first_of_item(&self.builder.scope) == open.first_unit);
        if self.upcoming != Some(item) && !is_running {
            self.items.remove(&item);
        }
    }

    fn begin(&mut self, cx: &mut DispatchContext, unit: UnitIndex, step: StepId, new: NewStep) -> Result<(), RunError> {
        let (state, reader) = (&cx.buffer.state, cx.reader);
        let usage = UnitUsage { usd: Usd::ZERO, since: state.phases[self.builder.phase].running_time(cx.buffer.now) };
        self.units.entry(unit).or_insert(RunningUnit { steps: 0, usage }).steps += 1;
        if self.spare.is_none() {
            self.spare = Some(Spare::of(state));
        }
        let replay = Replay::among_first(self.earlier_attempts, state, reader, step)?;
        match new {
            NewStep::Built(ready) => self.restore_or_act(cx.buffer, (unit, step), replay, ready),
            NewStep::Unbuilt(job) => {
                self.preparing.insert(step, (unit, replay));
                self.jobs.push((step, job));
            }
        }
        Ok(())
    }

    pub(super) fn leave_unit(&mut self, buffer: &mut EventBuffer, unit: UnitIndex, step: StepId, running: RunningStep) {
        if let Some(running_unit) = self.units.get_mut(&unit) {
            running_unit.steps -= 1;
            if let Some(open) = self.items.get_mut(&step.item).filter(|_| running_unit.steps == 0) {
                open.emptied.push(unit);
            }
        }
        self.record_end(buffer, step, running);
    }

    /// Records a step's end, if it has one. Otherwise it stays pending.
    pub fn record_end(&mut self, buffer: &mut EventBuffer, step: StepId, running: RunningStep) {
        let mut active = running.active;
        let Some(output) = active.take_output() else { return };
        self.updates.push_back(StepUpdate::Ended(output.end.status));
        let name = buffer.state.grid.name(step);
        if let Some(open) = self.items.get_mut(&step.item).filter(|_| name.grader.is_none()) {
            open.answers.insert(step.column, output.to_answer());
            open.due.extend(open.waiting.remove(&step.column).into_iter().flatten());
        }
        if let Some(json) = output.transcript_json() {
            buffer.emit_with(Event::Transcript, json);
        }
        let ended = StepEnded { step: name, key: active.key, heard: active.attempts, end: output.end };
        buffer.emit_with(Event::StepEnded(Box::new(ended)), output.text);
    }
}
