//! Cutting documents into the passages that retrieval ranks.

use pulldown_cmark::{Event, Options, Parser, Tag};
use regex::{Regex, RegexBuilder};
use serde::Serialize;
use serde_json::{Map, Value};

use super::error::ContextError;
use crate::campaign::Item;
use crate::stored::Split;
use crate::text::same_name;

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Passage {
    /// The file, or the document's name in its column.
    pub source: String,
    pub text: String,
}

impl Passage {
    pub fn bytes(&self) -> usize {
        self.source.len() + self.text.len()
    }
}

/// A part of a context, under the name of its source.
pub fn headed(source: &str, text: &str) -> String {
    format!("[{source}]\n{text}")
}

pub fn quoted(passages: &[Passage]) -> String {
    passages.iter().map(|passage| headed(&passage.source, &passage.text)).collect::<Vec<_>>().join("\n\n")
}

pub enum Splitter {
    Headings,
    Paragraphs,
    Whole,
    Before(Regex),
}

impl Splitter {
    pub fn new(split: &Split) -> Result<Self, ContextError> {
        Ok(match split {
            Split::Headings => Self::Headings,
            Split::Paragraphs => Self::Paragraphs,
            Split::None => Self::Whole,
            Split::Pattern(pattern) => Self::Before(pattern_of(pattern, false)?),
        })
    }

    /// Trimmed, in order, and none of them empty.
    pub fn passages(&self, source: &str, document: &str) -> Vec<Passage> {
        let text = document.replace("\r\n", "\n");
        let cuts = match self {
            Self::Headings => headings(&text),
            Self::Paragraphs => line_starts(&text, |line| line.trim().is_empty()),
            Self::Whole => Vec::new(),
            Self::Before(pattern) => line_starts(&text, |line| pattern.is_match(line)),
        };
        let starts = [0].into_iter().chain(cuts.iter().copied());
        let pieces = starts.zip(cuts.iter().copied().chain([text.len()])).map(|(start, end)| text[start..end].trim());
        pieces
            .filter(|piece| !piece.is_empty())
            .map(|piece| Passage { source: source.into(), text: piece.into() })
            .collect()
    }

    /// The passages of an item's own corpus: a text, a list of documents or chat turns, or a map of names to texts.
    pub fn passages_of(&self, item: &Item, column: &str) -> Result<Vec<Passage>, ContextError> {
        let document = |name: String, value: &Value| {
            let fields = value.as_object();
            let name = fields.and_then(|fields| field(fields, &["title", "name", "source", "id"])).unwrap_or(name);
            let text = match fields.map(|fields| (field(fields, &["role"]), field(fields, &["text", "content"]))) {
                Some((Some(role), Some(text))) => format!("{role}: {text}"),
                Some((None, Some(text))) => text,
                _ => plain(value),
            };
            self.passages(&name, &text)
        };
        let passages: Vec<_> = match item.get(column) {
            Some(Value::Array(documents)) => {
                documents.iter().zip(1..).flat_map(|(value, n)| document(format!("{column} {n}"), value)).collect()
            }
            Some(Value::Object(documents)) => {
                documents.iter().flat_map(|(name, value)| document(name.clone(), value)).collect()
            }
            other => other.map(|value| document(column.into(), value)).unwrap_or_default(),
        };
        if passages.is_empty() { Err(ContextError::EmptyColumn(column.to_owned())) } else { Ok(passages) }
    }
}

pub fn pattern_of(pattern: &str, ignore_case: bool) -> Result<Regex, ContextError> {
    let built = RegexBuilder::new(pattern).case_insensitive(ignore_case).build();
    built.map_err(|_| ContextError::Pattern(pattern.to_owned()))
}

fn plain(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

fn field(fields: &Map<String, Value>, names: &[&str]) -> Option<String> {
    names.iter().find_map(|name| fields.iter().find(|(key, _)| same_name(key, name))).map(|(_, value)| plain(value))
}

/// Where each Markdown section starts. A heading with no text of its own stays with the section under it.
fn headings(text: &str) -> Vec<usize> {
    let (mut cuts, mut depth, mut last_heading_end) = (Vec::new(), 0, None);
    for (event, span) in Parser::new_ext(text, Options::ENABLE_YAML_STYLE_METADATA_BLOCKS).into_offset_iter() {
        match event {
            Event::Start(tag) => {
                if depth == 0 && matches!(tag, Tag::Heading { .. }) {
                    if last_heading_end.is_none_or(|end| !text[end..span.start].trim().is_empty()) {
                        cuts.push(span.start);
                    }
                    last_heading_end = Some(span.end);
                }
                depth += 1;
            }
            Event::End(_) => depth -= 1,
            _ => {}
        }
    }
    cuts
}

fn line_starts(text: &str, is_cut: impl Fn(&str) -> bool) -> Vec<usize> {
    let lines = text.split('\n').scan(0, |next, line| Some((std::mem::replace(next, *next + line.len() + 1), line)));
    lines.filter(|(_, line)| is_cut(line)).map(|(start, _)| start).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn texts(split: Split, document: &str) -> Vec<String> {
        Splitter::new(&split).unwrap().passages("", document).into_iter().map(|passage| passage.text).collect()
    }

    #[test]
    fn sections_keep_their_titles_and_their_code() {
        let document = "Intro\r\n\r\n# Title\r\n\r\n## One\r\n```\r\n# comment\r\n```\r\n\r\nTwo\r\n---\r\ntext\r\n";
        assert_eq!(
            texts(Split::Headings, document),
            ["Intro", "# Title\n\n## One\n```\n# comment\n```", "Two\n---\ntext"]
        );
        assert_eq!(texts(Split::Pattern("^Day".into()), "Day 1\na Day\nDay 2"), ["Day 1\na Day", "Day 2"]);
    }

    #[test]
    fn a_column_holds_a_text_a_list_or_a_map() {
        let row = br#"{"list": ["x", {"Title": "T", "text": "y"}, {"role": "user", "content": "z"}], "map": {"a": "b"}, "none": [" "]}"#;
        let read = |column| Splitter::Whole.passages_of(&Item::from_row(row).unwrap(), column);
        let shown =
            |column| read(column).unwrap().iter().map(|p| format!("{}={}", p.source, p.text)).collect::<Vec<_>>();
        assert_eq!(shown("list"), ["list 1=x", "T=y", "list 3=user: z"]);
        assert_eq!(shown("map"), ["a=b"]);
        assert!(read("none").is_err() && read("absent").is_err());
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn no_text_is_lost_or_repeated(document in "(# |## é|\n|\r\n|```|---|===|> |- |word| ){0,30}") {
            let squeezed = |text: &str| text.split_whitespace().collect::<String>();
            for split in [Split::Headings, Split::Paragraphs, Split::None, Split::Pattern("^-".into())] {
                prop_assert_eq!(squeezed(&texts(split, &document).concat()), squeezed(&document));
            }
        }
    }
}
