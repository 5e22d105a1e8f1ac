//! Tools as a model sees them: what it is offered, what it asks for and what it gets back.

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Map, Value};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ToolDeclaration {
    pub name: String,
    #[serde(default)]
    pub description: String,
    /// A JSON Schema for the arguments.
    pub parameters: Value,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ToolCall {
    /// Never empty, and unique within its reply. Some servers use the same id again in a later reply.
    pub id: String,
    pub name: String,
    /// The text that the model wrote, which may not be JSON. It is serialised as an object if it is one.
    #[serde(serialize_with = "object_or_text", deserialize_with = "as_text")]
    pub arguments: String,
}

impl ToolCall {
    /// Models write nothing at all for a tool without parameters, which counts as `{}`.
    pub fn parsed_arguments(&self) -> serde_json::Result<Map<String, Value>> {
        parse(&self.arguments)
    }
}

fn parse(arguments: &str) -> serde_json::Result<Map<String, Value>> {
    if arguments.trim().is_empty() { Ok(Map::new()) } else { serde_json::from_str(arguments) }
}

fn object_or_text<S: Serializer>(arguments: &str, serializer: S) -> Result<S::Ok, S::Error> {
    match parse(arguments) {
        Ok(object) => object.serialize(serializer),
        Err(_) => serializer.serialize_str(arguments),
    }
}

fn as_text<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    Ok(match Value::deserialize(deserializer)? {
        Value::String(text) => text,
        other => other.to_string(),
    })
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ToolResult {
    pub call_id: String,
    /// The tool's name.
    pub name: String,
    pub content: String,
    /// Only some wire formats have such a flag, so `content` must say so too.
    pub is_error: bool,
}
