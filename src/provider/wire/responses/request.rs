//! Writes and reads a Responses request.

use serde_json::{Map, Value, json};

use crate::chat::{ChatRequest, Media, MediaKind, Message, Part, ReplyFormat, Role, ToolCall, ToolDeclaration};
use crate::provider::wire::blocks::{self, call_part, explicit_cache, media_part, parts_of, text_of};
use crate::provider::wire::body::{
    CacheMarks, RequestBody, arguments_to_send, file_name, is_strict, native_items, object_param,
};
use crate::provider::wire::format::UnreadableRequest;
use crate::provider::wire::json::{Json, object};
use crate::stored::Model;

pub const PATH: &str = "/responses";
const INCLUDE_LOGPROBS: &str = "message.output_text.logprobs";

/// The preset may choose this format for a model whose `params` were written for Chat, so Chat's names are translated.
pub fn params(model: &Model) -> Map<String, Value> {
    let mut params = model.params.clone();
    if let Some(Value::Object(format)) = params.get_mut("response_format")
        && let Some(Value::Object(schema)) = format.shift_remove("json_schema")
    {
        format.extend(schema);
    }
    let nested = [
        ("reasoning_effort", "reasoning", "effort"),
        ("verbosity", "text", "verbosity"),
        ("response_format", "text", "format"),
    ];
    for (chat_name, outer, inner) in nested {
        if let Some(value) = params.shift_remove(chat_name) {
            let mut object = object_param(&params, outer);
            object.entry(inner).or_insert(value);
            params.insert(outer.to_owned(), object.into());
        }
    }
    if params.shift_remove("logprobs") == Some(Value::Bool(true))
        && let Value::Array(included) = params.entry("include").or_insert(json!([]))
        && !included.iter().any(|each| each == INCLUDE_LOGPROBS)
    {
        included.push(INCLUDE_LOGPROBS.into());
    }
    params.insert("store".to_owned(), false.into());
    params
}

pub fn write(body: &mut RequestBody, model: &Model, request: &ChatRequest) {
    let marks = CacheMarks::of(model, request);
    let mut input = Vec::with_capacity(request.messages.len());
    for (index, message) in request.messages.iter().enumerate() {
        add_items(&mut input, message, marks.has(index));
    }
    body.set("input", &input);
    if !request.tools.is_empty() {
        body.set("tools", &Json::List(request.tools.iter().map(tool).collect()));
    }
    if !marks.is_empty() {
        body.set("prompt_cache_options", &explicit_cache());
    }
    let format = match &request.format {
        ReplyFormat::Text => return,
        ReplyFormat::JsonObject => json!({"type": "json_object"}),
        ReplyFormat::JsonSchema(schema) => {
            json!({"type": "json_schema", "name": "reply", "strict": is_strict(schema), "schema": schema})
        }
    };
    let mut text = object_param(&params(model), "text");
    text.insert("format".to_owned(), format);
    body.set("text", &text);
}

/// Unlike Chat, this format is strict unless told otherwise, which makes every optional argument a required one.
fn tool(ToolDeclaration { name, description, parameters }: &ToolDeclaration) -> Json<'_> {
    object! {"type": "function", "name": name, "description": description, "parameters": parameters, "strict": false}
}

fn add_items<'a>(input: &mut Vec<Json<'a>>, message: &'a Message, is_marked: bool) {
    if let Some(items) = native_items(message, PATH) {
        return input.extend(items.iter().map(|item| Json::Raw(item)));
    }
    let content = content(message, is_marked);
    match (message.role, message.result()) {
        (_, Some(result)) => {
            input.push(object! {"type": "function_call_output", "call_id": &result.call_id, "output": content});
        }
        (Role::System, _) => input.push(object! {"role": "system", "content": content}),
        (Role::User | Role::Tool, _) => input.push(object! {"role": "user", "content": content}),
        (Role::Assistant, _) => {
            if message.tool_calls().next().is_none() || !message.text().is_empty() {
                // `type` is optional, but llama.cpp refuses an assistant's message without it.
                input.push(object! {"type": "message", "role": "assistant", "content": content});
            }
            input.extend(message.tool_calls().map(function_call));
        }
    }
}

pub fn function_call(call: &ToolCall) -> Json<'_> {
    object! {"type": "function_call", "call_id": &call.id, "name": &call.name, "arguments": arguments_to_send(call)}
}

fn content(message: &Message, is_marked: bool) -> Json<'_> {
    let (mut parts, text): (Vec<_>, _) = (message.media().map(attachment).collect(), message.text());
    if parts.is_empty() && !is_marked {
        return text.into();
    }
    if !text.is_empty() {
        let mark = is_marked.then(explicit_cache);
        parts.push(object! {"type": "input_text", "text": text}.with("prompt_cache_breakpoint", mark));
    }
    Json::List(parts)
}

fn attachment(media: &Media) -> Json<'_> {
    if media.media_type.kind() == MediaKind::Image {
        object! {"type": "input_image", "image_url": Json::DataUrl(media), "detail": "high"}
    } else {
        object! {"type": "input_file", "filename": file_name(media), "file_data": Json::DataUrl(media)}
    }
}

pub fn read(fields: &Map<String, Value>) -> Result<ChatRequest, UnreadableRequest> {
    let instructions = fields.get("instructions").filter(|text| !text.is_null());
    let mut messages = Vec::from_iter(instructions.map(|text| Message::new(Role::System, text_of(text))));
    match fields.get("input") {
        Some(Value::String(text)) => messages.push(Message::new(Role::User, text)),
        _ => blocks::list(fields, "input")?.iter().for_each(|item| read_item(item, &mut messages)),
    }
    let tools = blocks::list(fields, "tools").unwrap_or_default().iter();
    let tools = tools.map(|tool| blocks::declaration(tool, "parameters")).collect();
    Ok(ChatRequest { tools, ..ChatRequest::new(messages) })
}

/// One assistant turn is several items in a row.
fn read_item(item: &Value, messages: &mut Vec<Message>) {
    let (role, parts) = match item["type"].as_str().unwrap_or("message") {
        "function_call_output" | "custom_tool_call_output" => {
            let content = parts_of(&item["output"], read_block);
            return messages.push(blocks::result_message(messages, &item["call_id"], content, false));
        }
        "function_call" | "custom_tool_call" => {
            let arguments = item.get("arguments").unwrap_or(&item["input"]);
            (Role::Assistant, vec![call_part(&item["call_id"], &item["name"], arguments)])
        }
        "reasoning" => {
            let texts = blocks::items(&item["summary"]).iter().chain(blocks::items(&item["content"]));
            (Role::Assistant, vec![Part::Reasoning(texts.map(|part| text_of(&part["text"])).collect())])
        }
        _ => (blocks::role_of(item), parts_of(&item["content"], read_block)),
    };
    match messages.last_mut().filter(|last| last.role == Role::Assistant && role == Role::Assistant) {
        Some(turn) => turn.parts.extend(parts),
        None => messages.push(Message::of(role, parts)),
    }
}

fn read_block(kind: &str, block: &Value) -> Option<Part> {
    match kind {
        "input_image" => Some(media_part(&block["image_url"])),
        "input_file" => Some(media_part(&block["file_data"])),
        _ => None,
    }
}
