//! What a `best` hypothesis records: each arm that is dropped, and how the race ended.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{ArmName, HypothesisName};
use crate::exact::Exact;
use crate::money::Usd;
use crate::text;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ArmDrop {
    pub hypothesis: HypothesisName,
    pub arm: ArmName,
    /// How many items had entered the race.
    pub items: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RaceResult {
    /// The arms that are left, best first, and then the others, the last to be dropped first.
    pub arms: Vec<RacedArm>,
    /// Whether one arm is left, or every item is in.
    pub is_over: bool,
    /// The phase's items.
    pub of_items: u64,
    /// The units of its arms that were not needed, out of all their units.
    pub units_saved: u64,
    pub of_units: u64,
    /// What those would have cost, at the mean of each arm's steps that did run.
    pub usd_saved: Usd,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RacedArm {
    pub arm: ArmName,
    pub dropped_after: Option<u64>,
    /// Its mean over the `n` graded items on which it raced.
    pub mean: Option<Exact>,
    pub n: u64,
    /// The p against its being the best on new items, and whether that is within alpha.
    pub p_on_new_items: f64,
    pub is_beaten_on_new_items: bool,
}

/// The cheapest way that a phase's races can go. The plan's own figures are the most expensive.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RacePlan {
    pub least_calls: u64,
    pub least_usd: Usd,
    pub most_calls: u64,
    pub most_usd: Usd,
}

impl RaceResult {
    pub fn left(&self) -> impl Iterator<Item = &ArmName> {
        self.arms.iter().filter(|entry| entry.dropped_after.is_none()).map(|entry| &entry.arm)
    }

    pub fn winner(&self) -> Option<&ArmName> {
        self.left().next().filter(|_| self.left().count() == 1)
    }

    /// The arms that the whole race did not tell apart. `None` if it has a winner, or is not over.
    pub fn shortlist(&self) -> Option<Vec<ArmName>> {
        (self.is_over && self.winner().is_none()).then(|| self.left().cloned().collect())
    }

    /// The other arms that the winner is not shown to beat on new items. `None` without a winner.
    pub fn rivals_on_new_items(&self) -> Option<Vec<&ArmName>> {
        let rivals = self.arms.iter().skip(1).filter(|entry| !entry.is_beaten_on_new_items);
        self.winner().map(|_| rivals.map(|entry| &entry.arm).collect())
    }

    /// `winner a`, `shortlist a, b` or `3 of 30 arms left`.
    pub fn standing(&self) -> String {
        match (self.winner(), self.shortlist()) {
            (Some(winner), _) => format!("winner {winner}"),
            (_, Some(arms)) if arms.len() <= 4 => {
                format!("shortlist {}", arms.iter().map(|arm| &**arm).collect::<Vec<_>>().join(", "))
            }
            _ => format!("{} of {} arms left", self.left().count(), self.arms.len()),
        }
    }

    /// `1,200 of 1,500 units, about $3.10`.
    pub fn saving(&self) -> String {
        let usd = if self.usd_saved > Usd::ZERO { format!(", about {}", self.usd_saved) } else { String::new() };
        format!("{} of {}{usd}", text::grouped(self.units_saved), text::counted(self.of_units, "unit"))
    }
}

impl fmt::Display for RacePlan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (least, most) = (text::counted(self.least_calls, "call"), text::counted(self.most_calls, "call"));
        let Self { least_usd, most_usd, .. } = self;
        write!(f, "racing costs from about {least_usd} ({least}), if one arm wins every item, ")?;
        write!(f, "to {most_usd} ({most}), if the arms tie")
    }
}
