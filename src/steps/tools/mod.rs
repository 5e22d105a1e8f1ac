//! The tools that a model calls in a conversation. A new source of tools is a file that implements [`ToolSource`],
//! and a line in `toolset::runner`.

mod command;
mod mcp;
mod shell;
mod source;
mod toolset;

pub(super) use self::mcp::McpSessions;
pub use self::mcp::list_mcp_tools;
pub(super) use self::shell::Workspace;
pub use self::source::{ToolJob, ToolOutcome};
pub(super) use self::toolset::{MAX_CALLS_A_REPLY, Prepared, Toolset};
