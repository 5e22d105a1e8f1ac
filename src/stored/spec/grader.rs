use std::borrow::Cow;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::{ExtractPattern, Program, Tests};
use crate::condition::Condition;
use crate::exact::Exact;
use crate::stored::{ArmName, GraderName, Label, ModelName, RubricName};
use crate::text;
use crate::text::same_name;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rubric {
    /// A pairwise judge's rubric that declares none has `first` 1, `tie` ½ and `second` 0.
    pub marks: Marks,
    /// A template, as is `system`. Set for every rubric that a judge uses.
    pub prompt: Option<String>,
    pub system: Option<String>,
    /// Templates that give the attachments.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attach: Vec<String>,
    /// There is always at least one.
    pub dimensions: Vec<Dimension>,
    /// The key of the reply under which the dimensions are nested.
    pub within: Option<String>,
    pub protocol: Protocol,
    pub answer_bytes: Option<usize>,
    /// Reads the verdict in place of JSON.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub extract: Option<ExtractPattern>,
    /// Each word that a judge may give, and the label or score that it means.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub aliases: IndexMap<String, String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Marks {
    Labels(IndexMap<Label, Exact>),
    Scale { low: Exact, high: Exact },
}

impl Marks {
    /// What a pairwise judge says of the two answers that it is shown.
    pub fn pairwise() -> Self {
        let halves = [("first", 2), ("tie", 1), ("second", 0)];
        Self::Labels(halves.map(|(label, half)| (label.into(), Exact::ratio(half, 2).unwrap_or_default())).into())
    }

    /// The marks of a check that has no rubric.
    pub fn pass_or_fail() -> Self {
        Self::Labels([("pass".into(), Exact::integer(1)), ("fail".into(), Exact::integer(0))].into())
    }

    /// The score and label of a written label, whatever its case and surrounding spaces, or of a number on the scale.
    pub fn read(&self, written: &str) -> Option<(Exact, Option<Label>)> {
        let number = |text: &str| text.parse::<Exact>().ok().filter(|_| !text.contains('_'));
        match self {
            Self::Labels(labels) => {
                // Spreadsheets and data frames save the label 1 as 1.0.
                let by_value = || {
                    let value = number(written)?;
                    labels.iter().find(|(label, _)| number(label).as_ref() == Some(&value))
                };
                let (label, score) = labels.iter().find(|(label, _)| same_name(written, label)).or_else(by_value)?;
                Some((score.clone(), Some(label.clone())))
            }
            Self::Scale { low, high } => {
                number(written).filter(|score| (low..=high).contains(&score)).map(|score| (score, None))
            }
        }
    }

    /// The lowest and highest score.
    pub fn range(&self) -> (Exact, Exact) {
        match self {
            Self::Labels(labels) => {
                (labels.values().min().cloned().unwrap_or_default(), labels.values().max().cloned().unwrap_or_default())
            }
            Self::Scale { low, high } => (low.clone(), high.clone()),
        }
    }

