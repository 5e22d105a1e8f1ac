//! The stages of one call: request, exchange and outcome.

use bytes::Bytes;

use crate::chat::Reply;
use crate::money::{Tokens, Usd};
use crate::stored::{Api, CallFailure, Charge, ResponseMeta, Usage};

/// The exact bytes to send. They never hold a key.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EncodedRequest {
    pub api: Api,
    pub body: Bytes,
    /// The most tokens that it can be billed for.
    pub bound: Tokens,
    /// Set if the server may drop the request's tools: the fewest input tokens that can include them.
    pub least_with_tools: Option<u64>,
}

impl EncodedRequest {
    pub fn new(api: Api, body: Bytes, bound: Tokens) -> Self {
        Self { api, body, bound, least_with_tools: None }
    }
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
