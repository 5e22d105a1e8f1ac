//! The model made the expected tool calls.

use serde_json::{Map, Value};

use super::json::same_json;
use super::rule::{Case, CheckError, Finding, Rule};
use crate::chat::ToolCall;

const WANTED: &str = "a list of calls, each with `name` and `arguments`";

pub struct ToolCalls {
    /// The calls must come in the order of the list.
    pub ordered: bool,
    /// Other calls are allowed too.
    pub extra: bool,
}

struct Expected {
    name: String,
    /// `None` if any arguments will do.
    arguments: Option<Map<String, Value>>,
}

impl Rule for ToolCalls {
    fn apply(&self, case: &Case<'_>) -> Result<Finding, CheckError> {
        let made: Vec<_> = case.answer.tool_calls().map(|(call, _)| (call, call.parsed_arguments().ok())).collect();
        let is_match = |value: &str| {
            let expected = expected_calls(value).ok_or_else(|| CheckError::value(value, WANTED))?;
            let fitting = |wanted: &Expected| {
                let fits = |index: &usize| wanted.fits(made[*index].0, made[*index].1.as_ref(), case);
                (0..made.len()).filter(fits).collect()
            };
            let candidates: Vec<Vec<usize>> = expected.iter().map(fitting).collect();
            let has_all = if self.ordered { in_order(&candidates) } else { in_any_order(&candidates, made.len()) };
            Ok(has_all && (self.extra || made.len() == expected.len()))
        };
        case.matches(is_match).map(Finding::Passed)
    }

    fn references(&self, value: &Value) -> Option<Vec<String>> {
        Some(vec![value.to_string()])
    }
}

fn expected_calls(json: &str) -> Option<Vec<Expected>> {
    match serde_json::from_str(json).ok()? {
        Value::Array(calls) => calls.iter().map(Expected::read).collect(),
        one => Some(vec![Expected::read(&one)?]),
    }
}

impl Expected {
    /// Reads `{name, arguments}`, the same under `function`, or `{NAME: ARGUMENTS}`.
    fn read(call: &Value) -> Option<Self> {
        let call = call.get("function").filter(|inner| inner["name"].is_string()).unwrap_or(call).as_object()?;
        let (name, arguments) = match call.get("name").and_then(Value::as_str) {
            // Any other key beside the name is more likely a slip for `arguments` than leave to ignore them.
            Some(name) if call.len() == 1 => (name, &Value::Null),
            Some(name) => (name, ["arguments", "input", "args"].iter().find_map(|key| call.get(*key))?),
            None => {
                call.iter().next().filter(|_| call.len() == 1).map(|(name, arguments)| (name.as_str(), arguments))?
            }
        };
        let arguments = match arguments {
            Value::Null => None,
            Value::String(json) => Some(serde_json::from_str(json).ok()?),
            other => Some(other.as_object()?.clone()),
        };
        Some(Self { name: name.replace('.', "_"), arguments })
    }

    fn fits(&self, call: &ToolCall, given: Option<&Map<String, Value>>, case: &Case<'_>) -> bool {
        let schema =
            case.tools.iter().find(|tool| tool.name == call.name).map_or(&Value::Null, |tool| &tool.parameters);
        let fits = |wanted| given.is_some_and(|given| object_fits(given, wanted, schema, case.check.ignore_case));
        call.name == self.name && self.arguments.as_ref().is_none_or(fits)
    }
}

/// An argument may be left out if `""` or `null` is among its acceptable values.
fn object_fits(given: &Map<String, Value>, wanted: &Map<String, Value>, schema: &Value, ignore_case: bool) -> bool {
    let fits = |(name, wanted): (&String, &Value)| match (given.get(name), wanted) {
        (Some(given), _) => argument_fits(given, wanted, &schema["properties"][name], ignore_case),
        (None, Value::Array(acceptable)) => acceptable.iter().any(|value| value.is_null() || value == ""),
        (None, _) => wanted.is_null(),
    };
    given.keys().all(|name| wanted.contains_key(name)) && wanted.iter().all(fits)
}

/// A list is the value itself, or else the acceptable values. Where the tool takes a list, one of its elements is not.
fn argument_fits(given: &Value, wanted: &Value, schema: &Value, ignore_case: bool) -> bool {
    let may_be_one_of = given.is_array() || schema["type"] != "array";
    let acceptable = wanted.as_array().filter(|_| may_be_one_of).into_iter().flatten();
    std::iter::once(wanted).chain(acceptable).any(|wanted| value_fits(given, wanted, schema, ignore_case))
}

fn value_fits(given: &Value, wanted: &Value, schema: &Value, ignore_case: bool) -> bool {
    match (given, wanted) {
        (Value::Object(given), Value::Object(wanted)) => object_fits(given, wanted, schema, ignore_case),
        (Value::Array(given), Value::Array(wanted)) => {
            let fits = |(given, wanted)| value_fits(given, wanted, &schema["items"], ignore_case);
            given.len() == wanted.len() && given.iter().zip(wanted).all(fits)
        }
        _ => same_json(given, wanted, ignore_case),
    }
}

/// `candidates` has, for each expected call, the indexes of the calls that fit it.
fn in_order(candidates: &[Vec<usize>]) -> bool {
    let next = |from: usize, fitting: &Vec<usize>| fitting.iter().find(|index| **index >= from).map(|index| index + 1);
    candidates.iter().try_fold(0, next).is_some()
}

/// Whether each expected call can have a call of its own. Taking the first that fits could use up one that another
/// needs, so this looks for a bipartite matching.
fn in_any_order(candidates: &[Vec<usize>], calls: usize) -> bool {
    fn assign(expected: usize, candidates: &[Vec<usize>], owners: &mut [Option<usize>], tried: &mut [bool]) -> bool {
        candidates[expected].iter().any(|&call| {
            let is_free = !std::mem::replace(&mut tried[call], true)
                && owners[call].is_none_or(|other| assign(other, candidates, owners, tried));
            if is_free {
                owners[call] = Some(expected);
            }
            is_free
        })
    }
    let mut owners = vec![None; calls];
    (0..candidates.len()).all(|expected| assign(expected, candidates, &mut owners, &mut vec![false; calls]))
}
