//! The number that the answer gives is close enough to the value.

use num_traits::Signed;
use serde_json::Value;

use super::rule::{Case, CheckError, Finding, Rule, texts_or_numbers};
use crate::exact::Exact;
use crate::grade::answer;

pub struct Number {
    pub tolerance: Exact,
    /// The tolerance is a share of the value.
    pub relative: bool,
}

impl Rule for Number {
    fn apply(&self, case: &Case<'_>) -> Result<Finding, CheckError> {
        let (extracted, given) = answer::given_number(case.text).map(|number| (number.written, number.value)).unzip();
        let given: Option<Exact> = given;
        let passed = case.matches(|value| {
            let wanted = answer::only_number(value).ok_or_else(|| CheckError::value(value, "one number"))?.0;
            let margin = if self.relative { &self.tolerance.0 * wanted.abs() } else { self.tolerance.0.clone() };
            Ok(given.as_ref().is_some_and(|given| (&given.0 - wanted).abs() <= margin))
        })?;
        Ok(Finding::Read { extracted, passed })
    }

    fn references(&self, value: &Value) -> Option<Vec<String>> {
        texts_or_numbers(value)
    }
}
