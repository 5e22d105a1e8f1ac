mod captures;
mod failures;
mod formats;
mod keys;
mod money;
mod network;
mod relay;
mod replies;
mod requests;

use std::time::Duration;

use serde_json::Value;

use super::*;
use crate::chat::{ChatRequest, FinishReason, Message, Part, Reply, ReplyFormat, Role};
use crate::money::Usd;
use crate::stored::{Api, Model, Price, Provider, Rates, ResponseMeta};

pub fn usd(text: &str) -> Usd {
    text.parse().unwrap()
}

fn rates(input: &str, output: &str) -> Rates {
    Rates { input: usd(input), output: usd(output), cached_input: usd(input), cache_write: usd(input) }
}

/// At 3 and 15 dollars, with a limit of 256 tokens.
pub fn model(provider: Provider) -> Model {
    Model {
        id: "candidate".into(),
        price: Price { rates: rates("3", "15"), ..Price::default() },
        max_tokens: 256,
        concurrency: 8,
        timeout: Duration::from_secs(20),
        ..Model::at(provider, "http://127.0.0.1:1/v1", None)
    }
}

pub fn asking(text: &str) -> ChatRequest {
    ChatRequest::new(vec![Message::new(Role::User, text)])
}

fn exchange(status: u16, headers: &[(&str, &str)], body: impl ToString) -> Exchange {
    let headers = headers.iter().map(|&(name, value)| (name.into(), value.into())).collect();
    Exchange {
        wire: ResponseMeta { status: Some(status), headers, ..ResponseMeta::default() },
        body: body.to_string().into(),
    }
}

fn chat(exchange: &Exchange) -> DecodedResponse {
    decode(&model(Provider::Compatible), Api::Chat, exchange)
}

fn completion(content: &str, usage: Value) -> Value {
    serde_json::json!({"choices": [{"message": {"content": content}, "finish_reason": "stop"}], "usage": usage})
}

fn events(events: &[Value]) -> String {
    events.iter().map(|event| format!("data: {event}\n\n")).collect()
}

pub fn seeded() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(3);
    proptest::test_runner::Config { rng_seed, failure_persistence: None, ..Default::default() }
}
