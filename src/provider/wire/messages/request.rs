//! Writes and reads a Messages request.

use serde_json::{Map, Value, json};

use crate::chat::{ChatRequest, MediaKind, Message, Part, ReplyFormat, Role, ToolCall, ToolDeclaration};
use crate::provider::wire::blocks::{self, call_part, media_part, parts_of, text_of};
use crate::provider::wire::body::{CacheMarks, RequestBody, native_items, object_param};
use crate::provider::wire::format::UnreadableRequest;
use crate::provider::wire::json::{Json, object};
use crate::stored::Model;

pub const PATH: &str = "/messages";

/// This format has no mode for JSON without a schema, so `JsonObject` rests on the prompt's wording.
pub fn write(body: &mut RequestBody, model: &Model, request: &ChatRequest) {
    let marks = CacheMarks::of(model, request);
    let system = request.messages.iter().filter(|message| message.role == Role::System);
    let system: Vec<_> = system.map(Message::text).collect();
    if !system.is_empty() {
        let text = system.join("\n\n");
        match marks.has(system.len() - 1) {
            true => body.set("system", &[marked(object! {"type": "text", "text": &text}, true)]),
            false => body.set("system", &text),
        }
    }
    body.set("messages", &Json::List(turns(&request.messages, &marks)));
    if let Some((last, others)) = request.tools.split_last() {
        // Tools come first in the cached prefix, so other items can read them even if their system text differs.
        let tools = others.iter().map(tool).chain([marked(tool(last), !marks.is_empty())]);
        body.set("tools", &Json::List(tools.collect()));
    }
    if let ReplyFormat::JsonSchema(schema) = &request.format {
        let mut config = object_param(&model.params, "output_config");
        config.insert("format".into(), json!({"type": "json_schema", "schema": schema}));
        body.set("output_config", &config);
    }
}

fn marked(block: Json, is_marked: bool) -> Json {
    block.with("cache_control", is_marked.then(|| json!({"type": "ephemeral"})))
}

fn tool(ToolDeclaration { name, description, parameters }: &ToolDeclaration) -> Json<'_> {
    object! {"name": name, "description": description, "input_schema": parameters}
}

/// The results of one reply's calls go back together, in one user turn.
fn turns<'a>(messages: &'a [Message], marks: &CacheMarks) -> Vec<Json<'a>> {
    let (mut turns, mut results) = (Vec::with_capacity(messages.len()), Vec::new());
    for (index, message) in messages.iter().enumerate() {
        let (role, content) = match message.role {
            Role::System => continue,
            Role::User => ("user", content(message, marks.has(index))),
            Role::Assistant => ("assistant", content(message, false)),
            Role::Tool => {
                results.extend(content_blocks(message, marks.has(index)));
                if messages.get(index + 1).is_some_and(|next| next.role == Role::Tool) {
                    continue;
                }
                ("user", Json::List(std::mem::take(&mut results)))
            }
        };
        turns.push(object! {"role": role, "content": content});
    }
    turns
}

fn content(message: &Message, is_marked: bool) -> Json<'_> {
    if let Some(blocks) = native_items(message, PATH) {
        return Json::List(blocks.iter().map(|block| Json::Raw(block)).collect());
    }
    let is_text = message.parts.iter().all(|part| matches!(part, Part::Text(_) | Part::Reasoning(_)));
    if is_text && !is_marked { message.text().into() } else { Json::List(content_blocks(message, is_marked)) }
}

/// Reasoning is left out, since it is refused without its signature. So is an empty text.
fn content_blocks(message: &Message, is_marked: bool) -> Vec<Json<'_>> {
    let blocks = message.parts.iter().filter_map(|part| match part {
        Part::Reasoning(_) => None,
        Part::Text(text) => (!text.trim().is_empty()).then(|| object! {"type": "text", "text": text}),
        Part::ToolCall(call) => Some(tool_use(call)),
        Part::ToolResult(result) => Some(
            object! {"type": "tool_result", "tool_use_id": &result.call_id, "content": &result.content}
                .with("is_error", result.is_error.then_some(true)),
        ),
        Part::Media(media) => {
            let kind = if media.media_type.kind() == MediaKind::Image { "image" } else { "document" };
            let source = object! {"type": "base64", "media_type": media.media_type.mime(), "data": Json::Base64(media)};
            Some(object! {"type": kind, "source": source})
        }
    });
    let mut blocks: Vec<_> = blocks.collect();
    if let Some(last) = blocks.pop() {
        blocks.push(marked(last, is_marked));
    }
    blocks
}

pub fn tool_use(call: &ToolCall) -> Json<'_> {
    let input = Value::Object(call.parsed_arguments().unwrap_or_default());
    object! {"type": "tool_use", "id": &call.id, "name": &call.name, "input": input}
}

pub fn read(fields: &Map<String, Value>) -> Result<ChatRequest, UnreadableRequest> {
    let system = fields.get("system").filter(|system| !system.is_null());
    let mut messages = Vec::from_iter(system.map(|system| Message::of(Role::System, parts_of(system, read_block))));
    for turn in blocks::list(fields, "messages")? {
        let mut parts = Vec::new();
        let content = &turn["content"];
        for block in content.as_array().map_or(std::slice::from_ref(content), Vec::as_slice) {
            if block["type"] == "tool_result" {
                let (content, is_error) = (parts_of(&block["content"], read_block), block["is_error"] == true);
                messages.push(blocks::result_message(&messages, &block["tool_use_id"], content, is_error));
            } else {
                parts.extend(parts_of(block, read_block));
            }
        }
        if !parts.is_empty() {
            messages.push(Message::of(blocks::role_of(turn), parts));
        }
    }
    let tools = blocks::list(fields, "tools").unwrap_or_default().iter();
    let tools = tools.map(|tool| blocks::declaration(tool, "input_schema")).collect();
    Ok(ChatRequest { tools, ..ChatRequest::new(messages) })
}

fn read_block(kind: &str, block: &Value) -> Option<Part> {
    Some(match kind {
        "document" if block["source"]["type"] == "text" => Part::Text(text_of(&block["source"]["data"])),
        "image" | "document" => media_part(&block["source"]["data"]),
        // Gateways take OpenAI's image blocks in this format too.
        "image_url" => media_part(&block["image_url"]["url"]),
        "thinking" | "redacted_thinking" => Part::Reasoning(text_of(&block["thinking"])),
        "tool_use" => call_part(&block["id"], &block["name"], &block["input"]),
        _ => return None,
    })
}
