//! A regular expression matches the answer.

use std::borrow::Cow;
use std::collections::HashMap;

use regex::{Regex, RegexBuilder};

use super::rule::{Case, CheckError, Finding, Rule};
use crate::text;

pub struct Patterns {
    /// Those that are the same for every item.
    compiled: HashMap<String, Regex>,
}

impl Patterns {
    pub fn new(literals: &[&str], ignore_case: bool) -> Result<Self, CheckError> {
        let compiled = literals.iter().map(|&pattern| Ok((pattern.to_owned(), compile(pattern, ignore_case)?)));
        Ok(Self { compiled: compiled.collect::<Result<_, _>>()? })
    }
}

impl Rule for Patterns {
    fn apply(&self, case: &Case<'_>) -> Result<Finding, CheckError> {
        let is_match = |value: &str| {
            let answer =
                if tells_characters_apart(value) { Cow::Borrowed(case.text) } else { text::as_seen(case.text) };
            match self.compiled.get(value) {
                Some(pattern) => Ok(pattern.is_match(answer.trim())),
                None => Ok(compile(value, case.check.ignore_case)?.is_match(answer.trim())),
            }
        };
        case.matches(is_match).map(Finding::Passed)
    }
}

fn compile(pattern: &str, ignore_case: bool) -> Result<Regex, CheckError> {
    RegexBuilder::new(pattern).case_insensitive(ignore_case).build().map_err(|error| {
        let error = error.to_string();
        CheckError::value(pattern, format!("a regular expression ({})", error.lines().last().unwrap_or_default()))
    })
}

/// Whether a pattern names characters that [`text::as_seen`] would change, and so needs the answer as it was written.
fn tells_characters_apart(pattern: &str) -> bool {
    text::as_seen(pattern) != pattern
        || [r"\x", r"\u", r"\U", "ascii:]", " -~"].iter().any(|code| pattern.contains(code))
}
