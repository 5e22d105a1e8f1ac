//! What an exchange means: a reply or a failure, and the bill.

use std::sync::Arc;

use super::call::{Bill, DecodedResponse, Exchange};
use super::classify::ProviderError;
use super::cost::{priced, tier_surcharge};
use super::dollars::reported_dollars;
use super::wire::parsed_body::ParsedBody;
use super::wire::quirks;
use super::wire::sse::{BodyReader, after_comments, is_stream};
use crate::chat::{FinishReason, Message, NativeTurn, Part, Reply, Role};
use crate::money::Usd;
use crate::stored::{Api, CallFailure, ConnectionError, FailureKind, Model, ResponseEnd, ResponseMeta, Usage};
use crate::text::utf8;
use crate::{reasoning, text};

pub(super) const COST_HEADER: &str = "x-litellm-response-cost";
/// Calls that a gateway made behind this one, although it was asked not to.
pub(super) const HIDDEN_ATTEMPT_HEADERS: [&str; 2] = ["x-litellm-attempted-retries", "x-litellm-attempted-fallbacks"];

pub fn decode(model: &Model, api: Api, exchange: &Exchange) -> DecodedResponse {
    let wire = &exchange.wire;
    if matches!(wire.ending, ResponseEnd::NotConnected | ResponseEnd::Unsent) {
        return DecodedResponse { result: Err(broken_off(wire)), bill: Bill::Released };
    }
    let body = utf8(&exchange.body);
    if api == Api::Service {
        return from_service(model, wire, body.trim_start_matches('\u{feff}'));
    }
    let body = after_comments(body.trim_start_matches('\u{feff}').trim_start());
    let (parsed, whole) = BodyReader::new(api.reply_reader()).read_all(model, body);
    let is_empty = parsed.text.is_empty() && parsed.reasoning.is_empty() && parsed.tool_calls.is_empty();
    let usage = parsed.counts.usage().filter(|usage| usage.output > 0 || is_empty);
    let bill = bill(model, wire, &parsed, usage);
    let result = if wire.status.is_some_and(|status| !(200..300).contains(&status)) {
        ProviderError::read(wire, body).outcome()
    } else if let Some(error) = &parsed.error {
        ProviderError::read(wire, error).outcome()
    } else if !whole {
        incomplete(wire, body)
    } else if let Some(reason) = parsed.abnormal_stop.as_ref().filter(|_| parsed.finish != Some(FinishReason::Refused))
    {
        let message = format!("the reply did not end normally: its stop reason is `{}`", text::one_line(reason, 60));
        Err(CallFailure { kind: FailureKind::Rejected, message, wait: None })
    } else if let Some(dropped) = usage.and_then(|usage| quirks::dropped_input(model, wire, &parsed, usage.input)) {
        Err(CallFailure { kind: FailureKind::Rejected, message: dropped.to_string(), wait: None })
    } else {
        Ok(reply(parsed, usage.map_or(model.output_tokens(), |usage| usage.output)))
    };
    DecodedResponse { result, bill }
}

/// The reply's text is the whole body. The step finds the answer in it, so another `answer` path needs no new call.
fn from_service(model: &Model, wire: &ResponseMeta, body: &str) -> DecodedResponse {
    let unanswered = if is_free(model, wire) { Bill::Released } else { Bill::Unknown { at_least: Usd::ZERO } };
    if wire.status.is_some_and(|status| !(200..300).contains(&status)) {
        DecodedResponse { result: ProviderError::read(wire, body).outcome(), bill: unanswered }
    } else if wire.ending != ResponseEnd::Complete {
        DecodedResponse { result: Err(broken_off(wire)), bill: unanswered }
    } else {
        DecodedResponse {
            result: Ok(Reply { message: Message::new(Role::Assistant, body), ..Reply::default() }),
            bill: Bill::Known { usage: Usage::default(), cost: model.price.request.unwrap_or_default() },
        }
    }
}

