//! The calls, tokens, cost and time of the work that remains. It also proves that every step can be built.

use std::ops::Range;
use std::sync::Arc;

use foldhash::HashMap;
use indexmap::IndexMap;

use super::{PreflightError, Projection, embeddings};
use crate::analysis;
use crate::chat::{Answer, ChatRequest, Message};
use crate::journal::{ArmRepeat, ColumnIndex, ItemIndex, PhaseUnits, Replay, Spare, StepId};
use crate::money::Tokens;
use crate::provider::{self, BYTES_PER_TOKEN};
use crate::steps::{
    Action, ActiveStep, CallBound, Embeddings, ItemContext, JournalResults, ModelCall, PreparedCampaign,
    RemainingCalls, Rendering, StepError, StepInputs, recorded_answer, restore_step,
};
use crate::stored::{
    ArmName, GraderName, Model, ModelName, ModelPlan, PhasePlan, PhaseWork, Plan, Preview, Spec, Status, Workload,
};

/// Stands for an answer that has not been given, so that a prompt shows how often it holds one.
const UNANSWERED: &str = "‹answer›";
const SECONDS_TO_FIRST_TOKEN: u64 = 1;
const TOKENS_A_SECOND: u64 = 50;
/// Replies rarely run to a generous `max_tokens`.
const USUAL_REPLY_TOKENS: u64 = 500;

/// The most input tokens that the worst case counts for each token of a reply that another model reads. Its
/// tokenizer may split the text down to bytes, and prose and code average well under this many bytes a token.
const TOKENS_READ_BY_ANOTHER: u64 = 8;
/// The same for a model's own earlier turns, which its tokenizer splits about as it wrote them.
const TOKENS_READ_BY_WRITER: u64 = 3;

/// What both providers allow themselves for one batch. Its size has no known bearing on its time.
const BATCH_SECONDS: u64 = 86_400;

/// The length of a text that may hold replies that have yet to be given.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Length {
    /// The likely size, in bytes.
    estimate: u64,
    /// The largest size, in billed tokens: one for each byte that is known.
    most: u64,
}

impl Length {
    fn exactly(bytes: u64) -> Self {
        Self { estimate: bytes, most: bytes }
    }

    fn of_reply(tokens: u64, most_each: u64) -> Self {
        Self { estimate: tokens.saturating_mul(BYTES_PER_TOKEN), most: tokens.saturating_mul(most_each) }
    }

    /// `most_each` is the most tokens that its reader is billed for each that the call's own model wrote.
    fn of_call(call: &CallBound, most_each: u64) -> Self {
        let own = Self::of_reply(call.own_tokens, most_each.saturating_mul(call.reply_copies));
        let others = Self::of_reply(call.other_tokens, TOKENS_READ_BY_ANOTHER);
        Self { estimate: call.usual_bytes, most: call.bytes }.plus(own).plus(others)
    }

    fn plus(self, other: Self) -> Self {
        Self { estimate: self.estimate.saturating_add(other.estimate), most: self.most.saturating_add(other.most) }
    }

    fn map(self, change: impl Fn(u64) -> u64) -> Self {
        Self { estimate: change(self.estimate), most: change(self.most) }
    }

    /// The length of `count` such texts, plus `bytes`.
    fn times_plus(self, count: u64, bytes: u64) -> Self {
        self.map(|each| each.saturating_mul(count).saturating_add(bytes))
    }
}

/// An answer as a grader would get it.
struct Given {
    answer: Arc<Answer>,
    /// How long it may be, if it has yet to be given.
    awaited: Length,
    /// The same for its whole transcript.
    awaited_transcript: Length,
}

#[derive(PartialEq, Eq, Hash, strum::Display)]
enum Asker<'a> {
    #[strum(to_string = "arm {0}")]
    Arm(&'a ArmName),
    #[strum(to_string = "judge {0}")]
    Judge(&'a GraderName),
}

struct Planner<'a> {
    prepared: &'a PreparedCampaign,
    run: &'a Projection<'a>,
    /// The steps that an earlier phase will do.
    planned: HashMap<ColumnIndex, Vec<bool>>,
    embeddings: Option<Embeddings>,
    spare: Spare,
    phase: PhasePlan,
    /// One for each judge and arm. Wanted only until the first phase that has work left is planned.
    previews: Option<IndexMap<Asker<'a>, Preview>>,
}

/// The plan, and what each arm and judge of the next phase would be sent first.
pub fn plan(prepared: &PreparedCampaign, run: &Projection<'_>) -> Result<(Plan, Vec<Preview>), PreflightError> {
    plan_phases(prepared, run, 0..prepared.spec().phases.len())
}

