//! The embeddings that a phase buys before its first unit starts. They are ordinary calls, booked to that unit.

use std::sync::{Arc, Mutex};

use super::call::{Caller, PendingCall};
use crate::engine::error::RunError;
use crate::engine::shared_state::locked;
use crate::journal::{ArmRepeat, ItemIndex, Reader, Replay, RunState, StepId};
use crate::preflight::embeddings;
use crate::steps::{EmbeddingBatch, Embeddings, PreparedCampaign};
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
        embeddings: Arc<Mutex<Embeddings>>,
        next: Option<EmbeddingBatch>,
        awaited: usize,
        /// Loaded with the first request, for the retries that an earlier process used.
        replay: Option<Replay>,
    },
    /// `None` if the campaign uses no embeddings.
    Ready(Option<Arc<Mutex<Embeddings>>>),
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

    pub fn is_examined(&self) -> bool {
        !matches!(self.stage, Stage::Unexamined)
    }

    /// Works out which vectors the phase lacks, unless that has been done. This is for a long turn.
    pub fn examine(&mut self, state: &RunState, reader: &Reader, phase: usize) -> Result<(), RunError> {
        if self.is_examined() {
            return Ok(());
        }
        self.stage = match embeddings::recall(&self.campaign, state, Some(reader))?.zip(state.work(phase)) {
            None => Stage::Ready(None),
            Some((mut embeddings, (work, scope))) => {
                embeddings::want(&mut embeddings, &self.campaign, state, (work, scope))?;
                let next = embeddings.next_batch(&self.campaign)?;
                Stage::Buying { embeddings: Arc::new(Mutex::new(embeddings)), next, awaited: 0, replay: None }
            }
        };
        Ok(())
    }

    /// The vectors that are known, if the campaign uses any.
    pub fn embeddings(&self) -> Option<Arc<Mutex<Embeddings>>> {
        match &self.stage {
            Stage::Ready(Some(embeddings)) | Stage::Buying { embeddings, .. } => Some(embeddings.clone()),
            Stage::Ready(None) | Stage::Unexamined => None,
        }
    }

    /// Takes the purchase one move on, given the first unit that has work left.
    pub fn buy(
        &mut self,
        (state, reader): (&RunState, &Reader),
        (item, track): (ItemIndex, &ArmRepeat),
        is_at_halt_line: bool,
    ) -> Result<Purchase, RunError> {
        let (stage, purchase) = match std::mem::take(&mut self.stage) {
            Stage::Buying { embeddings, next: None, awaited: 0, .. } => {
                (Stage::Ready(Some(embeddings)), Purchase::Progressed)
            }
            Stage::Buying { embeddings, next: Some(batch), awaited, replay }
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
                let next = locked(&embeddings).next_batch(&self.campaign)?;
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
            Ok(reply) => locked(embeddings).learn((name, call.lane.model(spec)), &call.request.body, reply)?.err(),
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
