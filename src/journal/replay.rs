//! Recorded replies, served again so that none is bought twice.

use std::collections::HashMap;

use super::{JournalError, Reader, RunState, Spare, StepId, StepState};
use crate::chat::Reply;
use crate::digest::Digest;
use crate::provider::{self, Exchange};
use crate::steps::{CallResult, CompiledCampaign, Next, Script};
use crate::stored::{Api, AttemptId, CallFailure, Event, Held, ModelName, Settled, Status, StepEnd, meets_serves};

/// The outcomes that a step already has, oldest first.
pub struct Replay {
    step: StepId,
    outcomes: Vec<(Digest, AttemptId)>,
    /// Of each request that has no outcome yet.
    retries_used: HashMap<Digest, u32>,
}

impl RunState {
    /// Whether a reply under this name counts as coming from the model.
    pub fn accepts(&self, model: &ModelName, served: &str) -> bool {
        match self.calls.models.get(model).filter(|usage| !usage.accepted.is_empty()) {
            Some(usage) => usage.accepted.contains(served),
            None => self.spec.models.get(model).is_none_or(|model| meets_serves(model, served)),
        }
    }

    /// Whether a call's last outcome may be served to a step that makes the same request.
    pub(super) fn may_serve(&self, step: StepId, held: &Held, settled: &Settled) -> bool {
        let (id, requeued) = (held.attempt, self.requeued.get(&step));
        match settled.status {
            // A rubric amended since may have made a judge's last reply unreadable.
            Status::Ok => requeued != Some(&id) || held.step.grader.is_none() || held.api == Api::Embeddings,
            Status::Mismatched => settled.served.as_ref().is_some_and(|served| self.accepts(&held.model, served)),
            _ => requeued.is_none_or(|before| id > *before),
        }
    }

    /// What a step hears of a call's last outcome.
    pub fn heard(&self, model: &ModelName, result: Result<Reply, CallFailure>) -> CallResult {
        match result {
            Err(failure) => CallResult::Failed(failure.message),
            Ok(Reply { served: Some(served), .. }) if !self.accepts(model, &served) => CallResult::Mismatched(served),
            Ok(reply) => CallResult::Reply(reply),
        }
    }
}

impl Replay {
    pub fn load(state: &RunState, reader: &Reader, step: StepId) -> Result<Self, JournalError> {
        Self::among_first(state.calls.all().len(), state, reader, step)
    }

    /// From the run's first `attempts` only, since later ones may not be on disk yet.
    pub fn among_first(attempts: usize, state: &RunState, reader: &Reader, step: StepId) -> Result<Self, JournalError> {
        let (mut outcomes, mut retries_used) = (Vec::new(), HashMap::new());
        let chain: Vec<_> = state.calls.chain(state.grid.cell(step.column, step.item).last_attempt).collect();
        for (id, attempt) in chain.into_iter().rev() {
            let Some(end) = attempt.end.filter(|_| id.index() < attempts) else { continue };
            let Some((held, settled)) = reader.call(state, id)? else { continue };
            if !end.is_final {
                *retries_used.entry(held.key).or_default() += u32::from(settled.sequel.uses_retry());
                continue;
            }
            retries_used.remove(&held.key);
            outcomes.extend(state.may_serve(step, &held, &settled).then_some((held.key, id)));
        }
        Ok(Self { step, outcomes, retries_used })
    }

    /// How many retries the journal has of a request that is about to be sent again.
    pub fn take_retries(&mut self, key: Digest) -> u32 {
        self.retries_used.remove(&key).unwrap_or_default()
    }

    /// The step's earliest attempt with this key that has not been served yet, or else a spare one. The journal must be
    /// told of a spare one with [`Event::Reused`].
    pub fn take(
        &mut self,
        key: Digest,
        spare: &mut Spare,
        run: (&RunState, &Reader),
    ) -> Result<Option<AttemptId>, JournalError> {
        while let Some(index) = self.outcomes.iter().position(|(recorded, _)| *recorded == key) {
            let (_, attempt) = self.outcomes.remove(index);
            if spare.keep(self.step, key, attempt) {
                return Ok(Some(attempt));
            }
        }
        spare.take(self.step, key, run)
    }

    /// Tells a script the recorded outcomes of the calls that it asks for, and gives their attempts.
    pub fn feed(
        &mut self,
        script: &mut Script,
        compiled: &CompiledCampaign,
        spare: &mut Spare,
        (state, reader): (&RunState, &Reader),
    ) -> Result<Vec<AttemptId>, JournalError> {
        let mut heard = Vec::new();
        while !(self.outcomes.is_empty() && spare.is_empty())
            && let Next::Ask { model, prompt, .. } = script.next()
            && let Some(attempt) = self.take(compiled.call_key(model, &prompt), spare, (state, reader))?
        {
            let (_, result) = reader.exchange(state, attempt)?;
            script.on_result(&result.map_or_else(|failure| CallResult::Failed(failure.message), CallResult::Reply));
            heard.push(attempt);
        }
        Ok(heard)
    }
}

impl Reader {
    /// The two events of an attempt that has been settled.
    pub(super) fn call(&self, state: &RunState, id: AttemptId) -> Result<Option<(Held, Box<Settled>)>, JournalError> {
        let Some((attempt, end)) = state.calls.get(id).and_then(|attempt| Some((attempt, attempt.end?))) else {
            return Ok(None);
        };
        Ok(match (self.event(attempt.held)?, self.event(end.settled)?) {
            (Event::Held(held), Event::Settled(settled)) => Some((held, settled)),
            _ => None,
        })
    }

    /// A step's record, which also holds what a [`Cell`] does not: why it is not `ok`, and which person gave it.
    pub fn step_end(&self, cell: StepState) -> Result<StepEnd, JournalError> {
        match cell.ended.map(|seq| self.event(seq)).transpose()? {
            Some(Event::StepEnded(ended)) => Ok(ended.end),
            _ => Ok(StepEnd::default()),
        }
    }

    /// Why a step ended without a result.
    pub fn cause(&self, cell: StepState) -> Result<Option<String>, JournalError> {
        if cell.status == Status::Ok { Ok(None) } else { Ok(self.step_end(cell)?.cause) }
    }

    /// A settled attempt's raw reply, and how it decodes.
    pub fn exchange(
        &self,
        state: &RunState,
        id: AttemptId,
    ) -> Result<(Exchange, Result<Reply, CallFailure>), JournalError> {
        let damaged = || JournalError::Damaged(format!("call {id} has no recorded outcome"));
        let (attempt, end) =
            state.calls.get(id).and_then(|attempt| Some((attempt, attempt.end?))).ok_or_else(damaged)?;
        let (held, settled) = self.call(state, id)?.ok_or_else(damaged)?;
        let model = state.spec_at(attempt.held).models.get(&held.model).ok_or_else(damaged)?;
        let exchange = Exchange { wire: settled.wire, body: self.payload(end.settled)?.into() };
        let result = provider::decode(model, held.api, &exchange).result;
        Ok((exchange, result))
    }
}
