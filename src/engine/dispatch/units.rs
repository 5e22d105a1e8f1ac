//! One pass over a phase's units: starting them in order, and taking each step from call to call.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use super::batches::BatchManager;
use super::embedding::Vectors;
use super::gaps::GapWatch;
use super::lanes::{Lanes, PendingCall};
use super::metered::Metering;
use super::monitoring::Monitoring;
use super::{Dispatcher, Effect, MeterRequestId};
use crate::analysis::EarlyStop;
use crate::digest::Digest;
use crate::journal::{ColumnIndex, ItemIndex, PhaseUnits, Replay, RunState, Spare, StepId};
use crate::money::{Amounts, Usd};
use crate::preflight::PreflightError;
use crate::provider::{self, EncodedRequest};
use crate::steps::{ItemContext, Next, ProgramJob, Script};
use crate::stored::{AttemptId, CallPurpose, Event, ModelName, PhasePlan, Status, StepEnded};

/// Steps that a halt or a stop cuts off stay pending, and a later pass takes them up from their recorded replies.
pub struct Pass {
    pub phase: usize,
    pub scope: Arc<PhaseUnits>,
    /// The next unit to start.
    pub cursor: usize,
    /// How many attempts the run had made when this pass began, or last went back.
    earlier_attempts: usize,
    /// Read when the first step begins.
    pub spare: Option<Spare>,
    rows: HashMap<ItemIndex, Row>,
    /// The units that have a step running, by their place in the phase.
    pub units: BTreeMap<usize, RunningUnit>,
    pub steps: HashMap<StepId, RunningStep>,
    /// For each lane, the calls that go on with a unit and then those that open one.
    pub queues: Vec<[VecDeque<PendingCall>; 2]>,
    pub queued_holds: Amounts,
    pub retries: BTreeMap<(Timestamp, AttemptId), PendingCall>,
    pub waiting_programs: VecDeque<(StepId, ProgramJob)>,
    /// The programs that are running, and whether a pause has held up their calls.
    pub programs: HashMap<StepId, bool>,
    pub metering: Metering,
    pub vectors: Vectors,
    pub monitoring: Monitoring,
    pub gaps: Option<GapWatch>,
    pub batching: BatchManager,
    early_stop: Option<EarlyStop>,
    /// No remaining step can change the verdict.
    pub decided: bool,
}

/// An item whose units are under way.
struct Row {
    subject: ItemContext,
    answers: HashMap<ColumnIndex, Arc<str>>,
    /// Its units that have started.
    units: Vec<usize>,
    begun: HashSet<ColumnIndex>,
}

pub struct RunningUnit {
    pub steps: u32,
    pub usd: Usd,
    /// The phase's running time when it started.
    pub since: Duration,
}

pub struct RunningStep {
    pub unit: usize,
    pub script: Script,
    pub replay: Replay,
    pub heard: Vec<AttemptId>,
}

impl Pass {
    /// `None` for a sign-off.
    pub fn new(state: &RunState, phase: usize, plan: &PhasePlan, now: Timestamp) -> Option<Self> {
        let (work, scope) = state.work(phase)?;
        let mut early_stop = EarlyStop::new(state, phase);
        Some(Self {
            phase,
            scope: scope.clone(),
            cursor: 0,
            earlier_attempts: state.calls.all().len(),
            spare: None,
            rows: HashMap::new(),
            units: BTreeMap::new(),
            steps: HashMap::new(),
            queues: state.spec.models.iter().map(|_| Default::default()).collect(),
            queued_holds: Amounts::default(),
            retries: BTreeMap::new(),
            waiting_programs: VecDeque::new(),
            programs: HashMap::new(),
            metering: Metering::default(),
            vectors: Vectors::default(),
            monitoring: Monitoring::new(&state.spec, work, state.monitors(phase).collect(), plan, now),
            gaps: GapWatch::new(state, phase, plan),
            batching: BatchManager::new(&state.spec, work, plan),
            decided: early_stop.as_mut().is_some_and(|early_stop| early_stop.decided(state)),
            early_stop,
        })
    }

    pub fn is_exhausted(&self) -> bool {
        self.cursor == self.scope.units() && self.steps.is_empty()
    }

    pub fn can_stop_early(&self) -> bool {
        self.early_stop.is_some()
    }

    /// For when no step is running, and steps have ended that it did not see to.
    pub fn go_back(&mut self, unit: usize, state: &RunState) {
        self.cursor = self.cursor.min(unit);
        self.rows.clear();
        self.earlier_attempts = state.calls.all().len();
        self.monitoring.read_agreement_next();
        self.decided |= self.early_stop.as_mut().is_some_and(|early_stop| early_stop.decided(state));
    }

    pub fn next_wake(&self, lanes: &Lanes, now: Timestamp) -> Option<Timestamp> {
        let openings = (0..lanes.count()).map(|lane| lanes.opens_at(lane));
        let retry = self.retries.keys().next().map(|(due, _)| *due);
        openings.chain(retry).chain(self.monitoring.next_look()).filter(|at| *at > now).min()
    }

