//! An answer that takes one call.

use crate::chat::{Answer, ChatRequest};
use crate::steps::error::StepFault;
use crate::steps::output::StepOutput;
use crate::steps::step::{Action, ActionResult, ModelCall, Progress, RemainingCalls, Stage, Step};
use crate::stored::{CallPurpose, ModelName};

struct SingleCall {
    model: ModelName,
    prompt: ChatRequest,
}

pub fn start(model: &ModelName, prompt: ChatRequest) -> Stage {
    Stage::waiting(SingleCall { model: model.clone(), prompt })
}

impl Step for SingleCall {
    fn action(&self) -> Action<'_> {
        Action::Call(ModelCall { model: &self.model, prompt: &self.prompt, purpose: CallPurpose::Answer })
    }

    fn resume(&mut self, result: ActionResult<'_>) -> Progress {
        let ActionResult::Call(result) = result else { return Progress::CONTINUE };
        let output = match result.usable() {
            Ok(reply) if reply.logprobs.is_empty() => StepOutput::answer(&reply.text()),
            Ok(reply) => StepOutput::answer(&reply.text())
                .with_details(Answer { logprobs: reply.logprobs.clone(), ..Answer::default() }),
            Err(unusable) => StepOutput::missing(unusable),
        };
        Progress::done(output.answered_by(&self.model, result))
    }

    fn remaining_calls(&self) -> Result<RemainingCalls<'_>, StepFault> {
        Ok(RemainingCalls::Prompts(&self.model, std::slice::from_ref(&self.prompt)))
    }
}
