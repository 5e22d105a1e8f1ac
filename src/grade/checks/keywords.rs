//! The keywords that the answer has carry enough of the weight.

use super::rule::{Case, CheckError, Finding, Rule};
use crate::exact::Exact;
use crate::grade::words;

pub struct Keywords {
    /// One for each of the check's values.
    pub weights: Vec<Exact>,
    pub threshold: Exact,
}

impl Rule for Keywords {
    fn apply(&self, case: &Case<'_>) -> Result<Finding, CheckError> {
        let answer = case.check.plain(case.text);
        let (mut found, mut total) = (Exact::default().0, Exact::default().0);
        for (entry, weight) in case.entries.iter().zip(&self.weights) {
            for keyword in entry {
                total += &weight.0;
                if words::has_phrase(&answer, &case.check.plain(keyword)) {
                    found += &weight.0;
                }
            }
        }
        Ok(Finding::Passed(found >= total * &self.threshold.0))
    }
}
