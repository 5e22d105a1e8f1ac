//! Makes another program's request into one that a hold can bound, and gives the reply the form that it asked for.

use bytes::Bytes;
use serde_json::{Map, Value};

use super::bound::{HIDDEN_INSTRUCTIONS, HIDDEN_TOOL_INSTRUCTIONS, PROMPTING_PARAMS, bound};
use super::call::EncodedRequest;
use super::encode::{encode_embeddings, encode_fields};
use super::wire::embeddings::in_base64;
use super::wire::format::WireFormat;
use super::wire::survey::{RelayError, Survey, json_bytes};
use crate::campaign::preset::voids_hold;
use crate::stored::{Api, Model};

/// Passed on. Their cost is within their own bytes and the output limit.
#[rustfmt::skip]
const PASSED: &[&str] = &[
    "tools", "tool_choice", "parallel_tool_calls", "functions", "function_call",
    "response_format", "output_config", "temperature", "top_p", "top_k", "min_p", "seed", "stop", "stop_sequences",
    "frequency_penalty", "presence_penalty", "repetition_penalty", "logit_bias", "logprobs", "top_logprobs",
    "reasoning", "reasoning_effort", "thinking", "verbosity", "metadata", "store", "user", "safety_identifier",
    "prompt_cache_key", "cache_control", "n", "modalities",
];
/// Dropped, because the campaign decides them.
#[rustfmt::skip]
const REPLACED: &[&str] = &[
    "model", "max_tokens", "max_completion_tokens", "max_output_tokens", "stream", "stream_options", "service_tier",
    "encoding_format",
];

/// A request that is fit to send, with what is needed to answer its sender.
pub struct RelayedRequest {
    pub request: EncodedRequest,
    pub form: ReplyForm,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReplyForm {
    Json,
    Base64Vectors,
    Stream,
    /// The usage is always asked for, but its chunk has no choices, which breaks a client that did not ask.
    StreamWithoutUsage,
}

/// `image_tokens` is what to hold for each image.
pub fn relay(
    model: &Model,
    api: Api,
    mut fields: Map<String, Value>,
    image_tokens: Option<u64>,
) -> Result<RelayedRequest, RelayError> {
    let own = model.format().facts();
    if api != own.api && !own.sibling_apis.contains(&api) {
        return Err(RelayError::OtherFormat { name: own.name, path: own.path });
    }
    let is_set = |value: Option<&Value>| value == Some(&Value::Bool(true));
    let wants_usage = is_set(fields.get("stream_options").and_then(|options| options.get("include_usage")));
    let form = match (api.format(), is_set(fields.get("stream"))) {
        (None, _) if fields.get("encoding_format").is_some_and(|format| format == "base64") => ReplyForm::Base64Vectors,
        (None, _) | (_, false) => ReplyForm::Json,
        (Some(format), true) if format.facts().asks_for_stream_usage && !wants_usage => ReplyForm::StreamWithoutUsage,
        (Some(_), true) => ReplyForm::Stream,
    };
    fields.retain(|name, value| {
        !value.is_null() && !REPLACED.contains(&name.as_str()) && !model.params.contains_key(name)
    });
    // A recorded reply is found again by the request's bytes, which must not depend on a program's hash order.
    fields.sort_keys();
    let request = match api.format() {
        None => embeddings(model, fields)?,
        Some(format) => {
            conversation(format, &Model { stream: form != ReplyForm::Json, ..model.clone() }, fields, image_tokens)?
        }
    };
    Ok(RelayedRequest { request, form })
}

fn embeddings(model: &Model, mut fields: Map<String, Value>) -> Result<EncodedRequest, RelayError> {
    let input = fields.shift_remove("input").unwrap_or_default();
    let texts = input.as_array().map_or(std::slice::from_ref(&input), Vec::as_slice);
    let texts: Vec<&str> = texts.iter().map(Value::as_str).collect::<Option<_>>().ok_or(RelayError::InputNotText)?;
    if let Some(name) = fields.keys().find(|name| !matches!(name.as_str(), "dimensions" | "user")) {
        return Err(RelayError::UnknownField(name.clone()));
    }
    let mut model = model.clone();
    model.params.append(&mut fields);
    Ok(encode_embeddings(&model, &texts))
}

fn conversation(
    format: &dyn WireFormat,
    model: &Model,
    mut fields: Map<String, Value>,
    image_tokens: Option<u64>,
) -> Result<EncodedRequest, RelayError> {
    let facts = format.facts();
    for (name, value) in fields.iter().filter(|(name, _)| *name != facts.turns_field && *name != facts.system_field) {
        if let Some(why) = voids_hold(model.provider, name, value) {
            return Err(RelayError::VoidsHold { field: name.clone(), why });
        }
        if !PASSED.iter().chain(facts.metered_fields).any(|passed| passed == name) {
            return Err(RelayError::UnknownField(name.clone()));
        }
    }
    let rates = &model.price.rates;
    let survey = Survey::of(facts, &mut fields, rates.cache_write > rates.input)?;
    let images = match (survey.images, image_tokens) {
        (0, _) => 0,
        (count, each) => each.ok_or(RelayError::UnboundedImage)?.saturating_mul(count),
    };
    let prompting = PROMPTING_PARAMS.into_iter().filter(|name| fields.contains_key(*name));
    let hidden = prompting.map(|name| if name == "tools" { HIDDEN_TOOL_INSTRUCTIONS } else { HIDDEN_INSTRUCTIONS });
    let text_bytes = fields.values().map(json_bytes).chain(hidden).sum::<u64>() - survey.image_bytes;
    Ok(encode_fields(format, model, &fields, bound(model, text_bytes.saturating_add(images), survey.messages)))
}

impl ReplyForm {
    /// The media type and body to hand on for a provider's successful reply.
    pub fn shape(self, body: Bytes) -> (&'static str, Bytes) {
        const JSON: &str = "application/json";
        const EVENTS: &str = "text/event-stream";
        match self {
            Self::Json => (JSON, body),
            Self::Base64Vectors => (JSON, in_base64(&body).map_or(body, Bytes::from)),
            Self::Stream => (EVENTS, body),
            Self::StreamWithoutUsage => {
                let lines = body.split_inclusive(|&byte| byte == b'\n').filter(|line| !is_usage_chunk(line));
                (EVENTS, lines.flatten().copied().collect())
            }
        }
    }
}

fn is_usage_chunk(line: &[u8]) -> bool {
    let chunk = line.strip_prefix(b"data:").and_then(|data| serde_json::from_slice::<Value>(data).ok());
    chunk.is_some_and(|chunk| chunk["usage"].is_object() && chunk["choices"].get(0).is_none())
}
