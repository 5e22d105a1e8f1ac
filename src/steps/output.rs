//! The result of a model call, and the result of a step.

use std::fmt::Display;
use std::sync::Arc;

use serde_json::{Map, Value};

use crate::chat::{Answer, FinishReason, Reply};
use crate::reasoning;
use crate::stored::{Grade, ModelName, Status, StepEnd};

/// The final outcome of a call, after its retries.
pub enum CallResult {
    Reply(Reply),
    Failed(String),
    /// The reply came from this other model.
    Mismatched(String),
}

/// Whether a reply could be used, and why not.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ReplyStatus {
    pub status: Status,
    pub cause: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct StepOutput {
    pub end: StepEnd,
    /// An answer, or a JSON object with whatever else a grader said.
    pub text: String,
    /// An answer's transcript and log-probabilities, if it has more than its opening and its text.
    pub details: Option<Arc<Answer>>,
}

impl ReplyStatus {
    pub const OK: Self = Self { status: Status::Ok, cause: None };

    pub fn bad(status: Status, cause: impl Display) -> Self {
        Self { status, cause: Some(cause.to_string()) }
    }

    pub(super) fn truncated() -> Self {
        Self::bad(Status::Truncated, "max_tokens was reached with nothing usable")
    }
}

impl CallResult {
    /// The reply, if it has text to read.
    pub fn usable(&self) -> Result<&Reply, ReplyStatus> {
        match self {
            Self::Failed(cause) => Err(ReplyStatus::bad(Status::Failed, cause)),
            Self::Mismatched(served) => {
                Err(ReplyStatus::bad(Status::Mismatched, format_args!("the reply came from {served}")))
            }
            Self::Reply(reply) => match (reply.finish, reply.text().trim().is_empty()) {
                (FinishReason::Refused, _) => Err(ReplyStatus::bad(Status::Refused, "the model or a filter declined")),
                (FinishReason::Length, true) => Err(ReplyStatus::truncated()),
                (_, true) => Err(ReplyStatus::bad(Status::Empty, "the reply has no text")),
                (_, false) => Ok(reply),
            },
        }
    }

    /// The status of a reply that no step reads. It may be a tool call or an embedding, which have no text.
    pub fn status_unread(&self) -> ReplyStatus {
        self.usable().err().filter(|unusable| unusable.status != Status::Empty).unwrap_or(ReplyStatus::OK)
    }
}

impl StepOutput {
    /// A step that ended without a result.
    pub(super) fn missing(ReplyStatus { status, cause }: ReplyStatus) -> Self {
        Self { end: StepEnd { status, cause, ..StepEnd::default() }, ..Self::default() }
    }

    pub(super) fn not_applicable() -> Self {
        Self::missing(ReplyStatus { status: Status::NotApplicable, cause: None })
    }

    pub(super) fn failed(cause: impl Display) -> Self {
        Self::missing(ReplyStatus::bad(Status::Failed, cause))
    }

    pub(super) fn ok(text: String) -> Self {
        Self { end: StepEnd { status: Status::Ok, ..StepEnd::default() }, text, details: None }
    }

    pub(super) fn answer(text: &str) -> Self {
        match text.trim() {
            "" => Self::missing(ReplyStatus::bad(Status::Empty, "there is no answer")),
            _ => Self::ok(text.to_owned()),
        }
    }

    /// An answer that did not come from a provider, so its reasoning has yet to be removed.
    pub(super) fn raw_answer(text: &str) -> Self {
        Self::answer(reasoning::answer(text))
    }

    /// `remarks` are whatever else the grader said.
    pub(super) fn grade(grade: Grade, remarks: Map<String, Value>) -> Self {
        let mut output = Self::ok(if remarks.is_empty() { String::new() } else { Value::Object(remarks).to_string() });
        output.end.grade = Some(grade);
        output
    }

    /// Notes the model that answered, and whether the output limit cut its last reply.
    pub(super) fn answered_by(mut self, model: &ModelName, last: &CallResult) -> Self {
        self.end.model = Some(model.clone());
        self.end.cut =
            self.end.status == Status::Ok && last.usable().is_ok_and(|reply| reply.finish == FinishReason::Length);
        self
    }

    pub(super) fn status(&self) -> ReplyStatus {
        ReplyStatus { status: self.end.status, cause: self.end.cause.clone() }
    }

    pub(super) fn with_details(mut self, details: Answer) -> Self {
        self.end.has_transcript = true;
        let (text, is_refusal) = (self.text.clone(), self.end.status == Status::Refused);
        Self { details: Some(Arc::new(Answer { text, is_refusal, ..details })), ..self }
    }

    /// The payload of its `Transcript` event.
    pub fn transcript_json(&self) -> Option<Vec<u8>> {
        self.details.as_ref().map(|details| serde_json::to_vec(details).expect("messages serialise into memory"))
    }

    /// What graders get of an answer's step.
    pub fn to_answer(&self) -> Arc<Answer> {
        let plain = || Answer { is_refusal: self.end.status == Status::Refused, ..Answer::of_text(&*self.text) };
        self.details.clone().unwrap_or_else(|| plain().into())
    }
}
