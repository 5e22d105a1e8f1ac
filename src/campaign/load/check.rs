//! The options of a local check.

use num_traits::Signed;
use serde_json::{Value, json};

use super::check_values::check_pattern;
use super::check_values::{CheckName, ExpectedCalls, Threshold};
use super::from_yaml::{Either, Many, refuse_repeats};
use super::grader::{GraderKeys, SchemaFile};
use super::key_path::{KeyPath, choices, quoted};
use super::scalars::Word;
use super::text_value::{DatasetNeeds, TextValue};
use crate::campaign::Template;
use crate::exact::Exact;
use crate::stored::{Check, CheckKind, unbracketed};

impl GraderKeys {
    pub fn local_check(&self, needs: &mut DatasetNeeds) -> Option<Check> {
        let name: CheckName = self.check.value()?;
        let options = [
            "tolerance",
            "options",
            "schema",
            "threshold",
            "ignore_case",
            "all",
            "value",
            "extract",
            "ordered",
            "extra",
        ];
        let foreign: Vec<_> = options.into_iter().filter(|option| !name.takes(option)).collect();
        self.place.forbid(&foreign, &format!("a check of the kind `{name}`"));
        let (values, weights): (Vec<_>, _) = self.expected(name)?.into_iter().unzip();
        let threshold = |default| self.threshold.get().map_or(default, |Threshold(share)| share.clone());
        let kind = match name {
            CheckName::Equals => CheckKind::Equals,
            CheckName::Contains => CheckKind::Contains,
            CheckName::Regex => CheckKind::Regex,
            CheckName::Number => {
                let tolerance = self.tolerance.get().map(|margin| (margin.size.clone(), margin.relative));
                let (tolerance, relative) = tolerance.unwrap_or_default();
                CheckKind::Number { tolerance, relative }
            }
            CheckName::Math => CheckKind::Math,
            CheckName::Choice => CheckKind::Choice { options: self.options() },
            CheckName::Json => CheckKind::Json { schema: self.json_schema() },
            CheckName::F1 => CheckKind::F1 { threshold: threshold(Exact::ratio(1, 2)) },
            CheckName::Keywords => {
                let threshold = threshold(Some(Exact::integer(1)))
                    .or_else(|| self.threshold.fail("only `f1` can do without a threshold", "write a share"))?;
                CheckKind::Keywords { weights, threshold }
            }
            CheckName::ToolCalls => CheckKind::ToolCalls { ordered: self.ordered.is_on(), extra: self.extra.is_on() },
            CheckName::Refused => CheckKind::Refused,
            // It runs a command, and so is a kind of grader of its own.
            CheckName::Tests => return None,
        };
        let loose = matches!(name, CheckName::Choice | CheckName::F1 | CheckName::Keywords);
        let ignore_case = self.ignore_case.value().unwrap_or(loose);
        let check = Check {
            kind,
            values,
            all: self.all.is_on(),
            ignore_case,
            negate: self.negate.is_on(),
            extract: self.extract.value(),
        };
        if check.gives_a_share() {
            self.place.forbid(&["rubric", "negate"], "an `f1` with no threshold, whose score is the F1 itself");
        }
        for value in &check.values {
            needs.text(&TextValue::inline(value.clone(), &self.value), &["item", "context", "output"]);
            if Template::is_literal(value) {
                check_literal(value, &check, &self.value);
            }
        }
        Some(check)
    }

    /// Each value and its weight.
    fn expected(&self, name: CheckName) -> Option<Vec<(String, Exact)>> {
        const REMEDY: &str = "state what is expected, such as \"{{ item.reference }}\"";
        if name == CheckName::Refused || (name == CheckName::Json && !self.value.is_written()) {
            return Some(Vec::new());
        }
        let calls = |list: &Value| Some(vec![(list.to_string(), Exact::integer(1))]);
        let written = match (self.value.require(REMEDY)?, name == CheckName::ToolCalls) {
            (Either::First(ExpectedCalls(list)), true) => return calls(list),
            (Either::First(_), false) => {
                return self.value.fail("only `tool_calls` takes mappings in a list", "write text, in quotes");
            }
            (Either::Second(Either::Second(Many(values))), true) if values.is_empty() => return calls(&json!([])),
            (Either::Second(written), _) => written,
        };
        let expected: Vec<_> = match written {
            Either::Second(Many(values)) => values.iter().map(|value| (value.clone(), Exact::integer(1))).collect(),
            Either::First(weighted) if name == CheckName::Keywords => weighted.clone().into_iter().collect(),
            Either::First(_) => return self.value.fail("only `keywords` takes a mapping", "write text, in quotes"),
        };
        if expected.is_empty() {
            return self.value.fail("the list is empty", REMEDY);
        }
        if expected.iter().any(|(_, weight)| !weight.0.is_positive()) {
            return self.value.fail("a keyword's weight must be above 0", "raise it, or remove the keyword");
        }
        Some(expected)
    }

    fn options(&self) -> Vec<String> {
        let Some(options) = self.options.get() else { return ('A'..='J').map(String::from).collect() };
        if options.len() < 2 {
            self.options.refuse("a choice has two options or more", "list them all");
        }
        refuse_repeats(options.iter().map(|Word(option)| option.as_str()), true, |index| self.options.position(index));
        options.iter().cloned().map(Into::into).collect()
    }

    fn json_schema(&self) -> Option<Value> {
        let schema = SchemaFile::json(self.schema.get()?)?;
        match jsonschema::validator_for(&schema) {
            Ok(_) => Some(schema),
            Err(error) => {
                let cause =
                    format!("this is not a usable JSON Schema: {}", crate::text::one_line(&error.to_string(), 200));
                self.schema.fail(cause, "fix it, with every `$ref` inside it")
            }
        }
    }
}

/// A value without template marks is the same for every item, so a fault in it can be found now.
fn check_literal(value: &str, check: &Check, place: &KeyPath) {
    let is_named = |option: &String| check.plain(unbracketed(option)) == check.plain(unbracketed(value));
    match &check.kind {
        _ if value.trim().is_empty() => place.refuse("a blank value tells no answers apart", "state what is expected"),
        CheckKind::Regex => check_pattern(value, place),
        CheckKind::Number { .. } if !value.contains(|c: char| c.is_numeric()) => {
            place.refuse(format!("{} is not a number", quoted(value)), "write one, or a template that gives one");
        }
        CheckKind::Choice { options } if !options.iter().any(is_named) => {
            let remedy = format!("use {}, or set `options`", choices(options.iter().map(String::as_str)));
            place.refuse(format!("{} is not among the options", quoted(value)), remedy);
        }
        CheckKind::Json { .. } if serde_json::from_str::<Value>(value).is_err() => {
            place.refuse(format!("{} is not JSON", quoted(value)), "write the expected JSON as text");
        }
        _ => {}
    }
}
