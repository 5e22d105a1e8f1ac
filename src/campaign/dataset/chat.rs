//! A conversation, or the user's turns of one, held in one column.

use std::borrow::Cow;
use std::collections::VecDeque;

use serde_json::{Map, Value};

use super::item::{Item, cell};
use crate::chat::{Message, Part, Role, ToolCall};
use crate::text;
use crate::text::folded;

impl Item {
    /// A column's list, which a table cell holds as JSON text. `of` says what is in it, for the error.
    pub(super) fn list(&self, column: &str, of: &str) -> Result<Cow<'_, [Value]>, String> {
        match self.get(column) {
            Some(Value::Array(list)) => Ok(list.into()),
            Some(Value::String(json)) => serde_json::from_str::<Vec<Value>>(json)
                .map(Cow::Owned)
                .map_err(|error| format!("`{column}` is not a JSON list of {of}: {error}")),
            Some(Value::Null) | None => Err(format!("`{column}` has no value")),
            Some(_) => Err(format!("`{column}` is not a list of {of}")),
        }
    }

    /// The column's list of role and content. The error gives the cause.
    pub fn messages(&self, column: &str) -> Result<Vec<Message>, String> {
        let mut reader = ConversationReader::default();
        for (turn, number) in self.list(column, "role and content")?.iter().zip(1..) {
            reader.add(turn).map_err(|why| format!("message {number} of `{column}` {why}"))?;
        }
        match reader.unanswered.front() {
            Some(call) => Err(format!("`{column}` ends before the result of `{}`", text::one_line(&call.name, 60))),
            None => Ok(reader.messages),
        }
    }

    /// The column's list of user messages, each a text or a `user` role and content. The error gives the cause.
    pub fn turns(&self, column: &str) -> Result<Vec<String>, String> {
        let read = |(turn, number): (&Value, u32)| {
            let is_users = turn["role"].as_str().is_none_or(|role| folded(role) == "user");
            let text = if turn.is_object() { text_of(&turn["content"]) } else { turn.as_str().map(str::to_owned) };
            text.filter(|text| is_users && !text.trim().is_empty())
                .ok_or_else(|| format!("turn {number} of `{column}` is not the text of a user's message"))
        };
        let turns: Vec<_> = self.list(column, "texts")?.iter().zip(1..).map(read).collect::<Result<_, _>>()?;
        if turns.is_empty() { Err(format!("`{column}` has no turns")) } else { Ok(turns) }
    }
}

/// Reads messages in OpenAI's, Anthropic's or ShareGPT's form, and pairs each tool call with its result.
#[derive(Default)]
struct ConversationReader {
    messages: Vec<Message>,
    unanswered: VecDeque<ToolCall>,
    calls: usize,
}

impl ConversationReader {
    fn add(&mut self, turn: &Value) -> Result<(), String> {
        const NOT_TEXT: &str = "has no `content` that is all text";
        let turn = turn.as_object().ok_or("is not an object with `role` and `content`")?;
        let role = cell(turn, "role").or_else(|| cell(turn, "from")).and_then(Value::as_str).ok_or("has no `role`")?;
        let content = cell(turn, "content").or_else(|| cell(turn, "value")).unwrap_or(&Value::Null);
        let role = match folded(role).as_str() {
            "system" | "developer" => Role::System,
            "user" | "human" => Role::User,
            "assistant" | "gpt" | "chatgpt" | "model" => Role::Assistant,
            "function_call" => {
                let call = content.as_str().and_then(|json| serde_json::from_str(json).ok()).unwrap_or(content.clone());
                return self.add(&serde_json::json!({"role": "assistant", "tool_calls": call}));
            }
            "tool" | "function" | "observation" => return self.add_result(cell(turn, "tool_call_id"), content, false),
            other => {
                return Err(format!(
                    "has the role `{}`, not system, user, assistant or tool",
                    text::one_line(other, 30)
                ));
            }
        };
        let blocks = || content.as_array().into_iter().flatten();
        let results: Vec<_> = blocks().filter(|block| block["type"] == "tool_result").collect();
        for result in &results {
            self.add_result(result.get("tool_use_id"), &result["content"], result["is_error"] == true)?;
        }
        let calls = written_calls(turn).chain(blocks().filter(|block| block["type"] == "tool_use"));
        let calls: Vec<_> = calls.map(|call| self.read_call(call)).collect::<Result<_, _>>()?;
        let text = match content {
            Value::Null if !calls.is_empty() => String::new(),
            _ => text_of(content).ok_or(NOT_TEXT)?,
        };
        if text.is_empty() && !results.is_empty() {
            return Ok(());
        }
        if let Some(call) = self.unanswered.front() {
            return Err(format!("comes before the result of `{}`", text::one_line(&call.name, 60)));
        }
        if !calls.is_empty() && role != Role::Assistant {
            return Err("has a tool call, and is not the assistant's".to_owned());
        }
        let text = (!text.is_empty() || calls.is_empty()).then_some(Part::Text(text));
        self.messages
            .push(Message::of(role, text.into_iter().chain(calls.iter().cloned().map(Part::ToolCall)).collect()));
        self.unanswered = calls.into();
        Ok(())
    }

