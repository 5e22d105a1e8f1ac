//! An answer that is read from the JSON reply of the user's service.

use serde_json::Value;

use crate::chat::{Answer, ChatRequest};
use crate::steps::error::StepFault;
use crate::steps::output::{ReplyStatus, StepOutput};
use crate::steps::step::{Action, ActionResult, ModelCall, Progress, RemainingCalls, Stage, Step};
use crate::stored::{CallPurpose, ModelName, Service, Status};
use crate::text;

struct ServiceCall {
    model: ModelName,
    service: Service,
    request: ChatRequest,
}

pub fn start(model: &ModelName, service: &Service, request: ChatRequest) -> Stage {
    Stage::waiting(ServiceCall { model: model.clone(), service: service.clone(), request })
}

fn read(reply: &str, service: &Service) -> StepOutput {
    let malformed = |what: &str| {
        let cause = format!("the reply {what}: {}", text::one_line(reply, 200));
        StepOutput::missing(ReplyStatus::bad(Status::Malformed, cause))
    };
    let Ok(output) = serde_json::from_str::<Value>(reply) else { return malformed("is not JSON") };
    let answer = match service.answer_in(&output) {
        None => return malformed(&format!("has no `{}`", service.answer)),
        Some(Value::Null) => StepOutput::answer(""),
        Some(Value::String(text)) => StepOutput::raw_answer(text),
        Some(other) => StepOutput::answer(&other.to_string()),
    };
    if answer.end.status != Status::Ok {
        return answer;
    }
    answer.with_details(Answer { output: Some(output), ..Answer::default() })
}

impl Step for ServiceCall {
    fn action(&self) -> Action<'_> {
        Action::Call(ModelCall { model: &self.model, prompt: &self.request, purpose: CallPurpose::Answer })
    }

    fn resume(&mut self, result: ActionResult<'_>) -> Progress {
        let ActionResult::Call(result) = result else { return Progress::CONTINUE };
        let output = result.usable().map_or_else(StepOutput::missing, |reply| read(&reply.text(), &self.service));
        let mut progress = Progress::done(output.answered_by(&self.model, result));
        // The call gave no answer, so `empty_streak` halts a run with a wrong path before it has paid for every item.
        if progress.reply.status == Status::Malformed {
            progress.reply.status = Status::Empty;
        }
        progress
    }

    fn remaining_calls(&self) -> Result<RemainingCalls<'_>, StepFault> {
        Ok(RemainingCalls::Prompts(&self.model, std::slice::from_ref(&self.request)))
    }
}