/// As [`plan`], for some of the phases.
pub fn plan_phases(
    prepared: &PreparedCampaign,
    run: &Projection<'_>,
    phases: Range<usize>,
) -> Result<(Plan, Vec<Preview>), PreflightError> {
    let embeddings = embeddings::recall(prepared, &run.state, run.reader)?;
    let spare = Spare::of(&run.state);
    let mut planner = Planner {
        prepared,
        run,
        embeddings,
        spare,
        planned: HashMap::default(),
        phase: PhasePlan::default(),
        previews: None,
    };
    let mut plan = Plan { datasets: run.state.registration().datasets.clone(), ..Plan::default() };
    let mut previews = Vec::new();
    let current = run.state.current();
    for index in phases {
        planner.phase = PhasePlan { id: prepared.spec().phases[index].id.clone(), ..PhasePlan::default() };
        planner.previews = (current == Some(index)).then(IndexMap::new);
        if let Some((work, scope)) = run.state.work(index).filter(|_| run.state.phases[index].result.is_none()) {
            planner.phase.sensitivity = analysis::sensitivity(&run.state, index);
            planner.phase.warnings = analysis::design_warnings(&run.state, index);
            match run.reader {
                Some(reader) => reader.in_one_snapshot(|| planner.add_phase(work, scope))?,
                None => planner.add_phase(work, scope)?,
            }
            planner.phase.race = analysis::race_plan(&run.state, index, &planner.phase.total);
        }
        previews.extend(planner.previews.take().unwrap_or_default().into_values());
        plan.total += planner.phase.total;
        plan.seconds += planner.phase.seconds;
        plan.phases.push(std::mem::take(&mut planner.phase));
    }
    Ok((plan, previews))
}

