//! The values that the keys of a local check take.

use indexmap::IndexMap;
use serde_json::{Value, json};

use super::from_yaml::{Either, FromYaml, Many};
use super::key_path::KeyPath;
use super::key_path::quoted;
use super::scalars::{Share, words};
use crate::campaign::yaml::Node;
use crate::exact::Exact;
use crate::stored::{ExtractPattern, PatternError};

words!(CheckName {
    "equals" => Self::Equals, "contains" => Self::Contains, "regex" => Self::Regex, "number" => Self::Number,
    "choice" => Self::Choice, "json" => Self::Json, "f1" => Self::F1, "keywords" => Self::Keywords,
    "tool_calls" => Self::ToolCalls, "math" => Self::Math, "refused" => Self::Refused, "tests" => Self::Tests,
});

/// Tool calls, keywords with their weights, or else one value or several.
pub type Expected = Either<ExpectedCalls, Either<IndexMap<String, Exact>, Many<String>>>;

/// Tool calls that are written in the campaign, as a list of mappings.
pub struct ExpectedCalls(pub Value);

impl FromYaml for ExpectedCalls {
    fn read(node: &Node, place: &KeyPath) -> Option<Self> {
        Value::read(node, place).map(Self)
    }

    fn schema() -> Value {
        json!({"type": "array", "items": {"type": "object"}})
    }

    fn suits(node: &Node) -> bool {
        node.list().is_some_and(|list| list.iter().any(|each| each.map().is_some()))
    }
}

#[derive(Clone, Copy, PartialEq, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum CheckName {
    Equals,
    Contains,
    Regex,
    Number,
    Math,
    Choice,
    Json,
    F1,
    Keywords,
    ToolCalls,
    Refused,
    Tests,
}

/// A share, or `none` for a score with no pass mark.
#[derive(Clone)]
pub struct Threshold(pub Option<Exact>);

impl FromYaml for Threshold {
    fn read(node: &Node, place: &KeyPath) -> Option<Self> {
        if node.text().is_some_and(|text| text.trim().eq_ignore_ascii_case("none")) {
            return Some(Self(None));
        }
        Share::read(node, place).map(|Share(share)| Self(Some(share)))
    }

    fn schema() -> Value {
        Share::schema()
    }
}

impl FromYaml for ExtractPattern {
    fn read(node: &Node, place: &KeyPath) -> Option<Self> {
        let source = String::read(node, place)?;
        match Self::try_from(source.clone()) {
            Ok(pattern) => Some(pattern),
            Err(error @ PatternError::NoGroup) => place.fail(error.to_string(), "put ( ) around the part to read"),
            Err(PatternError::Invalid(_)) => {
                check_pattern(&source, place);
                None
            }
        }
    }

    fn schema() -> Value {
        json!({"type": "string"})
    }
}

impl CheckName {
    pub fn takes(self, option: &str) -> bool {
        use CheckName::*;
        match option {
            "tolerance" => self == Number,
            "options" => self == Choice,
            "schema" => self == Json,
            "threshold" => matches!(self, F1 | Keywords),
            "ignore_case" => !matches!(self, Number | Math | Json | Refused),
            "value" => self != Refused,
            "extract" => !matches!(self, Refused | ToolCalls),
            "ordered" | "extra" => self == ToolCalls,
            _ => matches!(self, Equals | Contains | Regex | Number | Math | Json | F1),
        }
    }
}

pub fn check_pattern(pattern: &str, place: &KeyPath) {
    if let Err(error) = regex::Regex::new(pattern) {
        let error = error.to_string();
        let why = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
        place.refuse(format!("{} is not a regular expression: {why}", quoted(pattern)), "fix it");
    }
}
