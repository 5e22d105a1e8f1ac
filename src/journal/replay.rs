//! Finds the recorded reply to a request, so that none is bought twice.

use std::collections::HashMap;

use super::calls::key_start;
use super::{JournalError, Reader, RunState, Spare, StepId, StepState};
use crate::digest::Digest;
use crate::stored::{Api, AttemptId, Event, Held, ModelName, Settled, Status, StepEnd, meets_serves};

/// The outcomes that a step already has, oldest first.
///
/// They are known by the start of their keys, and read only when one matches, since a step has some from every try.
pub struct Replay {
    step: StepId,
    outcomes: Vec<(u32, AttemptId)>,
    /// Of each request that has no outcome yet.
    retries_used: HashMap<u32, u32>,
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
            if end.is_final {
                retries_used.remove(&attempt.key_start);
                outcomes.push((attempt.key_start, id));
            } else if let Some((_, settled)) = reader.call(state, id)? {
                *retries_used.entry(attempt.key_start).or_default() += u32::from(settled.sequel.uses_retry());
            }
        }
        Ok(Self { step, outcomes, retries_used })
    }

    /// How many retries the journal has of a request that is about to be sent again.
    pub fn take_retries(&mut self, key: Digest) -> u32 {
        self.retries_used.remove(&key_start(key)).unwrap_or_default()
    }

    /// The step's earliest attempt with this key that has not been served yet, or else a spare one. The journal must be
    /// told of a spare one with [`Event::Reused`].
    pub fn take(
        &mut self,
        key: Digest,
        spare: &mut Spare,
        (state, reader): (&RunState, &Reader),
    ) -> Result<Option<AttemptId>, JournalError> {
        let mut index = 0;
        while let Some(&(start, attempt)) = self.outcomes.get(index) {
            let call = if start == key_start(key) { reader.call(state, attempt)? } else { None };
            let Some((held, settled)) = call.filter(|(held, _)| held.key == key) else {
                index += 1;
                continue;
            };
            self.outcomes.remove(index);
            if state.may_serve(self.step, &held, &settled) && spare.keep(self.step, key, attempt) {
                return Ok(Some(attempt));
            }
        }
        spare.take(self.step, key, (state, reader))
    }

    pub fn is_empty(&self) -> bool {
        self.outcomes.is_empty()
    }
}

impl Reader {
    /// The two events of an attempt that has been settled.
    pub fn call(&self, state: &RunState, id: AttemptId) -> Result<Option<(Held, Box<Settled>)>, JournalError> {
        let Some((attempt, end)) = state.calls.get(id).and_then(|attempt| Some((attempt, attempt.end?))) else {
            return Ok(None);
        };
        Ok(match (self.event(attempt.held)?, self.event(end.settled)?) {
            (Event::Held(held), Event::Settled(settled)) => Some((held, settled)),
            _ => None,
        })
    }

    /// A step's record, which also holds what a [`StepState`] does not: why it is not `ok`, and which person gave it.
    pub fn step_end(&self, cell: StepState) -> Result<StepEnd, JournalError> {
        match cell.ended.map(|seq| self.event(seq)).transpose()? {
            Some(Event::StepEnded(ended)) => Ok(ended.end),
            _ => Ok(StepEnd::default()),
        }
    }

    /// Why a step ended without a result.
    pub fn cause(&self, cell: StepState) -> Result<Option<String>, JournalError> {
        if cell.status == Status::Ok && !cell.has_cause { Ok(None) } else { Ok(self.step_end(cell)?.cause) }
    }
}
