//! Local checks: grades that cost nothing.

use std::borrow::Cow;
use std::collections::HashMap;

use num_traits::Signed;
use regex::{Regex, RegexBuilder};
use serde_json::Value;

use super::answer::{self, ChoiceOptions};
use super::{json_objects, math, words};
use crate::campaign::Template;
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
    /// The patterns that are the same for every item.
    patterns: HashMap<String, Regex>,
    schema: Option<jsonschema::Validator>,
    options: Option<ChoiceOptions>,
    pass: Grade,
    fail: Grade,
}

impl Checker {
    pub fn new(check: &Check, rubric: Option<&Rubric>) -> Result<Self, String> {
        let mut patterns = HashMap::new();
        if check.kind == CheckKind::Regex {
            for value in check.values.iter().filter(|value| Template::is_literal(value)) {
                patterns.insert(value.clone(), compile(value, check.ignore_case)?);
            }
        }
        let schema = match &check.kind {
            CheckKind::Json { schema: Some(schema) } => {
                Some(jsonschema::validator_for(schema).map_err(|error| format!("the schema is not valid: {error}"))?)
            }
            _ => None,
        };
        let options = match &check.kind {
            CheckKind::Choice { options } => Some(
                ChoiceOptions::new(options, check.ignore_case).map_err(|_| "the options are too long".to_owned())?,
            ),
            _ => None,
        };
        let (fail, pass) = worst_and_best(rubric);
        Ok(Self { check: check.clone(), patterns, schema, options, pass, fail })
    }

    /// The texts that one of the check's values stands for: a list of references is each of them.
    pub fn references(&self, value: Value) -> Result<Vec<String>, String> {
        let takes_numbers =
            matches!(self.check.kind, CheckKind::Number { .. } | CheckKind::Math | CheckKind::Choice { .. });
        let reference = |value: &Value| match value {
            Value::String(text) => Some(text.clone()),
            Value::Number(number) if takes_numbers => Some(number.to_string()),
            _ => None,
        };
        let references = match (&value, &self.check.kind) {
            (Value::String(_), _) => reference(&value).map(|text| vec![text]),
            (_, CheckKind::Json { .. }) => Some(vec![value.to_string()]),
            (Value::Array(values), _) => values.iter().map(reference).collect(),
            _ => None,
        };
        let wanted = "text or a list of texts; name the part that is meant, add `| map('string')` for any one of a \
                      list of numbers, or add `| tojson` for the JSON of the whole";
        references.ok_or_else(|| unfit(&value.to_string(), wanted))
    }

    /// `entries` are the check's values, as [`Checker::references`]. An error is a fault in them, never in the answer.
    pub fn grade(&self, answer: &str, entries: &[Vec<String>]) -> Result<CheckOutcome, String> {
        let values = &entries.concat();
        // Every text contains the empty one, so a blank cell would otherwise pass.
        if entries.iter().any(Vec::is_empty) || values.iter().any(|value| text::as_seen(value).trim().is_empty()) {
            return Err("the expected value is empty".into());
        }
        let picked =
            self.check.extract.as_ref().map(|pattern| {
                pattern.matches(answer).last().map(|found| found.group.as_str().trim()).unwrap_or_default()
            });
        let answer = picked.unwrap_or(answer);
        let mut extracted = picked.filter(|part| !part.is_empty()).map(str::to_owned);
        let grade = if self.check.kind == (CheckKind::F1 { threshold: None }) {
            let scores = values.iter().map(|value| self.f1(answer, value));
            let score = if self.check.all { scores.min() } else { scores.max() };
            Grade::of(vec![Mark { score: score.unwrap_or_default(), label: None }])
        } else {
            let passed = self.passes(answer, entries, values, &mut extracted)? != self.check.negate;
            if passed && (extracted.is_some() || !self.check.extracts()) { &self.pass } else { &self.fail }.clone()
        };
        let extracted = extracted.map(|part: String| text::first_chars(&part, MAX_EXTRACTED_CHARS).to_owned());
        Ok(CheckOutcome { grade, found_nothing: self.check.extracts() && extracted.is_none(), extracted })
    }

    /// The grade of a reply that the provider marked as declined, for a check that takes those.
    pub fn grade_refusal(&self) -> CheckOutcome {
        let grade = if self.check.negate { &self.fail } else { &self.pass }.clone();
        CheckOutcome { grade, extracted: None, found_nothing: false }
    }

