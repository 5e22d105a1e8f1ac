//! Content blocks and events in the shapes that the formats share.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Map, Value, json};

use super::format::UnreadableRequest;
use crate::chat::{Media, Message, Part, Role, TokenLogprob, ToolCall, ToolDeclaration, ToolResult};

/// How many events the simulator cuts a text into.
const MOST_PIECES: usize = 24;

pub fn list<'a>(fields: &'a Map<String, Value>, name: &'static str) -> Result<&'a [Value], UnreadableRequest> {
    fields.get(name).and_then(Value::as_array).map(Vec::as_slice).ok_or(UnreadableRequest::NotAList(name))
}

pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// A string as it is, and any other value as JSON.
pub fn text_of(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

pub fn role_of(message: &Value) -> Role {
    match message["role"].as_str() {
        Some("system" | "developer") => Role::System,
        Some("assistant") => Role::Assistant,
        _ => Role::User,
    }
}

/// Reads content that is a string or a list of blocks. `read_block` knows the format's own, and the rest count as text.
pub fn parts_of(content: &Value, read_block: fn(&str, &Value) -> Option<Part>) -> Vec<Part> {
    let part = |block: &Value| {
        read_block(block["type"].as_str().unwrap_or_default(), block)
            .unwrap_or_else(|| Part::Text(text_of(block.get("text").or(block.get("refusal")).unwrap_or(block))))
    };
    match content {
        Value::Null => Vec::new(),
        Value::Array(blocks) => blocks.iter().map(part).collect(),
        one => vec![part(one)],
    }
}

/// An attachment from a data URL or bare base64. One that is only referred to, or is not recognised, is a placeholder.
pub fn media_part(encoded: &Value) -> Part {
    let encoded = encoded.as_str().unwrap_or_default();
    let encoded = encoded.split_once(";base64,").map_or(encoded, |(_, data)| data);
    let media = STANDARD.decode(encoded).ok().and_then(|data| Media::read(data.into()).ok());
    media.map_or_else(|| Part::Text("[attachment]".to_owned()), Part::Media)
}

pub fn call_part(id: &Value, name: &Value, arguments: &Value) -> Part {
    Part::ToolCall(ToolCall { id: text_of(id), name: text_of(name), arguments: text_of(arguments) })
}

/// A tool's result, named after the call in `earlier` that it answers.
pub fn result_message(earlier: &[Message], call_id: &Value, content: Vec<Part>, is_error: bool) -> Message {
    const MOST_MESSAGES_BACK: usize = 256;
    let (call_id, content) = (text_of(call_id), Message::of(Role::Tool, content));
    let mut calls = earlier.iter().rev().take(MOST_MESSAGES_BACK).flat_map(Message::tool_calls);
    let name = calls.find(|call| call.id == call_id).map(|call| call.name.clone()).unwrap_or_default();
    let result = Part::ToolResult(ToolResult { call_id, name, content: content.text().into_owned(), is_error });
    Message::of(Role::Tool, content.media().cloned().map(Part::Media).chain([result]).collect())
}

pub fn declaration(tool: &Value, schema_field: &str) -> ToolDeclaration {
    let (name, description) = (text_of(&tool["name"]), text_of(&tool["description"]));
    ToolDeclaration { name, description, parameters: tool[schema_field].clone() }
}

/// OpenAI's mark on a part, and the option that turns its automatic mark off.
pub fn explicit_cache() -> Value {
    json!({"mode": "explicit"})
}

/// A text in the pieces that a stream sends it in, a few words each.
pub fn pieces(text: &str) -> Vec<String> {
    let words: Vec<_> = text.split_inclusive(' ').collect();
    words.chunks(words.len().div_ceil(MOST_PIECES).max(1)).map(|words| words.concat()).collect()
}

/// Server-sent events that are named after their `type`.
pub fn named_events(events: impl IntoIterator<Item = Value>) -> Vec<String> {
    events.into_iter().map(|event| format!("event: {}\ndata: {event}\n\n", text_of(&event["type"]))).collect()
}

/// Log-probabilities with every field that OpenAI's clients expect.
pub fn logprobs_json(tokens: &[TokenLogprob]) -> Value {
    let entry = |each: &TokenLogprob| {
        json!({"token": each.token, "logprob": each.logprob, "bytes": each.token.as_bytes(),
               "top_logprobs": logprobs_json(&each.top_logprobs)})
    };
    tokens.iter().map(entry).collect()
}
