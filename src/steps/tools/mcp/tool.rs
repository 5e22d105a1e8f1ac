//! The tools of one server. Each conversation has its own session, so that no unit sees another's state, and a server
//! that hangs or dies loses only that conversation.

use futures_util::future::BoxFuture;
use serde_json::Value;

use super::rpc::McpError;
use super::session::Session;
use super::sessions::EarlierCall;
use crate::chat::ToolDeclaration;
use crate::digest::Digest;
use crate::steps::tools::source::{ToolEnvironment, ToolJob, ToolOutcome, ToolRequest, ToolSource};
use crate::stored::{McpServer, OnRestart};

pub struct McpTool {
    server: McpServer,
    /// Entries of `tools` that are written alike share a session.
    id: Digest,
    registered: Vec<ToolDeclaration>,
}

impl McpTool {
    pub fn new(server: &McpServer, registered: &[ToolDeclaration]) -> Self {
        Self { server: server.clone(), id: Digest::of_json(server), registered: registered.to_vec() }
    }

    async fn call(&self, request: &ToolRequest, environment: ToolEnvironment<'_>) -> Result<ToolOutcome, McpError> {
        // The simulator makes up its arguments, and even a local server may change files or reach a real service.
        if environment.simulated {
            return Ok(ToolOutcome::ok("A rehearsal calls no tool of an MCP server.".into()));
        }
        let slot = environment.sessions.slot(self.id);
        let opening = || self.open(environment, slot.take_earlier_calls());
        call_in(slot.session.get_or_init(opening).await.as_ref().map_err(McpError::clone)?, request).await
    }

    async fn open(&self, environment: ToolEnvironment<'_>, earlier: Vec<EarlierCall>) -> Result<Session, McpError> {
        let session = Session::open(&self.server, environment.folder).await?;
        if !session.declarations().eq(&self.registered) {
            return Err(McpError::Unusable("now lists other tools than those that the run registered".into()));
        }
        for call in earlier.iter().filter(|call| session.may_remember(&call.request.name)) {
            self.make_up_for(&session, call).await?;
        }
        Ok(session)
    }

    /// A model that goes on with a server that has forgotten its calls would be graded for the server's fault.
    async fn make_up_for(&self, session: &Session, call: &EarlierCall) -> Result<(), McpError> {
        let name = &call.request.name;
        match self.server.on_restart.unwrap_or_default() {
            OnRestart::Continue => Ok(()),
            OnRestart::Replay if call_in(session, &call.request).await?.limited(call.max_bytes) == call.outcome => {
                Ok(())
            }
            OnRestart::Replay => Err(McpError::ReplayDiffers(name.clone())),
            OnRestart::Halt => Err(McpError::Restarted(name.clone())),
        }
    }
}

async fn call_in(session: &Session, request: &ToolRequest) -> Result<ToolOutcome, McpError> {
    match session.call(&request.name, &request.arguments).await {
        Ok(result) if result["resultType"] == "input_required" => {
            Err(McpError::Unusable("asked for input, which holdpoint cannot give".into()))
        }
        Ok(result) if result["isError"] == true => Ok(ToolOutcome::error(text_of(&result))),
        Ok(result) => Ok(ToolOutcome::ok(text_of(&result))),
        Err(McpError::Refused(cause)) => Ok(ToolOutcome::error(cause)),
        Err(error) => Err(error),
    }
}

impl ToolSource for McpTool {
    fn run<'a>(&'a self, request: &'a ToolRequest, environment: ToolEnvironment<'a>) -> BoxFuture<'a, ToolOutcome> {
        Box::pin(async move {
            let failed = |error| match error {
                McpError::Restarted(_) | McpError::ReplayDiffers(_) => {
                    ToolOutcome::restarted(format_args!("the MCP server {error}; {}", error.remedy()))
                }
                _ => ToolOutcome::failed(format_args!("the MCP server {error}")),
            };
            self.call(request, environment).await.unwrap_or_else(failed)
        })
    }

    fn note_ended(&self, job: &ToolJob, outcome: &ToolOutcome) {
        let slot = job.sessions.slot(self.id);
        if !slot.session.initialized() {
            let (request, outcome) = (job.request.clone(), outcome.clone());
            slot.add_earlier_call(EarlierCall { request, outcome, max_bytes: job.max_bytes });
        }
    }
}

/// A result is always text, so an image or another binary part is only named.
fn text_of(result: &Value) -> String {
    let part = |part: &Value| match (part["text"].as_str().or(part["resource"]["text"].as_str()), part["uri"].as_str())
    {
        (Some(text), _) | (None, Some(text)) => text.to_owned(),
        (None, None) => format!("[{} left out]", part["type"].as_str().unwrap_or("content")),
    };
    let parts: Vec<_> = result["content"].as_array().into_iter().flatten().map(part).collect();
    match &result["structuredContent"] {
        structured if parts.is_empty() && !structured.is_null() => structured.to_string(),
        _ => parts.join("\n"),
    }
}