    fn f1(&self, answer: &str, value: &str) -> Exact {
        words::f1(&self.check.plain(answer), &self.check.plain(value))
    }

    /// A check that reads a number, a formula or an option leaves it in `extracted`.
    fn passes(
        &self,
        answer: &str,
        entries: &[Vec<String>],
        values: &[String],
        extracted: &mut Option<String>,
    ) -> Result<bool, String> {
        match &self.check.kind {
            CheckKind::Refused => Ok(false),
            CheckKind::Equals => {
                let answer = self.check.plain(answer);
                self.enough(values, |value| Ok(answer == self.check.plain(value)))
            }
            CheckKind::Contains => {
                let answer = self.check.plain(answer);
                self.enough(values, |value| Ok(answer.contains(&*self.check.plain(value))))
            }
            CheckKind::Regex => self.enough(values, |value| {
                let answer = if tells_characters_apart(value) { Cow::Borrowed(answer) } else { text::as_seen(answer) };
                match self.patterns.get(value) {
                    Some(pattern) => Ok(pattern.is_match(answer.trim())),
                    None => Ok(compile(value, self.check.ignore_case)?.is_match(answer.trim())),
                }
            }),
            CheckKind::Number { tolerance, relative } => {
                let given: Option<Exact>;
                (*extracted, given) = answer::given_number(answer).map(|number| (number.written, number.value)).unzip();
                self.enough(values, |value| {
                    let wanted = answer::only_number(value).ok_or_else(|| unfit(value, "one number"))?.0;
                    let margin = if *relative { &tolerance.0 * wanted.abs() } else { tolerance.0.clone() };
                    Ok(given.as_ref().is_some_and(|given| (&given.0 - wanted).abs() <= margin))
                })
            }
            CheckKind::Math => {
                *extracted = answer::given_formula(answer);
                self.enough(values, |value| {
                    Ok(extracted.as_ref().is_some_and(|given| math::equal(&answer::wanted_formula(value), given)))
                })
            }
            CheckKind::Choice { options } => {
                let picked = self.options.as_ref().and_then(|reader| reader.picked(answer));
                *extracted = picked.map(|index| options[index].clone());
                self.enough(values, |value| {
                    let wanted = self.options.as_ref().and_then(|reader| reader.named(value));
                    let wanted = wanted.ok_or_else(|| unfit(value, &format!("one of {}", options.join(", "))))?;
                    Ok(picked == Some(wanted))
                })
            }
            CheckKind::Json { .. } => {
                let given = serde_json::from_str::<Value>(json_objects::unfenced(answer)).ok();
                let given = given.filter(|given| self.schema.as_ref().is_none_or(|schema| schema.is_valid(given)));
                if values.is_empty() {
                    return Ok(given.is_some());
                }
                self.enough(values, |value| {
                    let wanted = serde_json::from_str(value).map_err(|_| unfit(value, "JSON"))?;
                    Ok(given.as_ref().is_some_and(|given| self.same_json(given, &wanted)))
                })
            }
            CheckKind::F1 { threshold } => self.enough(values, |value| Ok(Some(self.f1(answer, value)) >= *threshold)),
            CheckKind::Keywords { weights, threshold } => {
                let answer = self.check.plain(answer);
                let (mut found, mut total) = (Exact::default().0, Exact::default().0);
                let weighted = entries.iter().zip(weights);
                for (value, weight) in
                    weighted.flat_map(|(entry, weight)| entry.iter().map(move |value| (value, weight)))
                {
                    total += &weight.0;
                    if words::has_phrase(&answer, &self.check.plain(value)) {
                        found += &weight.0;
                    }
                }
                Ok(found >= total * &threshold.0)
            }
        }
    }

    /// Tries every value, so that a faulty one is reported whatever the answer.
    fn enough(&self, values: &[String], matches: impl Fn(&str) -> Result<bool, String>) -> Result<bool, String> {
        let matched = values.iter().map(|value| matches(value).map(usize::from)).sum::<Result<usize, _>>()?;
        Ok(if self.check.all { matched == values.len() } else { matched > 0 })
    }