    fn read_call(&mut self, written: &Value) -> Result<ToolCall, String> {
        self.calls += 1;
        let function = written.get("function").filter(|inner| inner.is_object()).unwrap_or(written);
        let name = function["name"].as_str().ok_or("has a tool call without a `name`")?;
        let arguments = match function.get("arguments").or(function.get("input")) {
            Some(Value::String(json)) => json.clone(),
            None | Some(Value::Null) => "{}".to_owned(),
            Some(object) => object.to_string(),
        };
        // Mistral takes only ids of nine letters and digits.
        let id = written["id"]
            .as_str()
            .filter(|id| !id.is_empty())
            .map_or_else(|| format!("call{:05}", self.calls), str::to_owned);
        Ok(ToolCall { id, name: name.replace('.', "_"), arguments })
    }

    /// A result whose id is not known is taken to be that of the earliest call that has none.
    fn add_result(&mut self, id: Option<&Value>, content: &Value, is_error: bool) -> Result<(), String> {
        let position = self.unanswered.iter().position(|call| id.is_some_and(|id| *id == call.id));
        let call = self.unanswered.remove(position.unwrap_or(0)).ok_or("is the result of no tool call")?;
        let content =
            if content.is_null() { String::new() } else { text_of(content).unwrap_or_else(|| content.to_string()) };
        self.messages.push(Message::tool_result(&call, content, is_error));
        Ok(())
    }
}

/// Tables give every turn every key, so an empty one is no call.
fn written_calls(turn: &Map<String, Value>) -> impl Iterator<Item = &Value> {
    let written = ["tool_calls", "function_call"].into_iter().filter_map(|key| cell(turn, key));
    let calls = written.flat_map(|calls| calls.as_array().map_or(std::slice::from_ref(calls), Vec::as_slice));
    calls.filter(|call| !call.is_null() && *call != "")
}

/// `None` if it has anything but text, tool calls and their results.
fn text_of(content: &Value) -> Option<String> {
    let is_tool = |block: &Value| block["type"] == "tool_use" || block["type"] == "tool_result";
    match content {
        Value::String(text) => Some(text.clone()),
        Value::Array(blocks) => {
            blocks.iter().filter(|block| !is_tool(block)).map(|block| block.get("text")?.as_str()).collect()
        }
        _ => None,
    }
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
        assert!(messages(&json!([{"role": "tool", "content": "a"}])).unwrap_err().contains("of no tool call"));
        let call = json!({"role": "assistant", "content": "", "function_call": {"name": "f"}});
        assert!(messages(&json!([call])).unwrap_err().contains("ends before the result of `f`"));
        assert!(messages(&json!([call, {"role": "user", "content": "a"}])).unwrap_err().contains("before the result"));
        assert!(messages(&json!([{"role": "user", "content": "a", "tool_calls": [], "function_call": null}])).is_ok());
    }

    #[test]
    fn each_providers_form_of_a_tool_call_is_one_conversation() {
        let call = ToolCall { id: "call00001".into(), name: "f".into(), arguments: r#"{"a":1}"#.into() };
        let expected =
            [Message::of(Role::Assistant, vec![Part::ToolCall(call.clone())]), Message::tool_result(&call, "2", false)];
        let function = json!({"name": "f", "arguments": r#"{"a":1}"#});
        for chat in [
            json!([{"role": "assistant", "tool_calls": [{"id": call.id, "function": function}]}, {"role": "tool", "tool_call_id": call.id, "content": "2"}]),
            json!([{"role": "assistant", "content": null, "function_call": function}, {"role": "function", "content": 2}]),
            json!([{"from": "function_call", "value": function.to_string()}, {"from": "observation", "value": "2"}]),
            json!([
                {"role": "assistant", "content": [{"type": "tool_use", "id": call.id, "name": "f", "input": {"a": 1}}]},
                {"role": "user", "content": [{"type": "tool_result", "tool_use_id": call.id, "content": [{"text": "2"}]}]},
            ]),
        ] {
            assert_eq!(messages(&chat).unwrap(), expected, "{chat}");
        }
    }
}
