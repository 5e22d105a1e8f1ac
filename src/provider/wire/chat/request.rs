//! Writes and reads a Chat request.

use serde_json::{Map, Value, json};

use crate::chat::{ChatRequest, Media, MediaType, Message, Part, ReplyFormat, Role, ToolCall, ToolDeclaration};
use crate::provider::wire::blocks::{self, call_part, explicit_cache, media_part, parts_of, text_of};
use crate::provider::wire::body::{CacheMarks, RequestBody, arguments_to_send, file_name, is_strict, native_items};
use crate::provider::wire::format::UnreadableRequest;
use crate::provider::wire::json::{Json, object};
use crate::stored::Model;

pub const PATH: &str = "/chat/completions";

pub fn write(body: &mut RequestBody, model: &Model, request: &ChatRequest) {
    let marks = CacheMarks::of(model, request);
    let messages = request.messages.iter().enumerate().map(|(index, each)| message(model, each, marks.has(index)));
    body.set("messages", &Json::List(messages.collect()));
    if !request.tools.is_empty() {
        body.set("tools", &Json::List(request.tools.iter().map(tool).collect()));
    }
    if !marks.is_empty() {
        body.set("prompt_cache_options", &explicit_cache());
    }
    match &request.format {
        ReplyFormat::Text => {}
        ReplyFormat::JsonObject => body.set("response_format", &json!({"type": "json_object"})),
        ReplyFormat::JsonSchema(schema) => {
            let named = object! {"name": "reply", "strict": is_strict(schema), "schema": &**schema};
            body.set("response_format", &object! {"type": "json_schema", "json_schema": named});
        }
    }
}

fn tool(ToolDeclaration { name, description, parameters }: &ToolDeclaration) -> Json<'_> {
    let function = object! {"name": name, "description": description, "parameters": parameters};
    object! {"type": "function", "function": function}
}

pub fn tool_call(call: &ToolCall) -> Json<'_> {
    let function = object! {"name": &call.name, "arguments": arguments_to_send(call)};
    object! {"id": &call.id, "type": "function", "function": function}
}

fn message<'a>(model: &Model, message: &'a Message, is_marked: bool) -> Json<'a> {
    if let Some([native]) = native_items(message, PATH) {
        return Json::Raw(native);
    }
    let role = match message.role {
        Role::System => "system",
        Role::User => "user",
        Role::Assistant => "assistant",
        Role::Tool => "tool",
    };
    let (text, calls): (_, Vec<_>) = (message.text(), message.tool_calls().map(tool_call).collect());
    let content = if is_marked || message.media().next().is_some() {
        let mut parts: Vec<_> = message.media().map(|media| attachment(model, media)).collect();
        if !text.is_empty() {
            let mark = is_marked.then(explicit_cache);
            parts.push(object! {"type": "text", "text": text}.with("prompt_cache_breakpoint", mark));
        }
        Json::List(parts)
    } else if text.is_empty() && !calls.is_empty() {
        Value::Null.into()
    } else {
        text.into()
    };
    object! {"role": role, "content": content}
        .with("tool_calls", (!calls.is_empty()).then_some(calls))
        .with("tool_call_id", message.result().map(|result| &result.call_id))
}

fn attachment<'a>(model: &Model, media: &'a Media) -> Json<'a> {
    let audio = |format: &'static str| {
        object! {"type": "input_audio", "input_audio": object! {"data": Json::Base64(media), "format": format}}
    };
    match media.media_type {
        MediaType::Png | MediaType::Jpeg | MediaType::Gif | MediaType::Webp => {
            // The formula that bounds an image holds only at this detail.
            let detail = model.terms().image_tokens.filter(|formula| formula.at_high_detail).map(|_| "high");
            object! {"type": "image_url", "image_url": object! {"url": Json::DataUrl(media)}.with("detail", detail)}
        }
        MediaType::Pdf => {
            object! {"type": "file", "file": object! {"filename": file_name(media), "file_data": Json::DataUrl(media)}}
        }
        MediaType::Wav => audio("wav"),
        MediaType::Mp3 => audio("mp3"),
    }
}

pub fn read(fields: &Map<String, Value>) -> Result<ChatRequest, UnreadableRequest> {
    let mut messages = Vec::new();
    for each in blocks::list(fields, "messages")? {
        let mut parts = parts_of(&each["content"], read_block);
        if each["role"] == "tool" {
            messages.push(blocks::result_message(&messages, &each["tool_call_id"], parts, false));
            continue;
        }
        if let Some(reasoning) = each["reasoning_content"].as_str().or(each["reasoning"].as_str()) {
            parts.insert(0, Part::Reasoning(reasoning.to_owned()));
        }
        let calls = blocks::items(&each["tool_calls"]).iter();
        parts.extend(
            calls.map(|call| call_part(&call["id"], &call["function"]["name"], &call["function"]["arguments"])),
        );
        messages.push(Message::of(blocks::role_of(each), parts));
    }
    let tools = blocks::list(fields, "tools").unwrap_or_default().iter();
    let tools = tools.map(|tool| blocks::declaration(&tool["function"], "parameters")).collect();
    Ok(ChatRequest { tools, ..ChatRequest::new(messages) })
}

fn read_block(kind: &str, block: &Value) -> Option<Part> {
    Some(match kind {
        "image_url" => media_part(block["image_url"].get("url").unwrap_or(&block["image_url"])),
        // Gateways take Anthropic's image blocks in this format too.
        "image" => media_part(&block["source"]["data"]),
        "file" => media_part(&block["file"]["file_data"]),
        "input_audio" => media_part(&block["input_audio"]["data"]),
        "thinking" => Part::Reasoning(match &block["thinking"] {
            Value::Array(parts) => parts.iter().map(|part| text_of(&part["text"])).collect(),
            text => text_of(text),
        }),
        _ => return None,
    })
}
