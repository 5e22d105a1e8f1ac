//! A conversation held in one column.

use serde_json::{Map, Value};

use super::item::{Item, cell};
use crate::chat::{Message, Role};
use crate::text;
use crate::text::folded;

impl Item {
    /// The column's list of role and content, which a table cell holds as JSON text. The error gives the cause.
    pub fn messages(&self, column: &str) -> Result<Vec<Message>, String> {
        let read = |list: &[Value]| {
            let numbered = list.iter().zip(1..);
            numbered.map(|(turn, n)| message(turn).map_err(|why| format!("message {n} of `{column}` {why}"))).collect()
        };
        match self.get(column) {
            Some(Value::Array(list)) => read(list),
            Some(Value::String(json)) => match serde_json::from_str::<Vec<Value>>(json) {
                Ok(list) => read(&list),
                Err(error) => Err(format!("`{column}` is not a JSON list of role and content: {error}")),
            },
            Some(Value::Null) | None => Err(format!("`{column}` has no value")),
            Some(_) => Err(format!("`{column}` is not a list of role and content")),
        }
    }
}

fn message(turn: &Value) -> Result<Message, String> {
    let turn = turn.as_object().ok_or("is not an object with `role` and `content`")?;
    let role = cell(turn, "role").or_else(|| cell(turn, "from")).and_then(Value::as_str).ok_or("has no `role`")?;
    if uses_tools(turn, &folded(role)) {
        return Err("is a tool call or its result, which only a `command` arm can send".to_owned());
    }
    let role = match folded(role).as_str() {
        "system" | "developer" => Role::System,
        "user" | "human" => Role::User,
        "assistant" | "gpt" | "chatgpt" | "model" => Role::Assistant,
        other => return Err(format!("has the role `{}`, not system, user or assistant", text::one_line(other, 30))),
    };
    let content = match cell(turn, "content").or_else(|| cell(turn, "value")) {
        Some(Value::String(text)) => Some(text.clone()),
        Some(Value::Array(parts)) => parts.iter().map(|part| part.get("text")?.as_str()).collect(),
        _ => None,
    };
    Ok(Message::new(role, content.ok_or("has no `content` that is all text")?))
}

fn uses_tools(turn: &Map<String, Value>, role: &str) -> bool {
    // Tables give every turn every key, so an empty one is no call.
    let is_set =
        |value: &Value| !value.is_null() && value != "" && value.as_array().is_none_or(|list| !list.is_empty());
    let is_tool_part = |part: &Value| part["type"].as_str().is_some_and(|kind| kind.contains("tool"));
    matches!(role, "tool" | "function")
        || ["tool_calls", "function_call"].into_iter().filter_map(|key| cell(turn, key)).any(is_set)
        || cell(turn, "content").and_then(Value::as_array).is_some_and(|parts| parts.iter().any(is_tool_part))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn messages(chat: &Value) -> Result<Vec<Message>, String> {
        Item::from_row(json!({"Chat": chat}).to_string().as_bytes()).unwrap().messages("chat")
    }

    #[test]
    fn a_list_and_its_json_text_are_one_conversation() {
        let chat = json!([{"role": "User", "content": "a"}, {"role": "assistant", "content": [{"text": "b"}]}]);
        let expected = [(Role::User, "a"), (Role::Assistant, "b")].map(|(role, t)| Message::new(role, t));
        assert_eq!(messages(&chat).unwrap(), expected);
        assert_eq!(messages(&chat.to_string().into()).unwrap(), expected);
    }

    #[test]
    fn nothing_is_dropped_in_silence() {
        let picture = json!([{"role": "user", "content": [{"text": "a"}, {"image_url": "b"}]}]);
        assert_eq!(messages(&picture).unwrap_err(), "message 1 of `chat` has no `content` that is all text");
        assert!(messages(&json!([{"role": "critic", "content": "a"}])).unwrap_err().contains("`critic`"));
        for turn in [
            json!({"role": "tool", "content": "a"}),
            json!({"role": "assistant", "content": "a", "tool_calls": [{"id": "1"}]}),
            json!({"role": "assistant", "content": "", "function_call": {"name": "f"}}),
            json!({"role": "assistant", "content": [{"type": "tool_use", "name": "f"}]}),
        ] {
            assert!(messages(&json!([turn])).unwrap_err().contains("tool call"), "{turn}");
        }
        assert!(messages(&json!([{"role": "user", "content": "a", "tool_calls": [], "function_call": null}])).is_ok());
    }
}
