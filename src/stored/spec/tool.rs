//! The tools that an arm's model may call, and the user that it may talk to.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Headers, Program};
use crate::chat::ToolDeclaration;
use crate::stored::{ModelName, SandboxName, ToolName};

/// One entry of the campaign's `tools`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tool {
    /// What the model is offered. An MCP server's are added when the campaign is prepared.
    pub declarations: Vec<ToolDeclaration>,
    pub kind: ToolKind,
    /// A longer result is cut.
    pub max_bytes: usize,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ToolKind {
    Command(Program),
    Template(String),
    Shell(SandboxName),
    Mcp(McpServer),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct McpServer {
    pub address: McpAddress,
    /// The server's names of the tools to offer. If it is empty, all are offered.
    pub only: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub on_restart: Option<OnRestart>,
}

/// What a resumed conversation does if calls that may have changed its server were made in an earlier session.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OnRestart {
    #[default]
    Halt,
    /// Makes those calls again, and goes on if their results are the recorded ones.
    Replay,
    Continue,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum McpAddress {
    Command(Program),
    Url { url: String, headers: Headers, timeout: Duration },
}

impl McpServer {
    /// The variables whose values are sent to it as secrets.
    pub fn secret_variables(&self) -> impl Iterator<Item = &str> {
        let headers = if let McpAddress::Url { headers, .. } = &self.address { Some(headers) } else { None };
        headers.into_iter().flat_map(|headers| headers.values().filter_map(|header| header.variable()))
    }
}

impl Tool {
    pub fn sandbox(&self) -> Option<&SandboxName> {
        if let ToolKind::Shell(sandbox) = &self.kind { Some(sandbox) } else { None }
    }

    pub fn program(&self) -> Option<&Program> {
        match &self.kind {
            ToolKind::Command(program) | ToolKind::Mcp(McpServer { address: McpAddress::Command(program), .. }) => {
                Some(program)
            }
            ToolKind::Template(_) | ToolKind::Shell(_) | ToolKind::Mcp(_) => None,
        }
    }

    pub fn mcp(&self) -> Option<&McpServer> {
        if let ToolKind::Mcp(server) = &self.kind { Some(server) } else { None }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum ArmTools {
    Named(Vec<ToolName>),
    /// Each item declares its own. They are never run, so the first reply is the answer.
    Declared {
        column: String,
    },
}

/// A model that plays the user.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SimulatedUser {
    pub model: ModelName,
    /// A template, as is `prompt`.
    pub system: String,
    /// The first message that this model is sent.
    pub prompt: String,
    /// A message that holds this text ends the conversation.
    pub until: Option<String>,
    /// The most messages that it sends.
    pub turns: u32,
}
