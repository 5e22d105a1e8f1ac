//! The one way to get a step: build it from its inputs, then give it the results that are on record.

use std::num::NonZeroU32;
use std::time::Duration;

use super::build::build;
use super::compile::CompiledCampaign;
use super::error::{StepError, StepFault};
use super::inputs::{ItemContext, StepInputs};
use super::output::{CallResult, ReplyStatus, StepOutput};
use super::recorded::RecordedResults;
use super::step::{Action, ActionResult, RemainingCalls, Stage};
use crate::digest::Digest;
use crate::journal::JournalError;
use crate::stored::{AttemptId, ToolCallId};

/// A step of any kind, with what is needed to record its end.
pub struct ActiveStep {
    /// The hash of everything that shapes it.
    pub key: Digest,
    /// The calls whose results it has taken, in order.
    pub attempts: Vec<AttemptId>,
    /// Why it could not be built. It has then ended as `failed`.
    pub error: Option<Box<StepError>>,
    stage: Stage,
}

pub fn restore_step(
    campaign: &CompiledCampaign,
    inputs: &StepInputs,
    recorded: &mut impl RecordedResults,
) -> Result<ActiveStep, JournalError> {
    let mut step = ActiveStep::new(campaign, inputs);
    step.catch_up(campaign, recorded)?;
    Ok(step)
}

impl ActiveStep {
    /// The first half of [`restore_step`], which renders templates and runs checks. It does not read the journal.
    pub fn new(campaign: &CompiledCampaign, inputs: &StepInputs) -> Self {
        let built = build(campaign, inputs).and_then(|(key, stage)| match inputs.item.stand_in.clone() {
            Some(vars) => {
                let item = ItemContext { item: inputs.item.item.clone(), vars, stand_in: None };
                Ok((build(campaign, &StepInputs { item, ..inputs.clone() })?.0, stage))
            }
            None => Ok((key, stage)),
        });
        match built {
            Ok((key, stage)) => Self { key, attempts: Vec::new(), error: None, stage },
            Err(fault) => Self {
                key: Digest::default(),
                attempts: Vec::new(),
                stage: Stage::Done(StepOutput::failed(&fault)),
                error: Some(Box::new(StepError::of(&inputs.name, fault))),
            },
        }
    }

    /// The second half of [`restore_step`]: resumes it for as long as the results that it asks for are on record.
    pub fn catch_up(
        &mut self,
        campaign: &CompiledCampaign,
        recorded: &mut impl RecordedResults,
    ) -> Result<(), JournalError> {
        loop {
            match (self.action(), self.attempts.last()) {
                (Some(Action::Call(call)), _) => match recorded.call(|| campaign.call_key(call.model, call.prompt))? {
                    Some((attempt, result)) => {
                        self.read_call_result(attempt, &result);
                        self.prepare();
                    }
                    None => return Ok(()),
                },
                (Some(Action::Tools(jobs)), Some(&attempt)) => {
                    let mut known = Vec::new();
                    for job in jobs {
                        let outcome = recorded.tool(ToolCallId { attempt, index: job.index }, job.key)?;
                        known.extend(outcome.map(|(event, outcome)| (event, ActionResult::Tool(job.index, outcome))));
                    }
                    if known.is_empty() {
                        return Ok(());
                    }
                    // Calls that are replayed to a server must come in the order in which it answered them.
                    known.sort_unstable_by_key(|(event, _)| *event);
                    known.into_iter().for_each(|(_, result)| drop(self.resume(result)));
                }
                _ => return Ok(()),
            }
        }
    }

    /// Its key, unless it could not be built.
    pub fn built_key(&self) -> Option<Digest> {
        self.error.is_none().then_some(self.key)
    }

    /// What it is waiting for. `None` once it has ended.
    pub fn action(&self) -> Option<Action<'_>> {
        match &self.stage {
            Stage::Waiting(step) => Some(step.action()),
            Stage::Done(_) => None,
        }
    }

    /// Takes the final outcome of a call, and says whether the reply could be used. Unless that ends the step,
    /// [`ActiveStep::prepare`] must follow.
    pub fn read_call_result(&mut self, attempt: AttemptId, result: &CallResult) -> ReplyStatus {
        self.attempts.push(attempt);
        self.resume(ActionResult::Call(result))
    }

    pub fn prepare(&mut self) {
        if let Stage::Waiting(step) = &mut self.stage
            && let Some(output) = step.prepare()
        {
            self.stage = Stage::Done(output);
        }
    }

    pub fn resume(&mut self, result: ActionResult<'_>) -> ReplyStatus {
        let Stage::Waiting(step) = &mut self.stage else { return ReplyStatus::OK };
        let progress = step.resume(result);
        if let Some(output) = progress.output {
            self.stage = Stage::Done(output);
        }
        progress.reply
    }

    /// Notes how long its program took, once it has ended.
    pub fn note_program_time(&mut self, took: Duration) {
        if let Stage::Done(output) = &mut self.stage {
            output.end.program_ms = NonZeroU32::new(took.as_micros().div_ceil(1000).try_into().unwrap_or(u32::MAX));
        }
    }

    /// Ends it without a result.
    pub fn fail(&mut self, why: ReplyStatus) {
        self.stage = Stage::Done(StepOutput::missing(why));
    }

    /// `None` until it has ended.
    pub fn output(&self) -> Option<&StepOutput> {
        if let Stage::Done(output) = &self.stage { Some(output) } else { None }
    }

    pub fn take_output(&mut self) -> Option<StepOutput> {
        if let Stage::Done(output) = &mut self.stage { Some(std::mem::take(output)) } else { None }
    }

    pub fn remaining_calls(&self) -> Result<RemainingCalls<'_>, StepFault> {
        match &self.stage {
            Stage::Waiting(step) => step.remaining_calls(),
            Stage::Done(_) => Ok(RemainingCalls::Nothing),
        }
    }
}
