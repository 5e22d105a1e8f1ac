//! The embeddings that a phase buys before its first unit starts. They are ordinary calls, booked to that unit.

use super::Dispatcher;
use super::lanes::PendingCall;
use super::units::Pass;
use crate::journal::{ArmRepeat, ItemIndex, Replay, StepId};
use crate::preflight::{PreflightError, embeddings};
use crate::steps::{EmbeddingBatch, Embeddings, ItemContext};
use crate::stored::{Api, AttemptId, CallFailure, Halt, HaltReason, RetryDecision, Status};

#[derive(Default)]
pub enum Vectors {
    #[default]
    Unexamined,
    Buying {
        embeddings: Box<Embeddings>,
        next: Option<EmbeddingBatch>,
        awaited: usize,
        /// Read with the first request, for the retries that an earlier process used.
        replay: Option<Replay>,
    },
    /// `None` if the campaign has no use for any.
    Ready(Option<Box<Embeddings>>),
}

impl PendingCall {
    /// A program's own embeddings have a ticket.
    pub(super) fn is_for_retrieval(&self) -> bool {
        self.request.api == Api::Embeddings && self.ticket.is_none()
    }
}

impl Dispatcher {
    fn examine_vectors(&self, phase: usize) -> Result<Vectors, PreflightError> {
        let (study, state) = (&*self.study, &self.buffer.state);
        let recalled = embeddings::recall(study, state, Some(&self.reader))?;
        let Some((mut embeddings, (work, scope))) = recalled.zip(state.work(phase)) else {
            return Ok(Vectors::Ready(None));
        };
        embeddings::want(&mut embeddings, study, state, (work, scope))?;
        Ok(Vectors::Buying {
            next: embeddings.next_batch(study)?,
            embeddings: Box::new(embeddings),
            awaited: 0,
            replay: None,
        })
    }

    /// What a step's templates see, in a phase that has bought its vectors.
    pub(super) fn subject(
        &self,
        vectors: &mut Vectors,
        phase: usize,
        step: StepId,
    ) -> Result<ItemContext, PreflightError> {
        if matches!(vectors, Vectors::Unexamined) {
            *vectors = self.examine_vectors(phase)?;
        }
        let state = &self.buffer.state;
        let position = state.grid.item_of(step).position as usize;
        Ok(match (vectors, state.work(phase)) {
            (Vectors::Ready(Some(embeddings)) | Vectors::Buying { embeddings, .. }, Some((work, _))) => {
                embeddings.subject(&self.study, work, position)?
            }
            _ => self.study.subject(&state.grid.key(step.column).dataset, position)?,
        })
    }

    /// Takes the purchase one move on, given the first unit that has work left. False if it has to wait.
    pub(super) fn buy_vectors(
        &mut self,
        pass: &mut Pass,
        item: ItemIndex,
        track: &ArmRepeat,
    ) -> Result<bool, PreflightError> {
        let (study, state) = (&*self.study, &self.buffer.state);
        pass.vectors = match std::mem::take(&mut pass.vectors) {
            Vectors::Unexamined => self.examine_vectors(pass.phase)?,
            Vectors::Buying { embeddings, next: None, awaited: 0, .. } => Vectors::Ready(Some(embeddings)),
            Vectors::Buying { mut embeddings, next: Some(batch), awaited, replay }
                if awaited < state.spec.models[&batch.model].concurrency as usize
                    && !self.is_at_halt_line(pass, item, track) =>
            {
                let pending = track.columns().find(|column| state.grid.cell(*column, item).status == Status::Pending);
                let step = StepId { column: pending.unwrap_or(track.answers), item };
                let key = study.compiled.metered_key(&batch.model, &batch.request.body);
                let mut replay = replay.map_or_else(|| Replay::load(state, &self.reader, step), Ok)?;
                let retries_used = replay.take_retries(key);
                pass.enqueue(PendingCall { retries_used, ..self.call(step, &batch.model, batch.request, key) });
                Vectors::Buying {
                    next: embeddings.next_batch(study)?,
                    embeddings,
                    awaited: awaited + 1,
                    replay: Some(replay),
                }
            }
            waiting => {
                pass.vectors = waiting;
                return Ok(false);
            }
        };
        Ok(true)
    }

    /// Takes the outcome of a batch. Without it no prompt would be the registered one, so a failure is a halt.
    pub(super) fn hear_vectors(
        &mut self,
        pass: &mut Pass,
        (attempt, call): (AttemptId, PendingCall),
        (sequel, status): (RetryDecision, Status),
        (failure, reply): (Option<CallFailure>, &[u8]),
    ) -> Result<(), PreflightError> {
        let Vectors::Buying { embeddings, awaited, .. } = &mut pass.vectors else { return Ok(()) };
        let (name, model) = self.model_of(call.lane);
        let learnt = match (sequel, failure) {
            (RetryDecision::RetryAt(due) | RetryDecision::DeferredTo(due), _) => {
                pass.retries.insert((due, attempt), call);
                return Ok(());
            }
            (RetryDecision::Final, Some(failure)) => Err(failure.message),
            (RetryDecision::Final, None) if status != Status::Mismatched => {
                embeddings.learn((name, model), &call.request.body, reply)?
            }
            // The run is halting or stopping already.
            _ => return Ok(()),
        };
        match learnt {
            Ok(()) => *awaited -= 1,
            Err(cause) => {
                let cause = cause.trim_end_matches('.');
                let message = format!(
                    "{name} gave no embeddings: {cause}. Clear the halt to ask again, or amend models.{name}; its \
                     `context` limits the bytes of each text."
                );
                let subject = Some(name.to_string());
                self.halt(Halt { reason: HaltReason::Blocked, subject, message, calls: vec![attempt] });
            }
        }
        Ok(())
    }
}
