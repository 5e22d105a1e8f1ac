//! The answer contains the value.

use super::rule::{Case, CheckError, Finding, Rule};

pub struct Contains;

impl Rule for Contains {
    fn apply(&self, case: &Case<'_>) -> Result<Finding, CheckError> {
        let answer = case.check.plain(case.text);
        case.matches(|value| Ok(answer.contains(&*case.check.plain(value)))).map(Finding::Passed)
    }
}
