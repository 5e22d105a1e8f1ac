//! Grades into tables and verdicts. Everything here is a pure function of a [`RunState`](crate::journal::RunState).
//!
//! A [`PhaseGrades`] reads one phase's grades, and the tables are its methods.

mod absent_members;
mod agreement;
mod amendment;
mod calls;
mod conclude;
mod design_warnings;
mod disagreements;
mod early_stop;
mod fixed_sample;
mod forecast;
mod gaps;
mod headroom;
mod hypothesis;
mod json;
mod kappa_monitor;
mod leaderboard;
mod majority;
mod measures;
mod orders;
mod pairwise;
mod panels;
mod phase_grades;
mod post_hoc;
mod race;
mod ratings;
mod repeats;
mod rows;
mod same_family;
mod scores;
mod sensitivity;
mod sequential;
mod steps;
#[cfg(test)]
mod tests;
mod unit;
mod unit_grades;
mod verdict;

pub use self::agreement::{Agreement, PairAgreement};
pub use self::amendment::BeforeAndAfter;
pub use self::calls::{ModelCalls, model_calls};
pub use self::conclude::{conclude, provisional};
pub use self::design_warnings::design_warnings;
pub use self::early_stop::EarlyStop;
pub use self::forecast::{Forecast, forecast};
pub use self::gaps::Gaps;
pub use self::headroom::{NoHeadroom, no_headroom};
pub use self::kappa_monitor::{KappaReading, kappa_so_far};
pub use self::leaderboard::Leaderboard;
pub use self::pairwise::PairwiseTable;
pub use self::panels::PanelTable;
pub use self::phase_grades::PhaseGrades;
pub use self::race::{Races, race_plan};
pub use self::repeats::RepeatScores;
pub use self::same_family::{SameFamily, same_family};
pub use self::scores::{ArmScores, MeanScore, PositionBias};
pub use self::sensitivity::sensitivity;
pub use self::sequential::{TracePoint, trace};
pub use self::steps::StepCounts;
pub use self::unit::Unit;
pub use self::unit_grades::{GraderGrades, SharedMark, UnitGrade};
