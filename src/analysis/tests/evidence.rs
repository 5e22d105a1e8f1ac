//! What a verdict needs besides its value.

use crate::stored::Verdict::*;

use super::*;
use crate::stored::{AssumedScores, Caveat, DesignWarning, Hypothesis, Verdict};

fn ruling(campaign: &Value, items: &[(&str, usize)]) -> (Verdict, Option<Caveat>) {
    let found = Run::graded(campaign, times(items)).hypothesis();
    (found.verdict.unwrap(), found.caveat)
}

#[test]
fn a_bare_difference_has_to_clear_zero_or_its_margin() {
    let (chance, margin) = ((Inconclusive, Some(Caveat::WithinChance)), (Inconclusive, Some(Caveat::WithinMargin)));
    for (pass, wins, losses, ties, expected) in [
        (">= 0.05", 1, 0, 19, chance),
        (">= 0.05", 4, 0, 16, chance),
        (">= 0.05", 5, 0, 15, (Pass, None)),
        (">= 0.05", 9, 0, 191, (Fail, None)),
        (">= 0", 0, 0, 200, chance),
        ("<= -0.05", 0, 6, 14, (Pass, None)),
        ("<= -0.05", 0, 1, 19, chance),
        (">= -0.05", 0, 0, 20, margin),
        (">= -0.05", 0, 0, 100, (Pass, None)),
        (">= -0.05", 0, 2, 18, (Fail, None)),
        ("<= 0.05", 0, 0, 20, margin),
        ("<= 0.05", 0, 0, 100, (Pass, None)),
    ] {
        let found = ruling(&lift(json!({"pass": pass})), &[("1 0", wins), ("0 1", losses), ("1 1", ties)]);
        assert_eq!(found, expected, "{pass} with {wins}, {losses} and {ties}");
    }
}

#[test]
fn a_borderline_difference_needs_evidence_too() {
    let campaign = lift(json!({"pass": ">= 0.5", "borderline": ">= 0.1"}));
    let verdicts = [1, 2, 6, 10].map(|wins| ruling(&campaign, &[("1 0", wins), ("1 1", 20 - wins)]).0);
    assert_eq!(verdicts, [Fail, Inconclusive, Borderline, Pass]);
}

#[test]
fn a_hypothesis_stored_by_an_earlier_release_goes_by_its_value_and_is_stored_the_same() {
    let stored = json!({
        "title": null, "measure": {"delta": {"arms": ["x", "y"], "by": "a", "on_items": null}}, "pass": ">= 0.05",
        "borderline": null, "dimension": null, "bound": null, "inference": null, "missing": "strict", "advisory": false,
    });
    let earlier: Hypothesis = serde_json::from_value(stored.clone()).unwrap();
    let run = Run::graded(&lift(json!({"pass": ">= 0.05"})), times(&[("1 0", 1), ("1 1", 19)]));
    assert_eq!((hypothesis::evaluate(&run.phase_grades(), &earlier).verdict, json!(earlier)), (Some(Pass), stored));
}

#[test]
fn a_test_with_a_margin_is_against_that_margin() {
    for (test, pass) in [("mcnemar", ">= -0.05"), ("fisher", "<= 0.05"), ("permutation", ">= -0.05")] {
        let campaign = lift(json!({"pass": pass, "test": test}));
        assert_eq!(ruling(&campaign, &[("1 1", 200)]), (Pass, None), "{test}");
        assert_eq!(ruling(&campaign, &[("1 1", 20)]), (Fail, Some(Caveat::NotSignificant)), "{test}");
    }
}

fn by_a_full_panel(mut keys: Value) -> Value {
    keys["by"] = json!("trio");
    let mut campaign = testing(keys);
    campaign["graders"]["trio"] = json!({"panel": ["a", "b", "c"]});
    campaign
}

#[test]
fn a_missing_member_moves_a_panel_only_as_far_as_it_could_have() {
    let mean = on_a_scale(by_a_full_panel(json!({"mean": "x", "pass": ">= 4"})));
    let found = Run::graded(&mean, ["555 111", "44? 111"]).hypothesis();
    assert_eq!((found.verdict, found.n, found.gaps), (Some(Pass), 1, 1));
    assert_eq!(found.extremes, Some([exact("4"), Exact::ratio(14, 3).unwrap()]));

    let on_items = on_a_scale(by_a_full_panel(json!({"delta": ["x", "y"], "pass": ">= 0.3", "on_items": 2})));
    let verdict = |second| ruling(&on_items, &[("555 333", 1), (second, 1), ("333 333", 1)]).0;
    assert_eq!(["55? 333", "444 22?", "44? 333", "11? 333", "! 333"].map(verdict), {
        [Pass, Pass, Inconclusive, Fail, Inconclusive]
    });
}

