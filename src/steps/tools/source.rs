//! The interface of a tool that does I/O. A worker runs it, and the journal records its result.

use std::fmt::Display;
use std::path::Path;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use serde_json::Value;

use super::mcp::McpSessions;
use crate::campaign::Item;
use crate::digest::Digest;
use crate::sandbox::Sandboxes;
use crate::stored::{StepName, ToolStatus};
use crate::{secrets, text};

/// One is made for each entry of the campaign's `tools`, also by `plan` and `verify`. It must therefore start nothing
/// until it is run.
pub trait ToolSource: Send + Sync {
    /// Dropping the future stops the tool.
    fn run<'a>(&'a self, request: &'a ToolRequest, environment: ToolEnvironment<'a>) -> BoxFuture<'a, ToolOutcome>;

    /// Is told of each call whose result a conversation takes, whether it was run just now or is on record.
    fn note_ended(&self, _: &ToolJob, _: &ToolOutcome) {}
}

#[derive(Clone)]
pub struct ToolRequest {
    pub name: String,
    /// An object that fits the tool's schema.
    pub arguments: Value,
    pub item: Item,
}

#[derive(Clone, Copy)]
pub struct ToolEnvironment<'a> {
    /// The campaign's folder.
    pub folder: &'a Path,
    pub sandboxes: &'a Sandboxes,
    pub step: &'a StepName,
    pub sessions: &'a McpSessions,
    /// Whether the run is a rehearsal.
    pub simulated: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ToolOutcome {
    pub status: ToolStatus,
    /// What the model is told, or why the tool failed.
    pub text: String,
}

impl ToolOutcome {
    pub fn ok(text: String) -> Self {
        Self { status: ToolStatus::Ok, text }
    }

    /// Some wire formats cannot mark a result as an error, so the text says so.
    pub fn error(cause: impl Display) -> Self {
        Self { status: ToolStatus::Error, text: format!("Error: {cause}") }
    }

    pub fn failed(cause: impl Display) -> Self {
        Self { status: ToolStatus::Failed, text: cause.to_string() }
    }

    pub fn restarted(cause: impl Display) -> Self {
        Self { status: ToolStatus::Restarted, text: cause.to_string() }
    }

    /// Redacts secrets, and then cuts a result to `max_bytes` with a note that says so.
    pub(super) fn limited(self, max_bytes: usize) -> Self {
        let mut text = secrets::redact_text(&self.text).into_owned();
        if text.len() > max_bytes && !self.status.fails_step() {
            let note = format!("\n[cut: {} bytes in all]", text::grouped(text.len() as u64));
            text.truncate(text.floor_char_boundary(max_bytes.saturating_sub(note.len())));
            text.push_str(&note);
        }
        Self { text, ..self }
    }
}

/// One call of a tool, ready for a worker.
#[derive(Clone)]
pub struct ToolJob {
    /// Which of its reply's calls it is, from 0.
    pub index: u32,
    /// The hash of the tool and its input, by which a recorded result is found again.
    pub key: Digest,
    pub request: ToolRequest,
    pub(super) source: Arc<dyn ToolSource>,
    pub(super) max_bytes: usize,
    pub(super) sessions: McpSessions,
}

impl ToolJob {
    pub async fn run(&self, folder: &Path, sandboxes: &Sandboxes, step: &StepName, simulated: bool) -> ToolOutcome {
        let environment = ToolEnvironment { folder, sandboxes, step, sessions: &self.sessions, simulated };
        self.source.run(&self.request, environment).await.limited(self.max_bytes)
    }

    pub fn note_ended(&self, outcome: &ToolOutcome) {
        self.source.note_ended(self, outcome);
    }
}
