//! Another program's request, made into one that a hold can bound; and the reply, in the form that it asked for.

use base64::Engine;
use bytes::Bytes;
use serde_json::{Map, Value};

use super::call::EncodedRequest;
use super::cost::{HIDDEN_INSTRUCTIONS, PROMPTING_PARAMS, bound};
use super::encode::{encode_embeddings, encode_fields};
use crate::campaign::preset::voids_hold;
use crate::stored::{Api, Model};
use crate::text;

/// Passed on. Their cost is within their own bytes and the output limit.
#[rustfmt::skip]
const PASSED: &[&str] = &[
    "messages", "system", "tools", "tool_choice", "parallel_tool_calls", "functions", "function_call",
    "response_format", "output_config", "temperature", "top_p", "top_k", "min_p", "seed", "stop", "stop_sequences",
    "frequency_penalty", "presence_penalty", "repetition_penalty", "logit_bias", "logprobs", "top_logprobs",
    "reasoning", "reasoning_effort", "thinking", "verbosity", "metadata", "store", "user", "safety_identifier",
    "prompt_cache_key", "cache_control", "n", "modalities",
];
/// Dropped, because the campaign settles them.
const SETTLED: &[&str] =
    &["model", "max_tokens", "max_completion_tokens", "stream", "stream_options", "service_tier", "encoding_format"];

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
    /// The usage is always asked for, but a client that did not ask trips over its chunk, which has no choices.
    StreamWithoutUsage,
}

/// `image_tokens` is what to hold for each image. The error says why the request cannot be bounded.
pub fn relay(
    model: &Model,
    api: Api,
    mut fields: Map<String, Value>,
    image_tokens: Option<u64>,
) -> Result<RelayedRequest, String> {
    let is_set = |value: Option<&Value>| value == Some(&Value::Bool(true));
    let wants_usage = is_set(fields.get("stream_options").and_then(|options| options.get("include_usage")));
    let form = match (api, is_set(fields.get("stream"))) {
        (Api::Embeddings, _) if fields.get("encoding_format").is_some_and(|format| format == "base64") => {
            ReplyForm::Base64Vectors
        }
        (Api::Embeddings, _) | (_, false) => ReplyForm::Json,
        (Api::Chat, true) if !wants_usage => ReplyForm::StreamWithoutUsage,
        (_, true) => ReplyForm::Stream,
    };
    fields.retain(|name, value| {
        !value.is_null() && !SETTLED.contains(&name.as_str()) && !model.params.contains_key(name)
    });
    // A recorded reply is found again by the request's bytes, which must not depend on a program's hash order.
    fields.sort_keys();
    let request = match (api, Api::of(model)) {
        (Api::Embeddings, Api::Chat) => embeddings(model, fields)?,
        (asked, spoken) if asked == spoken => {
            conversation(&Model { stream: form != ReplyForm::Json, ..model.clone() }, fields, image_tokens)?
        }
        (_, Api::Messages) => return Err("this model takes Anthropic's format; call it at /v1/messages".into()),
        _ => return Err("this model takes OpenAI's format; call it at /v1/chat/completions".into()),
    };
    Ok(RelayedRequest { request, form })
}

fn unknown(name: &str) -> String {
    format!(
        "the cost of `{}` cannot be bounded; leave it out, or set it in the model's `params`",
        text::one_line(name, 40)
    )
}

fn embeddings(model: &Model, mut fields: Map<String, Value>) -> Result<EncodedRequest, String> {
    let input = fields.shift_remove("input").unwrap_or_default();
    let texts = input.as_array().map_or(std::slice::from_ref(&input), Vec::as_slice);
    let texts: Vec<&str> = texts.iter().map(Value::as_str).collect::<Option<_>>().ok_or("`input` must be text")?;
    if let Some(name) = fields.keys().find(|name| !matches!(name.as_str(), "dimensions" | "user")) {
        return Err(unknown(name));
    }
    let mut model = model.clone();
    model.params.append(&mut fields);
    Ok(encode_embeddings(&model, &texts))
}

