//! Keeping each hypothesis as it was registered, in the order in which phases end and amendments are ratified.

use super::Checked;
use crate::journal::RunState;
use crate::stored::{
    Amendment, AsRegistered, CappedVerdict, HypothesisName, Phase, PhaseResult, RegisteredState, Registration, Verdict,
};

impl RunState {
    pub(super) fn keep(&mut self, RegisteredState { phase, name, as_registered }: &RegisteredState) -> Checked {
        let index = self.spec.phases.iter().position(|known| known.id == *phase).ok_or("names an unknown phase")?;
        let kept = self.phases[index].registered.entry(name.clone());
        kept.or_insert_with(|| as_registered.clone()).update(as_registered);
        Ok(())
    }

    /// Settles the registered verdict of each hypothesis in a phase's result.
    pub(super) fn keep_verdicts(&mut self, index: usize, result: &PhaseResult) -> Checked {
        let spec = self.spec.clone();
        let Some(work) = &spec.phases[index].work else { return Ok(()) };
        for (name, own) in &result.hypotheses {
            let as_registered = AsRegistered {
                hypothesis: spec.hypotheses.get(name).ok_or("names an unknown hypothesis")?.clone(),
                max_missing: work.max_missing.clone(),
                verdict: own.registered.or(own.verdict),
                blind: !own.post_hoc || own.registered.is_some(),
                amended: false,
            };
            self.keep(&RegisteredState { phase: result.id.clone(), name: name.clone(), as_registered })?;
        }
        for (name, registered) in &result.dropped {
            if let Some(kept) = self.phases[index].registered.get_mut(name).filter(|kept| kept.verdict.is_none()) {
                (kept.verdict, kept.blind) = (registered.or(Some(Verdict::Pass)), registered.is_some());
            }
        }
        Ok(())
    }

    /// An amendment in a journal of format 2 or earlier gives only the names that it made post hoc. This reads it as
    /// today's record, once it has replaced `before`.
    pub(super) fn kept_by_name(
        &self,
        before: &Registration,
        amendment: &Amendment,
        names: &[HypothesisName],
        forestalled: &[CappedVerdict],
    ) -> Vec<RegisteredState> {
        let (old, new) = (&before.spec, &self.spec);
        let shape = |phase: &Phase| {
            phase.work.clone().map(|work| (work.dataset, work.narrow, work.arms, work.repeats, work.graders))
        };
        let same_steps = amendment.superseded.is_empty()
            && before.datasets == amendment.registration.datasets
            && old.graders.iter().all(|(name, grader)| new.graders.get(name) == Some(grader))
            && old.phases.iter().zip(&new.phases).all(|(old, new)| shape(old) == shape(new));
        let keep = |phase: &Phase, name: &HypothesisName| {
            let mut works = old.phase(&phase.id).into_iter().chain([phase]).filter_map(|phase| phase.work.as_ref());
            let work = works.find(|work| work.hypotheses.contains(name))?;
            let lost = forestalled.iter().find(|lost| lost.phase == phase.id && lost.hypothesis == *name);
            let verdict = lost.map(|lost| lost.at_best).filter(|best| !same_steps && *best > Verdict::Pass);
            let as_registered = AsRegistered {
                hypothesis: old.hypotheses.get(name).or(new.hypotheses.get(name))?.clone(),
                max_missing: work.max_missing.clone(),
                verdict,
                blind: verdict.is_some() || (same_steps && old.hypotheses.contains_key(name)),
                amended: true,
            };
            Some(RegisteredState { phase: phase.id.clone(), name: name.clone(), as_registered })
        };
        let keep = &keep;
        new.phases.iter().flat_map(|phase| names.iter().filter_map(move |name| keep(phase, name))).collect()
    }
}
