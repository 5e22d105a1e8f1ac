//! `monitors`: thresholds in the right unit and direction.

use indexmap::IndexMap;
use num_traits::Signed;
use serde_json::{Value, json};
use strum::VariantArray;

use super::from_yaml::{Either, Field, FromYaml, table};
use super::key_path::{KeyPath, suggest};
use super::scalars::{Off, Whole};
use crate::campaign::yaml::Node;
use crate::condition::{Condition, ThresholdUnit};
use crate::exact::Exact;
use crate::stored::{Monitor, MonitorKind};

const STREAK_HALT: u64 = 5;

/// The halt of a streak that is given none, unless its warning would come no sooner.
fn default_halt(kind: MonitorKind, warn: Option<&Condition>) -> Option<Condition> {
    let warns_first = warn.is_none_or(|warn| warn.holds(&Exact::integer(STREAK_HALT - 1)));
    format!(">= {STREAK_HALT}").parse().ok().filter(|_| kind.is_streak() && warns_first)
}

table! {
    struct MonitorKeys {
        /// The condition that draws a warning.
        warn: Condition,
        /// The condition that halts the run.
        halt: Condition,
        /// Hold a rate, percentile or kappa to its thresholds from this many observations on.
        after: Whole<1>,
    }
}

/// Monitors as one level of the campaign sets them. `None` is `off`.
#[derive(Clone, Default)]
pub struct MonitorSettings(pub IndexMap<MonitorKind, Option<Monitor>>);

impl MonitorSettings {
    /// The defaults, replaced by the campaign's and then by the phase's.
    pub fn in_force(levels: [Option<&Self>; 2]) -> IndexMap<MonitorKind, Monitor> {
        let default = |kind| Some(Monitor { warn: None, halt: Some(default_halt(kind, None)?), after: None });
        let mut all: IndexMap<_, _> = MonitorKind::VARIANTS.iter().map(|&kind| (kind, default(kind))).collect();
        all.extend(levels.into_iter().flatten().flat_map(|level| level.0.clone()));
        all.sort_keys();
        all.into_iter().filter_map(|(kind, monitor)| Some((kind, monitor?))).collect()
    }

    pub fn warnings_off(levels: [Option<&Self>; 2]) -> Vec<MonitorKind> {
        let setting = |kind: &MonitorKind| levels.iter().rev().flatten().find_map(|level| level.0.get(kind));
        let kinds = MonitorKind::VARIANTS.iter().copied();
        kinds.filter(|kind| kind.warns_by_default() && setting(kind).is_some_and(Option::is_none)).collect()
    }
}

type Setting = Either<MonitorKeys, Off>;

impl FromYaml for MonitorSettings {
    fn read(node: &Node, place: &KeyPath) -> Option<Self> {
        let entries =
            node.map().or_else(|| super::from_yaml::expected(node, place, "a mapping of monitors by name"))?;
        let known: Vec<_> = MonitorKind::VARIANTS.iter().map(ToString::to_string).collect();
        let monitors = entries.iter().filter_map(|(name, node)| {
            let place = place.key(name);
            let Ok(kind) = name.parse() else {
                return place.fail("there is no such monitor", suggest(name, known.iter().map(String::as_str)));
            };
            match Setting::read(node, &place)? {
                Either::First(keys) => Some((kind, Some(keys.resolve(kind)))),
                Either::Second(Off) => Some((kind, None)),
            }
        });
        Some(Self(monitors.collect()))
    }

    fn schema() -> Value {
        let names = json!({"enum": MonitorKind::VARIANTS});
        json!({"type": "object", "propertyNames": names, "additionalProperties": Setting::schema()})
    }
}

/// What a monitor measures.
#[derive(Clone, Copy, PartialEq)]
enum Quantity {
    Rate,
    Time,
    Count,
    Dollars,
    Kappa,
}

impl Quantity {
    fn of(kind: MonitorKind) -> Self {
        use MonitorKind::*;
        match kind {
            ParseRate | ErrorRate | AttemptErrorRate => Self::Rate,
            LatencyP50 | LatencyP95 | UnitTime | PhaseTime => Self::Time,
            FailureStreak | MalformedStreak | EmptyStreak | Refusals => Self::Count,
            AnswerCallUsd | JudgeCallUsd | UnitUsd => Self::Dollars,
            Kappa => Self::Kappa,
        }
    }

    fn admits(self, Condition { threshold, unit, .. }: &Condition) -> bool {
        let (at_most_one, negative) = (threshold.0.abs() <= Exact::integer(1).0, threshold.0.is_negative());
        match self {
            Self::Rate => matches!(unit, ThresholdUnit::Number | ThresholdUnit::Percent) && at_most_one && !negative,
            Self::Time => *unit == ThresholdUnit::Duration,
            Self::Count => *unit == ThresholdUnit::Number && threshold.0.is_integer() && !negative,
            Self::Dollars => matches!(unit, ThresholdUnit::Number | ThresholdUnit::Dollars) && !negative,
            Self::Kappa => *unit == ThresholdUnit::Number && at_most_one,
        }
    }

    fn description_and_example(self, falls: bool) -> (&'static str, &'static str) {
        match self {
            Self::Rate => ("a percentage, or a share from 0 to 1", if falls { "< 90%" } else { "> 5%" }),
            Self::Time => ("a duration", "> 25s"),
            Self::Count => ("a whole number", ">= 3"),
            Self::Dollars => ("an amount of dollars", "> 0.50"),
            Self::Kappa => ("a number from -1 to 1", "< 0.6"),
        }
    }
}

impl MonitorKeys {
    fn resolve(&self, kind: MonitorKind) -> Monitor {
        let (warn, halt) = (checked(&self.warn, kind), checked(&self.halt, kind));
        if !self.warn.is_written() && !self.halt.is_written() && self.place.is_sound() {
            self.place.refuse("this monitor has no threshold", "add `warn` or `halt`, or write `off`");
        }
        if !(kind.is_rate() || kind.is_latency() || kind == MonitorKind::Kappa) {
            self.place.forbid(&["after"], &format!("`{kind}`, which is no rate, percentile or kappa"));
        }
        if let (Some(warn), Some(halt)) = (&warn, &halt)
            && warn.threshold != halt.threshold
            && halt.holds(&warn.threshold)
        {
            self.warn.refuse(format!("`{warn}` would come only after the halt at `{halt}`"), "swap the two");
        }
        Monitor { halt: halt.or_else(|| default_halt(kind, warn.as_ref())), warn, after: self.after.value() }
    }
}

fn checked(field: &Field<Condition>, kind: MonitorKind) -> Option<Condition> {
    let (condition, quantity) = (field.get()?, Quantity::of(kind));
    let (description, example) = quantity.description_and_example(kind.falls());
    let cause = if !quantity.admits(condition) {
        format!("`{condition}` is not in this monitor's terms: {description}")
    } else if condition.operator.is_upward() == kind.falls() || condition.holds(&Exact::integer(u8::from(kind.falls())))
    {
        format!("`{condition}` holds when all is well, but a monitor's condition describes trouble")
    } else {
        return Some(condition.clone());
    };
    field.fail(cause, format!("write one such as \"{example}\""))
}
