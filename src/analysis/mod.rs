//! Grades into tables and verdicts. Everything here is a pure function of a [`RunState`](crate::journal::RunState).
//!
//! A [`Sheet`] reads one phase's grades, and the tables are its methods.

mod absent;
mod agreement;
mod amendment;
mod calls;
mod cautions;
mod conclude;
mod disputes;
mod forecast;
mod gaps;
mod grading;
mod hypothesis;
mod json;
mod kappa;
mod orders;
mod panels;
mod post_hoc;
mod ratings;
mod rows;
mod scores;
mod sensitivity;
mod sequential;
mod sheet;
mod steps;
mod stopper;
#[cfg(test)]
mod tests;
mod warnings;

pub use self::agreement::{Agreement, Concord};
pub use self::amendment::Amended;
pub use self::calls::{ModelCalls, model_calls};
pub use self::cautions::{NoHeadroom, SameFamily, no_headroom, same_family};
pub use self::conclude::{conclude, provisional};
pub use self::forecast::{Forecast, forecast};
pub use self::gaps::Gaps;
pub use self::grading::{Grading, SharedMark, UnitGrade};
pub use self::kappa::{KappaReading, kappa_so_far};
pub use self::panels::PanelTable;

pub use self::scores::{ArmScores, Figure, PositionBias};
pub use self::sensitivity::sensitivity;
pub use self::sequential::{TracePoint, trace};
pub use self::sheet::{Sheet, Unit};
pub use self::steps::StepCounts;
pub use self::stopper::Stopper;
pub use self::warnings::design_warnings;
