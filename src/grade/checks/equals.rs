//! The answer is the value.

use super::rule::{Case, CheckError, Finding, Rule};

pub struct Equals;

impl Rule for Equals {
    fn apply(&self, case: &Case<'_>) -> Result<Finding, CheckError> {
        let answer = case.check.plain(case.text);
        case.matches(|value| Ok(answer == case.check.plain(value))).map(Finding::Passed)
    }
}