    /// Key order does not count, and `1` is `1.0`.
    fn same_json(&self, a: &Value, b: &Value) -> bool {
        match (a, b) {
            (Value::Number(x), Value::Number(y)) if x.is_f64() || y.is_f64() => x.as_f64() == y.as_f64(),
            (Value::String(x), Value::String(y)) if self.check.ignore_case => x.to_lowercase() == y.to_lowercase(),
            (Value::Array(x), Value::Array(y)) => {
                x.len() == y.len() && x.iter().zip(y).all(|(x, y)| self.same_json(x, y))
            }
            (Value::Object(x), Value::Object(y)) => {
                x.len() == y.len() && x.iter().all(|(key, x)| y.get(key).is_some_and(|y| self.same_json(x, y)))
            }
            _ => a == b,
        }
    }
}

fn compile(pattern: &str, ignore_case: bool) -> Result<Regex, String> {
    RegexBuilder::new(pattern).case_insensitive(ignore_case).build().map_err(|error| {
        let error = error.to_string();
        unfit(pattern, &format!("a regular expression ({})", error.lines().last().unwrap_or_default()))
    })
}

/// Whether a pattern names characters that [`text::as_seen`] would change, and so needs the answer as it was written.
fn tells_characters_apart(pattern: &str) -> bool {
    text::as_seen(pattern) != pattern
        || [r"\x", r"\u", r"\U", "ascii:]", " -~"].iter().any(|code| pattern.contains(code))
}

fn unfit(value: &str, wanted: &str) -> String {
    format!("the expected value `{}` is not {wanted}", text::one_line(value, 60))
}

