//! The stages of one call: prompt, request, exchange and outcome.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::connection::Obstacle;
pub use crate::campaign::{Message, Role};
use crate::campaign::{Model, WireFormat};
use crate::money::{Tokens, Usd};

#[derive(Clone, Debug, Default, PartialEq)]
pub enum ReplyFormat {
    #[default]
    Text,
    JsonObject,
    JsonSchema(Arc<serde_json::Value>),
}

/// What to ask, in no wire format yet.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Prompt {
    pub messages: Vec<Message>,
    pub format: ReplyFormat,
}

/// Which endpoint a request goes to, and so how its reply is read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Api {
    #[default]
    Chat,
    Messages,
    Embeddings,
}

impl Api {
    /// The endpoint at which a model holds a conversation.
    pub fn of(model: &Model) -> Self {
        match model.terms().api {
            WireFormat::Chat => Self::Chat,
            WireFormat::Messages => Self::Messages,
        }
    }
}

/// The exact bytes to send. They never hold a key.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Request {
    pub api: Api,
    pub body: Bytes,
    /// The most tokens that it can be billed for.
    pub bound: Tokens,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    #[default]
    Complete,
    /// The request cannot have reached the provider.
    NotConnected,
    Cut,
    TimedOut,
    TooLarge,
    /// Given up by the operator, or lost in a crash.
    Abandoned,
    /// Held, but a stop came before it was sent.
    Unsent,
}

/// What came back, apart from the body. Keys are scrubbed from it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Wire {
    pub ending: Ending,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<u16>,
    /// Only those that bear on cost, waiting or reading the body. Names are in lower case.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub headers: Vec<(String, String)>,
    pub latency_ms: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first_token_ms: Option<u32>,
    /// The transport's own words, when it failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// Why the request could not reach its server.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub obstacle: Option<Obstacle>,
    /// Set for a server that cuts an overlong prompt without an error.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub window: Option<Window>,
}

impl Wire {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(kept, _)| kept == name).map(|(_, value)| value.as_str())
    }
}

/// What is needed to tell from a reply's usage that its prompt was cut.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Window {
    /// The context, in tokens, with which the server says that it has loaded the model.
    pub context: Option<u64>,
    /// The length of the messages, if there are earlier turns among them that the server could drop. Otherwise 0.
    pub conversation_bytes: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Exchange {
    pub wire: Wire,
    pub body: Bytes,
}

/// What an exchange means.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Outcome {
    pub result: Result<Reply, Failure>,
    pub bill: Bill,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Reply {
    /// Without reasoning or `<think>` blocks.
    pub text: String,
    pub reasoning: String,
    pub finish: Finish,
    /// The model's name as the reply gives it.
    pub served: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Finish {
    #[default]
    Stop,
    /// The output limit was reached.
    Length,
    /// The model or a filter declined, under whatever HTTP status.
    Refused,
    ToolCall,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Failure {
    pub kind: FailureKind,
    /// One short line, with the provider's own words.
    pub message: String,
    /// How long the provider asks to be left alone.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub wait: Option<Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum FailureKind {
    /// A bad key, no money, a spent daily quota or a very long wait. Only a person can mend it.
    Blocked,
    RateLimited,
    Transient,
    /// This request will never succeed.
    Rejected,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bill {
    /// The provider cannot have billed.
    Released,
    Known {
        usage: Usage,
        cost: Usd,
    },
    /// The whole hold stays spent, or the cost that the provider reported if that is more.
    Unknown {
        at_least: Usd,
    },
}

/// `input` includes both kinds of cache token, and `output` includes reasoning.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    pub input: u64,
    pub output: u64,
    #[serde(skip_serializing_if = "is_zero")]
    pub cached: u64,
    #[serde(skip_serializing_if = "is_zero")]
    pub cache_write: u64,
    #[serde(skip_serializing_if = "is_zero")]
    pub reasoning: u64,
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}
