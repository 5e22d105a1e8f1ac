//! The single values of the file. Each is read from its spelling, so no number passes through a float.

use std::time::Duration;

use num_traits::{Signed, ToPrimitive};
use serde_json::{Value, json};
use strum::VariantArray;

use super::from_yaml::{FromYaml, expected};
use super::key_path::{KeyPath, quoted, suggest};
use super::key_path::{MAX_NAME_CHARS, check_name};
use crate::campaign::files;
use crate::campaign::yaml::{self, Node};
use crate::condition::{self, Condition};
use crate::exact::Exact;
use crate::money::Usd;
use crate::stored::{
    ArmName, ByteSize, ChatApi, DatasetName, GraderName, HypothesisName, ModelName, Provider, RubricName, SandboxName,
    ToolName,
};
use crate::text;

const MAX_DURATION: Duration = Duration::from_secs(30 * 86_400);

/// Reads a single value with `parse`. `what` completes both "… is not" and "write".
fn parsed<T>(node: &Node, place: &KeyPath, what: &str, parse: impl FnOnce(&str) -> Option<T>) -> Option<T> {
    let written = node.text().or_else(|| expected(node, place, what))?;
    parse(written.trim())
        .or_else(|| place.fail(format!("{} does not fit here", quoted(written)), format!("write {what}")))
}

macro_rules! scalars {
    ($($shape:ty: $schema:tt, $what:expr, $parse:expr;)+) => {$(
        impl FromYaml for $shape {
            fn read(node: &Node, place: &KeyPath) -> Option<Self> {
                parsed(node, place, $what, $parse)
            }

            fn schema() -> Value {
                json!($schema)
            }
        }
    )+};
}

scalars! {
    bool: {"type": "boolean"}, "true or false", yaml::boolean;
    Exact: {"type": "number"}, "a number, such as 0.5", |text| text.parse().ok();
    Usd: {"type": ["number", "string"], "minimum": 0}, "dollars from 0 up, such as 2.50", |text| text.parse().ok();
    Condition: {"type": "string", "pattern": "^\\s*[<>≤≥]"},
        "<, <=, > or >= and a number, percentage or duration, in quotes, such as \">= 0.70\"", |text| text.parse().ok();
    Duration: {"type": "string"}, "a duration with its unit, such as 90s or 5m, of up to 30 days",
        |text| condition::parse_duration(text).filter(|time| !time.is_zero() && *time <= MAX_DURATION);
    ByteSize: {"type": "string"}, "a size with its unit, such as 512MB or 2GB, from 1KB to 1024GB", byte_size;
    jiff::civil::Date: {"type": "string", "format": "date"}, "a date such as 2026-03-31", |text| text.parse().ok();
    Share: {"type": ["number", "string"], "minimum": 0, "maximum": 1}, "a share from 0 to 1, or a percentage such as 5%",
        |text| Margin::parse(text).map(|margin| Share(margin.size)).filter(|share| share.0 <= Exact::integer(1));
    Margin: {"type": ["number", "string"], "minimum": 0}, "a number from 0 up, or a percentage", Margin::parse;
    Word: {"type": ["string", "number"]}, "some text", |text| (!text.is_empty()).then(|| Word(text.to_owned()));
    FilePath: {"type": "string"}, "a path, relative to the campaign file",
        |text| (!text.is_empty()).then(|| FilePath(files::portable(text)));
    FreePrice: {"const": "free"}, "{input, output} in dollars per million tokens, or `free`",
        |text| text.eq_ignore_ascii_case("free").then_some(FreePrice);
    NoGate: {"const": "none"}, "{name: NAME}, or `none` to start without a person",
        |text| text.eq_ignore_ascii_case("none").then_some(NoGate);
    Off: {"enum": ["off", false]}, "{warn: CONDITION, halt: CONDITION} with either or both, or `off`",
        |text| (text.eq_ignore_ascii_case("off") || yaml::boolean(text) == Some(false)).then_some(Off);
}

fn byte_size(text: &str) -> Option<ByteSize> {
    let text = text.to_uppercase().replace("IB", "B");
    let (number, unit) = ByteSize::UNITS.iter().find_map(|(name, unit)| Some((text.strip_suffix(name)?, *unit)))?;
    let bytes = (number.parse::<Exact>().ok()?.0 * Exact::integer(unit).0).to_integer().to_u64()?;
    (1 << 10..=1 << 40).contains(&bytes).then_some(ByteSize(bytes))
}

pub struct FreePrice;

pub struct NoGate;

pub struct Off;

/// A fraction of one.
#[derive(Clone)]
pub struct Share(pub Exact);

/// A size that is absolute, or relative if it was written as a percentage.
#[derive(Clone)]
pub struct Margin {
    pub size: Exact,
    pub relative: bool,
}

impl Margin {
    fn parse(text: &str) -> Option<Self> {
        let (number, per) = text.strip_suffix('%').map_or((text, 1), |percent| (percent, 100));
        let size = Exact(number.parse::<Exact>().ok()?.0 / Exact::integer(per).0);
        (!size.0.is_negative()).then_some(Self { size, relative: per == 100 })
    }
}

/// Text that is not blank, without its surrounding spaces.
#[derive(Clone)]
pub struct Word(pub String);

#[derive(Clone)]
pub struct FilePath(pub String);

/// A name that is declared here, and may become part of a file's name or a step's key.
#[derive(Clone)]
pub struct Name(pub String);

macro_rules! unwraps {
    ($($wrapper:ty => $inner:ty),+) => {$(
        impl From<$wrapper> for $inner {
            fn from(wrapper: $wrapper) -> Self {
                wrapper.0
            }
        }
    )+};
}

unwraps!(Share => Exact, Word => String, FilePath => String, Name => String);

