//! Faults of method that would make a phase's result mean less than it seems to.

use indexmap::IndexSet;

use super::ChecklistInputs;
use crate::analysis::{self, NoHeadroom, SameFamily};
use crate::steps::ContextCoverage;
use crate::stored::{
    CheckItem, CheckItemKind, CheckStatus, DesignWarning, Grader, GraderName, Judge, Model, ModelName, PhaseWork, Spec,
};
use crate::text;

pub fn check(inputs: ChecklistInputs) -> Vec<CheckItem> {
    let (spec, mut items) = (inputs.spec(), contexts(inputs));
    let Some(work) = &inputs.phase.work else { return items };
    let candidates: IndexSet<_> = work.arms.iter().flat_map(|arm| spec.arms[arm].models()).collect();
    for name in &work.graders {
        if let Grader::Judge(judge) = &spec.graders[name] {
            items.extend(blindness(spec, name, judge, &candidates));
        }
    }
    items.extend(analysis::same_family(spec, work).into_iter().map(kinship));
    items.extend(headroom(inputs));
    items.extend(sample(inputs, work));
    items
}

fn contexts(inputs: ChecklistInputs) -> Vec<CheckItem> {
    let check = |firing: &ContextCoverage| {
        let subject = format!("{} {}", firing.context, firing.part);
        let about = CheckItemKind::Context.about(&subject);
        let detail = format!("fires for {} of {}", text::grouped(firing.fired), text::counted(firing.items, "item"));
        if firing.fired > 0 { about.ok(detail) } else { about.fail(detail, "fix it or remove it") }
    };
    inputs.prepared.contexts.coverage().iter().map(check).collect()
}

/// Lower-case letters and digits with a space around each run, so that `GPT-5.4` is found in "GPT 5.4's".
fn words(text: &str) -> String {
    let words = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    format!(" {} ", words.collect::<Vec<_>>().join(" ").to_lowercase())
}

fn blindness(spec: &Spec, name: &GraderName, judge: &Judge, candidates: &IndexSet<&ModelName>) -> Option<CheckItem> {
    let rubric = &spec.rubrics[&judge.rubric];
    let descriptions = rubric.dimensions.iter().filter_map(|dimension| dimension.description.as_ref());
    let wording: String =
        rubric.system.iter().chain(&rubric.prompt).chain(descriptions).map(|text| words(text)).collect();
    let marks = candidates.iter().flat_map(|name| {
        let Model { id, family, .. } = &spec.models[*name];
        id.rsplit('/').next().into_iter().chain(family.as_deref())
    });
    let named: IndexSet<_> = marks.filter(|mark| mark.len() > 1 && wording.contains(&words(mark))).collect();
    (!named.is_empty()).then(|| {
        CheckItemKind::Blind.about(name).warn(
            format!("its rubric names {}, whose answers it grades", text::first_few(&Vec::from_iter(named))),
            "take the names out, so that the judge stays blind",
        )
    })
}

fn kinship(SameFamily { grader, model, arms }: SameFamily) -> CheckItem {
    CheckItemKind::Family.about(&format!("{grader} by {model}")).warn(
        format!("grades answers from its own family, in {}", text::first_few(&arms)),
        "a model may favour its own kind, so let a judge of another family decide",
    )
}

fn sample(inputs: ChecklistInputs, work: &PhaseWork) -> Vec<CheckItem> {
    let warnings = inputs.phase_plan().into_iter().flat_map(|plan| &plan.warnings);
    let item = |warning: &DesignWarning| {
        let item = CheckItemKind::Sample.about(&inputs.phase.id).warn(warning.to_string(), warning.remedy());
        // A smoke phase concludes nothing from its items, so any will do.
        let is_harmless = work.hypotheses.is_empty() && matches!(warning, DesignWarning::TopOfFile { .. });
        if is_harmless { item.at_worst(CheckStatus::Ok) } else { item }
    };
    warnings.map(item).collect()
}

fn headroom(inputs: ChecklistInputs) -> Vec<CheckItem> {
    let Some((state, index)) = inputs.in_run() else { return Vec::new() };
    let warn = |NoHeadroom { hypothesis, baseline, mean, top, n, .. }| {
        let pass = &state.spec.hypotheses[&hypothesis].pass;
        let [mean, top] = [mean, top].map(|score| score.trimmed(3));
        CheckItemKind::Headroom.about(&hypothesis).warn(
            format!("{baseline} has scored {mean} of {top} (n = {n}), which leaves no room for a difference {pass}"),
            "use harder items",
        )
    };
    analysis::no_headroom(state, index).into_iter().map(warn).collect()
}