    /// The name of a rubric's only dimension by default, and the key of a per-dimension reply.
    pub fn default_key(&self) -> &'static str {
        match self {
            Self::Labels(_) => "verdict",
            Self::Scale { .. } => "score",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Dimension {
    pub name: String,
    pub description: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Protocol {
    #[default]
    Holistic,
    PerDimension,
}

/// A way of grading an answer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Grader {
    Judge(Judge),
    Check {
        check: Check,
        rubric: Option<RubricName>,
    },
    Tests {
        tests: Tests,
        rubric: Option<RubricName>,
    },
    Column {
        column: String,
        rubric: RubricName,
    },
    Command {
        program: Program,
        rubric: RubricName,
        /// Those that it may call through the meter.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        models: Vec<ModelName>,
    },
    Human {
        rubric: RubricName,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        versus: Option<ArmName>,
    },
    Panel(Panel),
    /// `versus: all`. It has a pairwise judge for each opponent, and its grade is a unit's mean over its comparisons.
    AllPairs {
        judges: Vec<GraderName>,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Judge {
    pub model: ModelName,
    pub rubric: RubricName,
    pub backup: Option<ModelName>,
    pub reasks: u32,
    pub json: Option<JsonMode>,
    pub versus: Option<ArmName>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum JsonMode {
    Object,
    Schema,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Panel {
    /// No member is a panel, and all grade on the same marks.
    pub members: Vec<GraderName>,
    pub quorum: usize,
    pub flags: IndexMap<String, Condition>,
}

/// A local check. Every expected value is a template.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Check {
    pub kind: CheckKind,
    pub values: Vec<String>,
    /// Whether every value must match, not just one.
    pub all: bool,
    pub ignore_case: bool,
    pub negate: bool,
    /// Picks the part of the answer that is checked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub extract: Option<ExtractPattern>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CheckKind {
    Equals,
    Contains,
    Regex,
    /// The number that the answer gives is within `tolerance` of the value, or that share of it if `relative`.
    Number {
        tolerance: Exact,
        relative: bool,
    },
    /// The formula that the answer gives equals the value as mathematics.
    Math,
    /// The one option that the answer picks is the value.
    Choice {
        options: Vec<String>,
    },
    /// The answer is JSON that fits the schema and equals the value, where those are given.
    Json {
        schema: Option<serde_json::Value>,
    },
    /// The overlap of words with the value reaches `threshold`. Without one, it is the score.
    F1 {
        threshold: Option<Exact>,
    },
    /// The values that are found carry at least `threshold` of the weight. One weight for each value.
    Keywords {
        weights: Vec<Exact>,
        threshold: Exact,
    },
    /// The model made the calls that the value lists: in that order if `ordered`, and no others unless `extra`.
    ToolCalls {
        ordered: bool,
        extra: bool,
    },
    /// The provider marked the reply as declined.
    Refused,
}

/// An option as it is named in `B`, `(B)`, `B)` and `B.`.
pub fn unbracketed(option: &str) -> &str {
    let name = option.trim();
    let name = name.strip_suffix('.').unwrap_or(name);
    let inside = name.strip_suffix([')', ']']).map(|rest| rest.strip_prefix(['(', '[']).unwrap_or(rest));
    inside.filter(|inside| !inside.is_empty() && !inside.contains(['(', '['])).unwrap_or(name).trim()
}

impl Check {
    /// Whether it reads a part of an answer, which its grades then keep.
    pub fn extracts(&self) -> bool {
        self.extract.is_some()
            || matches!(self.kind, CheckKind::Number { .. } | CheckKind::Math | CheckKind::Choice { .. })
    }

    /// Whether its score is anywhere from 0 to 1, and not a pass or a fail.
    pub fn gives_a_share(&self) -> bool {
        self.kind == CheckKind::F1 { threshold: None }
    }

    /// A text as this check compares it: as seen, trimmed, with one kind of line ending, and in lower case if case is ignored.
    pub fn plain<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let text = match text::as_seen(text) {
            Cow::Borrowed(text) => Cow::Borrowed(text.trim()),
            Cow::Owned(text) => Cow::Owned(text.trim().to_owned()),
        };
        let text = if text.contains('\r') { Cow::Owned(text.replace("\r\n", "\n")) } else { text };
        if self.ignore_case { text.to_lowercase().into() } else { text }
    }
}

impl Grader {
    /// The graders whose grades this one's are worked out from. It is empty for one that has steps of its own.
    pub fn members(&self) -> &[GraderName] {
        match self {
            Self::Panel(Panel { members, .. }) | Self::AllPairs { judges: members } => members,
            _ => &[],
        }
    }

    pub fn check(&self) -> Option<&Check> {
        if let Self::Check { check, .. } = self { Some(check) } else { None }
    }

    pub fn tests(&self) -> Option<&Tests> {
        if let Self::Tests { tests, .. } = self { Some(tests) } else { None }
    }

    /// Whether each of its grades starts a process.
    pub fn runs_program(&self) -> bool {
        matches!(self, Self::Command { .. } | Self::Tests { .. })
    }

    /// Whether it grades a reply that was declined, which has no text for any other grader.
    pub fn takes_refusals(&self) -> bool {
        self.check().is_some_and(|check| check.kind == CheckKind::Refused)
    }

    pub fn rubric(&self) -> Option<&RubricName> {
        match self {
            Self::Judge(Judge { rubric, .. })
            | Self::Column { rubric, .. }
            | Self::Command { rubric, .. }
            | Self::Human { rubric, .. } => Some(rubric),
            Self::Check { rubric, .. } | Self::Tests { rubric, .. } => rubric.as_ref(),
            Self::Panel(_) | Self::AllPairs { .. } => None,
        }
    }

    /// A judge's model and then its backup, or the models that a command lists.
    pub fn models(&self) -> impl Iterator<Item = &ModelName> {
        let judge = if let Self::Judge(judge) = self { Some(judge) } else { None };
        let listed = if let Self::Command { models, .. } = self { &models[..] } else { &[] };
        judge.into_iter().flat_map(|judge| std::iter::once(&judge.model).chain(&judge.backup)).chain(listed)
    }
}
