//! Reads Anthropic's Messages format.

use serde::Deserialize;

use super::chat::reported_cost;
use super::parsed_body::{ContentBlock, Lenient, ParsedBody, TokenCounts, parsed, string};

/// A whole message, or any event of a stream.
#[derive(Deserialize)]
struct Event<'a> {
    #[serde(borrow, rename = "type")]
    kind: Lenient<'a>,
    #[serde(borrow)]
    model: Lenient<'a>,
    #[serde(borrow)]
    content: Lenient<'a>,
    #[serde(borrow)]
    stop_reason: Lenient<'a>,
    #[serde(borrow)]
    usage: Lenient<'a>,
    #[serde(borrow)]
    error: Lenient<'a>,
    #[serde(borrow)]
    message: Lenient<'a>,
    #[serde(borrow)]
    content_block: Lenient<'a>,
    #[serde(borrow)]
    delta: Lenient<'a>,
}

#[derive(Deserialize)]
struct Tally<'a> {
    input_tokens: Option<f64>,
    output_tokens: Option<f64>,
    cache_read_input_tokens: Option<f64>,
    cache_creation_input_tokens: Option<f64>,
    output_tokens_details: Option<Details>,
    #[serde(borrow)]
    cache_creation: Lenient<'a>,
    #[serde(borrow)]
    speed: Lenient<'a>,
    #[serde(borrow)]
    inference_geo: Lenient<'a>,
}

#[derive(Deserialize)]
struct CacheWrites {
    ephemeral_1h_input_tokens: u64,
}

#[derive(Deserialize)]
struct Details {
    thinking_tokens: Option<f64>,
}

/// Adds a whole message, or one event of a stream.
pub(super) fn read(json: &str, received: &mut ParsedBody) -> serde_json::Result<()> {
    let event: Event = serde_json::from_str(json)?;
    received.note_error(event.error);
    match string(event.kind).as_deref() {
        Some("message_start") => parsed(event.message).iter().for_each(|opening| add_message(opening, received)),
        Some("content_block_start" | "content_block_delta") => {
            parsed::<ContentBlock>(event.content_block.or(event.delta))
                .iter()
                .for_each(|block| received.add_block(block));
        }
        Some("message_delta") => {
            received.note_finish(parsed::<Event>(event.delta).and_then(|delta| delta.stop_reason));
            add_usage(event.usage, received);
        }
        Some("message_stop") => received.closed = true,
        Some("message") | None => add_message(&event, received),
        Some(_) => {}
    }
    Ok(())
}

fn add_message(message: &Event, received: &mut ParsedBody) {
    received.begun |= message.content.or(message.stop_reason).is_some();
    received.note_model(message.model);
    received.add_content(message.content);
    received.note_finish(message.stop_reason);
    add_usage(message.usage, received);
}

/// Counts in a stream are cumulative. Some servers open with a guess at the input, and some close without it.
fn add_usage(usage: Lenient, received: &mut ParsedBody) {
    let Some(tally) = parsed::<Tally>(usage) else { return };
    // This format's `service_tier` names capacity that was paid for in advance. `speed` is what changes the price.
    received.note_service(tally.speed, tally.inference_geo);
    if let Some(writes) = parsed::<CacheWrites>(tally.cache_creation) {
        received.service.hour_cache_write = received.service.hour_cache_write.max(writes.ephemeral_1h_input_tokens);
    }
    let input = [tally.input_tokens, tally.cache_read_input_tokens, tally.cache_creation_input_tokens];
    let [input, cached, cache_write] =
        if input.iter().flatten().any(|count| *count != 0.0) { input } else { [None; 3] };
    let earlier = received.counts;
    received.counts = TokenCounts {
        input: input.or(earlier.input),
        cached: cached.or(earlier.cached),
        cache_write: cache_write.or(earlier.cache_write),
        output: tally.output_tokens,
        reasoning: tally.output_tokens_details.and_then(|details| details.thinking_tokens),
        total: None,
        cache_is_apart: true,
    };
    received.counts_are_final = received.finish.is_some();
    received.cost = reported_cost(usage).or(received.cost);
}
