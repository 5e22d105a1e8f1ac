//! `junit.xml`: a suite for each phase and a case for each hypothesis. It fails when `holdpoint run` would.

use super::Run;
use super::claim::Claim;
use super::document::html::escaped;
use super::findings::PhaseFindings;
use super::memo::MemoContent;
use super::wording::{in_brackets, missing_share};
use crate::stored::Verdict;

#[derive(Clone, Copy, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "snake_case")]
enum Trouble {
    Failure,
    Error,
    Skipped,
}

struct Case {
    name: String,
    trouble: Option<Trouble>,
    message: String,
}

fn hypothesis(claim: Claim) -> Case {
    let trouble = match claim.result.verdict.max(claim.result.registered) {
        Some(Verdict::Pass) => None,
        Some(_) if !claim.hypothesis.advisory => Some(Trouble::Failure),
        _ => Some(Trouble::Skipped),
    };
    let (caveat, rule) = (claim.caveat().unwrap_or_default(), claim.hypothesis.rule_in_words());
    let message = format!("{}. {} The rule: {rule}. {caveat}", claim.outcome(), claim.finding());
    Case { name: claim.name.to_string(), trouble, message }
}

/// The phase's own case, which also fails for what no hypothesis shows, such as too many missing steps.
fn verdict(phase: &PhaseFindings) -> Case {
    let missing = phase.result.too_many_missing.iter().map(|share| format!(" {} are missing.", missing_share(share)));
    let message = format!("{}.{}", phase.outcome(), missing.collect::<String>());
    Case { name: "verdict".to_owned(), trouble: phase.result.non_passing_verdict().map(|_| Trouble::Failure), message }
}

fn counts<'a>(cases: impl Iterator<Item = &'a Case> + Clone) -> String {
    let with = |trouble| cases.clone().filter(|case| case.trouble == Some(trouble)).count();
    let [failures, errors, skipped] = [Trouble::Failure, Trouble::Error, Trouble::Skipped].map(with);
    format!(r#"tests="{}" failures="{failures}" errors="{errors}" skipped="{skipped}""#, cases.count())
}

pub(super) fn text(run: &Run) -> String {
    let (state, account) = (run.state, MemoContent::of_run(run.findings));
    let suites = (0..state.phases.len()).map(|index| {
        let phase = run.findings.phases.get(index);
        let own = phase.filter(|phase| phase.has_ended()).map(verdict).unwrap_or_else(|| {
            let result = state.result(index);
            if result.non_passing_verdict().is_some() {
                return Case {
                    name: "verdict".to_owned(),
                    trouble: Some(Trouble::Failure),
                    message: format!("{}.", result.outcome()),
                };
            }
            let is_current = state.current() == Some(index);
            let message = if is_current { account.standing.in_full() } else { "It has not started." }.to_owned();
            Case {
                name: "verdict".to_owned(),
                trouble: Some(if is_current { Trouble::Error } else { Trouble::Skipped }),
                message,
            }
        });
        phase.into_iter().flat_map(PhaseFindings::claims).map(hypothesis).chain([own]).collect::<Vec<_>>()
    });
    let suites: Vec<_> = suites.collect();
    let campaign = escaped(&format!("{}{}", state.spec.id, in_brackets(state.mark())));
    let mut xml = format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"{campaign}\" {}>\n",
        counts(suites.iter().flatten())
    );
    for ((phase, progress), cases) in state.spec.phases.iter().zip(&state.phases).zip(&suites) {
        let (suite, seconds) = (format!("{campaign}.{}", escaped(&phase.id)), progress.running_time(state.updated_at));
        xml +=
            &format!("  <testsuite name=\"{suite}\" {} time=\"{:.3}\">\n", counts(cases.iter()), seconds.as_secs_f64());
        for Case { name, trouble, message } in cases {
            let (name, message) = (escaped(name), escaped(message.replace('`', "").trim_end()));
            let body = match trouble {
                Some(trouble) => format!("<{trouble} message=\"{message}\"/>"),
                None => format!("<system-out>{message}</system-out>"),
            };
            xml += &format!("    <testcase classname=\"{suite}\" name=\"{name}\">{body}</testcase>\n");
        }
        xml += "  </testsuite>\n";
    }
    xml + "</testsuites>\n"
}
