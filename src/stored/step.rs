//! How a step ended.

use std::num::NonZeroU32;

use serde::{Deserialize, Serialize};

use super::{Grade, Model, ModelName, Status};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct StepEnd {
    pub status: Status,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub grade: Option<Grade>,
    /// The part of the answer that a check read. It is apart from `grade` so that equal grades stay equal.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub extracted: Option<String>,
    /// A check found no such part.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub found_nothing: bool,
    /// The model of its last try.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<ModelName>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub by_backup: bool,
    /// An answer was cut by `max_tokens`, or a judge saw one cut by `answer_bytes`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub cut: bool,
    /// An agent used all its `steps` without finishing.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub out_of_steps: bool,
    /// The event before its own is its `Transcript`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub has_transcript: bool,
    /// How long an arm's program took, rounded up.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub program_ms: Option<NonZeroU32>,
    /// Why it was not `ok`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cause: Option<String>,
    /// The person who gave the grade.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub by: Option<String>,
}

/// Whether a reply's model name matches the model's `serves`, if it has one.
pub fn meets_serves(model: &Model, served: &str) -> bool {
    model.serves.as_ref().is_none_or(|serves| glob::Pattern::new(serves).is_ok_and(|glob| glob.matches(served)))
}