impl FromYaml for Name {
    fn read(node: &Node, place: &KeyPath) -> Option<Self> {
        let name = node.text().or_else(|| expected(node, place, "a name"))?;
        check_name(name, place).map(|()| Self(name.to_owned()))
    }

    fn schema() -> Value {
        json!({"type": ["string", "number"], "maxLength": MAX_NAME_CHARS})
    }
}

/// Text exactly as it is written.
impl FromYaml for String {
    fn read(node: &Node, place: &KeyPath) -> Option<Self> {
        node.text().map(str::to_owned).or_else(|| expected(node, place, "text, in quotes if it holds [, { or `: `"))
    }

    fn schema() -> Value {
        json!({"type": ["string", "number", "boolean"]})
    }
}

/// Any JSON.
impl FromYaml for Value {
    fn read(node: &Node, _: &KeyPath) -> Option<Self> {
        Some(node.to_json())
    }

    fn schema() -> Value {
        json!({})
    }
}

/// A whole number within limits. The default upper one leaves room for sums and products.
#[derive(Clone, Copy)]
pub struct Whole<const LEAST: u64, const MOST: u64 = 1_000_000_000_000>(pub u64);

impl<const LEAST: u64, const MOST: u64> FromYaml for Whole<LEAST, MOST> {
    fn read(node: &Node, place: &KeyPath) -> Option<Self> {
        let what = format!("a whole number from {LEAST} to {}, without commas", text::grouped(MOST));
        parsed(node, place, &what, |text| {
            let number = text.parse::<Exact>().ok().filter(|number| number.0.is_integer())?;
            number.0.to_integer().to_u64().filter(|whole| (LEAST..=MOST).contains(whole)).map(Self)
        })
    }

    fn schema() -> Value {
        json!({"type": "integer", "minimum": LEAST, "maximum": MOST})
    }
}

macro_rules! whole_as {
    ($($integer:ty),+) => {$(
        impl<const LEAST: u64, const MOST: u64> From<Whole<LEAST, MOST>> for $integer {
            fn from(whole: Whole<LEAST, MOST>) -> Self {
                const { assert!(MOST <= <$integer>::MAX as u64) };
                whole.0 as Self
            }
        }
    )+};
}

whole_as!(u32, u64, usize);

/// A count of things that are held in memory.
pub type Count = Whole<1, 1_000_000_000>;

/// Reads one of a fixed set of words.
pub fn read_word<T: Clone>(node: &Node, place: &KeyPath, words: &[(impl AsRef<str>, T)]) -> Option<T> {
    let known = words.iter().map(|(word, _)| word.as_ref());
    let written = node.text().or_else(|| expected(node, place, &super::key_path::choices(known.clone())))?;
    match words.iter().find(|(word, _)| word.as_ref().eq_ignore_ascii_case(written.trim())) {
        Some((_, value)) => Some(value.clone()),
        None => place.fail(format!("{} is not one of the choices", quoted(written)), suggest(written, known)),
    }
}

/// Gives a type the shape of a choice between words.
macro_rules! words {
    ($($shape:ty { $($word:literal => $value:expr),+ $(,)? })+) => {$(
        impl $crate::campaign::load::from_yaml::FromYaml for $shape {
            fn read(node: &$crate::campaign::yaml::Node, place: &$crate::campaign::load::key_path::KeyPath) -> Option<Self> {
                $crate::campaign::load::scalars::read_word(node, place, &[$(($word, $value)),+])
            }

            fn schema() -> serde_json::Value {
                serde_json::json!({"enum": [$($word),+]})
            }
        }
    )+};
}
pub(super) use words;

words!(ChatApi { "chat" => ChatApi::Chat, "responses" => ChatApi::Responses, "messages" => ChatApi::Messages });

impl FromYaml for Provider {
    fn read(node: &Node, place: &KeyPath) -> Option<Self> {
        read_word(node, place, &Self::VARIANTS.iter().map(|name| (name.to_string(), *name)).collect::<Vec<_>>())
    }

    fn schema() -> Value {
        json!({"enum": Self::VARIANTS})
    }
}

/// A value of one of these types refers to something that the campaign declares.
macro_rules! references {
    ($($name:ident: $noun:literal in $section:literal,)+) => {$(
        impl FromYaml for $name {
            fn read(node: &Node, place: &KeyPath) -> Option<Self> {
                read_reference(node, place, $noun, $section).map(Self::from)
            }

            fn schema() -> Value {
                Name::schema()
            }
        }
    )+};
}

references! {
    ModelName: "model" in "models",
    DatasetName: "dataset" in "datasets",
    ToolName: "tool" in "tools",
    ArmName: "arm" in "arms",
    RubricName: "rubric" in "rubrics",
    SandboxName: "sandbox" in "sandboxes",
    GraderName: "grader" in "graders",
    HypothesisName: "hypothesis" in "hypotheses",
}

fn read_reference<'a>(node: &'a Node, place: &KeyPath, noun: &str, section: &str) -> Option<&'a str> {
    let name = node.text().or_else(|| expected(node, place, &format!("a name from `{section}`")))?;
    check_declared(name, place, noun, section).map(|()| name)
}

pub fn check_declared(name: &str, place: &KeyPath, noun: &str, section: &str) -> Option<()> {
    let declared = place.loading.source.root.get(section).and_then(Node::map);
    let remedy = match declared {
        Some(declared) if declared.contains_key(name) => return Some(()),
        Some(declared) if !declared.is_empty() && !place.is_swamped() => {
            suggest(name, declared.keys().map(String::as_str))
        }
        _ => format!("declare it under `{section}`"),
    };
    place.fail(format!("there is no {noun} named {}", quoted(name)), remedy)
}
