//! Reads the results of actions and the answers of steps back from the journal.

use std::sync::Arc;

use super::output::CallResult;
use super::tools::ToolOutcome;
use crate::chat::{Answer, Message, Reply, Role};
use crate::digest::Digest;
use crate::journal::{ColumnKey, JournalError, Reader, Replay, RunState, Spare, StepId, StepState};
use crate::provider::{self, Exchange};
use crate::stored::{
    Arm, ArmName, AttemptId, CallFailure, Event, Grader, Held, ModelName, Seq, Settled, Status, ToolCallId,
};

/// Where a step that is being restored gets its results from.
pub trait RecordedResults {
    /// The next outcome of the call with this key. The key is worked out only if there is anything to look through.
    fn call(&mut self, key: impl FnOnce() -> Digest) -> Result<Option<(AttemptId, CallResult)>, JournalError>;

    /// The outcome of a tool call and the event that holds it, if it was run with this key.
    fn tool(&mut self, call: ToolCallId, key: Digest) -> Result<Option<(Seq, ToolOutcome)>, JournalError>;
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

    fn tool(&mut self, call: ToolCallId, key: Digest) -> Result<Option<(Seq, ToolOutcome)>, JournalError> {
        // A tool that failed is run again when its step is asked for again.
        Ok(recorded_tool_outcome(self.state, self.reader, call, key)?
            .filter(|(_, outcome)| !outcome.status.fails_step()))
    }
}

/// The outcomes that an ended step says it took, served in that order whatever it asks.
pub struct InOrder<'a> {
    pub state: &'a RunState,
    pub reader: &'a Reader,
    pub calls: std::vec::IntoIter<(AttemptId, CallResult)>,
}

impl RecordedResults for InOrder<'_> {
    fn call(&mut self, _: impl FnOnce() -> Digest) -> Result<Option<(AttemptId, CallResult)>, JournalError> {
        Ok(self.calls.next())
    }

    fn tool(&mut self, call: ToolCallId, key: Digest) -> Result<Option<(Seq, ToolOutcome)>, JournalError> {
        recorded_tool_outcome(self.state, self.reader, call, key)
    }
}

/// Before there is a run, nothing is on record.
impl<T: RecordedResults> RecordedResults for Option<T> {
    fn call(&mut self, key: impl FnOnce() -> Digest) -> Result<Option<(AttemptId, CallResult)>, JournalError> {
        self.as_mut().map_or(Ok(None), |recorded| recorded.call(key))
    }

    fn tool(&mut self, call: ToolCallId, key: Digest) -> Result<Option<(Seq, ToolOutcome)>, JournalError> {
        self.as_mut().map_or(Ok(None), |recorded| recorded.tool(call, key))
    }
}

/// The latest outcome of a tool call that was run with this key.
fn recorded_tool_outcome(
    state: &RunState,
    reader: &Reader,
    call: ToolCallId,
    key: Digest,
) -> Result<Option<(Seq, ToolOutcome)>, JournalError> {
    for event in state.calls.tool_runs.of(call) {
        if let Event::ToolRan(run) = reader.event(event)?
            && run.key == key
        {
            return Ok(Some((event, ToolOutcome { status: run.status, text: reader.text(event)? })));
        }
    }
    Ok(None)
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
    let (held, settled) = reader.call(state, id)?.ok_or_else(|| no_outcome(id))?;
    decode_settled(state, reader, &held, *settled)
}

fn no_outcome(id: AttemptId) -> JournalError {
    JournalError::Damaged(format!("call {id} has no recorded outcome"))
}

fn decode_settled(
    state: &RunState,
    reader: &Reader,
    held: &Held,
    settled: Settled,
) -> Result<(Exchange, Result<Reply, CallFailure>), JournalError> {
    let damaged = || no_outcome(held.attempt);
    let attempt = state.calls.get(held.attempt).ok_or_else(damaged)?;
    let model = state.spec_at(attempt.held).models.get(&held.model).ok_or_else(damaged)?;
    let body = reader.payload(attempt.end.ok_or_else(damaged)?.settled)?.into();
    let exchange = Exchange { wire: settled.wire, body };
    let result = provider::decode(model, held.api, &exchange).result;
    Ok((exchange, result))
}

/// The answer that a step ended with. `None` while it is pending.
pub fn recorded_answer(reader: &Reader, cell: StepState) -> Result<Option<Arc<Answer>>, JournalError> {
    let Some(ended) = cell.ended else { return Ok(None) };
    let details = if cell.has_transcript { recorded_details(reader, ended)? } else { Answer::default() };
    Ok(Some(Arc::new(Answer { text: reader.text(ended)?, is_refusal: cell.status == Status::Refused, ..details })))
}

fn recorded_details(reader: &Reader, ended: Seq) -> Result<Answer, JournalError> {
    let details = match reader.record(Seq::after(ended.index().saturating_sub(1)))? {
        (Event::Transcript, json) => serde_json::from_slice(&json).ok(),
        _ => None,
    };
    details.ok_or_else(|| JournalError::Damaged(format!("event {ended} has no readable transcript before it")))
}

/// Every message of an answer, system messages and reasoning included. It is empty while the step is pending.
pub fn recorded_transcript(state: &RunState, reader: &Reader, step: StepId) -> Result<Vec<Message>, JournalError> {
    let cell = state.grid.cell(step.column, step.item);
    let Some(answer) = recorded_answer(reader, cell)?.map(Arc::unwrap_or_clone) else { return Ok(Vec::new()) };
    if !answer.transcript.is_empty() {
        return Ok(answer.transcript);
    }
    // The last request of any other model arm holds all that came before its reply.
    let is_models = matches!(state.spec.arms.get(&state.grid.key(step.column).arm), Some(Arm::Model(_)));
    let last = state.calls.chain(cell.last_attempt).find(|(_, attempt)| is_models && state.is_in_a_result(attempt));
    let Some((id, attempt)) = last else {
        return Ok(Vec::from_iter((cell.status == Status::Ok).then(|| Message::new(Role::Assistant, answer.text))));
    };
    let (held, settled) = reader.call(state, id)?.ok_or_else(|| no_outcome(id))?;
    let request = provider::read_request(held.api, &reader.payload(attempt.held)?);
    let request = request.map_err(|_| JournalError::Damaged(format!("the request of call {id} cannot be read")))?;
    let reply = decode_settled(state, reader, &held, *settled)?.1.ok();
    Ok(request.messages.into_iter().chain(reply.map(|reply| reply.message)).collect())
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
