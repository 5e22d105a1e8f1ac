use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::condition::Condition;
use crate::exact::Exact;
use crate::stored::{ArmName, GraderName};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hypothesis {
    /// The claim in the author's words.
    pub title: Option<String>,
    pub measure: Measure,
    /// For a race this is `> 0`, of the winner's lead.
    pub pass: Condition,
    pub borderline: Option<Condition>,
    pub dimension: Option<String>,
    /// `None` goes by the value alone.
    pub bound: Option<Bound>,
    pub inference: Option<Inference>,
    pub missing: Missing,
    pub advisory: bool,
    /// How an item's repeats become one score. `None` is their mean.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reduce: Option<Reduce>,
    /// The sampled grader whose figure over all the items is estimated.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub corrected_by: Option<GraderName>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Measure {
    Kappa { panel: GraderName },
    Delta { arms: [ArmName; 2], by: GraderName, on_items: Option<u64> },
    Mean { arm: ArmName, by: GraderName },
    Count { flag: String, by: GraderName },
    Best { arms: Vec<ArmName>, by: GraderName, alpha: Exact },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
pub enum Reduce {
    #[strum(to_string = "pass@{0}")]
    PassAt(u32),
    #[strum(to_string = "pass^{0}")]
    PassAll(u32),
    #[strum(to_string = "majority vote")]
    Majority,
}

impl Reduce {
    pub fn least_repeats(self) -> u32 {
        match self {
            Self::PassAt(k) | Self::PassAll(k) => k,
            Self::Majority => 1,
        }
    }
}

/// The figure that has to meet a hypothesis's conditions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Bound {
    Lower,
    Upper,
    Value,
    /// The value, with an interval that rules out chance. The loader gives this to a difference with no other rule.
    Evidence,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Inference {
    pub test: Test,
    pub alpha: Exact,
    /// The difference that the test has to rule out, if that is not zero.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub margin: Option<Exact>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Test {
    Fisher,
    Mcnemar,
    Permutation,
    Sequential,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Missing {
    #[default]
    Strict,
    Exclude,
    Lowest,
    Worst,
}

impl Measure {
    /// The keys that state it in a campaign file.
    pub fn as_written(&self) -> Value {
        match self {
            Self::Kappa { panel } => json!({"kappa": panel}),
            Self::Delta { arms, by, on_items } => json!({"delta": arms, "by": by, "on_items": on_items}),
            Self::Mean { arm, by } => json!({"mean": arm, "by": by}),
            Self::Count { flag, by } => json!({"count": flag, "by": by}),
            Self::Best { arms, by, alpha } => json!({"best": arms, "by": by, "alpha": alpha.to_json()}),
        }
    }
}

impl Hypothesis {
    pub fn grader(&self) -> &GraderName {
        match &self.measure {
            Measure::Kappa { panel } => panel,
            Measure::Delta { by, .. }
            | Measure::Mean { by, .. }
            | Measure::Count { by, .. }
            | Measure::Best { by, .. } => by,
        }
    }

    /// Its grader, and the one that corrects it.
    pub fn graders(&self) -> impl Iterator<Item = &GraderName> {
        std::iter::once(self.grader()).chain(&self.corrected_by)
    }

    pub fn is_race(&self) -> bool {
        matches!(self.measure, Measure::Best { .. })
    }

    /// The arms that it is about. Agreement and flags are about all of a phase's, and name none.
    pub fn arms(&self) -> &[ArmName] {
        match &self.measure {
            Measure::Delta { arms, .. } => arms,
            Measure::Best { arms, .. } => arms,
            Measure::Mean { arm, .. } => std::slice::from_ref(arm),
            Measure::Kappa { .. } | Measure::Count { .. } => &[],
        }
    }

    /// Whether its value is a number of items or units.
    pub fn is_count(&self) -> bool {
        matches!(self.measure, Measure::Count { .. } | Measure::Delta { on_items: Some(_), .. })
    }

    /// A value to `places` decimals, or as many as it takes for it not to seem on the other side of a threshold.
    pub fn shown(&self, value: &Exact, places: usize) -> String {
        let sides = |value: &Exact| (self.pass.holds(value), self.borderline.as_ref().map(|line| line.holds(value)));
        let is_fair = |places: &usize| value.fixed(*places).parse().is_ok_and(|shown| sides(&shown) == sides(value));
        match (places..12).find(is_fair).unwrap_or(12) {
            _ if self.is_count() => value.trimmed(places),
            places if self.arms().len() > 1 => value.signed(places),
            places => value.fixed(places),
        }
    }

    /// What is measured, as prose in which backticks mark names.
    pub fn measure_in_words(&self) -> String {
        let measure = match &self.measure {
            Measure::Kappa { panel } => format!("the least pairwise Cohen's κ within `{panel}`"),
            Measure::Delta { arms: [a, b], by, on_items: None } => {
                format!("the mean score of `{a}` minus `{b}`, by `{by}`")
            }
            Measure::Delta { arms: [a, b], by, .. } => format!("each item's score of `{a}` minus `{b}`, by `{by}`"),
            Measure::Mean { arm, by } => format!("the mean score of `{arm}`, by `{by}`"),
            Measure::Count { flag, by } => format!("the number of units that `{by}` flags as `{flag}`"),
            Measure::Best { arms, by, .. } => format!("the best of {} arms, by `{by}`", arms.len()),
        };
        let details = [
            self.corrected_by.as_ref().map(|better| format!(" as corrected by `{better}`")),
            self.dimension.as_ref().map(|dimension| format!(", on {dimension}")),
            self.reduce.map(|reduce| format!(", with each item scored by {reduce}")),
        ];
        measure + &details.into_iter().flatten().collect::<String>()
    }

    /// How the verdict follows from the measure.
    pub fn rule_in_words(&self) -> String {
        if let Measure::Best { alpha, .. } = &self.measure {
            return format!("PASS if a race at alpha {alpha} leaves one arm");
        }
        let subject = match (&self.inference, self.bound) {
            (Some(Inference { test: Test::Sequential, alpha, .. }), _) => {
                format!("its whole confidence sequence, at alpha {alpha},")
            }
            (_, Some(bound @ (Bound::Lower | Bound::Upper))) => format!("the {bound} end of its 95% interval"),
            _ => "it".to_owned(),
        };
        let mut rule = format!("PASS if {subject} is {}", self.pass);
        if let Measure::Delta { on_items: Some(items), .. } = self.measure {
            rule += &format!(" on at least {}", crate::text::counted(items, "item"));
        }
        if self.bound == Some(Bound::Evidence) {
            rule += match self.pass.margin() {
                Some(_) => ", as is its whole 95% interval",
                None if self.pass.operator.is_upward() => " and its 95% interval is above 0",
                None => " and its 95% interval is below 0",
            };
        }
        if let Some(Inference { test, alpha, margin }) = self.inference.as_ref().filter(|_| !self.is_sequential()) {
            rule += &match margin {
                Some(margin) => format!(" and the one-sided score test against {margin} gives p < {alpha}"),
                None => format!(" and the one-sided `{test}` test gives p < {alpha}"),
            };
        }
        self.borderline.iter().fold(rule, |rule, borderline| format!("{rule}; BORDERLINE if {borderline}"))
    }

    /// Its test, if that holds only for independent yes/no scores.
    pub fn exact_test(&self) -> Option<Test> {
        self.inference
            .as_ref()
            .map(|inference| inference.test)
            .filter(|test| matches!(test, Test::Fisher | Test::Mcnemar))
    }

    /// Whether the verdict depends on the 95% interval.
    pub fn uses_interval(&self) -> bool {
        self.bound.is_some_and(|bound| bound != Bound::Value)
    }

    pub fn is_sequential(&self) -> bool {
        self.inference.as_ref().is_some_and(|inference| inference.test == Test::Sequential)
    }
}
