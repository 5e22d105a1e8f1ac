//! A step that waits for the result of an action.

use crate::chat::Reply;
use crate::digest::Digest;
use crate::journal::{Replay, RunState};
use crate::steps::{ActiveStep, ReplyStatus, call_result};
use crate::stored::{AttemptId, CallFailure, ModelName};

pub struct RunningStep {
    pub(super) active: ActiveStep,
    pub(super) replay: Replay,
}

impl RunningStep {
    /// Notes that it has used a result that it does not read itself.
    pub fn note_attempt(&mut self, attempt: AttemptId) {
        self.active.attempts.push(attempt);
    }

    /// How many retries earlier processes used on a request that is about to be sent again.
    pub fn take_retries(&mut self, key: Digest) -> u32 {
        self.replay.take_retries(key)
    }
}

/// How an attempt's result reads. `step` goes on from it, if there is one.
pub fn read_result(
    state: &RunState,
    model: &ModelName,
    attempt: AttemptId,
    result: Result<Reply, CallFailure>,
    step: Option<&mut RunningStep>,
) -> ReplyStatus {
    let result = call_result(state, model, result);
    match step {
        Some(step) => step.active.read_call_result(attempt, &result),
        None => result.status_unread(),
    }
}
