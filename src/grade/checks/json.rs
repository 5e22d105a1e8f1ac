//! The answer is JSON that fits the schema and equals the value, where those are given.

use serde_json::Value;

use super::rule::{Case, CheckError, Finding, Rule};
use crate::grade::json_objects;

pub struct Json {
    schema: Option<jsonschema::Validator>,
}

impl Json {
    pub fn new(schema: Option<&Value>) -> Result<Self, CheckError> {
        let schema = schema.map(jsonschema::validator_for).transpose();
        Ok(Self { schema: schema.map_err(|error| CheckError::Schema(error.to_string()))? })
    }
}

impl Rule for Json {
    fn apply(&self, case: &Case<'_>) -> Result<Finding, CheckError> {
        let given = serde_json::from_str::<Value>(json_objects::unfenced(case.text)).ok();
        let given = given.filter(|given| self.schema.as_ref().is_none_or(|schema| schema.is_valid(given)));
        if case.entries.is_empty() {
            return Ok(Finding::Passed(given.is_some()));
        }
        let is_equal = |value: &str| {
            let wanted = serde_json::from_str(value).map_err(|_| CheckError::value(value, "JSON"))?;
            Ok(given.as_ref().is_some_and(|given| same_json(given, &wanted, case.check.ignore_case)))
        };
        case.matches(is_equal).map(Finding::Passed)
    }

    fn references(&self, value: &Value) -> Option<Vec<String>> {
        Some(vec![value.to_string()])
    }
}

/// The order of keys does not count, and `1` is `1.0`.
pub fn same_json(a: &Value, b: &Value, ignore_case: bool) -> bool {
    let same = |a, b| same_json(a, b, ignore_case);
    match (a, b) {
        (Value::Number(x), Value::Number(y)) if x.is_f64() || y.is_f64() => x.as_f64() == y.as_f64(),
        (Value::String(x), Value::String(y)) if ignore_case => x.to_lowercase() == y.to_lowercase(),
        (Value::Array(x), Value::Array(y)) => x.len() == y.len() && x.iter().zip(y).all(|(x, y)| same(x, y)),
        (Value::Object(x), Value::Object(y)) => {
            x.len() == y.len() && x.iter().all(|(key, x)| y.get(key).is_some_and(|y| same(x, y)))
        }
        _ => a == b,
    }
}
