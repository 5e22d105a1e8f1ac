//! What an exchange means: a reply or a failure, and the bill.

use super::call::{Bill, DecodedResponse, Exchange};
use super::classify::ProviderError;
use super::cost::{priced, reported_dollars, tier_surcharge};
use super::parsed_body::ParsedBody;
use super::sse::{SseReader, after_comments, is_stream, read_json};
use crate::chat::{FinishReason, Message, Part, Reply, Role};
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
    let body = after_comments(body.trim_start_matches('\u{feff}').trim_start());
    let (received, whole) = receive(api, body);
    let said_nothing = received.text.is_empty() && received.reasoning.is_empty();
    let usage = received.counts.usage().filter(|usage| usage.output > 0 || said_nothing);
    let bill = bill(model, wire, &received, usage);
    let result = if wire.status.is_some_and(|status| !(200..300).contains(&status)) {
        ProviderError::read(wire, body).outcome()
    } else if let Some(error) = &received.error {
        ProviderError::read(wire, error).outcome()
    } else if !whole {
        incomplete(wire, body)
    } else if let Some(reason) =
        received.abnormal_stop.as_ref().filter(|_| received.finish != Some(FinishReason::Refused))
    {
        let message = format!("the reply did not end normally: its stop reason is `{}`", text::one_line(reason, 60));
        Err(CallFailure { kind: FailureKind::Rejected, message, wait: None })
    } else if let Some(cut) = usage.and_then(|usage| prompt_was_cut(model, wire, usage.input)) {
        Err(CallFailure { kind: FailureKind::Rejected, message: cut, wait: None })
    } else {
        Ok(reply(received))
    };
    DecodedResponse { result, bill }
}

/// What the body says, and whether that is a whole reply.
fn receive(api: Api, body: &str) -> (ParsedBody, bool) {
    if is_stream(body) {
        let mut stream = SseReader::default();
        stream.read(api, body);
        stream.end(api);
        let mut received = stream.received;
        // Without a finish reason, only a proper close with sensible usage shows that no text was lost.
        received.counts_are_final |= api == Api::Chat && received.closed && received.finish.is_none();
        let finished = received.finish.is_some() || (received.counts_are_final && received.counts.usage().is_some());
        return (received, finished && !stream.damaged);
    }
    let mut received = ParsedBody::default();
    let read = body.starts_with('{') && read_json(api, body, &mut received).is_ok();
    received.counts_are_final = true;
    // When Ollama's runner dies, it answers with the text so far, no finish reason and counts of zero.
    let aborted = received.finish.is_none() && received.counts.input == Some(0.0) && api == Api::Chat;
    let whole = read && received.begun && !aborted;
    (received, whole)
}

fn bill(model: &Model, wire: &ResponseMeta, received: &ParsedBody, usage: Option<Usage>) -> Bill {
    let by_gateway = wire.header(COST_HEADER).and_then(|cost| reported_dollars(cost, 1));
    let reported = received.cost.max(by_gateway).unwrap_or_default();
    let cost = usage.map_or(reported, |usage| priced(model, usage, &received.service).max(reported));
    let repeated = HIDDEN_ATTEMPT_HEADERS.iter().any(|name| wire.header(name).is_some());
    let is_free = |status: u16| {
        matches!(status, 400..=407 | 409..=500 | 503 | 529) && !model.terms().billed_statuses.contains(&status)
    };
    match usage {
        Some(usage) if received.counts_are_final && !repeated => {
            Bill::Known { usage: Usage { tier_surcharge: tier_surcharge(model, &received.service), ..usage }, cost }
        }
        None if cost == Usd::ZERO && wire.status.is_some_and(is_free) => Bill::Released,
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
    let complaint = ProviderError::read(wire, body);
    if complaint.is_error() {
        return complaint.outcome();
    }
    let shown = if body.is_empty() { "an empty body".into() } else { text::one_line(body, 120) };
    Err(transient(format!("HTTP {} held no complete reply: {shown}", wire.status.unwrap_or_default())))
}

/// Ollama cuts one long message to fill the context exactly, and drops the early messages of a long conversation.
fn prompt_was_cut(model: &Model, wire: &ResponseMeta, input: u64) -> Option<String> {
    const MORE_BYTES_PER_TOKEN_THAN_TEXT_HAS: u64 = 8;
    let window = wire.window?;
    let filled = match window.context.or(model.context) {
        Some(context) => input >= context,
        None => input >= 2048 && input.is_power_of_two(),
    };
    let could_overflow = window.conversation_bytes > window.context.or(model.context).unwrap_or(2048);
    let too_few = could_overflow && window.conversation_bytes / input > MORE_BYTES_PER_TOKEN_THAN_TEXT_HAS;
    (filled || too_few).then(|| {
        format!(
            "the server cut the prompt to {} tokens; raise its context (`num_ctx` or OLLAMA_CONTEXT_LENGTH)",
            text::grouped(input)
        )
    })
}

fn reply(received: ParsedBody) -> Reply {
    let ParsedBody { mut text, mut reasoning, finish, served, .. } = received;
    let answer = reasoning::split(&text, |thought| reasoning.push_str(thought));
    if answer.len() < text.len() {
        text = answer.to_owned();
    }
    let reasoning = (!reasoning.is_empty()).then_some(Part::Reasoning(reasoning));
    let message = Message::of(Role::Assistant, reasoning.into_iter().chain([Part::Text(text)]).collect());
    Reply { message, finish: finish.unwrap_or(FinishReason::Stop), served, logprobs: Vec::new() }
}
