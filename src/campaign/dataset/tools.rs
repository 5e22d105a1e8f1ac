//! The tools that an item declares in one column, and what any tool's declaration must meet.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::item::Item;
use crate::chat::ToolDeclaration;
use crate::text;

/// The least that the providers allow.
const MAX_NAME_BYTES: usize = 64;

#[derive(Debug, thiserror::Error)]
pub enum DeclarationError {
    #[error("providers take a name of up to {MAX_NAME_BYTES} letters, digits, `_` and `-`, and `{0}` is not one")]
    Name(String),
    #[error("the parameters are not a JSON Schema with `type: object`")]
    NotAnObject,
    #[error("the parameters are not a usable JSON Schema: {0}")]
    Schema(String),
}

pub fn check_tool_name(name: &str) -> Result<(), DeclarationError> {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"_-".contains(&byte);
    if (1..=MAX_NAME_BYTES).contains(&name.len()) && name.bytes().all(is_allowed) {
        return Ok(());
    }
    Err(DeclarationError::Name(text::one_line(name, 80)))
}

/// Fills in what providers require and people leave out. `null` stands for no parameters.
pub fn tool_parameters(mut schema: Value) -> Result<Value, DeclarationError> {
    if schema.is_null() {
        schema = json!({});
    }
    let keys = schema.as_object_mut().ok_or(DeclarationError::NotAnObject)?;
    if keys.entry("type").or_insert("object".into()) != "object" {
        return Err(DeclarationError::NotAnObject);
    }
    keys.entry("properties").or_insert(json!({}));
    Ok(schema)
}

/// This compiles the schema, so it is for the loader and not for each call.
pub fn check_tool_schema(schema: &Value) -> Result<(), DeclarationError> {
    let compiled = jsonschema::validator_for(schema);
    compiled.map(drop).map_err(|error| DeclarationError::Schema(text::one_line(&error.to_string(), 200)))
}

impl Item {
    /// The column's list of `name`, `description` and `parameters`. The error gives the cause.
    pub fn tools(&self, column: &str) -> Result<Vec<ToolDeclaration>, String> {
        let (mut tools, mut names) = (Vec::new(), HashSet::new());
        for (written, number) in self.list(column, "tools")?.iter().zip(1..) {
            let tool = declaration(written).map_err(|error| format!("in tool {number} of `{column}`, {error}"))?;
            if !names.insert(tool.name.clone()) {
                return Err(format!("`{column}` has two tools named `{}`", tool.name));
            }
            tools.push(tool);
        }
        Ok(tools)
    }
}

/// Also reads OpenAI's `function` wrapper and Anthropic's `input_schema`.
fn declaration(written: &Value) -> Result<ToolDeclaration, DeclarationError> {
    let written = written.get("function").filter(|inner| inner.is_object()).unwrap_or(written);
    // Published sets have names such as `math.factorial`, which providers refuse.
    let name = written["name"].as_str().unwrap_or_default().replace('.', "_");
    check_tool_name(&name)?;
    let schema = ["parameters", "input_schema", "inputSchema"].iter().find_map(|key| written.get(key));
    let mut schema = schema.cloned().unwrap_or_default();
    translate_python_types(&mut schema);
    let description = written["description"].as_str().unwrap_or_default().to_owned();
    Ok(ToolDeclaration { name, description, parameters: tool_parameters(schema)? })
}

/// Published function-calling sets write some types as Python does.
fn translate_python_types(schema: &mut Value) {
    let Some(keys) = schema.as_object_mut() else { return };
    match keys.get("type").and_then(Value::as_str) {
        Some("dict") => keys["type"] = "object".into(),
        Some("float") => keys["type"] = "number".into(),
        Some("tuple") => keys["type"] = "array".into(),
        Some("any") => drop(keys.shift_remove("type")),
        _ => {}
    }
    keys.get_mut("items").into_iter().for_each(translate_python_types);
    let properties = keys.get_mut("properties").and_then(Value::as_object_mut);
    properties.into_iter().flat_map(|each| each.values_mut()).for_each(translate_python_types);
}