    pub fn disturb_programs(&mut self) {
        self.programs.values_mut().for_each(|disturbed| *disturbed = true);
    }

    pub fn enqueue(&mut self, call: PendingCall) {
        if !call.opens_unit {
            self.queued_holds += call.hold;
        }
        let queue = &mut self.queues[call.lane][usize::from(call.opens_unit)];
        if call.retries_used > 0 { queue.push_front(call) } else { queue.push_back(call) }
    }

    /// Takes back the waiting calls that are no longer wanted. `is_unwanted` is told whether a call's step is running.
    pub fn withdraw(&mut self, is_unwanted: impl Fn(bool, &PendingCall) -> bool) -> Vec<PendingCall> {
        let is_wanted = |call: &PendingCall| !is_unwanted(self.steps.contains_key(&call.step), call);
        let mut withdrawn: Vec<_> =
            self.retries.extract_if(.., |_, call| !is_wanted(call)).map(|(_, call)| call).collect();
        for queue in self.queues.iter_mut().flatten() {
            let (kept, gone): (VecDeque<_>, _) = queue.drain(..).partition(is_wanted);
            *queue = kept;
            withdrawn.extend(gone);
        }
        self.queued_holds = self.queues.iter().flat_map(|[going_on, _]| going_on).map(|call| call.hold).sum();
        withdrawn
    }
}

impl Dispatcher {
    /// Starts the unit at the cursor.
    pub(super) fn start_unit(&mut self, pass: &mut Pass) -> Result<(), PreflightError> {
        let (unit, scope, state) = (pass.cursor, pass.scope.clone(), &self.buffer.state);
        let Some((item, track)) = scope.unit(unit) else { return Ok(()) };
        let step = StepId { column: track.answers, item };
        let entry = state.grid.item_of(step);
        let row = match pass.rows.entry(item) {
            Entry::Occupied(row) => row.into_mut(),
            Entry::Vacant(slot) => {
                let subject = self.subject(&mut pass.vectors, pass.phase, step)?;
                slot.insert(Row { subject, answers: HashMap::new(), units: Vec::new(), begun: HashSet::new() })
            }
        };
        row.units.push(unit);
        let answer = (state.grid.cell(track.answers, item).status == Status::Pending).then(|| {
            row.subject.script(|subject| self.study.answer(&track.arm, subject, &entry.info.id, track.repeat))
        });
        pass.cursor += 1;
        if let Some(script) = answer {
            self.begin(pass, unit, step, script)?;
        }
        self.begin_grades(pass, item)
    }

    /// Begins each grade of an item's started units whose answers are there.
    pub(super) fn begin_grades(&mut self, pass: &mut Pass, item: ItemIndex) -> Result<(), PreflightError> {
        let (scope, grid) = (pass.scope.clone(), &self.buffer.state.grid);
        let Some(row) = pass.rows.get_mut(&item) else { return Ok(()) };
        let mut ready = Vec::new();
        for (unit, track) in row.units.iter().filter_map(|unit| Some((*unit, scope.unit(*unit)?.1))) {
            for grade in &track.grades {
                let needed = || std::iter::once(track.answers).chain(grade.versus);
                let answered = needed().all(|answers| grade.can_grade(grid.cell(answers, item).status));
                if !answered
                    || grid.cell(grade.column, item).status != Status::Pending
                    || !row.begun.insert(grade.column)
                    || self.buffer.state.is_in_batch(StepId { column: grade.column, item })
                {
                    continue;
                }
                let mut answers = Vec::with_capacity(2);
                for column in needed() {
                    if let Some(seq) = grid.cell(column, item).ended.filter(|_| !row.answers.contains_key(&column)) {
                        row.answers.insert(column, self.reader.text(seq)?.into());
                    }
                    answers.push(row.answers[&column].clone());
                }
                let script = row.subject.script(|subject| self.study.compiled.grade(&grade.grader, subject, &answers));
                ready.push((unit, StepId { column: grade.column, item }, script));
            }
        }
        for (unit, step, script) in ready {
            self.begin(pass, unit, step, script)?;
        }
        self.close_units(pass, item);
        Ok(())
    }

    /// Lets go of an item's units that have no step running, and of the item once that is all of them.
    pub(super) fn close_units(&mut self, pass: &mut Pass, item: ItemIndex) {
        let Some(started) = pass.rows.get(&item).map(|row| row.units.clone()) else { return };
        for index in &started {
            if pass.units.get(index).is_some_and(|unit| unit.steps == 0) {
                self.watch_unit(pass, *index);
                pass.units.remove(index);
                self.watch_agreement(pass);
                pass.decided |=
                    pass.early_stop.as_mut().is_some_and(|early_stop| early_stop.decided(&self.buffer.state));
            }
        }
        let has_more = pass.scope.unit(pass.cursor).is_some_and(|(next, _)| next == item);
        if !has_more && started.iter().all(|index| !pass.units.contains_key(index)) {
            pass.rows.remove(&item);
        }
    }

    /// Passes over a unit that has nothing left to do.
    pub(super) fn skip_unit(&mut self, pass: &mut Pass, item: ItemIndex) {
        pass.cursor += 1;
        self.close_units(pass, item);
    }

