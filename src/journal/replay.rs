//! Recorded replies, served again so that none is bought twice.

use std::collections::HashMap;

use super::{AttemptId, Cell, Event, JournalError, Reader, RunState, StepId};
use crate::campaign::ModelName;
use crate::digest::Digest;
use crate::grade::Status;
use crate::provider::{self, Api, Exchange, Failure, Reply};
use crate::steps::{Heard, Next, Recipes, Script, StepEnd, meets_serves};

/// The outcomes that a step already has, oldest first.
#[derive(Default)]
pub struct Replay {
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

    /// What a step hears of a call's last outcome.
    pub fn heard(&self, model: &ModelName, result: Result<Reply, Failure>) -> Heard {
        match result {
            Err(failure) => Heard::Failed(failure.message),
            Ok(Reply { served: Some(served), .. }) if !self.accepts(model, &served) => Heard::Mismatched(served),
            Ok(reply) => Heard::Reply(reply),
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
        let requeued = state.requeued.get(&step);
        let chain: Vec<_> = state.calls.chain(state.grid.cell(step.column, step.item).last_attempt).collect();
        for (id, attempt) in chain.into_iter().rev() {
            let Some(end) = attempt.end.filter(|_| id.index() < attempts) else { continue };
            let (Event::Held(held), Event::Settled(settled)) =
                (reader.event(attempt.held)?, reader.event(end.settled)?)
            else {
                continue;
            };
            if !end.is_final {
                *retries_used.entry(held.key).or_default() += u32::from(settled.sequel.uses_retry());
                continue;
            }
            retries_used.remove(&held.key);
            let reusable = match end.status {
                // A rubric amended since may have made a judge's last reply unreadable.
                Status::Ok => requeued != Some(&id) || held.step.grader.is_none() || held.api == Api::Embeddings,
                Status::Mismatched => settled.served.is_some_and(|served| state.accepts(&held.model, &served)),
                _ => requeued.is_none_or(|before| id > *before),
            };
            outcomes.extend(reusable.then_some((held.key, id)));
        }
        Ok(Self { outcomes, retries_used })
    }

    /// How many retries the journal has of a request that is about to be sent again.
    pub fn take_retries(&mut self, key: Digest) -> u32 {
        self.retries_used.remove(&key).unwrap_or_default()
    }

    /// The earliest attempt with this key that has not been served yet.
    pub fn take(&mut self, key: Digest) -> Option<AttemptId> {
        let index = self.outcomes.iter().position(|(recorded, _)| *recorded == key)?;
        Some(self.outcomes.remove(index).1)
    }

    /// Tells a script the recorded outcomes of the calls that it asks for, and gives their attempts.
    pub fn feed(
        &mut self,
        script: &mut Script,
        recipes: &Recipes,
        (state, reader): (&RunState, &Reader),
    ) -> Result<Vec<AttemptId>, JournalError> {
        let mut heard = Vec::new();
        while !self.outcomes.is_empty()
            && let Next::Ask { model, prompt, .. } = script.next()
            && let Some(attempt) = self.take(recipes.call_key(model, &prompt))
        {
            let (_, result) = reader.exchange(state, attempt)?;
            script.hear(&result.map_or_else(|failure| Heard::Failed(failure.message), Heard::Reply));
            heard.push(attempt);
        }
        Ok(heard)
    }
}

impl Reader {
    /// A step's record, which also holds what a [`Cell`] does not: why it is not `ok`, and which person gave it.
    pub fn step_end(&self, cell: Cell) -> Result<StepEnd, JournalError> {
        match cell.ended.map(|seq| self.event(seq)).transpose()? {
            Some(Event::StepEnded(ended)) => Ok(ended.end),
            _ => Ok(StepEnd::default()),
        }
    }

    /// Why a step ended without a result.
    pub fn cause(&self, cell: Cell) -> Result<Option<String>, JournalError> {
        if cell.status == Status::Ok { Ok(None) } else { Ok(self.step_end(cell)?.cause) }
    }

    /// A settled attempt's raw reply, and how it decodes.
    pub fn exchange(
        &self,
        state: &RunState,
        id: AttemptId,
    ) -> Result<(Exchange, Result<Reply, Failure>), JournalError> {
        let damaged = || JournalError::Damaged(format!("call {id} has no recorded outcome"));
        let (attempt, end) =
            state.calls.get(id).and_then(|attempt| Some((attempt, attempt.end?))).ok_or_else(damaged)?;
        let (Event::Held(held), Event::Settled(settled)) = (self.event(attempt.held)?, self.event(end.settled)?) else {
            return Err(damaged());
        };
        let model = state.spec_at(attempt.held).models.get(&held.model).ok_or_else(damaged)?;
        let exchange = Exchange { wire: settled.wire, body: self.payload(end.settled)?.into() };
        let result = provider::decode(model, held.api, &exchange).result;
        Ok((exchange, result))
    }
}
