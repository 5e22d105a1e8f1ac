//! Why a step cannot be built or cannot go on.

use super::context::ContextError;
use crate::campaign::{AttachmentError, TemplateError};
use crate::grade::CheckError;
use crate::provider::UnfitAttachment;
use crate::stored::{ModelName, StepName};

/// A fault in an arm or a grader, or in an item that it was given.
#[derive(Debug, thiserror::Error)]
pub enum StepFault {
    #[error(transparent)]
    Template(#[from] TemplateError),
    #[error("the agent's wording: {0}")]
    Wording(TemplateError),
    #[error(transparent)]
    Check(#[from] CheckError),
    #[error("{0}")]
    Column(String),
    #[error(transparent)]
    Corpus(#[from] ContextError),
    #[error("the schema of the tool `{0}` is not valid: {1}")]
    ToolSchema(String, String),
    #[error("the answers of arm `{0}` are only text, so they have no tool calls to check")]
    NoToolCalls(String),
    #[error("the search failed: {0}")]
    Search(#[from] rusqlite::Error),
    #[error("the file name `{0}` does not stay inside the sandbox's folder")]
    FileName(String),
    #[error("the expected value is empty")]
    BlankValue,
    #[error(transparent)]
    Attachment(#[from] AttachmentError),
    #[error("the model `{0}` cannot be sent its attachments: {1}")]
    UnfitAttachment(ModelName, UnfitAttachment),
    #[error("it has no step of its own")]
    NoStep,
    #[error("it would send the same requests as arm `{0}` for every item")]
    SameAs(String),
}

/// A fault with its place in the campaign.
#[derive(Debug, thiserror::Error)]
#[error("{fault}")]
pub struct StepError {
    /// The section and the name in it, such as `arms` and `baseline`.
    pub keys: [String; 2],
    pub fault: StepFault,
}

impl StepError {
    pub(super) fn new(section: &str, name: &str, fault: StepFault) -> Self {
        Self { keys: [section.to_owned(), name.to_owned()], fault }
    }

    /// Places a fault at the step's grader, or at its arm if it is an answer.
    pub fn of(step: &StepName, fault: StepFault) -> Self {
        match &step.grader {
            Some(grader) => Self::new("graders", grader, fault),
            None => Self::new("arms", &step.arm, fault),
        }
    }
}
