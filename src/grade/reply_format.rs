//! The reply that a judge is asked for: its keys, the words that describe it and its JSON Schema.

use std::sync::LazyLock;

use indexmap::IndexMap;
use serde_json::{Map, Value, json};

use super::reading::Malformed;
use crate::exact::Exact;
use crate::stored::{Mark, Marks, Rubric};
use crate::text;
use crate::text::same_name;

/// What one call asks a judge for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AskedMarks {
    All,
    Dimension(usize),
    Pairwise,
}

const REASON: &str = "reason";

static PLACES: LazyLock<Marks> = LazyLock::new(Marks::pairwise);

pub(super) struct ReplyShape<'a> {
    pub marks: &'a Marks,
    /// One for each mark, in the rubric's order.
    pub keys: Vec<&'a str>,
    pub within: Option<&'a str>,
    /// A judge's own words for marks.
    pub aliases: Option<&'a IndexMap<String, String>>,
}

impl<'a> ReplyShape<'a> {
    pub fn of(rubric: &'a Rubric, asked: AskedMarks) -> Self {
        let aliases = Some(&rubric.aliases);
        let single = |marks: &'a Marks| Self { marks, keys: vec![marks.default_key()], within: None, aliases };
        match asked {
            AskedMarks::All => Self {
                marks: &rubric.marks,
                keys: rubric.dimensions.iter().map(|dimension| dimension.name.as_str()).collect(),
                within: rubric.within.as_deref(),
                aliases,
            },
            AskedMarks::Dimension(_) => single(&rubric.marks),
            AskedMarks::Pairwise => single(&PLACES),
        }
    }

    /// Every key whose presence shows that an object is meant as a verdict.
    pub fn telling_keys(&self) -> impl Iterator<Item = &str> {
        self.keys.iter().copied().chain(self.within)
    }

    pub fn mark(&self, written: &str) -> Option<Mark> {
        let alias = self.aliases.into_iter().flatten().find(|(alias, _)| same_name(written, alias));
        self.marks.read(alias.map_or(written, |(_, meant)| meant)).map(|(score, label)| Mark { score, label })
    }

    pub fn required_mark(&self, written: &str) -> Result<Mark, Malformed> {
        self.mark(written).ok_or_else(|| Malformed::OutsideRubric {
            found: text::one_line(written, 40),
            allowed: allowed(self.marks),
        })
    }

    /// Whether a reply that was cut after this could have been on its way to another mark.
    pub fn might_go_on(&self, written: &str) -> bool {
        let (mark, start) = (self.mark(written), written.trim_start().to_lowercase());
        let aliases = self.aliases.into_iter().flatten().map(|(alias, _)| alias.clone());
        let longer: Vec<_> = match self.marks {
            Marks::Labels(labels) => labels.keys().map(ToString::to_string).collect(),
            // No digit follows a leading zero, but on a scale up to 1 its decimals do.
            Marks::Scale { high, .. } if start == "0" => {
                Vec::from_iter((*high <= Exact::integer(1)).then(|| "0.01".to_owned()))
            }
            Marks::Scale { .. } => (0..10).map(|digit| format!("{start}{digit}")).collect(),
        };
        let mut longer = longer.into_iter().chain(aliases).filter(|other| other.to_lowercase().starts_with(&start));
        longer.any(|other| self.mark(&other).is_some_and(|other| Some(other) != mark))
    }

    fn has_room_for_reason(&self) -> bool {
        !self.telling_keys().any(|key| key.eq_ignore_ascii_case(REASON))
    }
}

/// `one of "correct", "incorrect"`, or `a number from 1 to 5`.
pub(super) fn allowed(marks: &Marks) -> String {
    match marks {
        Marks::Labels(labels) => {
            format!("one of {}", labels.keys().map(|label| json!(label).to_string()).collect::<Vec<_>>().join(", "))
        }
        Marks::Scale { low, high } => format!("a number from {low} to {high}"),
    }
}

