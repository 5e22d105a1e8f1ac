//! The work on steps that is done off the dispatcher's thread: reading items, retrieval, rendering, checks and encoding.
//!
//! Jobs own their data and read neither the run's state nor the clock, so their results do not depend on when or where
//! they run. They are handed over in batches, since a thread switch costs more than most jobs do.

use std::io;
use std::sync::{Arc, Mutex};

use super::call::{PendingCall, Priority};
use super::unit::UnitIndex;
use crate::chat::Answer;
use crate::engine::shared_state::locked;
use crate::journal::{ColumnIndex, PhaseUnits, StepId};
use crate::provider;
use crate::steps::{Action, ActiveStep, Embeddings, ItemContext, ModelCall, PreparedCampaign};
use crate::stored::{CallPurpose, DatasetName, Spec, Status, StepName};

/// All that the jobs of one pass share.
#[derive(Clone)]
pub struct StepBuilder {
    pub campaign: Arc<PreparedCampaign>,
    /// The registered campaign, by whose settings requests are encoded.
    pub spec: Arc<Spec>,
    pub phase: usize,
    pub scope: Arc<PhaseUnits>,
    pub embeddings: Option<Arc<Mutex<Embeddings>>>,
}

/// A batch of jobs.
pub enum Jobs {
    /// For the units under way, which are waiting for them.
    Steps(StepBuilder, Vec<(StepId, StepJob)>),
    /// Builds the steps of units that have yet to start.
    Units(StepBuilder, Vec<UnitJob>),
}

pub enum JobResults {
    Steps(Vec<(StepId, ReadyStep)>),
    Units(Vec<ReadyUnit>),
}

pub enum StepJob {
    Build {
        name: StepName,
        item: ItemContext,
        answers: Vec<Arc<Answer>>,
    },
    /// The step has read a reply, and has another action to prepare.
    Continue(ActiveStep),
}

pub struct UnitJob {
    pub unit: UnitIndex,
    /// The item's position in its dataset's selection.
    pub position: usize,
    /// The name of the unit's answer.
    pub name: StepName,
    pub answer: AnswerSource,
    /// The grades that need no step.
    pub finished_grades: Vec<ColumnIndex>,
}

pub enum AnswerSource {
    Build,
    Recorded(Status, Arc<Answer>),
    /// It has ended, but may not be on disk yet.
    Unavailable,
}

/// A step whose next action needs no more work.
pub struct ReadyStep {
    pub active: ActiveStep,
    /// Set if that action is a call.
    pub call: Option<PendingCall>,
}

/// The steps of a unit that could be built before it starts.
pub struct ReadyUnit {
    pub unit: UnitIndex,
    pub item: ItemContext,
    pub steps: Vec<(StepId, ReadyStep)>,
}

impl Jobs {
    pub fn run(self) -> io::Result<JobResults> {
        match self {
            Self::Steps(builder, jobs) => {
                tracing::trace!(steps = jobs.len(), "preparing steps");
                let results = jobs.into_iter().map(|(step, job)| Ok((step, builder.run(step, job)?)));
                results.collect::<io::Result<_>>().map(JobResults::Steps)
            }
            Self::Units(builder, jobs) => {
                tracing::trace!(units = jobs.len(), "preparing units");
                let mut units: Vec<ReadyUnit> = Vec::with_capacity(jobs.len());
                let mut last_position = None;
                for job in jobs {
                    let item = match units.last().filter(|_| last_position == Some(job.position)) {
                        Some(last) => last.item.clone(),
                        None => builder.item(&job.name.dataset, job.position)?,
                    };
                    last_position = Some(job.position);
                    units.push(ReadyUnit { unit: job.unit, steps: builder.build_unit(job, &item)?, item });
                }
                Ok(JobResults::Units(units))
            }
        }
    }
}

impl StepBuilder {
    /// What an item's templates see.
    pub fn item(&self, dataset: &DatasetName, position: usize) -> io::Result<ItemContext> {
        match self.embeddings.as_ref().zip(self.spec.phases[self.phase].work.as_ref()) {
            Some((embeddings, work)) => locked(embeddings).subject(&self.campaign, work, position),
            None => self.campaign.subject(dataset, position),
        }
    }

    fn run(&self, step: StepId, job: StepJob) -> io::Result<ReadyStep> {
        let active = match job {
            StepJob::Build { name, item, answers } => {
                ActiveStep::new(&self.campaign.compiled, &self.campaign.inputs(name, item, answers)?)
            }
            StepJob::Continue(mut active) => {
                active.prepare();
                active
            }
        };
        Ok(self.encode(step, active))
    }

    pub fn encode(&self, step: StepId, active: ActiveStep) -> ReadyStep {
        let Some(Action::Call(ModelCall { model, prompt, purpose })) = active.action() else {
            return ReadyStep { active, call: None };
        };
        let opens_unit = !matches!(purpose, CallPurpose::Grade { .. }) && active.attempts.is_empty();
        let request = provider::encode(&self.spec.models[model], prompt);
        let call = PendingCall {
            priority: if opens_unit { Priority::OpensUnit } else { Priority::ContinuesUnit },
            purpose,
            ..PendingCall::new(&self.spec, step, model, request, self.campaign.compiled.call_key(model, prompt))
        };
        ReadyStep { active, call: Some(call) }
    }

    /// Builds the answer and, if that takes no call or program, the grades that need no other answer.
    fn build_unit(&self, job: UnitJob, context: &ItemContext) -> io::Result<Vec<(StepId, ReadyStep)>> {
        let Some((item, track)) = job.unit.look_up(&self.scope) else { return Ok(Vec::new()) };
        let build = |column, name, answers| {
            let step = StepId { column, item };
            io::Result::Ok((step, self.run(step, StepJob::Build { name, item: context.clone(), answers })?))
        };
        let mut steps = Vec::with_capacity(1);
        let answer = match job.answer {
            AnswerSource::Build => {
                let (step, ready) = build(track.answers, job.name.clone(), Vec::new())?;
                let answer = ready.active.output().map(|output| (output.end.status, output.to_answer()));
                steps.push((step, ready));
                answer
            }
            AnswerSource::Recorded(status, answer) => Some((status, answer)),
            AnswerSource::Unavailable => None,
        };
        let Some((status, answer)) = answer else { return Ok(steps) };
        for grade in &track.grades {
            if grade.versus.is_none() && grade.can_grade(status) && !job.finished_grades.contains(&grade.column) {
                let name = StepName { grader: Some(grade.grader.clone()), ..job.name.clone() };
                steps.push(build(grade.column, name, vec![answer.clone()])?);
            }
        }
        Ok(steps)
    }
}
