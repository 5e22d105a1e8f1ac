//! Rules that an earlier release registered keep their meaning, although today's defaults would give the same words another.

use crate::stored::{Bound, Hypothesis, Spec};

pub fn keep_registered_rules(spec: &mut Spec, registered: &Spec) {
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

/// Then, a bare difference went by its value alone, and every test was against zero.
fn as_before_0_3(hypothesis: &Hypothesis) -> Hypothesis {
    let mut earlier = hypothesis.clone();
    earlier.bound.take_if(|bound| *bound == Bound::Evidence);
    earlier.inference.iter_mut().for_each(|inference| inference.margin = None);
    earlier
}
