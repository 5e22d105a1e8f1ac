//! A client for the tools of Model Context Protocol servers, over standard streams or streamable HTTP.
//!
//! The `rmcp` crate is not used, since it would turn on more features of `futures`, `tracing` and `reqwest` for the
//! whole program, and tools need only four of the protocol's methods.

mod http;
mod rpc;
mod session;
mod sessions;
mod stdio;
mod tool;

pub use self::session::list_mcp_tools;
pub use self::sessions::McpSessions;
pub use self::tool::McpTool;
