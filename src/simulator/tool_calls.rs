//! Plays a model that calls tools, with arguments that fit their schemas.

use std::collections::HashSet;

use serde_json::{Map, Value, json};

use super::answer_text::{keywords, shared_words};
use super::random::SeededRandom;
use super::request::ReceivedRequest;
use crate::chat::{Role, ToolCall};

/// The chance of calling tools after each number of rounds since the user last spoke.
const CHANCE_OF_A_ROUND: [f64; 3] = [1.0, 0.4, 0.2];
const CHANCE_OF_PARALLEL_CALLS: f64 = 0.2;
/// Bounds the work on a schema that refers to itself, or asks for very long lists.
const MOST_VALUES: u32 = 200;
const DEEPEST: u32 = 8;

/// The calls of this turn. None means that the model answers.
pub(super) fn tool_calls(request: &ReceivedRequest, random: &mut SeededRandom) -> Vec<ToolCall> {
    let (tools, turns) = (&request.chat.tools, &request.turns);
    let since_user = turns.iter().rev().take_while(|(role, _)| *role != Role::User);
    let rounds = since_user.filter(|(role, _)| *role == Role::Assistant).count();
    if tools.is_empty() || !random.chance(CHANCE_OF_A_ROUND.get(rounds).copied().unwrap_or_default()) {
        return Vec::new();
    }
    let task = request.texts(Role::User).next_back().unwrap_or_default();
    let wanted: HashSet<_> = keywords(task).collect();
    // The tool whose description has most in common with the task comes first, and others follow in later calls.
    let mut ranked: Vec<_> = tools.iter().collect();
    ranked.sort_by_cached_key(|tool| {
        std::cmp::Reverse(shared_words(&wanted, &format!("{} {}", tool.name, tool.description)))
    });
    let count = 1 + usize::from(random.chance(CHANCE_OF_PARALLEL_CALLS));
    let call = |index: usize| {
        let tool = ranked[(rounds + index) % ranked.len()];
        let mut filler = Filler { root: &tool.parameters, task, random, values_left: MOST_VALUES };
        let arguments = Some(filler.value(&tool.parameters, 0)).filter(Value::is_object).unwrap_or(json!({}));
        ToolCall {
            id: format!("call_{}_{index}", turns.len()),
            name: tool.name.clone(),
            arguments: arguments.to_string(),
        }
    };
    (0..count).map(call).collect()
}

struct Filler<'a> {
    root: &'a Value,
    task: &'a str,
    random: &'a mut SeededRandom,
    values_left: u32,
}

impl Filler<'_> {
    fn value(&mut self, schema: &Value, depth: u32) -> Value {
        if depth > DEEPEST || self.values_left == 0 {
            return Value::Null;
        }
        self.values_left -= 1;
        let root = self.root;
        let referred = schema["$ref"].as_str().and_then(|reference| root.pointer(reference.strip_prefix('#')?));
        if let Some(inner) = referred.or(["anyOf", "oneOf", "allOf"].iter().find_map(|name| schema[*name].get(0))) {
            return self.value(inner, depth + 1);
        }
        if let Some(choices) = schema["enum"].as_array().or(schema["examples"].as_array()).filter(|all| !all.is_empty())
        {
            return choices[self.random.below(choices.len())].clone();
        }
        if let Some(given) = schema.get("const").or(schema.get("default")) {
            return given.clone();
        }
        match schema["type"].get(0).unwrap_or(&schema["type"]).as_str() {
            Some("integer" | "number") => self.number(schema).into(),
            Some("boolean") => self.random.chance(0.5).into(),
            Some("null") => Value::Null,
            Some("array") => {
                let length = schema["minItems"].as_u64().unwrap_or(1).min(MOST_VALUES.into());
                (0..length).map(|_| self.value(&schema["items"], depth + 1)).collect()
            }
            Some("object") => self.object(schema, depth).into(),
            None if schema.get("properties").is_some() => self.object(schema, depth).into(),
            _ => self.word().into(),
        }
    }

    fn object(&mut self, schema: &Value, depth: u32) -> Map<String, Value> {
        let required = schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
        required.map(|name| (name.to_owned(), self.value(&schema["properties"][name], depth + 1))).collect()
    }

    fn number(&mut self, schema: &Value) -> i64 {
        let written = keywords(self.task).find_map(|word| word.parse().ok()).unwrap_or(1);
        let least = schema["minimum"].as_f64().map_or(i64::MIN, |least| least.ceil() as i64);
        written.min(schema["maximum"].as_f64().map_or(i64::MAX, |most| most.floor() as i64)).max(least)
    }

    /// A word of the task, preferably one with a digit, as ids and codes have.
    fn word(&mut self) -> String {
        let words = self.task.split_whitespace().map(|word| word.trim_matches(|c: char| !c.is_alphanumeric()));
        let (codes, others): (Vec<_>, Vec<_>) =
            words.filter(|word| word.len() > 1).partition(|word| word.contains(|c: char| c.is_ascii_digit()));
        let words = if codes.is_empty() { others } else { codes };
        if words.is_empty() { "example" } else { self.random.pick(&words) }.to_owned()
    }
}
