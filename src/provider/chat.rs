//! Reads OpenAI's chat format. A plain reply and a streamed chunk have nearly one shape.

use serde::Deserialize;

use super::cost::reported_dollars;
use super::parsed_body::{Lenient, ParsedBody, TokenCounts, parsed, string};
use crate::chat::FinishReason;
use crate::money::Usd;

#[derive(Deserialize)]
struct Completion<'a> {
    #[serde(borrow)]
    model: Lenient<'a>,
    #[serde(borrow)]
    choices: Option<Vec<Choice<'a>>>,
    #[serde(borrow)]
    usage: Lenient<'a>,
    #[serde(borrow)]
    error: Lenient<'a>,
    /// MiniMax's errors.
    #[serde(borrow)]
    base_resp: Lenient<'a>,
    #[serde(borrow)]
    service_tier: Lenient<'a>,
    /// Groq's streams have their usage and errors in it.
    #[serde(borrow)]
    x_groq: Lenient<'a>,
}

#[derive(Default, Deserialize)]
struct Groq<'a> {
    #[serde(borrow)]
    usage: Lenient<'a>,
    #[serde(borrow)]
    error: Lenient<'a>,
}

#[derive(Deserialize)]
struct Choice<'a> {
    #[serde(borrow)]
    message: Option<Said<'a>>,
    #[serde(borrow)]
    delta: Option<Said<'a>>,
    #[serde(borrow)]
    finish_reason: Lenient<'a>,
    /// OpenRouter's copy of the upstream's reason.
    #[serde(borrow)]
    native_finish_reason: Lenient<'a>,
    /// Moonshot's streams.
    #[serde(borrow)]
    usage: Lenient<'a>,
    #[serde(borrow)]
    error: Lenient<'a>,
}

#[derive(Deserialize)]
struct Said<'a> {
    #[serde(borrow)]
    content: Lenient<'a>,
    #[serde(borrow)]
    reasoning: Lenient<'a>,
    #[serde(borrow)]
    reasoning_content: Lenient<'a>,
    #[serde(borrow)]
    refusal: Lenient<'a>,
}

#[derive(Deserialize)]
struct Tally {
    prompt_tokens: Option<f64>,
    completion_tokens: Option<f64>,
    total_tokens: Option<f64>,
    prompt_tokens_details: Option<Details>,
    completion_tokens_details: Option<Details>,
    prompt_cache_hit_tokens: Option<f64>,
    cached_tokens: Option<f64>,
    cache_creation_input_tokens: Option<f64>,
}

#[derive(Default, Deserialize)]
struct Details {
    cached_tokens: Option<f64>,
    cache_write_tokens: Option<f64>,
    reasoning_tokens: Option<f64>,
}

#[derive(Deserialize)]
struct Charges<'a> {
    #[serde(borrow)]
    cost: Lenient<'a>,
    /// xAI's cost, in tenths of a nano-dollar.
    cost_in_usd_ticks: Option<u64>,
    is_byok: Option<bool>,
    #[serde(borrow)]
    cost_details: Option<Upstream<'a>>,
}

#[derive(Deserialize)]
struct Upstream<'a> {
    #[serde(borrow)]
    upstream_inference_cost: Lenient<'a>,
}

#[derive(Deserialize)]
struct BaseResponse {
    status_code: i64,
}

/// Adds a whole reply, or one chunk of a stream.
pub(super) fn read(json: &str, received: &mut ParsedBody) -> serde_json::Result<()> {
    let completion: Completion = serde_json::from_str(json)?;
    let groq: Groq = parsed(completion.x_groq).unwrap_or_default();
    let mut usage = completion.usage;
    received.note_service(completion.service_tier, None);
    received.note_error(groq.error);
    received.note_model(completion.model);
    received.note_error(completion.error);
    if parsed::<BaseResponse>(completion.base_resp).is_some_and(|base| base.status_code != 0) {
        received.error = Some(json.to_owned());
    }
    if let Some(choice) = completion.choices.iter().flatten().next() {
        received.begun = true;
        usage = usage.or(choice.usage);
        received.note_error(choice.error);
        received.note_finish(choice.finish_reason);
        received.note_native_finish(choice.native_finish_reason);
        // Some servers send both: an empty delta in a plain reply, and the whole message so far in a stream.
        let (delta, message) = (choice.delta.as_ref(), choice.message.as_ref());
        if let Some(said) = if received.streamed { delta.or(message) } else { message.or(delta) } {
            received.add_content(said.content);
            let reasoning = string(said.reasoning_content).or_else(|| string(said.reasoning));
            received.reasoning.push_str(&reasoning.unwrap_or_default());
            if let Some(refusal) = string(said.refusal).filter(|words| !words.is_empty()) {
                received.text.push_str(&refusal);
                received.finish = Some(FinishReason::Refused);
            }
        }
    }
    // In a plain reply, Groq's own `usage` has only cache details.
    usage = usage.or(groq.usage);
    if usage.is_some() {
        received.counts = parsed(usage).map(counts).unwrap_or_default();
        received.counts_are_final = received.finish.is_some();
        received.cost = reported_cost(usage).or(received.cost);
    }
    Ok(())
}

fn counts(tally: Tally) -> TokenCounts {
    let input = tally.prompt_tokens_details.unwrap_or_default();
    TokenCounts {
        input: tally.prompt_tokens,
        output: tally.completion_tokens,
        total: tally.total_tokens,
        cached: input.cached_tokens.or(tally.prompt_cache_hit_tokens).or(tally.cached_tokens),
        cache_write: input.cache_write_tokens.or(tally.cache_creation_input_tokens),
        reasoning: tally.completion_tokens_details.and_then(|details| details.reasoning_tokens),
        cache_is_apart: false,
    }
}

/// With the user's own upstream key, a router's `cost` is only its fee, and the upstream bills the rest.
pub(super) fn reported_cost(usage: Lenient) -> Option<Usd> {
    let charges: Charges = parsed(usage.filter(|usage| usage.get().contains("cost")))?;
    let dollars = |field: Lenient| reported_dollars(field?.get(), 1);
    let upstream = charges.cost_details.filter(|_| charges.is_byok == Some(true));
    let ticks = charges.cost_in_usd_ticks.map(|ticks| Usd::from_nanos(ticks.div_ceil(10)));
    [dollars(charges.cost).max(ticks), upstream.and_then(|details| dollars(details.upstream_inference_cost))]
        .into_iter()
        .flatten()
        .reduce(|fee, upstream| fee + upstream)
}
