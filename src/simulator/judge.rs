//! Plays a judge: a valid reply for its rubric that is right most of the time.

use std::cmp::Ordering;
use std::collections::HashSet;

use serde_json::{Map, Value};

use super::answer_text::{Quality, keywords, shared_words};
use super::pattern;
use super::random::SeededRandom;
use crate::exact::Exact;
use crate::grade::{AskedMarks, reply_schema};
use crate::stored::{Marks, Model, Rubric};

const RIGHT_BY_DEFAULT: f64 = 0.96;

/// `prompt` is the last message, and `random` is this judge's own.
pub(super) fn verdict(
    model: &Model,
    rubric: &Rubric,
    asked: AskedMarks,
    prompt: &str,
    random: &mut SeededRandom,
) -> String {
    let form = Form { template: rubric.prompt.as_deref().unwrap_or_default(), prompt };
    let accuracy = model.simulate.quality.as_ref().map_or(RIGHT_BY_DEFAULT, Exact::to_f64);
    let schema = reply_schema(rubric, asked);
    let write = |reason: &str, mark: &mut dyn FnMut(&str) -> Value| {
        if let Some(extract) = &rubric.extract {
            let mark = mark(rubric.marks.default_key());
            let mark = mark.as_str().map_or_else(|| mark.to_string(), str::to_owned);
            let aliases =
                rubric.aliases.iter().filter(|(_, meant)| rubric.marks.read(meant) == rubric.marks.read(&mark));
            let mut words = aliases.map(|(alias, _)| alias).chain([&mark]);
            return words.find_map(|word| pattern::holding(extract, word)).unwrap_or_else(|| reason.to_owned());
        }
        // A judge with little room gives its verdict and no rationale.
        let has_room = model.max_tokens as usize > 40 + 12 * rubric.dimensions.len();
        fill(&schema, has_room.then_some(reason), mark).to_string()
    };
    if asked == AskedMarks::Pairwise {
        let (place, reason) = match (random.chance(accuracy), form.quality("first").cmp(&form.quality("second"))) {
            (true, Ordering::Equal) => ("tie", "Neither is clearly better than the other."),
            // Real judges err toward the answer that they read first.
            (true, Ordering::Greater) | (false, Ordering::Less | Ordering::Equal) => {
                ("first", "The first is better supported and more complete.")
            }
            _ => ("second", "The second is better supported and more complete."),
        };
        return write(reason, &mut |_| place.into());
    }
    let (quality, answer) = (form.quality("answer"), form.field("answer").unwrap_or(prompt));
    write(random.pick(quality.rationales()), &mut |key| {
        let dimension = if let AskedMarks::Dimension(index) = asked { &rubric.dimensions[index].name } else { key };
        // Every judge sees the same small differences between an answer's dimensions.
        let height = quality.height() + (SeededRandom::new([answer, dimension]).share() - 0.5) * 0.15;
        mark(&rubric.marks, height.clamp(0.0, 1.0), !random.chance(accuracy))
    })
}

/// An object that fits the schema of a reply.
fn fill(schema: &Value, reason: Option<&str>, mark: &mut dyn FnMut(&str) -> Value) -> Value {
    let mut object = Map::new();
    for (key, property) in schema["properties"].as_object().into_iter().flatten() {
        let value = match property["type"].as_str() {
            Some("object") => Some(fill(property, None, mark)),
            Some("string") if property.get("enum").is_none() => reason.map(Value::from),
            _ => Some(mark(key)),
        };
        object.extend(value.map(|value| (key.clone(), value)));
    }
    object.into()
}

/// The mark at `height` between the worst and the best, or by mistake the one beside it.
fn mark(marks: &Marks, height: f64, mistaken: bool) -> Value {
    let step_of = |steps: usize| match (height * steps as f64).round() as usize {
        step if !mistaken => step,
        step if height > 0.5 || step == steps => step.saturating_sub(1),
        step => step + 1,
    };
    match marks {
        Marks::Labels(labels) => {
            let mut rising: Vec<_> = labels.iter().collect();
            rising.sort_by_key(|(_, score)| *score);
            rising.get(step_of(rising.len().saturating_sub(1))).map(|(label, _)| label.to_string()).into()
        }
        Marks::Scale { low, high } => {
            let width = Exact(&high.0 - &low.0);
            let steps = if width.0.is_integer() && width > Exact::integer(1) { width.to_f64() as usize } else { 10 };
            Exact(&low.0 + width.0 * Exact::ratio(step_of(steps), steps).unwrap_or_default().0).to_json()
        }
    }
}

/// A rendered prompt beside its template, from which the values that were filled in can mostly be recovered.
struct Form<'a> {
    template: &'a str,
    prompt: &'a str,
}

impl<'a> Form<'a> {
    fn field(&self, name: &str) -> Option<&'a str> {
        self.field_where(|expression| expression == name)
    }

    /// The text between the template's own words on either side of a `{{ … }}`.
    fn field_where(&self, wanted: impl Fn(&str) -> bool) -> Option<&'a str> {
        self.template.match_indices("{{").find_map(|(at, _)| {
            let (expression, rest) = self.template[at + 2..].split_once("}}")?;
            wanted(expression.split('|').next()?.trim_matches([' ', '-'])).then_some(())?;
            let (before, after) = (self.template[..at].rsplit('}').next()?.trim(), rest.split('{').next()?.trim());
            let (_, value) = self.prompt.split_once(before)?;
            Some(value.split_once(after).filter(|_| !after.is_empty()).map_or(value, |(value, _)| value).trim())
        })
    }

    /// The simulator's own answers say how good they are. Others are compared with the reference, if one is shown.
    fn quality(&self, name: &str) -> Quality {
        let answer = self.field(name);
        let own = answer.and_then(|answer| Quality::found_in(answer).pop()).or_else(|| {
            let found = Quality::found_in(self.prompt);
            let expected = if name == "answer" { 1 } else { 2 };
            (found.len() == expected).then(|| found[usize::from(name == "second")])
        });
        own.or_else(|| self.against_reference(answer?)).unwrap_or_else(|| {
            use Quality::*;
            SeededRandom::new([answer.unwrap_or(self.prompt)])
                .pick(&[Wrong, Incomplete, Good, Good, Excellent, Excellent])
        })
    }

    fn against_reference(&self, answer: &str) -> Option<Quality> {
        const NAMES: [&str; 6] = ["reference", "expected", "gold", "target", "truth", "answer"];
        let is_reference = |name: &str| name.starts_with("item") && NAMES.iter().any(|word| name.contains(word));
        let reference = self.field_where(is_reference).filter(|reference| !reference.is_empty())?;
        if answer.to_lowercase().contains(&reference.to_lowercase()) {
            return Some(Quality::Excellent);
        }
        let wanted: HashSet<_> = keywords(reference).collect();
        Some(match shared_words(&wanted, answer) * 10 / wanted.len().max(1) {
            0 => Quality::Wrong,
            1..6 => Quality::Incomplete,
            _ => Quality::Good,
        })
    }
}