fn conversation(
    model: &Model,
    mut fields: Map<String, Value>,
    image_tokens: Option<u64>,
) -> Result<EncodedRequest, String> {
    for (name, value) in fields.iter().filter(|(name, _)| !matches!(name.as_str(), "messages" | "system")) {
        if let Some(why) = voids_hold(model.provider, name, value) {
            return Err(format!("`{name}` is refused: {why}"));
        }
        if !PASSED.contains(&name.as_str()) {
            return Err(unknown(name));
        }
    }
    let rates = &model.price.rates;
    let mut survey = Survey { cache_is_priced: rates.cache_write > rates.input, images: 0, image_bytes: 0 };
    survey.cache_mark(&mut fields);
    let tools = fields.get_mut("tools").and_then(Value::as_array_mut);
    tools.into_iter().flatten().filter_map(Value::as_object_mut).for_each(|tool| survey.cache_mark(tool));
    fields.get_mut("system").map_or(Ok(()), |system| survey.content(system))?;
    let messages = fields.get_mut("messages").and_then(Value::as_array_mut).ok_or("`messages` must be a list")?;
    messages.iter_mut().try_for_each(|message| survey.message(message))?;
    let messages = messages.len();
    let images = match (survey.images, image_tokens) {
        (0, _) => 0,
        (count, Some(each)) => each.saturating_mul(count),
        (_, None) => return Err("an image's cost cannot be bounded; declare `image_tokens` on the arm".into()),
    };
    let hidden =
        PROMPTING_PARAMS.iter().filter(|name| fields.contains_key(**name)).count() as u64 * HIDDEN_INSTRUCTIONS;
    let text_bytes = fields.values().map(json_bytes).sum::<u64>() - survey.image_bytes + hidden;
    Ok(encode_fields(model, &fields, bound(model, text_bytes.saturating_add(images), messages)))
}

fn json_bytes(value: &Value) -> u64 {
    value.to_string().len() as u64
}

/// A walk over a conversation that admits only what is known to cost no more than its bytes.
struct Survey {
    cache_is_priced: bool,
    images: u64,
    image_bytes: u64,
}

impl Survey {
    fn message(&mut self, message: &mut Value) -> Result<(), String> {
        let message = message.as_object_mut().ok_or("each message must be an object")?;
        let is_filled = |value: &Value| !value.is_null() && value.as_array().is_none_or(|list| !list.is_empty());
        if let Some(media) = ["audio", "images"].iter().find(|media| message.get(**media).is_some_and(is_filled)) {
            return Err(format!("the cost of a message's `{media}` cannot be bounded"));
        }
        self.cache_mark(message);
        message.get_mut("content").map_or(Ok(()), |content| self.content(content))
    }

    fn content(&mut self, content: &mut Value) -> Result<(), String> {
        match content {
            Value::Array(parts) => parts.iter_mut().try_for_each(|part| self.content(part)),
            Value::Object(part) => self.part(part),
            _ => Ok(()),
        }
    }

    fn part(&mut self, part: &mut Map<String, Value>) -> Result<(), String> {
        self.cache_mark(part);
        let is_plain_text = part.get("source").is_some_and(|source| source["type"] == "text");
        match part.get("type").and_then(Value::as_str).unwrap_or_default() {
            "text" | "refusal" | "thinking" | "redacted_thinking" | "tool_use" => Ok(()),
            "document" if is_plain_text => Ok(()),
            "tool_result" => part.get_mut("content").map_or(Ok(()), |content| self.content(content)),
            "image" | "image_url" => {
                self.images += 1;
                self.image_bytes += part.get("source").or(part.get("image_url")).map_or(0, json_bytes);
                Ok(())
            }
            other => Err(format!("the cost of content of type `{}` cannot be bounded", text::one_line(other, 40))),
        }
    }

    /// Writing the prompt cache costs more than input, and more again for a longer life. It changes no reply.
    fn cache_mark(&self, holder: &mut Map<String, Value>) {
        for name in ["cache_control", "prompt_cache_breakpoint"] {
            if !self.cache_is_priced {
                holder.shift_remove(name);
            } else if let Some(Value::Object(mark)) = holder.get_mut(name) {
                mark.shift_remove("ttl");
            }
        }
    }
}

impl ReplyForm {
    /// The media type and body to hand on for a provider's successful reply.
    pub fn shape(self, body: Bytes) -> (&'static str, Bytes) {
        const JSON: &str = "application/json";
        const EVENTS: &str = "text/event-stream";
        match self {
            Self::Json => (JSON, body),
            Self::Base64Vectors => (JSON, in_base64(&body).unwrap_or(body)),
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

fn in_base64(body: &[u8]) -> Option<Bytes> {
    let mut reply: Value = serde_json::from_slice(body).ok()?;
    for entry in reply.get_mut("data")?.as_array_mut()? {
        let vector = entry.get_mut("embedding")?;
        let numbers = vector.as_array()?.iter().filter_map(Value::as_f64);
        let bytes: Vec<u8> = numbers.flat_map(|number| (number as f32).to_le_bytes()).collect();
        *vector = base64::engine::general_purpose::STANDARD.encode(bytes).into();
    }
    Some(reply.to_string().into())
}
