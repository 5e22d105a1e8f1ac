//! What an amendment would mean for a run's verdicts. Phases are matched by id, since those not started may move.

use std::collections::HashSet;
use std::sync::Arc;

use indexmap::IndexSet;

use super::RunError;
use crate::analysis;
use crate::campaign::{Grader, GraderName, Hypothesis, HypothesisName, PhaseId, Spec, Work};
use crate::grade::Status;
use crate::journal::{Forestalled, ItemIx, RunState, Scope, StepName, Verdict};

#[derive(Default)]
pub struct Consequences {
    pub reopens: Vec<PhaseId>,
    pub post_hoc: IndexSet<HypothesisName>,
    pub forestalled: Vec<Forestalled>,
}

impl Consequences {
    /// `after` is the run under the amended campaign, with the `superseded` steps pending.
    pub fn of(before: &RunState, after: &RunState, superseded: &[StepName]) -> Result<Self, RunError> {
        let is_due = |id: &&PhaseId| {
            work_of(before, id)
                .is_some_and(|(work, _)| work.hypotheses.iter().any(|name| has_results(before, id, name)))
        };
        let mut removed = before.spec.phases.iter().map(|phase| &phase.id).filter(|id| work_of(after, id).is_none());
        if let Some(id) = removed.find(is_due) {
            return Err(RunError::Refused(format!(
                "the grades that phase {id} decides on are in, so it must give its verdict; put it back, or end the run \
                 with `holdpoint ratify --reject`"
            )));
        }

        // Steps that only wait for a halt to be cleared are not yet lost.
        let (mut this, cleared) = (Self::default(), before.without_halts());
        for (phase, progress) in after.spec.phases.iter().zip(&after.phases) {
            let (id, earlier) = (&phase.id, index_of(before, &phase.id));
            let mut touched = touched_hypotheses(before, after, id, superseded);
            let rules = |state| {
                work_of(state, id)
                    .map(|(work, scope)| (scope, &work.max_missing, &work.named_graders, &work.hypotheses))
            };
            let unchanged = touched.is_empty() && progress.result.is_some() && rules(before) == rules(after);
            if earlier.is_some_and(|index| before.phases[index].result.is_some()) && !unchanged {
                this.reopens.push(id.clone());
            }

            touched.retain(|name| has_results(before, id, name) || has_results(after, id, name));
            if let Some((index, (work, _))) = earlier.zip(work_of(before, id))
                && progress.first_result.is_none()
            {
                let ceiling = if drops_graded_items(before, after, id) { Verdict::Inconclusive } else { Verdict::Pass };
                this.forestalled.extend(touched.iter().filter(|name| work.hypotheses.contains(name)).map(|name| {
                    let at_best = analysis::at_best(&cleared, index, &before.spec.hypotheses[name]).max(ceiling);
                    Forestalled { phase: id.clone(), hypothesis: name.clone(), at_best }
                }));
            }
            this.post_hoc.extend(touched);
        }
        Ok(this)
    }
}

fn index_of(state: &RunState, phase: &PhaseId) -> Option<usize> {
    state.spec.phases.iter().position(|known| known.id == *phase)
}

fn work_of<'a>(state: &'a RunState, phase: &PhaseId) -> Option<(&'a Work, &'a Arc<Scope>)> {
    state.work(index_of(state, phase)?)
}

fn is_graded(state: &RunState, scope: &Scope, item: ItemIx) -> bool {
    let mut grades = scope.tracks.iter().flat_map(|track| &track.grades);
    grades.any(|grade| state.grid.cell(grade.column, item).status == Status::Ok)
}

/// Whether someone could have seen how a hypothesis is going: its phase has started and has grades, or other phases
/// have already given every grade that it rests on. A smoke on a few of its items does not count.
fn has_results(state: &RunState, phase: &PhaseId, name: &HypothesisName) -> bool {
    let Some((index, (work, scope))) = index_of(state, phase).zip(work_of(state, phase)) else { return false };
    if state.phases[index].started_at.is_some() {
        return scope.items.iter().any(|item| is_graded(state, scope, *item));
    }
    let Some(rule) = state.spec.hypotheses.get(name).filter(|_| work.hypotheses.contains(name)) else { return false };
    let graders: Vec<_> = with_members(&state.spec, rule.grader()).collect();
    let mut statuses = HashSet::new();
    for track in scope.tracks.iter().filter(|track| rule.arms().is_empty() || rule.arms().contains(&track.arm)) {
        for grade in track.grades.iter().filter(|grade| graders.contains(&&grade.grader)) {
            statuses.extend(scope.items.iter().map(|item| state.grid.grade_status(track, grade, *item)));
        }
    }
    statuses.contains(&Status::Ok) && !statuses.contains(&Status::Pending)
}

/// Whether a phase loses items whose grades have been seen, so that its sample is no longer blind to its results.
fn drops_graded_items(before: &RunState, after: &RunState, phase: &PhaseId) -> bool {
    let Some(((old, old_scope), (new, new_scope))) = work_of(before, phase).zip(work_of(after, phase)) else {
        return false;
    };
    let (old_items, new_items) = (before.grid.items(&old.dataset), after.grid.items(&new.dataset));
    let kept: HashSet<_> = new_scope.items.iter().map(|item| &new_items.get(*item).info.id).collect();
    old_scope
        .items
        .iter()
        .any(|item| is_graded(before, old_scope, *item) && !kept.contains(&old_items.get(*item).info.id))
}

/// A grader and, for a panel, its members.
fn with_members<'a>(spec: &'a Spec, grader: &'a GraderName) -> impl Iterator<Item = &'a GraderName> {
    let members = match spec.graders.get(grader) {
        Some(Grader::Panel(panel)) => &panel.members[..],
        _ => &[],
    };
    members.iter().chain([grader])
}

/// The hypotheses of a phase, before or after, whose rule, sample, graders or steps an amendment changes.
fn touched_hypotheses(
    before: &RunState,
    after: &RunState,
    phase: &PhaseId,
    superseded: &[StepName],
) -> Vec<HypothesisName> {
    let names = |state: &RunState| work_of(state, phase).map(|(work, _)| work.hypotheses.clone()).unwrap_or_default();
    let mut names: IndexSet<_> = names(before).into_iter().chain(names(after)).collect();
    let basis = |state: &RunState, name: &HypothesisName| {
        let (work, scope) = work_of(state, phase).filter(|(work, _)| work.hypotheses.contains(name))?;
        let rule = Hypothesis { title: None, ..state.spec.hypotheses[name].clone() };
        let graders: Vec<_> =
            with_members(&state.spec, rule.grader()).map(|name| state.spec.graders[name].clone()).collect();
        let arms = if rule.arms().is_empty() { work.arms.clone() } else { rule.arms().to_vec() };
        let items = state.grid.items(&work.dataset);
        let sample: Vec<_> = scope.items.iter().map(|item| items.get(*item).info.clone()).collect();
        Some((rule, graders, arms, work.dataset.clone(), sample, work.repeats, work.max_missing.clone()))
    };
    names.retain(|name| {
        let old = basis(before, name);
        let Some((rule, _, arms, dataset, ..)) = old.as_ref().filter(|_| old == basis(after, name)) else {
            return true;
        };
        let graders: Vec<_> = with_members(&before.spec, rule.grader()).collect();
        superseded.iter().any(|step| {
            step.dataset == *dataset
                && arms.contains(&step.arm)
                && step.grader.as_ref().is_none_or(|grader| graders.contains(&grader))
        })
    });
    names.into_iter().collect()
}
