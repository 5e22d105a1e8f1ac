//! Reads the results of actions and the answers of steps back from the journal.

use std::sync::Arc;

use super::output::CallResult;
use crate::chat::{Answer, Reply};
use crate::digest::Digest;
use crate::journal::{ColumnKey, JournalError, Reader, Replay, RunState, Spare, StepId, StepState};
use crate::provider::{self, Exchange};
use crate::stored::{ArmName, AttemptId, CallFailure, Grader, ModelName, Status};

/// Where a step that is being restored gets its results from.
pub trait RecordedResults {
    /// The next outcome of the call with this key. The key is worked out only if there is anything to look through.
    fn call(&mut self, key: impl FnOnce() -> Digest) -> Result<Option<(AttemptId, CallResult)>, JournalError>;
}

/// A step's own recorded replies and the spare ones, found by the keys of its calls.
pub struct JournalResults<'a> {
    pub state: &'a RunState,
    pub reader: &'a Reader,
    pub replay: &'a mut Replay,
    pub spare: &'a mut Spare,
}

impl RecordedResults for JournalResults<'_> {
    fn call(&mut self, key: impl FnOnce() -> Digest) -> Result<Option<(AttemptId, CallResult)>, JournalError> {
        if self.replay.is_empty() && self.spare.is_empty() {
            return Ok(None);
        }
        let Some(attempt) = self.replay.take(key(), self.spare, (self.state, self.reader))? else { return Ok(None) };
        let (_, result) = recorded_exchange(self.state, self.reader, attempt)?;
        Ok(Some((attempt, result.map_or_else(|failure| CallResult::Failed(failure.message), CallResult::Reply))))
    }
}

/// The outcomes that an ended step says it took, served in that order whatever it asks.
pub struct InOrder {
    pub calls: std::vec::IntoIter<(AttemptId, CallResult)>,
}

impl RecordedResults for InOrder {
    fn call(&mut self, _: impl FnOnce() -> Digest) -> Result<Option<(AttemptId, CallResult)>, JournalError> {
        Ok(self.calls.next())
    }
}

/// Before there is a run, nothing is on record.
impl<T: RecordedResults> RecordedResults for Option<T> {
    fn call(&mut self, key: impl FnOnce() -> Digest) -> Result<Option<(AttemptId, CallResult)>, JournalError> {
        self.as_mut().map_or(Ok(None), |recorded| recorded.call(key))
    }
}

/// What a step is told of a call's final outcome.
pub fn call_result(state: &RunState, model: &ModelName, result: Result<Reply, CallFailure>) -> CallResult {
    match result {
        Err(failure) => CallResult::Failed(failure.message),
        Ok(Reply { served: Some(served), .. }) if !state.accepts(model, &served) => CallResult::Mismatched(served),
        Ok(reply) => CallResult::Reply(reply),
    }
}

/// A settled attempt's raw reply, and how it decodes.
pub fn recorded_exchange(
    state: &RunState,
    reader: &Reader,
    id: AttemptId,
) -> Result<(Exchange, Result<Reply, CallFailure>), JournalError> {
    let damaged = || JournalError::Damaged(format!("call {id} has no recorded outcome"));
    let (attempt, end) = state.calls.get(id).and_then(|attempt| Some((attempt, attempt.end?))).ok_or_else(damaged)?;
    let (held, settled) = reader.call(state, id)?.ok_or_else(damaged)?;
    let model = state.spec_at(attempt.held).models.get(&held.model).ok_or_else(damaged)?;
    let exchange = Exchange { wire: settled.wire, body: reader.payload(end.settled)?.into() };
    let result = provider::decode(model, held.api, &exchange).result;
    Ok((exchange, result))
}

/// The answer that a step ended with. `None` while it is pending.
pub fn recorded_answer(reader: &Reader, cell: StepState) -> Result<Option<Arc<Answer>>, JournalError> {
    let Some(ended) = cell.ended else { return Ok(None) };
    Ok(Some(Arc::new(Answer { is_refusal: cell.status == Status::Refused, ..Answer::of_text(reader.text(ended)?) })))
}

/// The steps whose answers a grade is of, in the order of [`super::StepInputs::answers`]. An answer's step has none.
/// `None` unless all of them have an answer that the grader can grade.
pub fn graded_steps(state: &RunState, step: StepId) -> Option<Vec<StepId>> {
    let key = state.grid.key(step.column);
    let Some(grader) = &key.grader else { return Some(Vec::new()) };
    let takes_refusals = state.spec.graders.get(grader).is_some_and(Grader::takes_refusals);
    let answered = |arm: &ArmName| {
        let column = state.grid.column(&ColumnKey { arm: arm.clone(), grader: None, ..key.clone() })?;
        let status = state.grid.cell(column, step.item).status;
        (status == Status::Ok || (status == Status::Refused && takes_refusals)).then_some(StepId { column, ..step })
    };
    std::iter::once(&key.arm).chain(state.spec.versus(grader)).map(answered).collect()
}

/// The answers of [`graded_steps`].
pub fn recorded_answers(
    state: &RunState,
    reader: &Reader,
    step: StepId,
) -> Result<Option<Vec<Arc<Answer>>>, JournalError> {
    let Some(steps) = graded_steps(state, step) else { return Ok(None) };
    steps.into_iter().map(|step| recorded_answer(reader, state.grid.cell(step.column, step.item))).collect()
}