/// What a judge's template gets as `reply_format`.
pub fn reply_format(rubric: &Rubric, asked: AskedMarks) -> String {
    let shape = ReplyShape::of(rubric, asked);
    let mut lines = vec!["Reply with one JSON object and nothing else. Its keys:".to_owned()];
    if shape.has_room_for_reason() {
        lines.push(format!("- \"{REASON}\": your grounds, in a sentence or two"));
    }
    lines.extend(shape.within.map(|within| format!("- {}: an object with these keys:", json!(within))));
    let indent = if shape.within.is_some() { "  " } else { "" };
    for (index, key) in shape.keys.iter().enumerate() {
        let meaning = match asked {
            AskedMarks::All => rubric.dimensions[index].description.as_deref(),
            AskedMarks::Dimension(only) => rubric.dimensions.get(only).and_then(|only| only.description.as_deref()),
            AskedMarks::Pairwise => Some("which answer is better"),
        };
        let meaning = meaning.map(|meaning| format!(" ({})", meaning.trim())).unwrap_or_default();
        lines.push(format!("{indent}- {}: {}{meaning}", json!(key), allowed(shape.marks)));
    }
    lines.join("\n")
}

/// The schema sent with `json: schema`. It keeps to the keywords that every provider's strict mode accepts, so a
/// scale's ends are stated in words and enforced when the reply is read.
pub fn reply_schema(rubric: &Rubric, asked: AskedMarks) -> Value {
    let shape = ReplyShape::of(rubric, asked);
    let mark = match shape.marks {
        Marks::Labels(labels) => json!({"type": "string", "enum": labels.keys().collect::<Vec<_>>()}),
        scale => json!({"type": "number", "description": allowed(scale)}),
    };
    let marks = shape.keys.iter().map(|&key| (key.to_owned(), mark.clone()));
    let mut properties = Map::new();
    if shape.has_room_for_reason() {
        properties.insert(REASON.into(), json!({"type": "string"}));
    }
    match shape.within {
        Some(within) => properties.extend([(within.to_owned(), closed_object(marks.collect()))]),
        None => properties.extend(marks),
    }
    closed_object(properties)
}

fn closed_object(properties: Map<String, Value>) -> Value {
    let required: Vec<_> = properties.keys().collect();
    json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false})
}

#[cfg(test)]
mod tests {
    use super::super::fixtures::*;
    use super::*;

    #[test]
    fn the_wording_names_every_key_and_its_values() {
        let mut rubric = Rubric { within: Some("scores".into()), ..one_to_five(&["tone", "law"]) };
        rubric.dimensions[1].description = Some("cites the right statute".into());
        assert_eq!(
            reply_format(&rubric, AskedMarks::All),
            "Reply with one JSON object and nothing else. Its keys:\n\
             - \"reason\": your grounds, in a sentence or two\n\
             - \"scores\": an object with these keys:\n  \
             - \"tone\": a number from 1 to 5\n  \
             - \"law\": a number from 1 to 5 (cites the right statute)"
        );
        assert!(reply_format(&rubric, AskedMarks::Dimension(0)).ends_with("\n- \"score\": a number from 1 to 5"));
        assert!(reply_format(&rubric, AskedMarks::Pairwise).contains(r#""verdict": one of "first", "tie", "second""#));
    }

    #[test]
    fn what_fits_the_schema_can_be_read() {
        let rubric = Rubric { within: Some("scores".into()), ..one_to_five(&["tone", "law"]) };
        let (schema, reply) =
            (reply_schema(&rubric, AskedMarks::All), json!({"reason": "", "scores": {"tone": 2, "law": 3}}));
        assert!(jsonschema::is_valid(&schema, &reply));
        assert!(!jsonschema::is_valid(&schema, &json!({"reason": "", "scores": {"tone": 2}})));
        assert_eq!(super::super::read_reply(&reply.to_string(), &[], &rubric, AskedMarks::All).unwrap().marks.len(), 2);
    }
}
