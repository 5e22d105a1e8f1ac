//! How a run proceeds: its gates, limits and halts.

use super::{command, joined, limits, names};
use crate::report::document::{Document, DocumentTable, TableCell};
use crate::report::wording;
use crate::stored::{Budget, GitPin, ItemFilter, Monitor, Phase, PhasePlan, Plan, Spec};
use crate::text::counted;

pub fn phase(page: &mut Document, phase: &Phase, plan: &Plan) {
    page.heading(3, &*phase.id);
    let gate = phase.gate.as_ref().map(|gate| format!("Starts behind the gate `{}`.", gate.name));
    let mut facts = vec![gate.unwrap_or("Starts without a gate, unless the verdict before it is not PASS.".to_owned())];
    facts.extend(phase.gate.iter().flat_map(|gate| &gate.confirm).map(|line| format!("The approver confirms: {line}")));
    let Some(work) = &phase.work else {
        return page.list(facts.into_iter().chain(["A sign-off: it makes no call.".to_owned()]));
    };
    let items = match &work.narrow {
        ItemFilter::All => "every item".to_owned(),
        ItemFilter::First(count) => format!("the first {}", counted(*count as u64, "item")),
        ItemFilter::Ids(ids) => format!("the items {}", wording::listed(ids, 50)),
    };
    let design = [
        Some(format!("Takes {items} of `{}`, answered by {}", work.dataset, names(&work.arms))),
        (work.repeats > 1).then(|| format!("{} times each", work.repeats)),
        (!work.graders.is_empty()).then(|| format!("graded by {}", names(&work.named_graders))),
        work.concurrency.map(|most| format!("{} at a time", counted(most.into(), "unit"))),
    ];
    facts.push(joined(design, ", ") + ".");
    facts.extend(plan.phase(&phase.id).map(|PhasePlan { total, open_ended_units, .. }| {
        let open = if *open_ended_units > 0 { " Its programs may call more, up to the cap." } else { "" };
        let calls = counted(total.calls, "new call");
        format!("Plans {calls}, estimated at {} and at most {}.{open}", total.estimate_usd, total.worst_case_usd)
    }));
    let sensitivity = plan.phase(&phase.id).into_iter().flat_map(|planned| &planned.sensitivity);
    facts.extend(sensitivity.map(|reach| format!("For {reach}.")));
    facts.extend((work.budget != Budget::default()).then(|| format!("Is limited to {}.", limits(&work.budget))));
    facts.extend((!work.hypotheses.is_empty()).then(|| format!("Tests {}.", names(&work.hypotheses))));
    facts.extend(work.stop_when_decided.then(|| "Ends once no remaining step could change its verdict.".to_owned()));
    let allowed = wording::percent(&work.max_missing);
    facts.push(format!("Is INCONCLUSIVE at best if over {allowed} of an arm's answers or grades are missing."));
    page.list(facts);
    let mut monitors = DocumentTable::new(["Monitor", "Warns", "Halts", "From observation"]);
    for (kind, Monitor { warn, halt, after }) in &work.monitors {
        let [warn, halt] = [warn, halt].map(|condition| condition.as_ref().map(TableCell::text).into());
        monitors.row([TableCell::code(kind), warn, halt, after.map(TableCell::count).into()]);
    }
    page.table(monitors);
}

pub fn conditions(page: &mut Document, spec: &Spec) {
    let git = spec.git.iter().map(|GitPin { repo, head, clean, allow }| {
        let also = if allow.is_empty() { String::new() } else { format!(" and in {}", names(allow)) };
        let parts = [
            Some(match head {
                Some(head) => {
                    format!("HEAD is `{head}`, or a descendant that differs only in the campaign's own files{also}")
                }
                None => "HEAD is recorded, and may not move during a phase".to_owned(),
            }),
            clean.then(|| "the working tree is clean".to_owned()),
        ];
        let repo =
            if repo == "." { "the campaign's repository".to_owned() } else { format!("the repository at `{repo}`") };
        format!("In {repo}: {}.", joined(parts, "; "))
    });
    let checks =
        spec.checks.iter().map(|check| format!("The check \"{}\" succeeds: {}.", check.name, command(&check.program)));
    let signed = (!spec.ratifiers.is_empty())
        .then(|| format!("Its gate is signed with one of these keys: {}.", names(&spec.ratifiers)));
    let hashed = "Every file and selection has the hash given below.".to_owned();
    page.list([hashed].into_iter().chain(git).chain(checks).chain(signed));
}
