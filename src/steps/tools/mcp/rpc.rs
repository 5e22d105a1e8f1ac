//! JSON-RPC messages, and the ways in which an exchange with a server fails.

use std::time::Duration;

use serde_json::{Value, json};

use crate::{secrets, text};

/// The most that a server may send before it answers a request.
pub const MAX_REPLY_BYTES: usize = 8 << 20;
/// In the revision without a handshake, each request names that revision under this key of `_meta`.
pub const VERSION_KEY: &str = "io.modelcontextprotocol/protocolVersion";
const NO_SUCH_METHOD: i32 = -32601;

/// Each message follows the words "the MCP server".
#[derive(Clone, Debug, thiserror::Error)]
pub enum McpError {
    #[error("could not be started: {0}")]
    NotStarted(String),
    #[error("could not be reached: {0}")]
    Unreachable(String),
    #[error("needs a header whose value is missing: {0}")]
    NoSecret(String),
    #[error("answered with HTTP {0}")]
    Status(reqwest::StatusCode),
    #[error("refused the request: {0}")]
    Refused(String),
    #[error("ended before it answered{}", crate::steps::process::quoted_errors(.0))]
    Ended(String),
    #[error("did not answer within its `timeout` of {}", text::duration(*.0))]
    TimedOut(Duration),
    #[error("was stopped for sending too much; a reply may have up to {} MB", MAX_REPLY_BYTES >> 20)]
    Flooded,
    #[error("was restarted, and may have lost what an earlier call of `{0}` did")]
    Restarted(String),
    #[error("was restarted, and gave another result when an earlier call of `{0}` was made again")]
    ReplayDiffers(String),
    #[error("{0}")]
    Unusable(String),
}

impl McpError {
    pub fn remedy(&self) -> &'static str {
        match self {
            Self::NotStarted(_) | Self::Ended(_) => "install the server, or correct `command`",
            Self::Unreachable(_) | Self::Status(_) => "check that it is running, and check `url` and `headers`",
            Self::NoSecret(_) => "set the variable in the environment or in .env",
            Self::TimedOut(_) => "check that it speaks MCP, or raise `timeout`",
            Self::Refused(_) | Self::Flooded => "check that it speaks MCP",
            Self::Restarted(_) => {
                "set the tool's `on_restart` to `replay` if the server keeps its state in memory, or to `continue` if \
                 it keeps none or stores it"
            }
            Self::ReplayDiffers(_) => "set the tool's `on_restart` to `continue` if the server stores its state",
            Self::Unusable(_) => "check the server, and name the tools that you need in `only`",
        }
    }
}

pub enum Incoming {
    Reply {
        id: u64,
        result: Result<Value, McpError>,
    },
    /// The server asked for something, and this is the answer to send.
    Asked(Value),
    /// A notification, or a line of the server's log.
    Other,
}

pub fn read(message: &[u8]) -> Incoming {
    let Ok(Value::Object(mut message)) = serde_json::from_slice(message) else { return Incoming::Other };
    let id = message.remove("id").unwrap_or_default();
    match (message.get("method"), id.as_u64()) {
        (Some(_), _) if id.is_null() => Incoming::Other,
        (Some(method), _) if method == "ping" => Incoming::Asked(json!({"jsonrpc": "2.0", "id": id, "result": {}})),
        (Some(_), _) => {
            let error = json!({"code": NO_SUCH_METHOD, "message": "This client only calls tools"});
            Incoming::Asked(json!({"jsonrpc": "2.0", "id": id, "error": error}))
        }
        (None, Some(id)) => {
            let refusal = |error: Option<&Value>| {
                let said = error.and_then(|error| error["message"].as_str()).unwrap_or("it gave no reason");
                McpError::Refused(shown(said))
            };
            let result = message.remove("result").filter(|result| !result.is_null());
            Incoming::Reply { id, result: result.ok_or_else(|| refusal(message.get("error"))) }
        }
        (None, None) => Incoming::Other,
    }
}

/// A server's words, fit for a message.
pub fn shown(said: &str) -> String {
    text::one_line(&secrets::redact_text(said), 1_000)
}