#[test]
fn a_vote_or_a_flag_that_the_other_members_settled_is_no_gap() {
    let votes = by_a_full_panel(json!({"mean": "x", "pass": ">= 1"}));
    assert_eq!(["11? 000", "10? 000", "00? 000"].map(|item| ruling(&votes, &[("111 000", 1), (item, 1)]).0), {
        [Pass, Inconclusive, Fail]
    });
    let mut flags = on_a_scale(by_a_full_panel(json!({"count": "bad", "pass": "<= 0"})));
    flags["graders"]["trio"]["flags"] = json!({"bad": "< 2"});
    assert_eq!(
        ["555 44?", "555 41?", "555 11?"].map(|item| ruling(&flags, &[(item, 1)]).0),
        [Pass, Inconclusive, Fail]
    );
}

#[test]
fn a_pairwise_judge_whose_orders_mostly_disagree_decides_nothing() {
    let mut campaign = testing(json!({"mean": "x", "by": "a", "pass": ">= 0.45"}));
    campaign["rubrics"]["right"] = json!({"prompt": "{{ first }} {{ second }}"});
    campaign["graders"] = json!({"a": {"judge": "judge", "rubric": "right", "versus": "y"}});
    let ruling = |swayed: usize| {
        let mut run = Run::graded(&campaign, [". ."; 10]);
        for item in 0..10 {
            let place = |score: u8| crate::stored::Mark { score: Exact::integer(score), label: None };
            let grade = Some(crate::grade::pairwise(&place(1), &place(u8::from(item < swayed))));
            run.end(run.step(item, 0, Some("a")), StepEnd { status: Status::Ok, grade, ..StepEnd::default() });
        }
        (run.hypothesis().verdict, run.hypothesis().caveat)
    };
    assert_eq!([5, 6].map(ruling), [(Some(Pass), None), (Some(Inconclusive), Some(Caveat::OrdersDisagree))]);
}

#[test]
fn the_plan_names_the_least_number_of_items_on_which_a_rule_passes() {
    let warned = |campaign: &Value, items| match design_warnings(&Run::new(campaign, items).0, 0).pop()? {
        DesignWarning::TooFewItems { outcome, needed, .. } => Some((outcome, needed?)),
        other => panic!("{other}"),
    };
    for (campaign, outcome, grades) in [
        (lift(json!({"pass": ">= -0.05", "bound": "lower"})), AssumedScores::Alike, "1 1"),
        (lift(json!({"pass": "> 0", "test": "mcnemar"})), AssumedScores::Best, "1 0"),
        (lift(json!({"pass": "> 0", "sequential": true})), AssumedScores::Best, "1 0"),
        (testing(json!({"mean": "x", "by": "a", "pass": "<= 0.1", "bound": "upper"})), AssumedScores::Best, "0 0"),
    ] {
        let (found, needed) = warned(&campaign, 3).unwrap();
        let passes = |items| ruling(&campaign, &[(grades, items as usize)]).0 == Pass;
        assert_eq!((found, passes(needed - 1), passes(needed)), (outcome, false, true), "{campaign}");
        assert_eq!(warned(&campaign, needed as usize), None);
    }
    assert_eq!(warned(&lift(json!({"pass": ">= 0.05"})), 12), Some((AssumedScores::Threshold, 81)));
    assert_eq!(warned(&lift(json!({"pass": ">= 0.05", "bound": "value"})), 12), None);
    assert!(warned(&testing(json!({"kappa": "trio", "pass": ">= 0.7", "bound": "lower"})), 3).is_some());
}

#[test]
fn the_plan_names_a_hypothesis_that_its_phase_declines() {
    let mut campaign = lift(json!({"pass": "> 0"}));
    campaign["phases"][0]["hypotheses"] = json!([]);
    assert_eq!(design_warnings(&Run::new(&campaign, 9).0, 0), [DesignWarning::Untested { hypothesis: "H".into() }]);
}

#[test]
fn the_plan_says_when_first_takes_the_top_of_a_file() {
    let mut campaign = campaign();
    campaign["phases"][0]["first"] = json!(5);
    let warnings = |campaign: &Value, items| design_warnings(&Run::new(campaign, items).0, 0);
    assert_eq!(warnings(&campaign, 9), [DesignWarning::TopOfFile { dataset: "items".into(), first: 5, of: 9 }]);
    assert_eq!(warnings(&campaign, 5), []);
    campaign["datasets"]["items"]["select"] = json!({"seed": 1});
    assert_eq!(warnings(&campaign, 9), []);
}
