//! The stages of one call: prompt, request, exchange and outcome.

use std::sync::Arc;

use bytes::Bytes;

use crate::chat::Message;
use crate::money::{Tokens, Usd};
use crate::stored::{Api, CallFailure, Charge, ChatApi, Model, ResponseMeta, Usage};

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

impl Api {
    /// The endpoint at which a model holds a conversation.
    pub fn of(model: &Model) -> Self {
        match model.terms().api {
            ChatApi::Chat => Self::Chat,
            ChatApi::Messages => Self::Messages,
        }
    }
}

/// The exact bytes to send. They never hold a key.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EncodedRequest {
    pub api: Api,
    pub body: Bytes,
    /// The most tokens that it can be billed for.
    pub bound: Tokens,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Exchange {
    pub wire: ResponseMeta,
    pub body: Bytes,
}

/// What an exchange means.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DecodedResponse {
    pub result: Result<Reply, CallFailure>,
    pub bill: Bill,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Reply {
    /// Without reasoning or `<think>` blocks.
    pub text: String,
    pub reasoning: String,
    pub finish: FinishReason,
    /// The model's name as the reply gives it.
    pub served: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum FinishReason {
    #[default]
    Stop,
    /// The output limit was reached.
    Length,
    /// The model or a filter declined, under whatever HTTP status.
    Refused,
    ToolCall,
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

impl Bill {
    /// How it is charged against its hold, with the amount and any usage.
    pub fn charge(self, hold: Usd) -> (Charge, Usd, Option<Usage>) {
        match self {
            Self::Released => (Charge::Released, Usd::ZERO, None),
            Self::Known { usage, cost } => (Charge::Known, cost, Some(usage)),
            Self::Unknown { at_least } => (Charge::Uncertain, hold.max(at_least), None),
        }
    }
}