impl Planner<'_> {
    fn add_phase(&mut self, work: &PhaseWork, scope: &PhaseUnits) -> Result<(), PreflightError> {
        let grid = &self.run.state.grid;
        self.phase.units = scope.units() as u64;
        self.add_embeddings(work, scope)?;
        let mut answers = HashMap::default();
        for &item in &scope.items {
            if scope.tracks.iter().all(|track| grid.unit_has_ended(track, item)) {
                continue;
            }
            let position = grid.items(&work.dataset).position(item);
            let subject = self.prepared.subject(&work.dataset, position)?;
            for track in &scope.tracks {
                answers.insert(track.answers, self.add_answer(track, item, &subject)?);
            }
            for (track, grade) in
                scope.tracks.iter().flat_map(|track| track.grades.iter().map(move |grade| (track, grade)))
            {
                let given = |column| answers.get(&column)?.as_ref();
                let given: Option<Vec<_>> = std::iter::once(track.answers).chain(grade.versus).map(given).collect();
                let step = StepId { column: grade.column, item };
                let Some(given) = given.filter(|_| grid.is_wanted(track, grade.column, item) && self.claim(step))
                else {
                    continue;
                };
                let answers = given.iter().map(|given| given.answer.clone()).collect();
                let active = self.restore(step, &subject, answers, true)?;
                let shown = self.prepared.spec().rubric_of(&grade.grader).and_then(|rubric| rubric.answer_bytes);
                let awaited = |given: &&Given| match self.prepared.compiled.reads_transcript(&grade.grader) {
                    true => given.awaited_transcript,
                    false => given.awaited.map(|bytes| bytes.min(shown.map_or(u64::MAX, |most| most as u64))),
                };
                self.add_step(step, &active, given.iter().map(awaited).max().unwrap_or_default())?;
            }
        }
        self.phase.seconds = seconds(self.prepared.spec(), work, &mut self.phase);
        Ok(())
    }

    fn add_embeddings(&mut self, work: &PhaseWork, scope: &PhaseUnits) -> Result<(), PreflightError> {
        let Some(mut wanted) = self.embeddings.take() else { return Ok(()) };
        embeddings::want(&mut wanted, self.prepared, &self.run.state, (work, scope))?;
        while let Some(batch) = wanted.next_batch(self.prepared)? {
            self.add_bounded(&batch.model, (batch.bytes, batch.longest), [batch.request.bound; 2]);
        }
        self.embeddings = Some(wanted);
        Ok(())
    }

    /// `None` if the unit will have no answer to grade.
    fn add_answer(
        &mut self,
        track: &ArmRepeat,
        item: ItemIndex,
        subject: &ItemContext,
    ) -> Result<Option<Given>, PreflightError> {
        let known = |answer| Given { answer, awaited: Length::default(), awaited_transcript: Length::default() };
        let cell = self.run.state.grid.cell(track.answers, item);
        if self.run.state.grid.answer_status(track, item) != Status::Pending {
            let Some(reader) = self.run.reader.filter(|_| cell.status == Status::Ok) else { return Ok(None) };
            return Ok(recorded_answer(reader, cell)?.map(known));
        }
        let step = StepId { column: track.answers, item };
        let is_left = self.claim(step);
        let active = self.restore(step, subject, Vec::new(), is_left)?;
        if let Some(output) = active.output() {
            return Ok((output.end.status == Status::Ok).then(|| known(output.to_answer())));
        }
        if is_left {
            self.add_step(step, &active, Length::default())?;
        }
        let spec = self.prepared.spec();
        let longest = spec.arms[&track.arm].models().iter().map(|model| spec.models[model].max_tokens).max();
        let awaited = Length::of_reply(longest.unwrap_or(USUAL_REPLY_TOKENS), TOKENS_READ_BY_ANOTHER);
        // The last prompt of a conversation holds all of it but the last reply.
        let earlier = match active.remaining_calls() {
            Ok(RemainingCalls::Bounded(calls)) => {
                calls.last().map(|last| Length::of_call(last, TOKENS_READ_BY_ANOTHER))
            }
            _ => None,
        };
        let awaited_transcript = awaited.plus(earlier.unwrap_or_default());
        Ok(Some(Given { answer: Answer::of_text(UNANSWERED).into(), awaited, awaited_transcript }))
    }

    /// Whether a step is left for this phase to do.
    fn claim(&mut self, StepId { column, item }: StepId) -> bool {
        let (planned, index) = (self.planned.entry(column).or_default(), item.0 as usize);
        planned.resize(planned.len().max(index + 1), false);
        self.run.state.grid.cell(column, item).status == Status::Pending
            && !std::mem::replace(&mut planned[index], true)
    }

    /// A step that an earlier phase will do is not `resumed`, so that it takes no spare reply twice.
    fn restore(
        &mut self,
        step: StepId,
        item: &ItemContext,
        answers: Vec<Arc<Answer>>,
        resumed: bool,
    ) -> Result<ActiveStep, PreflightError> {
        let (state, reader) = (&*self.run.state, self.run.reader.filter(|_| resumed));
        let inputs = self.prepared.inputs(state.grid.name(step), item.clone(), answers)?;
        let mut replay = reader.map(|reader| Replay::load(state, reader, step)).transpose()?;
        let spare = &mut self.spare;
        let mut recorded =
            reader.zip(replay.as_mut()).map(|(reader, replay)| JournalResults { state, reader, replay, spare });
        let inputs = StepInputs { rendering: Rendering::ToPlan, ..inputs };
        let active = restore_step(&self.prepared.compiled, &inputs, &mut recorded)?;
        match &active.error {
            Some(error) => Err(self.problem(step, error)),
            None => Ok(active),
        }
    }

    fn problem(&self, step: StepId, error: &StepError) -> PreflightError {
        let grid = &self.run.state.grid;
        self.prepared.problem(error, &grid.key(step.column).dataset, grid.position_of(step)).into()
    }

    /// `awaited` is the length of the answers that its prompts have placeholders for.
    fn add_step(&mut self, step: StepId, active: &ActiveStep, awaited: Length) -> Result<(), PreflightError> {
        self.preview(step, active);
        let calls = active.remaining_calls();
        match calls.map_err(|fault| self.problem(step, &StepError::of(&self.run.state.grid.name(step), fault)))? {
            RemainingCalls::Nothing => {}
            RemainingCalls::Prompts(model, prompts) => {
                for prompt in prompts {
                    self.add_call(model, length_with(prompt, awaited), prompt.messages.len(), Some(prompt));
                }
            }
            RemainingCalls::Bounded(calls) => {
                for call in &calls {
                    let before =
                        self.phase.models.get(call.model).map(|plan| (plan.longest_input, plan.largest_hold_usd));
                    self.add_call(
                        call.model,
                        Length::of_call(call, TOKENS_READ_BY_WRITER),
                        call.messages,
                        Some(call.attaching),
                    );
                    // The checklist warns of the longest call, and should not for one that may never be made.
                    if let Some((plan, before)) =
                        self.phase.models.get_mut(call.model).zip(before).filter(|_| !call.is_likely)
                    {
                        (plan.longest_input, plan.largest_hold_usd) = before;
                    }
                }
            }
            RemainingCalls::Program(job) => {
                let Some(meter) = &job.meter else { return Ok(()) };
                self.phase.open_ended_units += 1;
                for model in &meter.models {
                    self.add_call(model, awaited.times_plus(1, job.stdin.len() as u64), 1, None);
                }
            }
        }
        Ok(())
    }

    /// The call has the attachments of `attaching`.
    fn add_call(&mut self, name: &ModelName, length: Length, messages: usize, attaching: Option<&ChatRequest>) {
        /// A bound that is a whole context says nothing of what an attachment usually takes.
        const MOST_USUAL_ATTACHMENT_TOKENS: u64 = 6000;
        let model = &self.prepared.spec().models[name];
        let attached = attaching.map_or(0, |request| provider::attachment_tokens(model, request));
        let count = attaching.iter().flat_map(|request| &request.messages).flat_map(|message| message.media()).count();
        let usual = attached
            .min(MOST_USUAL_ATTACHMENT_TOKENS * count as u64)
            .min(model.context.map_or(u64::MAX, |all| all / 4));
        let bounds = [length.estimate, length.most]
            .map(|bytes| provider::bound(model, bytes.saturating_add(attached), messages));
        let estimate = length.estimate + usual * BYTES_PER_TOKEN;
        self.add_bounded(name, (estimate, estimate), bounds);
    }

    /// `longest` is the part of the bytes that must fit the model's context at once. The bounds are those of the
    /// estimated request and of the longest possible one.
    fn add_bounded(&mut self, name: &ModelName, (bytes, longest): (u64, u64), [bound, worst]: [Tokens; 2]) {
        let model = &self.prepared.spec().models[name];
        let tokens = Tokens { input: bytes.div_ceil(BYTES_PER_TOKEN), output: model.output_tokens().min(bound.output) };
        let call = Workload {
            calls: 1,
            input_tokens: tokens.input,
            output_tokens: tokens.output,
            estimate_usd: provider::estimate(model, tokens),
            worst_case_usd: provider::hold(model, worst),
        };
        let plan = self.phase.models.entry(name.clone()).or_default();
        plan.total += call;
        plan.longest_input = plan.longest_input.max(longest.div_ceil(BYTES_PER_TOKEN));
        plan.largest_hold_usd =
            plan.largest_hold_usd.max(if bound == worst { call.worst_case_usd } else { provider::hold(model, bound) });
        self.phase.total += call;
    }

    fn preview(&mut self, step: StepId, active: &ActiveStep) {
        let (grid, Some(previews)) = (&self.run.state.grid, &mut self.previews) else { return };
        let key = grid.key(step.column);
        let asker = key.grader.as_ref().map_or(Asker::Arm(&key.arm), Asker::Judge);
        if !previews.contains_key(&asker)
            && let Some(Action::Call(ModelCall { model, prompt, .. })) = active.action()
        {
            let title = asker.to_string();
            // The journal does not store a turn's native form, and the live state must equal a replay.
            let messages =
                prompt.messages.iter().map(|message| Message::of(message.role, message.parts.clone())).collect();
            let item = grid.item_of(step).info.id;
            previews.insert(asker, Preview { title, model: model.clone(), item, messages });
        }
    }
}

