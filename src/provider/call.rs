//! The stages of one call: prompt, request, exchange and outcome.

use bytes::Bytes;

use crate::chat::Reply;
use crate::money::{Tokens, Usd};
use crate::stored::{Api, CallFailure, Charge, ChatApi, Model, ResponseMeta, Usage};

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
#[derive(Clone, Debug, PartialEq)]
pub struct DecodedResponse {
    pub result: Result<Reply, CallFailure>,
    pub bill: Bill,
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
