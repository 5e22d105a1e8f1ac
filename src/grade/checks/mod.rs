//! Local checks: grades that cost nothing. Each kind is a file that implements [`Rule`].

mod choice;
mod contains;
mod equals;
mod f1;
mod json;
mod keywords;
mod math;
mod number;
mod refused;
mod regex;
mod rule;
#[cfg(test)]
mod tests;
mod tool_calls;

use serde_json::Value;

pub use self::rule::CheckError;
use self::rule::{Case, Finding, Rule};
use crate::chat::{Answer, ToolDeclaration};
use crate::exact::Exact;
use crate::stored::{Check, CheckKind, Grade, Mark, Marks, Rubric};
use crate::text;

/// The most that a grade keeps of what it read.
const MAX_EXTRACTED_CHARS: usize = 1000;

/// What a check made of an answer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CheckOutcome {
    pub grade: Grade,
    /// What it read, if it reads only a part of an answer.
    pub extracted: Option<String>,
    /// It looked for such a part and found none, so the answer failed.
    pub found_nothing: bool,
}

/// A check, ready to grade many answers.
pub struct Checker {
    check: Check,
    rule: Box<dyn Rule>,
    pass: Grade,
    fail: Grade,
}

fn rule(check: &Check, literals: &[&str]) -> Result<Box<dyn Rule>, CheckError> {
    Ok(match check.kind.clone() {
        CheckKind::Equals => Box::new(equals::Equals),
        CheckKind::Contains => Box::new(contains::Contains),
        CheckKind::Regex => Box::new(regex::Patterns::new(literals, check.ignore_case)?),
        CheckKind::Number { tolerance, relative } => Box::new(number::Number { tolerance, relative }),
        CheckKind::Math => Box::new(math::Math),
        CheckKind::Choice { options } => Box::new(choice::Choice::new(&options, check.ignore_case)?),
        CheckKind::Json { schema } => Box::new(json::Json::new(schema.as_ref())?),
        CheckKind::F1 { threshold } => Box::new(f1::F1 { threshold }),
        CheckKind::Keywords { weights, threshold } => Box::new(keywords::Keywords { weights, threshold }),
        CheckKind::ToolCalls { ordered, extra } => Box::new(tool_calls::ToolCalls { ordered, extra }),
        CheckKind::Refused => Box::new(refused::Refused),
    })
}

impl Checker {
    /// `literals` are those of the check's values that are the same for every item.
    pub fn new(check: &Check, literals: &[&str], rubric: Option<&Rubric>) -> Result<Self, CheckError> {
        let (fail, pass) = worst_and_best(rubric);
        Ok(Self { check: check.clone(), rule: rule(check, literals)?, pass, fail })
    }

    /// The texts that one of the check's values stands for: a list of references is each of them.
    pub fn references(&self, value: Value) -> Result<Vec<String>, CheckError> {
        const WANTED: &str = "text or a list of texts; name the part that is meant, add `| map('string')` for any \
                              one of a list of numbers, or add `| tojson` for the JSON of the whole";
        match value {
            Value::String(text) => Ok(vec![text]),
            other => self.rule.references(&other).ok_or_else(|| CheckError::value(&other.to_string(), WANTED)),
        }
    }

    /// `tools` are those that the model was offered, and `entries` the [`Checker::references`] of each value.
    pub fn grade(
        &self,
        answer: &Answer,
        tools: &[ToolDeclaration],
        entries: &[Vec<String>],
    ) -> Result<CheckOutcome, CheckError> {
        // Every text contains the empty one, so a blank cell would otherwise pass.
        let is_blank = |value: &String| text::as_seen(value).trim().is_empty();
        if entries.iter().any(|entry| entry.is_empty() || entry.iter().any(is_blank)) {
            return Err(CheckError::EmptyValue);
        }
        let check = &self.check;
        let picked = check.extract.as_ref().map(|pattern| {
            pattern.matches(&answer.text).last().map(|found| found.group.as_str().trim()).unwrap_or_default()
        });
        let finding = self.rule.apply(&Case { check, text: picked.unwrap_or(&answer.text), answer, tools, entries })?;
        let extracted = match &finding {
            Finding::Read { extracted, .. } => extracted.as_deref(),
            Finding::Passed(_) | Finding::Score(_) => picked.filter(|part| !part.is_empty()),
        };
        let extracted = extracted.map(|part| text::first_chars(part, MAX_EXTRACTED_CHARS).to_owned());
        let found_nothing = check.extracts() && extracted.is_none();
        let grade = match finding {
            Finding::Score(score) => Grade::of(vec![Mark { score, label: None }]),
            Finding::Passed(passed) | Finding::Read { passed, .. } => {
                if passed != check.negate && !found_nothing { &self.pass } else { &self.fail }.clone()
            }
        };
        Ok(CheckOutcome { grade, extracted, found_nothing })
    }
}

pub fn worst_and_best(rubric: Option<&Rubric>) -> (Grade, Grade) {
    let grade = |score, label| Grade::of(vec![Mark { score, label }]);
    let marks = &rubric.map_or_else(Marks::pass_or_fail, |rubric| rubric.marks.clone());
    let labelled = |score: Exact| {
        let Marks::Labels(labels) = marks else { return grade(score, None) };
        let label = labels.iter().find(|(_, worth)| **worth == score).map(|(label, _)| label.clone());
        grade(score, label)
    };
    let (low, high) = marks.range();
    (labelled(low), labelled(high))
}
