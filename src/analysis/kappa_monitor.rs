//! A panel's least pairwise κ, while its phase runs.

use super::ratings::Ratings;
use super::{GraderGrades, PhaseGrades};
use crate::exact::Exact;
use crate::journal::RunState;
use crate::stored::GraderName;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KappaReading {
    pub panel: GraderName,
    /// `None` where it is undefined.
    pub value: Option<Exact>,
    /// The units that every member has graded.
    pub n: u64,
    /// What `n` can still reach: it and the units that the panel has yet to finish.
    pub total: u64,
    /// A one-sided 99% bound that holds however often it is read.
    pub upper_99: Option<Exact>,
}

/// A reading for each panel of the phase. It takes time in proportion to the phase's size.
pub fn kappa_so_far(state: &RunState, phase: usize) -> Vec<KappaReading> {
    let Some(grades) = PhaseGrades::new(state, phase) else { return Vec::new() };
    let read = |panel: &GraderGrades| {
        let ratings = Ratings::clustered(&grades, &grades.members(panel), None);
        let (complete, kappa) = (ratings.complete(), ratings.least_kappa());
        KappaReading {
            panel: panel.name.clone(),
            value: complete.value(&kappa),
            n: complete.len(),
            total: complete.len() + grades.member_progress(panel).1,
            upper_99: kappa.ceiling(&complete, grades.largest_cluster() * grades.scope.tracks.len(), 0.01),
        }
    };
    grades.graders().iter().filter(|grader| grader.panel.is_some()).map(read).collect()
}
