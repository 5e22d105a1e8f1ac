//! Which arms and items a grader grades, and which arms a race may stop.

use super::{Grader, PhaseWork, Spec};
use crate::stored::{ArmDrop, ArmName, GraderName};

impl Spec {
    /// Whether a grader gives grades in an arm. `versus: all` judges each pair in the arm whose name sorts first.
    pub fn grades_arm(&self, grader: &GraderName, arm: &ArmName) -> bool {
        self.versus(grader).is_none_or(|other| if grader.is_pairing() { arm < other } else { arm != other })
    }

    /// How many of a phase's items a grader grades. `None` is all of them.
    pub fn sample_size(&self, work: &PhaseWork, grader: &GraderName) -> Option<usize> {
        let own = |name: &GraderName| self.samples.get(name).copied();
        let members = self.graders.get(grader).map_or(&[][..], Grader::members);
        let declared = members.iter().chain([grader]).filter_map(own).min();
        if declared.is_some() || work.named_graders.contains(grader) {
            return declared;
        }
        // A grader that is only here as a member grades what its panels need.
        let panels = work.graders.iter().filter(|name| self.graders[*name].members().contains(grader));
        panels.map(own).collect::<Option<Vec<_>>>()?.into_iter().max()
    }

    /// Whether only races need an arm's results in a phase, so that it can stop when they are done with it.
    pub fn may_stop_arm(&self, work: &PhaseWork, arm: &ArmName) -> bool {
        let hypotheses = work.hypotheses.iter().map(|name| &self.hypotheses[name]);
        let mut about_it = hypotheses.filter(|one| one.arms().is_empty() || one.arms().contains(arm)).peekable();
        let is_opponent = |name: &GraderName| name.is_pairing() || self.versus(name) == Some(arm);
        about_it.peek().is_some() && about_it.all(|one| one.is_race()) && !work.graders.iter().any(is_opponent)
    }

    /// Whether an arm has stopped, because each of its races has dropped it or has a winner.
    pub fn has_stopped_arm(&self, work: &PhaseWork, arm: &ArmName, drops: &[ArmDrop]) -> bool {
        let mut races = work.hypotheses.iter().filter(|name| self.hypotheses[*name].arms().contains(arm));
        self.may_stop_arm(work, arm)
            && races.all(|name| {
                let own = || drops.iter().filter(|drop| drop.hypothesis == *name);
                own().any(|drop| drop.arm == *arm) || own().count() + 1 >= self.hypotheses[name].arms().len()
            })
    }
}
