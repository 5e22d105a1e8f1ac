//! Rules that an earlier release registered keep their meaning, although today's defaults would give the same words another.

use super::model::use_of;
use crate::campaign::preset;
use crate::stored::{Bound, Hypothesis, Model, Spec};

pub fn keep_registered_rules(spec: &mut Spec, registered: &Spec) {
    keep_wire_formats(spec, registered);
    for (name, hypothesis) in &mut spec.hypotheses {
        let earlier = as_before_0_3(hypothesis);
        if registered.hypotheses.get(name) == Some(&earlier) {
            *hypothesis = earlier;
        }
    }
    for phase in &mut spec.phases {
        let earlier = registered.phase(&phase.id).and_then(|phase| phase.work.as_ref());
        if let Some((work, earlier)) = phase.work.as_mut().zip(earlier)
            && earlier.stop_when_decided
        {
            work.seeded_order &= earlier.seeded_order;
        }
    }
}

/// A registered model goes on in its wire format, even where the preset would now choose another.
fn keep_wire_formats(spec: &mut Spec, registered: &Spec) {
    for (name, earlier) in &registered.models {
        let Some(model) = spec.models.get(name) else { continue };
        let is_same = (model.provider, &model.id, model.api) == (earlier.provider, &earlier.id, earlier.api);
        if is_same && model.terms().api != earlier.terms().api {
            let terms = preset::terms(&Model { api: Some(earlier.terms().api), ..model.clone() }, use_of(name, spec));
            spec.models[name].terms = Some(terms.into());
        }
    }
}

/// Then, a bare difference went by its value alone, and every test was against zero.
fn as_before_0_3(hypothesis: &Hypothesis) -> Hypothesis {
    let mut earlier = hypothesis.clone();
    earlier.bound.take_if(|bound| *bound == Bound::Evidence);
    earlier.inference.iter_mut().for_each(|inference| inference.margin = None);
    earlier
}
