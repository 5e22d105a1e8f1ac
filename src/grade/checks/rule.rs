//! The interface of one kind of check.

use serde_json::Value;

use crate::chat::{Answer, ToolDeclaration};
use crate::exact::Exact;
use crate::stored::Check;
use crate::text;

/// A fault in a check or in the values that an item gives it. It is never the answer's fault.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum CheckError {
    #[error("the schema is not valid: {0}")]
    Schema(String),
    #[error("the options are too long")]
    OptionsTooLong,
    #[error("the expected value is empty")]
    EmptyValue,
    #[error("the expected value `{value}` is not {wanted}")]
    Value { value: String, wanted: String },
}

impl CheckError {
    pub(super) fn value(value: &str, wanted: impl Into<String>) -> Self {
        Self::Value { value: text::one_line(value, 60), wanted: wanted.into() }
    }
}

pub trait Rule: Send + Sync {
    fn apply(&self, case: &Case<'_>) -> Result<Finding, CheckError>;

    /// The texts that a template's list or object stands for. `None` if this kind of check cannot use it.
    fn references(&self, value: &Value) -> Option<Vec<String>> {
        value.as_array()?.iter().map(|each| each.as_str().map(str::to_owned)).collect()
    }
}

/// [`Rule::references`] for a check whose values may be numbers.
pub fn texts_or_numbers(value: &Value) -> Option<Vec<String>> {
    let text = |each: &Value| each.as_str().map(str::to_owned).or_else(|| each.as_number().map(ToString::to_string));
    value.as_array()?.iter().map(text).collect()
}

/// One answer to check.
pub struct Case<'a> {
    pub check: &'a Check,
    /// The answer's text, or the part of it that `extract` picks.
    pub text: &'a str,
    pub answer: &'a Answer,
    /// The tools that the model was offered.
    pub tools: &'a [ToolDeclaration],
    /// For each of the check's values, the texts that it stands for.
    pub entries: &'a [Vec<String>],
}

pub enum Finding {
    Passed(bool),
    /// The check reads one part of the answer, which the grade keeps.
    Read {
        extracted: Option<String>,
        passed: bool,
    },
    /// A score from 0 to 1, with no pass mark.
    Score(Exact),
}

impl Case<'_> {
    pub fn values(&self) -> impl Iterator<Item = &str> {
        self.entries.iter().flatten().map(String::as_str)
    }

    /// Whether any value matches, or with `all` every one. Each is tried, so that a faulty one is always reported.
    pub fn matches(&self, is_match: impl Fn(&str) -> Result<bool, CheckError>) -> Result<bool, CheckError> {
        let matched = self.values().map(|value| is_match(value).map(usize::from)).sum::<Result<usize, _>>()?;
        Ok(if self.check.all { matched == self.values().count() } else { matched > 0 })
    }
}
