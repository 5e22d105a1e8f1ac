//! What is recorded of one run of a tool.

use serde::{Deserialize, Serialize};

use super::AttemptId;
use crate::digest::Digest;

/// A result belongs to the reply that asked for it, so it goes with that reply if another step takes it over.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ToolCallId {
    pub attempt: AttemptId,
    /// Which of the reply's calls it is, from 0.
    pub index: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ToolRun {
    pub call: ToolCallId,
    pub name: String,
    /// The hash of the tool and its input.
    pub key: Digest,
    pub status: ToolStatus,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ToolStatus {
    Ok,
    /// The model is told of the error, and may try again.
    Error,
    /// The tool broke, which is not the model's fault. The step fails.
    Failed,
    /// Its server may have lost the conversation's state, so it was not called. The step fails.
    Restarted,
}

impl ToolStatus {
    pub fn fails_step(self) -> bool {
        matches!(self, Self::Failed | Self::Restarted)
    }
}
