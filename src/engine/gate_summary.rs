//! A gate's evidence in words, the same in the console and in `ratify`.

use std::time::Duration;

use crate::journal::RunState;
use crate::money::Usd;
use crate::stored::{CheckStatus, Clearing, Gate, Halt, HaltReason, PhasePlan, Question, Workload};
use crate::text;

const CHANGES_SHOWN: usize = 40;

/// Labelled lines, safe to print. A label is empty where a line goes on from the one before.
pub fn gate_summary(state: &RunState, gate: &Gate) -> Vec<(String, String)> {
    let mut lines = Lines::default();
    match &gate.evidence.question {
        Question::Phase { checklist, heads, plan, unlocks, previous, overrides, .. } => {
            let count = |wanted| checklist.iter().filter(|(.., status)| *status == wanted).count();
            lines.add("Phase", describe_phase(state, plan));
            lines.add("Checklist", format!("{} ok, {} warn", count(CheckStatus::Ok), count(CheckStatus::Warn)));
            let warnings = state.checked.iter().flat_map(|(checklist, _)| checklist.with(CheckStatus::Warn));
            lines.list("", warnings.map(|item| format!("{} {}: {}", item.kind, item.subject, item.detail)));
            lines.list("HEAD", heads.iter().map(|head| format!("{:.12} in {}", head.commit, head.repo)));
            if plan.total.calls > 0 {
                lines.add(
                    "Plan",
                    format!("{}, about {}", cost(&plan.total), text::duration(Duration::from_secs(plan.seconds))),
                );
            }
            let released = gate
                .releases()
                .iter()
                .map(|later| format!("{}, with no gate of its own: {}", later.phase, cost(&later.plan)));
            lines.list("Releases", released);
            if plan.total.calls > 0 || *unlocks > Usd::ZERO {
                let whole = if gate.releases().is_empty() { "" } else { " for all of these" };
                lines.add("Unlocks", format!("up to {unlocks}{whole}, retries included"));
            }
            lines.add("Spent", spent(state));
            let why = "the last run of this same campaign halted for money, and this one starts again from zero";
            lines.list("", state.needs_first_phrase().then_some(why));
            lines.list("Previous", previous.iter().map(|(phase, verdict)| format!("{phase}: {verdict}")));
            lines.list(
                "Overrides",
                overrides.iter().map(|(phase, verdict)| format!("{verdict} in {phase}, on record in every memo")),
            );
        }
        Question::Halt { halts, .. } => {
            lines.list("Halt", halts.iter().map(|halt| format!("{}: {}", halt.reason, halt.message)));
            lines.add("Spent", spent(state));
            lines.list("Clearing", halts.iter().map(effect_of_clearing).collect::<indexmap::IndexSet<_>>());
            let again = state.steps_to_ask_again(Some(Clearing::AskAgain)).len() as u64;
            lines.list(
                "",
                (again > 0).then(|| format!("asks again for {} without a result", text::counted(again, "step"))),
            );
            let waivable: indexmap::IndexSet<_> =
                halts.iter().filter(|halt| halt.reason.can_be_waived()).map(|halt| halt.reason.to_string()).collect();
            let waivable = Vec::from_iter(waivable).join(" and ");
            let effect = format!("keeps the steps as they are; {waivable} will not halt again in this phase");
            lines.list("Waiving", gate.can_be_waived().then_some(effect));
        }
        Question::Amendment { reason, changes, superseded, plan, reopens, post_hoc, kept, clears, .. } => {
            lines.add("Reason", reason.clone());
            let more = (changes.len() > CHANGES_SHOWN).then(|| format!("and {} more", changes.len() - CHANGES_SHOWN));
            lines.list("Changes", changes.iter().take(CHANGES_SHOWN).map(ToString::to_string).chain(more));
            lines.add("Supersedes", format!("{}; nothing is deleted or refunded", text::counted(*superseded, "step")));
            lines.list("Reopens", reopens);
            lines.list(
                "Post hoc",
                post_hoc.iter().map(|name| format!("{name}: its registered verdict stays beside the new one")),
            );
            let lost = kept.iter().filter_map(|kept| Some((kept, kept.as_registered.non_passing_verdict()?)));
            lines.list(
                "",
                lost.map(|(kept, verdict)| format!("{} in {} stays {verdict} as registered", kept.name, kept.phase)),
            );
            lines.list("Clears", clears.iter().map(|halt| format!("the halt {}", halt.reason)));
            lines.add("Then left", cost(&plan.total));
            lines.add("Spent", spent(state));
        }
    }
    lines.add("Evidence", gate.sha256.to_string());
    lines.0
}

#[derive(Default)]
struct Lines(Vec<(String, String)>);

impl Lines {
    fn add(&mut self, label: &str, line: String) {
        self.0.push((label.to_owned(), text::one_line(&line, 1000)));
    }

    fn list(&mut self, label: &str, lines: impl IntoIterator<Item = impl ToString>) {
        for (index, line) in lines.into_iter().enumerate() {
            self.add(if index == 0 { label } else { "" }, line.to_string());
        }
    }
}

fn describe_phase(state: &RunState, plan: &PhasePlan) -> String {
    let Some(work) = state.spec.phase(&plan.id).and_then(|phase| phase.work.as_ref()) else {
        return format!("{}: a sign-off, which calls nothing", plan.id);
    };
    let arms: Vec<_> = work.arms.iter().map(|arm| &**arm).collect();
    let graders: Vec<_> = work.named_graders.iter().map(|grader| &**grader).collect();
    let graded = if graders.is_empty() { String::new() } else { format!(", graded by {}", graders.join(", ")) };
    format!("{}: {} of {}{graded}", plan.id, text::counted(plan.units, "unit"), arms.join(", "))
}

fn cost(work: &Workload) -> String {
    format!("{}, estimate {}, worst case {}", text::counted(work.calls, "call"), work.estimate_usd, work.worst_case_usd)
}

fn spent(state: &RunState) -> String {
    let cap = state.spec.budget.cap_usd.unwrap_or_default();
    let earlier =
        Some(state.earlier_usd).filter(|usd| *usd > Usd::ZERO).map(|usd| format!("; earlier runs spent {usd}"));
    let simulated = if state.simulated { " (SIMULATED)" } else { "" };
    format!("{} of the {cap} cap{simulated}{}", state.ledger.spent.usd, earlier.unwrap_or_default())
}

fn effect_of_clearing(halt: &Halt) -> &'static str {
    match halt.reason {
        HaltReason::BudgetCap => {
            "never lifts a cap, so without more room the run halts again; amend the campaign to raise it"
        }
        HaltReason::BehindRecord => "goes on from this folder, on record, and buys again the replies that it lacks",
        HaltReason::BudgetHalt => "waives halt_usd, on record, and spends on up to the cap",
        HaltReason::Monitor(_) => "restarts that monitor's count",
        HaltReason::MaxMissing => "halts again if too many steps are still missing",
        HaltReason::ToolRestarted => "halts again, unless an amendment has set the tool's `on_restart`",
        HaltReason::ModelMismatch => "asks again for the replies that came from another model",
        _ => "runs the checklist, then goes on",
    }
}