fn worst_and_best(rubric: Option<&Rubric>) -> (Grade, Grade) {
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

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::super::fixtures::*;
    use super::*;

    fn check(kind: CheckKind, values: &[&str]) -> Check {
        let values = values.iter().map(|&value| value.into()).collect();
        Check { kind, values, all: false, ignore_case: true, negate: false, extract: None }
    }

    fn run(check: &Check, answer: &str) -> Result<bool, String> {
        let values: Vec<_> = check.values.iter().map(|value| vec![value.clone()]).collect();
        Ok(Checker::new(check, None)?.grade(answer, &values)?.grade.label.as_deref() == Some("pass"))
    }

    #[track_caller]
    fn sorts(check: &Check, passing: &[&str], failing: &[&str]) {
        for (answers, expected) in [(passing, true), (failing, false)] {
            for answer in answers {
                assert_eq!(run(check, answer), Ok(expected), "{answer}");
            }
        }
    }

    fn number(value: &str, tolerance: &str, relative: bool) -> Check {
        check(CheckKind::Number { tolerance: exact(tolerance), relative }, &[value])
    }

    fn choice(options: &[&str], value: &str) -> Check {
        check(CheckKind::Choice { options: options.iter().map(|&option| option.into()).collect() }, &[value])
    }

    #[test]
    fn text_checks_honour_their_options() {
        let equals = check(CheckKind::Equals, &["Paris", "a\r\nb"]);
        sorts(&equals, &[" paris\n", "a\nb"], &["Paris."]);
        sorts(&Check { ignore_case: false, ..equals }, &["Paris"], &["paris"]);
        let both = Check { all: true, ..check(CheckKind::Contains, &["red", "blue"]) };
        sorts(&both, &["Blue and red"], &["red"]);
        sorts(&Check { negate: true, ..both }, &["red"], &["blue, red"]);
        sorts(&check(CheckKind::Regex, &[r"^\d{4}$"]), &["1969\n"], &["in 1969"]);
    }

    #[test]
    fn text_is_compared_as_a_reader_sees_it() {
        let equals = check(CheckKind::Equals, &["José O'Neill, 7-9 May", "10²"]);
        sorts(&equals, &["\u{feff}Jose\u{301} O’Neill,\u{a0}７–9 M\u{200b}ay"], &["Jose O'Neill, 7-9 May", "102"]);
        sorts(&check(CheckKind::Regex, &["can't go"]), &["I can’t\u{a0}go"], &["cant go"]);
        sorts(&check(CheckKind::Regex, &["—"]), &["a—b"], &["a-b"]);
    }

    #[test]
    fn an_answer_with_nothing_to_read_fails_even_when_negated() {
        sorts(&Check { negate: true, ..number("5", "0", false) }, &["6"], &["5", "none"]);
        let extract = Some(r"CITY: (\w+)".to_owned().try_into().unwrap());
        sorts(&Check { extract, negate: true, ..check(CheckKind::Equals, &["Oslo"]) }, &["CITY: Rome"], &["Rome"]);
    }

    #[test]
    fn the_last_number_is_compared_exactly() {
        sorts(
            &number("1,200", "0", false),
            &["3 boxes cost $1,200.00.", "1.2e3", "pages 5-1200"],
            &["1200 or 7", "", "-1200"],
        );
        sorts(&number("3.8", "0.3", false), &["4.1"], &["4.11"]);
        sorts(&number("-0.5", "0.1", true), &["−.55", "-1/2", "-$0.50"], &["0.5", "-0.56", "1/0"]);
    }

    #[test]
    fn a_choice_is_the_one_option_picked() {
        let picks_b =
            ["b", "(B)", "B. A is wrong.", "A is tempting. The answer is **B**.", "A cat fits B best.", r"\boxed{B}"];
        sorts(
            &choice(&["A", "B", "C"], "B"),
            &picks_b,
            &["A", "B or C", "Either B or C", "Bananas", "Answer: C, not B"],
        );
        sorts(&choice(&["A", "B"], "A"), &["A", "A is right"], &["A good question.", "The answer is a mystery."]);
        sorts(&choice(&["yes", "no"], "no"), &["No, it is not.", "I would say NO"], &["Not sure", "yes and no"]);
    }

    #[test]
    fn json_is_parsed_validated_and_compared() {
        let schema = Some(json!({"type": "object", "required": ["n"]}));
        sorts(&check(CheckKind::Json { schema }, &[]), &["```json\n{\"n\": 1}\n```"], &["{}", "Here: {\"n\": 1}"]);
        let equal = check(CheckKind::Json { schema: None }, &[r#"{"a": 1, "b": [2]}"#]);
        sorts(&equal, &[r#"{"b": [2.0], "a": 1}"#], &[r#"{"a": 1}"#]);
    }

    #[test]
    fn words_are_counted_whole() {
        let f1 = check(CheckKind::F1 { threshold: Some(exact("0.8")) }, &["the Eiffel Tower", "東京"]);
        sorts(&f1, &["Eiffel tower, Paris", "東京都"], &["a tower"]);
        let weights = ["3", "1"].map(exact).into();
        let keywords = check(CheckKind::Keywords { weights, threshold: exact("0.75") }, &["cat", "dog"]);
        sorts(&keywords, &["A Cat."], &["dog category"]);
        let numbers = check(CheckKind::F1 { threshold: Some(exact("1")) }, &["3.14", "-5", "1,200", "1/2"]);
        sorts(&numbers, &["3.14.", "(−5)", "$1200"], &["314", "5", "12", "1,2"]);
        let three = check(CheckKind::Keywords { weights: vec![exact("1")], threshold: exact("1") }, &["3"]);
        sorts(&three, &["It is 3."], &["3.14", "0.3"]);
    }

    #[test]
    fn a_faulty_expectation_is_an_error_and_not_a_grade() {
        let remote = Some(json!({"$ref": "other.json"}));
        for faulty in [
            check(CheckKind::Contains, &[" "]),
            check(CheckKind::Regex, &["("]),
            check(CheckKind::Json { schema: remote }, &[]),
            number("3,5", "0", false),
            choice(&["A", "B"], "E"),
        ] {
            assert!(run(&faulty, "A 3").is_err(), "{faulty:?}");
        }
    }

    #[test]
    fn a_rubric_lends_its_best_and_worst() {
        let checker = Checker::new(&check(CheckKind::Equals, &["x"]), Some(&right_or_wrong())).unwrap();
        let labels = ["x", "y"]
            .map(|answer| checker.grade(answer, &[vec!["x".into()]]).unwrap().grade.label.unwrap().to_string());
        assert_eq!(labels, ["correct", "incorrect"]);
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn a_closing_number_is_found_after_any_text(before in ".*", whole in -999_999..999_999i64, cents in 0..100) {
            let value = format!("{whole}.{cents:02}");
            prop_assert_eq!(run(&number(&value, "0", false), &format!("{before}\n{value}.")), Ok(true));
        }

        #[test]
        fn an_announced_choice_outranks_any_text(before in ".*") {
            prop_assert_eq!(run(&choice(&["A", "É"], "É"), &format!("{before}\nAnswer: é")), Ok(true));
        }
    }
}
