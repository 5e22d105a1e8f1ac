//! What a phase's items can show, as the plan gives it.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Number;

use super::{DatasetName, HypothesisName};
use crate::text::{counted, grouped};

/// For scores at either end of their range with even odds. Real ones mostly vary less, and need fewer items.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sensitivity {
    pub hypothesis: HypothesisName,
    /// The phase's items, or its clusters if it has them.
    pub n: u64,
    pub clustered: bool,
    #[serde(flatten)]
    pub reach: DetectableEffect,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DetectableEffect {
    /// The least true difference that is told from none four times in five. `None` if no possible one is.
    Detectable(Option<Number>),
    Sequential(Vec<SequentialLength>),
}

/// About the median `n` at which a sequential test ends, given a true difference.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SequentialLength {
    pub difference: Number,
    pub n: u64,
}

impl fmt::Display for Sensitivity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let noun = if self.clustered { "cluster" } else { "item" };
        let sample = counted(self.n, noun);
        write!(f, "{}: ", self.hypothesis)?;
        match &self.reach {
            DetectableEffect::Detectable(Some(difference)) => {
                write!(f, "{sample} can detect a difference of about {difference}")
            }
            DetectableEffect::Sequential(needs) if !needs.is_empty() => {
                let list =
                    |part: fn(&SequentialLength) -> String| needs.iter().map(part).collect::<Vec<_>>().join(" / ");
                let (differences, counts) = (list(|need| need.difference.to_string()), list(|need| grouped(need.n)));
                write!(
                    f,
                    "a true difference of {differences} needs about {counts} {noun}s, with {} planned",
                    grouped(self.n)
                )
            }
            _ => write!(f, "{sample} may be too few to tell any difference from chance"),
        }
    }
}

/// A fault in a phase's design that shows before any item is graded.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum DesignWarning {
    /// The hypothesis would not pass with `outcome`, which it would on about `needed` items.
    TooFewItems {
        hypothesis: HypothesisName,
        items: u64,
        outcome: AssumedScores,
        needed: Option<u64>,
    },
    TopOfFile {
        dataset: DatasetName,
        first: u64,
        of: u64,
    },
    /// No phase lists it, and this one could.
    Untested {
        hypothesis: HypothesisName,
    },
}

/// Scores that a rule is meant to pass.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
pub enum AssumedScores {
    #[strum(to_string = "even the best possible scores")]
    Best,
    #[strum(to_string = "even two arms that score alike on every item")]
    Alike,
    #[strum(to_string = "a difference that just meets the threshold, with no item against it,")]
    Threshold,
}

impl DesignWarning {
    pub fn remedy(&self) -> String {
        match self {
            Self::TooFewItems { needed: Some(needed), .. } => {
                format!("plan at least {}, or change the rule", counted(*needed, "item"))
            }
            Self::TooFewItems { needed: None, .. } => "change the rule".to_owned(),
            Self::Untested { .. } => "list it under the phase's `hypotheses`, or remove it".to_owned(),
            Self::TopOfFile { .. } => "give the dataset `select: {seed: 1}` to shuffle it".to_owned(),
        }
    }
}

impl fmt::Display for DesignWarning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::TooFewItems { hypothesis, items, outcome, .. } => {
                write!(f, "{hypothesis} cannot be decided with {}: {outcome} would not pass", counted(*items, "item"))
            }
            Self::Untested { hypothesis } => write!(f, "no phase tests {hypothesis}, so it cannot fail"),
            Self::TopOfFile { dataset, first, of } => {
                let (first, of) = (grouped(*first), counted(*of, "item"));
                write!(f, "`first` takes the top {first} of {of} in {dataset}, which is not shuffled")
            }
        }
    }
}