    fn begin(&mut self, pass: &mut Pass, unit: usize, step: StepId, script: Script) -> Result<(), PreflightError> {
        let since = self.buffer.state.phases[pass.phase].running_time(self.buffer.now);
        pass.units.entry(unit).or_insert(RunningUnit { steps: 0, usd: Usd::ZERO, since }).steps += 1;
        if pass.spare.is_none() {
            pass.spare = Some(self.reader.in_one_snapshot(|| Spare::load(&self.buffer.state, &self.reader))?);
        }
        let replay = Replay::among_first(pass.earlier_attempts, &self.buffer.state, &self.reader, step)?;
        self.drive(pass, step, RunningStep { unit, script, replay, heard: Vec::new() })
    }

    /// Takes a step as far as it goes without waiting. Its caller then calls [`Dispatcher::begin_grades`].
    pub(super) fn drive(
        &mut self,
        pass: &mut Pass,
        step: StepId,
        mut running: RunningStep,
    ) -> Result<(), PreflightError> {
        let (spare, run) = (pass.spare.get_or_insert_default(), (&self.buffer.state, &self.reader));
        for attempt in running.replay.feed(&mut running.script, &self.study.compiled, spare, run)? {
            self.hear_again(step, &mut running, attempt);
        }
        let (compiled, state) = (&self.study.compiled, &self.buffer.state);
        match running.script.next() {
            Next::Ask { model, prompt, purpose } => {
                let request = provider::encode(&state.spec.models[model], &prompt);
                let opens_unit = purpose == CallPurpose::Answer && running.heard.is_empty();
                let key = compiled.call_key(model, &prompt);
                let retries_used = running.replay.take_retries(key);
                pass.enqueue(PendingCall { opens_unit, purpose, retries_used, ..self.call(step, model, request, key) });
            }
            Next::Run(job) if job.arm.is_some() => pass.waiting_programs.push_back((step, job.clone())),
            Next::Run(job) => pass.waiting_programs.push_front((step, job.clone())),
            Next::Person | Next::End => {
                self.finish(pass, step, running);
                return Ok(());
            }
        }
        pass.steps.insert(step, running);
        Ok(())
    }

    /// Notes that a step has been served a recorded outcome, which it takes over if it was another step's.
    pub(super) fn hear_again(&mut self, step: StepId, running: &mut RunningStep, attempt: AttemptId) {
        if self.buffer.state.calls.get(attempt).is_some_and(|call| call.step != step) {
            self.buffer.emit(Event::Reused { attempt, step: self.buffer.state.grid.name(step) });
        }
        running.heard.push(attempt);
    }

    pub(super) fn call(&self, step: StepId, model: &ModelName, request: EncodedRequest, key: Digest) -> PendingCall {
        let (lane, _, model) =
            self.buffer.state.spec.models.get_full(model).expect("a loaded campaign has no dangling names");
        let hold = Amounts::of_attempt(provider::hold(model, request.bound), request.bound);
        let (purpose, sent_at) = (CallPurpose::Answer, self.buffer.now);
        PendingCall {
            step,
            ticket: None,
            lane,
            request,
            key,
            purpose,
            hold,
            opens_unit: false,
            retries_used: 0,
            sent_at,
        }
    }

    /// Records a step's end if it has one. Without one it stays pending.
    pub(super) fn finish(&mut self, pass: &mut Pass, step: StepId, running: RunningStep) {
        if let Some(unit) = pass.units.get_mut(&running.unit) {
            unit.steps -= 1;
        }
        self.end_step(pass, step, running);
    }

    pub(super) fn end_step(&mut self, pass: &mut Pass, step: StepId, RunningStep { script, heard, .. }: RunningStep) {
        let key = script.key;
        let Some(ending) = script.into_ending() else { return };
        pass.gaps.iter_mut().for_each(|gaps| gaps.step_ended(ending.end.status));
        let name = self.buffer.state.grid.name(step);
        if let Some(row) = pass.rows.get_mut(&step.item).filter(|_| name.grader.is_none()) {
            row.answers.insert(step.column, ending.text.as_str().into());
        }
        self.buffer
            .emit_with(Event::StepEnded(Box::new(StepEnded { step: name, key, heard, end: ending.end })), ending.text);
    }

    /// Ends the programs of a pass that may not go on. Their steps stay pending, whatever they have printed.
    pub(super) fn cut_off(&mut self, pass: &mut Pass) {
        for (step, _) in std::mem::take(&mut pass.programs) {
            pass.steps.remove(&step);
            self.effects.push(Effect::Kill(step));
        }
    }

    /// Turns away the calls that a program left waiting when it ended.
    pub(super) fn withdraw_calls(&mut self, pass: &mut Pass) {
        let withdrawn = pass.withdraw(|is_running, call| !is_running && !call.is_for_retrieval());
        let tickets: Vec<MeterRequestId> = withdrawn.iter().filter_map(|call| call.ticket).collect();
        self.effects.extend(tickets.into_iter().map(|ticket| Effect::Deliver { ticket, answer: None }));
    }
}
