//! The provider marked the reply as declined.

use super::rule::{Case, CheckError, Finding, Rule};

pub struct Refused;

impl Rule for Refused {
    fn apply(&self, case: &Case<'_>) -> Result<Finding, CheckError> {
        Ok(Finding::Passed(case.answer.is_refusal))
    }
}
