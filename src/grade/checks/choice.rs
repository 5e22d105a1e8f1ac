//! The one option that the answer picks is the value.

use serde_json::Value;

use super::rule::{Case, CheckError, Finding, Rule, texts_or_numbers};
use crate::grade::answer::ChoiceOptions;

pub struct Choice {
    options: Vec<String>,
    reader: ChoiceOptions,
}

impl Choice {
    pub fn new(options: &[String], ignore_case: bool) -> Result<Self, CheckError> {
        let reader = ChoiceOptions::new(options, ignore_case).map_err(|_| CheckError::OptionsTooLong)?;
        Ok(Self { options: options.to_vec(), reader })
    }
}

impl Rule for Choice {
    fn apply(&self, case: &Case<'_>) -> Result<Finding, CheckError> {
        let picked = self.reader.picked(case.text);
        let passed = case.matches(|value| match self.reader.named(value) {
            Some(wanted) => Ok(picked == Some(wanted)),
            None => Err(CheckError::value(value, format!("one of {}", self.options.join(", ")))),
        })?;
        Ok(Finding::Read { extracted: picked.map(|index| self.options[index].clone()), passed })
    }

    fn references(&self, value: &Value) -> Option<Vec<String>> {
        texts_or_numbers(value)
    }
}
