//! The formula that the answer gives equals the value as mathematics.

use serde_json::Value;

use super::rule::{Case, CheckError, Finding, Rule, texts_or_numbers};
use crate::grade::{answer, math};

pub struct Math;

impl Rule for Math {
    fn apply(&self, case: &Case<'_>) -> Result<Finding, CheckError> {
        let extracted = answer::given_formula(case.text);
        let is_equal = |value: &str| {
            Ok(extracted.as_ref().is_some_and(|given| math::equal(&answer::wanted_formula(value), given)))
        };
        Ok(Finding::Read { passed: case.matches(is_equal)?, extracted })
    }

    fn references(&self, value: &Value) -> Option<Vec<String>> {
        texts_or_numbers(value)
    }
}
