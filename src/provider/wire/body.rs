//! A request's body while it is written, and the rules that every format writes it by.

use bytes::Bytes;
use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use crate::chat::{ChatRequest, Media, Message, Role, ToolCall};
use crate::stored::Model;

/// A JSON object that is written as it is built. The first value for a name stands.
pub struct RequestBody<'a> {
    bytes: Vec<u8>,
    names: Vec<&'a str>,
}

impl<'a> RequestBody<'a> {
    pub(in crate::provider) fn new(model: &Model, content_bytes: u64) -> Self {
        let room = usize::try_from(content_bytes + content_bytes / 16).unwrap_or_default() + 256;
        let mut body = Self { bytes: Vec::with_capacity(room), names: Vec::with_capacity(8) };
        body.set("model", &model.id);
        body
    }

    pub(in crate::provider) fn set(&mut self, name: &'a str, value: &(impl Serialize + ?Sized)) {
        if self.names.contains(&name) {
            return;
        }
        self.bytes.push(if self.names.is_empty() { b'{' } else { b',' });
        self.names.push(name);
        self.write(name);
        self.bytes.push(b':');
        self.write(value);
    }

    fn write(&mut self, value: &(impl Serialize + ?Sized)) {
        serde_json::to_writer(&mut self.bytes, value).expect("text and JSON values serialise into memory");
    }

    pub(in crate::provider) fn finish(mut self) -> Bytes {
        self.bytes.push(b'}');
        self.bytes.into()
    }
}

/// A parameter that is an object, for a format to add its own fields to.
pub fn object_param(params: &Map<String, Value>, name: &str) -> Map<String, Value> {
    params.get(name).and_then(Value::as_object).cloned().unwrap_or_default()
}

/// The turn as its provider wrote it, if that was in the format with this path.
pub fn native_items<'a>(message: &'a Message, path: &str) -> Option<&'a [Box<RawValue>]> {
    message.native.as_ref().filter(|native| native.format == path).map(|native| &native.items[..])
}

/// Servers refuse a conversation with arguments that are not a JSON object. The call's result says what was wrong.
pub fn arguments_to_send(call: &ToolCall) -> &str {
    let is_object = serde_json::from_str::<&RawValue>(&call.arguments).is_ok_and(|raw| raw.get().starts_with('{'));
    if is_object { &call.arguments } else { "{}" }
}

/// Strict mode refuses a schema that allows other keys.
pub fn is_strict(schema: &Value) -> bool {
    schema.get("additionalProperties") == Some(&Value::Bool(false))
}

/// A file's own name could give away the answer, so the model sees part of its hash.
pub fn file_name(pdf: &Media) -> Value {
    format!("{}.pdf", pdf.sha256.short(8)).into()
}

/// Where a request marks the end of a prefix for the provider's prompt cache, as indexes of its messages.
#[derive(Debug, Default)]
pub struct CacheMarks([Option<usize>; 3]);

impl CacheMarks {
    /// The system text is shared with other items, the previous call's end is read, and this call's end is written if
    /// another call is likely to read it.
    pub fn of(model: &Model, request: &ChatRequest) -> Self {
        if !model.terms().marks_cache || !(request.continues || request.extends) {
            return Self::default();
        }
        let messages = &request.messages;
        let system = messages.iter().take_while(|message| message.role == Role::System).count().checked_sub(1);
        let last_reply = messages.iter().rposition(|message| message.role == Role::Assistant);
        let previous = last_reply.filter(|_| request.extends).and_then(|reply| reply.checked_sub(1));
        let last = messages.len().checked_sub(1).filter(|_| request.continues);
        // Providers refuse a mark on an empty block, and a reply must go back unchanged.
        let can_be_marked = |&at: &usize| messages[at].role != Role::Assistant && !messages[at].text().is_empty();
        Self([system, previous, last].map(|at| at.filter(can_be_marked)))
    }

    pub fn has(&self, index: usize) -> bool {
        self.0.contains(&Some(index))
    }

    pub fn is_empty(&self) -> bool {
        self.0 == [None; 3]
    }
}
