//! One message of a conversation, and its parts.

use std::borrow::Cow;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::media::Media;
use super::tool::{ToolCall, ToolResult};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Role {
    System,
    User,
    #[default]
    Assistant,
    /// The message holds the result of one tool call.
    Tool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Part {
    Text(String),
    /// What a model wrote on the way to its answer. It is never graded as the answer.
    Reasoning(String),
    ToolCall(ToolCall),
    ToolResult(ToolResult),
    Media(Media),
}

/// As JSON it is `role` and `content`, with `reasoning`, `tool_calls`, `attachments`, `tool_call_id`, `name` and
/// `is_error` where they apply. The JSON has neither `native` nor the bytes of attachments.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(from = "Fields")]
pub struct Message {
    pub role: Role,
    pub parts: Vec<Part>,
    /// Set on a reply that is more than plain text. It is sent back in place of `parts`.
    pub native: Option<Arc<NativeTurn>>,
}

/// An assistant turn in its provider's own JSON, with the signatures and encrypted reasoning that must go back unchanged.
/// Only the wire format that wrote it reads it.
#[derive(Debug)]
pub struct NativeTurn {
    /// The wire format's path, such as `/messages`.
    pub format: &'static str,
    pub items: Vec<Box<RawValue>>,
    /// The output tokens that the turn was billed for. Encrypted reasoning may count for that much when it goes back.
    pub output_tokens: u64,
}

impl NativeTurn {
    pub fn bytes(&self) -> u64 {
        self.items.iter().map(|item| item.get().len() as u64).sum()
    }
}

impl PartialEq for NativeTurn {
    fn eq(&self, other: &Self) -> bool {
        self.items.iter().map(|item| item.get()).eq(other.items.iter().map(|item| item.get()))
    }
}

impl Eq for NativeTurn {}

impl Message {
    /// A message of text alone.
    pub fn new(role: Role, text: impl Into<String>) -> Self {
        Self::of(role, vec![Part::Text(text.into())])
    }

    pub fn of(role: Role, parts: Vec<Part>) -> Self {
        Self { role, parts, native: None }
    }

    /// The result of one call. The results of a reply's calls follow it in the order of the calls.
    pub fn tool_result(call: &ToolCall, content: impl Into<String>, is_error: bool) -> Self {
        let result =
            ToolResult { call_id: call.id.clone(), name: call.name.clone(), content: content.into(), is_error };
        Self::of(Role::Tool, vec![Part::ToolResult(result)])
    }

    /// Its text parts joined, or the content of its tool result.
    pub fn text(&self) -> Cow<'_, str> {
        joined(self.parts.iter().filter_map(|part| match part {
            Part::Text(text) | Part::ToolResult(ToolResult { content: text, .. }) => Some(text.as_str()),
            _ => None,
        }))
    }

    pub fn reasoning(&self) -> Cow<'_, str> {
        joined(self.parts.iter().filter_map(|part| if let Part::Reasoning(text) = part { Some(&**text) } else { None }))
    }

    pub fn tool_calls(&self) -> impl Iterator<Item = &ToolCall> + Clone {
        self.parts.iter().filter_map(|part| if let Part::ToolCall(call) = part { Some(call) } else { None })
    }

    pub fn result(&self) -> Option<&ToolResult> {
        self.parts.iter().find_map(|part| if let Part::ToolResult(result) = part { Some(result) } else { None })
    }

    pub fn media(&self) -> impl Iterator<Item = &Media> + Clone {
        self.parts.iter().filter_map(|part| if let Part::Media(media) = part { Some(media) } else { None })
    }

    /// Its attachments, text and tool calls, for a person to read.
    pub fn printed(&self) -> Cow<'_, str> {
        let text = self.text();
        if self.media().next().is_none() && self.tool_calls().next().is_none() {
            return text;
        }
        let calls = self.tool_calls().map(|call| format!("{}({})", call.name, call.arguments));
        let text = (!text.is_empty()).then(|| text.into_owned());
        self.media().map(Media::to_string).chain(text).chain(calls).collect::<Vec<_>>().join("\n").into()
    }

    /// Adds to its last text part.
    pub fn push_text(&mut self, text: &str) {
        self.native = None;
        match self.parts.last_mut() {
            Some(Part::Text(last)) => last.push_str(text),
            _ => self.parts.push(Part::Text(text.to_owned())),
        }
    }

    /// For a conversation that goes on although the calls were not run. Providers refuse a call that has no result.
    pub fn without_tool_calls(mut self) -> Self {
        if self.tool_calls().next().is_some() {
            self.parts.retain(|part| !matches!(part, Part::ToolCall(_)));
            self.native = None;
        }
        self
    }
}

fn joined<'a>(mut texts: impl Iterator<Item = &'a str>) -> Cow<'a, str> {
    let first = Cow::Borrowed(texts.next().unwrap_or_default());
    texts.fold(first, |mut all, text| {
        all.to_mut().push_str(text);
        all
    })
}

#[derive(Serialize, Deserialize)]
struct Fields<'a> {
    role: Role,
    content: Cow<'a, str>,
    #[serde(default, skip_serializing_if = "str::is_empty")]
    reasoning: Cow<'a, str>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    tool_calls: Vec<Cow<'a, ToolCall>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    attachments: Vec<Cow<'a, Media>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    tool_call_id: Option<Cow<'a, str>>,
    #[serde(default, skip_serializing_if = "str::is_empty")]
    name: Cow<'a, str>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    is_error: bool,
}

impl Serialize for Message {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let result = self.result();
        let fields = Fields {
            role: self.role,
            content: self.text(),
            reasoning: self.reasoning(),
            tool_calls: self.tool_calls().map(Cow::Borrowed).collect(),
            attachments: self.media().map(Cow::Borrowed).collect(),
            tool_call_id: result.map(|result| result.call_id.as_str().into()),
            name: result.map_or("", |result| &result.name).into(),
            is_error: result.is_some_and(|result| result.is_error),
        };
        fields.serialize(serializer)
    }
}

impl From<Fields<'_>> for Message {
    fn from(fields: Fields) -> Self {
        let Fields { role, content, reasoning, tool_calls, attachments, tool_call_id, name, is_error } = fields;
        let mut parts = Vec::new();
        parts.extend((!reasoning.is_empty()).then(|| Part::Reasoning(reasoning.into_owned())));
        parts.extend(attachments.into_iter().map(|media| Part::Media(media.into_owned())));
        let content = content.into_owned();
        match tool_call_id.map(Cow::into_owned) {
            Some(call_id) => {
                parts.push(Part::ToolResult(ToolResult { call_id, name: name.into_owned(), content, is_error }));
            }
            None if content.is_empty() && !tool_calls.is_empty() => {}
            None => parts.push(Part::Text(content)),
        }
        parts.extend(tool_calls.into_iter().map(|call| Part::ToolCall(call.into_owned())));
        Self::of(role, parts)
    }
}
