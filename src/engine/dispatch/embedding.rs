//! The embeddings that a phase buys before its first unit starts. They are ordinary calls, booked to that unit.

use std::sync::Arc;

use super::call::{Caller, PendingCall};
use crate::engine::error::RunError;
use crate::journal::{ArmRepeat, ItemIndex, Reader, Replay, RunState, StepId};
use crate::preflight::embeddings;
use crate::steps::{EmbeddingBatch, Embeddings, ItemContext, PreparedCampaign};
use crate::stored::{AttemptId, CallFailure, Halt, HaltReason, Spec, Status};

pub struct Vectors {
    campaign: Arc<PreparedCampaign>,
    stage: Stage,
}

#[derive(Default)]
enum Stage {
    #[default]
    Unexamined,
    Buying {
        embeddings: Box<Embeddings>,
        next: Option<EmbeddingBatch>,
        awaited: usize,
        /// Loaded with the first request, for the retries that an earlier process used.
        replay: Option<Replay>,
    },
    /// `None` if the campaign uses no embeddings.
    Ready(Option<Box<Embeddings>>),
}

pub enum Purchase {
    Call(Box<PendingCall>),
    /// It has moved on without a call, and can be asked again at once.
    Progressed,
    Waiting,
}

impl Vectors {
    pub fn new(campaign: Arc<PreparedCampaign>) -> Self {
        Self { campaign, stage: Stage::Unexamined }
    }

    pub fn is_ready(&self) -> bool {
        matches!(self.stage, Stage::Ready(_))
    }

    fn examine(&self, state: &RunState, reader: &Reader, phase: usize) -> Result<Stage, RunError> {
        let recalled = embeddings::recall(&self.campaign, state, Some(reader))?;
        let Some((mut embeddings, (work, scope))) = recalled.zip(state.work(phase)) else {
            return Ok(Stage::Ready(None));
        };
        embeddings::want(&mut embeddings, &self.campaign, state, (work, scope))?;
        let next = embeddings.next_batch(&self.campaign)?;
        Ok(Stage::Buying { embeddings: Box::new(embeddings), next, awaited: 0, replay: None })
    }

    /// What a step's templates see, in a phase that has bought its vectors.
    pub fn item_context(
        &mut self,
        state: &RunState,
        reader: &Reader,
        phase: usize,
        step: StepId,
    ) -> Result<ItemContext, RunError> {
        if matches!(self.stage, Stage::Unexamined) {
            self.stage = self.examine(state, reader, phase)?;
        }
        let position = state.grid.item_of(step).position as usize;
        Ok(match (&mut self.stage, state.work(phase)) {
            (Stage::Ready(Some(embeddings)) | Stage::Buying { embeddings, .. }, Some((work, _))) => {
                embeddings.subject(&self.campaign, work, position)?
            }
            _ => self.campaign.subject(&state.grid.key(step.column).dataset, position)?,
        })
    }

    /// Takes the purchase one move on, given the first unit that has work left.
    pub fn buy(
        &mut self,
        (state, reader): (&RunState, &Reader),
        phase: usize,
        (item, track): (ItemIndex, &ArmRepeat),
        is_at_halt_line: bool,
    ) -> Result<Purchase, RunError> {
        let (stage, purchase) = match std::mem::take(&mut self.stage) {
            Stage::Unexamined => (self.examine(state, reader, phase)?, Purchase::Progressed),
            Stage::Buying { embeddings, next: None, awaited: 0, .. } => {
                (Stage::Ready(Some(embeddings)), Purchase::Progressed)
            }
            Stage::Buying { mut embeddings, next: Some(batch), awaited, replay }
                if awaited < state.spec.models[&batch.model].concurrency as usize && !is_at_halt_line =>
            {
                let pending = track.columns().find(|column| state.grid.cell(*column, item).status == Status::Pending);
                let step = StepId { column: pending.unwrap_or(track.answers), item };
                let key = self.campaign.compiled.metered_key(&batch.model, &batch.request.body);
                let mut replay = replay.map_or_else(|| Replay::load(state, reader, step), Ok)?;
                let call = PendingCall {
                    caller: Caller::Retrieval,
                    retries_used: replay.take_retries(key),
                    ..PendingCall::new(&state.spec, step, &batch.model, batch.request, key)
                };
                let next = embeddings.next_batch(&self.campaign)?;
                let stage = Stage::Buying { embeddings, next, awaited: awaited + 1, replay: Some(replay) };
                (stage, Purchase::Call(Box::new(call)))
            }
            waiting => (waiting, Purchase::Waiting),
        };
        self.stage = stage;
        Ok(purchase)
    }

    /// Takes a call's final result. Without its vectors no prompt would be the registered one, so a failure halts.
    pub fn on_result(
        &mut self,
        spec: &Spec,
        (attempt, call): (AttemptId, &PendingCall),
        result: Result<&[u8], CallFailure>,
    ) -> Result<Option<Halt>, RunError> {
        let Stage::Buying { embeddings, awaited, .. } = &mut self.stage else { return Ok(None) };
        let name = call.lane.name(spec);
        let cause = match result {
            Ok(reply) => embeddings.learn((name, call.lane.model(spec)), &call.request.body, reply)?.err(),
            Err(failure) => Some(failure.message),
        };
        let Some(cause) = cause else {
            *awaited -= 1;
            return Ok(None);
        };
        let message = format!(
            "{name} gave no embeddings: {}. Clear the halt to ask again, or amend models.{name}; its `context` limits \
             the bytes of each text.",
            cause.trim_end_matches('.')
        );
        Ok(Some(Halt { reason: HaltReason::Blocked, subject: Some(name.to_string()), message, calls: vec![attempt] }))
    }
}
