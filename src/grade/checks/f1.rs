//! The overlap of the answer's words with the value's.

use super::rule::{Case, CheckError, Finding, Rule};
use crate::exact::Exact;
use crate::grade::words;

pub struct F1 {
    /// Without one, the overlap is the score.
    pub threshold: Option<Exact>,
}

impl Rule for F1 {
    fn apply(&self, case: &Case<'_>) -> Result<Finding, CheckError> {
        let answer = case.check.plain(case.text);
        let scores = case.values().map(|value| words::f1(&answer, &case.check.plain(value)));
        let score = if case.check.all { scores.min() } else { scores.max() }.unwrap_or_default();
        Ok(match &self.threshold {
            Some(threshold) => Finding::Passed(score >= *threshold),
            None => Finding::Score(score),
        })
    }
}
