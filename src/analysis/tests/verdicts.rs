use crate::stored::Verdict::*;

use super::*;
use crate::stored::{AsRegistered, Caveat, IntervalMethod, MissingShare, Verdict};

fn outcome(result: &HypothesisResult) -> (String, Verdict, Option<Caveat>) {
    (result.value.as_ref().map(|value| value.trimmed(4)).unwrap_or_default(), result.verdict.unwrap(), result.caveat)
}

#[test]
fn gaps_are_tried_at_both_extremes_dropped_or_floored() {
    let items = times(&[("1 1", 45), ("0 0", 45), ("? 1", 4), ("1 0", 6)]);
    let found = |mut keys: Value| {
        keys["bound"] = json!("value");
        Run::graded(&lift(keys), items.clone()).hypothesis()
    };
    let strict = found(json!({"pass": ">= 0.05"}));
    assert_eq!(outcome(&strict), ("0.0625".into(), Inconclusive, Some(Caveat::RestsOnGaps)));
    assert_eq!((strict.n, strict.gaps, strict.extremes), (96, 4, Some([exact("0.02"), exact("0.06")])));
    assert_eq!(outcome(&found(json!({"pass": ">= 0.02"}))), ("0.0625".into(), Pass, None));
    assert_eq!(outcome(&found(json!({"pass": ">= 0.05", "missing": "exclude"}))), ("0.0625".into(), Pass, None));
    assert_eq!(outcome(&found(json!({"pass": ">= 0.05", "missing": "lowest"}))), ("0.02".into(), Fail, None));
    assert_eq!(outcome(&found(json!({"pass": ">= 0.05", "missing": "worst"}))), ("0.02".into(), Fail, None));
    assert_eq!(outcome(&found(json!({"pass": "<= 0.05", "missing": "worst"}))), ("0.06".into(), Fail, None));
    // Both extremes fail, but the value over what was graded passes.
    assert_eq!(found(json!({"pass": ">= 0.061"})).verdict, Some(Inconclusive));
}

#[test]
fn a_test_must_survive_the_gaps_too() {
    let campaign = lift(json!({"pass": "> 0", "test": "mcnemar", "alpha": 0.05}));
    let found = |gap| Run::graded(&campaign, times(&[("1 0", 5), ("1 1", 30), (gap, 1)])).hypothesis();
    assert_eq!((found("1 ?").verdict, found("? 1").verdict), (Some(Pass), Some(Inconclusive)));
}

#[test]
fn a_test_looks_the_way_that_pass_does() {
    for test in ["fisher", "mcnemar", "permutation"] {
        let found = |pass| {
            Run::graded(&lift(json!({"pass": pass, "test": test, "alpha": 0.05})), times(&[("0 1", 8), ("1 1", 2)]))
                .hypothesis()
        };
        assert_eq!((found("< 0").verdict, found(">= 0").p), (Some(Pass), Some(1.0)), "{test}");
    }
}

#[test]
fn repeats_are_averaged_within_their_item() {
    let mut campaign = on_a_scale(lift(json!({"pass": ">= 1.5", "bound": "value", "missing": "exclude"})));
    campaign["phases"][0]["repeats"] = json!(2);
    let found = Run::graded(&campaign, ["5 1 4 2", "3 3 ? 3", "? 1 ! 1"]).hypothesis();
    assert_eq!((outcome(&found), found.n), (("1.5".into(), Pass, None), 2));
}

#[test]
fn clusters_widen_the_interval_that_a_bound_goes_by() {
    let mut campaign =
        testing(json!({"mean": "x", "by": "a", "pass": ">= 0.75", "borderline": ">= 0.65", "bound": "lower"}));
    let independent = Run::graded(&campaign, ["1 1"; 10]).hypothesis();
    assert_eq!((independent.verdict, independent.method), (Some(Borderline), Some(IntervalMethod::ItemScore)));
    campaign["datasets"]["items"]["cluster"] = json!("pair");
    let clustered = Run::graded(&campaign, ["1 1"; 10]).hypothesis();
    assert_eq!((clustered.method, clustered.clusters), (Some(IntervalMethod::ClusterScore), Some(5)));
    assert_eq!(clustered.verdict, Some(Fail));
    assert_eq!(Run::graded(&campaign, ["1 1"; 2]).hypothesis().caveat, Some(Caveat::NoInterval));
}

#[test]
fn on_items_counts_the_items_that_meet_each_condition() {
    let campaign = on_a_scale(lift(json!({"pass": ">= 2", "borderline": ">= 1", "on_items": 2})));
    let found = |items: [&str; 3]| outcome(&Run::graded(&campaign, items).hypothesis());
    assert_eq!(found(["5 3", "4 2", "? 5"]), ("2".into(), Pass, None));
    assert_eq!(found(["5 3", "4 3", "? 5"]), ("1".into(), Borderline, None));
    assert_eq!(found(["5 3", "3 3", "? 1"]), ("1".into(), Inconclusive, Some(Caveat::RestsOnGaps)));
}

