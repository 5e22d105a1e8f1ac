//! A client for the tools of Model Context Protocol servers, over standard streams or streamable HTTP.
//!
//! The `rmcp` crate is not used, since it would turn on more features of `futures`, `tracing` and `reqwest` for the
//! whole program, and tools need only four of the protocol's methods.

mod http;
mod rpc;
mod session;
mod stdio;
mod tool;

pub use self::session::{McpSessions, list_mcp_tools};
pub use self::tool::McpTool;