/// The length of a prompt once the answers that it awaits are in it.
fn length_with(prompt: &ChatRequest, answer: Length) -> Length {
    let bytes = provider::prompt_bytes(prompt);
    if answer == Length::default() {
        return Length::exactly(bytes);
    }
    let places: usize = prompt.messages.iter().map(|message| message.text().matches(UNANSWERED).count()).sum();
    // A template that filters the answer may leave no trace of its stand-in.
    answer.times_plus(places.max(1) as u64, bytes)
}

/// Models work side by side, so the slowest sets the time.
fn seconds(spec: &Spec, work: &PhaseWork, phase: &mut PhasePlan) -> u64 {
    let call_seconds =
        |model: &Model| SECONDS_TO_FIRST_TOKEN + model.max_tokens.min(USUAL_REPLY_TOKENS) / TOKENS_A_SECOND;
    let (mut slowest, mut busy) = (0, 0);
    for (name, ModelPlan { total, quota_days, .. }) in &mut phase.models {
        let model = &spec.models[name];
        if model.batch {
            slowest = slowest.max(BATCH_SECONDS);
            continue;
        }
        *quota_days = model.rpd.map(|rpd| total.calls.div_ceil(rpd.max(1)));
        let limits = [
            Some(total.calls.div_ceil(model.concurrency.max(1).into()) * call_seconds(model)),
            model.rpm.map(|rpm| total.calls * 60 / rpm.max(1)),
            model.tpm.map(|tpm| (total.input_tokens + total.output_tokens).saturating_mul(60) / tpm.max(1)),
            quota_days.map(|days| days.saturating_sub(1) * 86_400),
        ];
        slowest = limits.into_iter().flatten().fold(slowest, u64::max);
        busy += total.calls * call_seconds(model);
    }
    slowest.max(work.concurrency.map_or(0, |units| busy / u64::from(units.max(1))))
}