#[test]
fn a_unit_without_a_quorum_might_have_had_the_flag() {
    let found = |missing, items: [&str; 2]| {
        let mut campaign =
            on_a_scale(testing(json!({"count": "bad", "by": "trio", "pass": "<= 0", "missing": missing})));
        campaign["graders"]["trio"]["flags"] = json!({"bad": "< 2"});
        outcome(&Run::graded(&campaign, items).hypothesis())
    };
    assert_eq!(found("strict", ["155 555", "333 115"]), ("1".into(), Fail, None));
    assert_eq!(found("strict", ["155 555", "333 5??"]), ("0".into(), Inconclusive, Some(Caveat::RestsOnGaps)));
    assert_eq!(found("lowest", ["155 555", "333 !"]), ("1".into(), Fail, None));
}

#[test]
fn kappa_leaves_out_backups_and_counts_its_members_gaps() {
    let mut run = Run::new(&testing(json!({"kappa": "trio", "pass": ">= 0.7"})), 4);
    ["111 000", "000 111", "111 10.", "111 11?"]
        .into_iter()
        .enumerate()
        .for_each(|(item, grades)| run.item(item, grades));
    run.end(run.step(2, 1, Some("c")), StepEnd { by_backup: true, ..run.grade("0") });
    let (result, found) = (run.result(), run.hypothesis());
    assert_eq!((outcome(&found), found.n, found.gaps), (("1".into(), Pass, None), 6, 2));
    let short = MissingShare { arm: "y".into(), grader: Some("c".into()), missing: 1, of: 4 };
    assert_eq!((result.verdict, result.too_many_missing), (Some(Inconclusive), vec![short]));
}

#[test]
fn exactly_max_missing_is_allowed_and_a_fail_outranks_more() {
    let verdict =
        |campaign, failed| Run::graded(&campaign, times(&[("! 1", failed), ("0 1", 40 - failed)])).result().verdict;
    assert_eq!((verdict(campaign(), 2), verdict(campaign(), 3)), (None, Some(Inconclusive)));
    assert_eq!(verdict(lift(json!({"pass": "> 0"})), 3), Some(Fail));
}

#[test]
fn provisional_values_have_no_verdict() {
    let result = provisional(&Run::graded(&lift(json!({"pass": "> 0"})), ["1 0", "1 .", ""]).0, 0);
    let found = &result.hypotheses["H"];
    assert_eq!((result.verdict, found.verdict, found.value.clone(), found.n), (None, None, Some(exact("1")), 1));
}

#[test]
fn a_threshold_eased_part_way_keeps_its_registered_verdict() {
    let mut run = Run::graded(&lift(json!({"pass": ">= 0.2", "bound": "value"})), ["1 0", "1 1"]);
    let registered =
        crate::stored::Hypothesis { pass: ">= 0.9".parse().unwrap(), ..run.0.spec.hypotheses["H"].clone() };
    for blind in [true, false] {
        let hypothesis = registered.clone();
        let kept = AsRegistered { hypothesis, max_missing: exact("0"), verdict: None, blind, amended: true };
        run.0.phases[0].registered.insert("H".into(), kept);
        let result = run.result();
        assert_eq!((result.post_hoc, result.verdict, result.binding_verdict()), (true, Some(Pass), Some(Fail)));
    }
}

#[test]
fn a_retry_is_post_hoc_only_if_it_changes_the_verdict() {
    let retried = |grade: &str| {
        let mut campaign = lift(json!({"pass": "> 0", "bound": "value", "missing": "lowest"}));
        campaign["phases"][0]["max_missing"] = json!("100%");
        let mut run = Run::graded(&campaign, ["1 1", "? 0"]);
        run.apply(Event::PhaseEnded(Box::new(run.result())));
        run.apply(Event::Retried { status: Status::Malformed, by: String::new() });
        run.end(run.step(1, 0, Some("a")), run.grade(grade));
        let result = run.result();
        (result.verdict, result.post_hoc, result.registered, result.hypotheses["H"].registered)
    };
    assert_eq!(retried("0"), (Some(Fail), false, None, None));
    assert_eq!(retried("1"), (Some(Pass), true, Some(Fail), Some(Fail)));
}

#[test]
fn a_hypothesis_on_one_dimension_goes_by_the_panels_vote_on_that_dimension() {
    let mut campaign =
        testing(json!({"mean": "x", "by": "trio", "dimension": "tone", "pass": ">= 1", "missing": "exclude"}));
    campaign["rubrics"]["right"]["dimensions"] = json!(["tone", "law"]);
    let mut run = Run::graded(&campaign, ["..? 111"; 3]);
    // Agreed on both; agreed on tone but not on the whole; agreed on the whole but not on tone.
    for (item, votes) in [[("1", "1"); 2], [("1", "1"), ("1", "0")], [("1", "0"), ("0", "0")]].into_iter().enumerate() {
        for (grader, (tone, law)) in ["a", "b"].into_iter().zip(votes) {
            run.end(run.step(item, 0, Some(grader)), run.grade(&json!({"tone": tone, "law": law}).to_string()));
        }
    }
    let found = run.hypothesis();
    assert_eq!((found.value, found.n, found.gaps, found.verdict), (Some(exact("1")), 2, 1, Some(Verdict::Pass)));
}