fn is_free(model: &Model, wire: &ResponseMeta) -> bool {
    wire.status.is_some_and(|status| {
        matches!(status, 400..=407 | 409..=500 | 503 | 529) && !model.terms().billed_statuses.contains(&status)
    })
}

fn bill(model: &Model, wire: &ResponseMeta, parsed: &ParsedBody, usage: Option<Usage>) -> Bill {
    let by_gateway = wire.header(COST_HEADER).and_then(|cost| reported_dollars(cost, 1));
    let reported = parsed.cost.max(by_gateway).unwrap_or_default();
    let cost = usage.map_or(reported, |usage| priced(model, usage, &parsed.service, parsed.counts.audio).max(reported));
    let repeated = HIDDEN_ATTEMPT_HEADERS.iter().any(|name| wire.header(name).is_some());
    match usage {
        Some(usage) if parsed.counts_are_final && !repeated => {
            Bill::Known { usage: Usage { tier_surcharge: tier_surcharge(model, &parsed.service), ..usage }, cost }
        }
        None if cost == Usd::ZERO && is_free(model, wire) => Bill::Released,
        _ => Bill::Unknown { at_least: cost },
    }
}

fn transient(message: String) -> CallFailure {
    CallFailure { kind: FailureKind::Transient, message, wait: None }
}

/// The failure of an exchange that did not reach its end.
pub(super) fn broken_off(wire: &ResponseMeta) -> CallFailure {
    let after = text::duration(std::time::Duration::from_millis(wire.latency_ms.into()));
    let what = match wire.ending {
        ResponseEnd::NotConnected if wire.obstacle == Some(ConnectionError::KeyCommand) => {
            return CallFailure {
                kind: FailureKind::Blocked,
                message: wire.error.clone().unwrap_or_default(),
                wait: None,
            };
        }
        ResponseEnd::NotConnected => "could not connect".to_owned(),
        ResponseEnd::Cut | ResponseEnd::Complete => format!("the reply broke off after {after}"),
        ResponseEnd::TimedOut => format!("no complete reply after {after}, when the `timeout` ran out"),
        ResponseEnd::TooLarge => "the reply passed the size limit".to_owned(),
        ResponseEnd::Abandoned => "abandoned before its reply came".to_owned(),
        ResponseEnd::Unsent => "stopped before it was sent".to_owned(),
    };
    let mut failure = transient(match &wire.error {
        Some(words) => format!("{what}: {}", text::one_line(words, 200)),
        None => what,
    });
    if wire.ending == ResponseEnd::TooLarge {
        failure.kind = FailureKind::Rejected;
    }
    failure
}

fn incomplete(wire: &ResponseMeta, body: &str) -> Result<Reply, CallFailure> {
    if wire.ending != ResponseEnd::Complete || is_stream(body) {
        return Err(broken_off(wire));
    }
    let error = ProviderError::read(wire, body);
    if error.is_error() {
        return error.outcome();
    }
    let shown = if body.is_empty() { "an empty body".into() } else { text::one_line(body, 120) };
    Err(transient(format!("HTTP {} held no complete reply: {shown}", wire.status.unwrap_or_default())))
}

fn reply(parsed: ParsedBody, output_tokens: u64) -> Reply {
    let ParsedBody { mut text, mut reasoning, tool_calls, native, logprobs, finish, served, .. } = parsed;
    let answer = reasoning::split(&text, |thought| reasoning.push_str(thought));
    if answer.len() < text.len() {
        text = answer.to_owned();
    }
    let reasoning = (!reasoning.is_empty()).then_some(Part::Reasoning(reasoning));
    let text = (!text.is_empty() || tool_calls.is_empty()).then_some(Part::Text(text));
    let parts = reasoning.into_iter().chain(text).chain(tool_calls.into_iter().map(Part::ToolCall)).collect();
    let native = native.map(|(format, items)| Arc::new(NativeTurn { format, items, output_tokens }));
    let message = Message { role: Role::Assistant, parts, native };
    Reply { message, finish: finish.unwrap_or_default(), served, logprobs }
}
