use std::time::Duration;

use super::*;
use crate::money::{Tokens, Usd};
use crate::stored::{Api, AttemptId, Held, ResponseMeta};

fn by_trio() -> Value {
    let mut campaign = campaign();
    campaign["phases"][0]["graders"] = json!(["trio"]);
    campaign
}

/// Three judges' verdicts on 100 answers, in the waggle-os benchmark results.
fn calibration() -> Run {
    let mut campaign = by_trio();
    campaign["phases"][0]["arms"] = json!(["x"]);
    Run::graded(&campaign, times(&[("111", 32), ("101", 5), ("001", 5), ("100", 2), ("000", 56)]))
}

#[test]
fn a_published_calibration_is_reproduced() {
    let run = calibration();
    let (pairs, panel) = (run.phase_grades().agreements(), run.phase_grades().panels().remove(0));
    let kappas: Vec<_> = pairs.iter().map(|pair| pair.overall.kappa.clone()).collect();
    assert_eq!(kappas, [Exact::ratio(976, 1151), Exact::ratio(1031, 1206), Exact::ratio(464, 589)]);
    assert_eq!(pairs[0].overall.matrix.counts, [[32, 7], [0, 61]]);
    assert_eq!((panel.least_kappa, panel.fleiss_kappa.unwrap().fixed(6)), (Exact::ratio(464, 589), "0.829634".into()));
    let tie_breaks: Vec<_> =
        panel.tie_breaks.iter().map(|tie_break| (&*tie_break.judge, tie_break.disputes, tie_break.sided)).collect();
    assert_eq!(tie_breaks, [("a", 10, [5, 5]), ("b", 7, [5, 2]), ("c", 7, [5, 2])]);
    assert_eq!(json!(pairs[2].overall)["agreement"], json!(0.9));
}

#[test]
fn the_kappa_monitor_needs_evidence() {
    let reading = |items| kappa_so_far(&Run::graded(&by_trio(), times(items)).0, 0).remove(0);
    // One judge has yet to use the rarer label.
    let early = reading(&[("111 111", 10), ("111 110", 1), ("", 9)]);
    assert_eq!((early.value, early.n, early.total), (None, 22, 40));
    assert!(early.upper_99.unwrap() > exact("0.9"));
    let careless = reading(&[("111 000", 25), ("110 001", 25)]);
    assert_eq!(careless.value, Some(exact("0")));
    assert!(careless.upper_99.unwrap() < exact("0.6"));
    assert!(kappa_so_far(&calibration().0, 0)[0].upper_99 > Some(exact("0.9")));
}

#[test]
fn statuses_are_derived_for_panels_and_skipped_grades() {
    let run = Run::graded(&by_trio(), ["110 10?", "1?? !", "11. 000"]);
    let phase = run.phase_grades();
    let statuses: Vec<_> =
        phase.units().map(|unit| phase.grader("trio").unwrap().of(unit).unwrap().status.to_string()).collect();
    assert_eq!(statuses, ["ok", "undecided", "no_quorum", "skipped", "pending", "ok"]);
}

#[test]
fn scores_are_broken_down_by_dimension_and_group() {
    let mut campaign = on_a_scale(campaign());
    campaign["rubrics"]["right"]["dimensions"] = json!(["tone", "law"]);
    campaign["datasets"]["items"]["group"] = json!("half");
    let mut run = Run::graded(&campaign, [". 1", ". 1", ". 1", ". 1"]);
    for (item, grade) in [r#"{"tone": 1, "law": 2}"#, r#"{"tone": 2, "law": 5}"#, r#"{"tone": 3, "law": 5}"#, "?"]
        .into_iter()
        .enumerate()
    {
        run.end(run.step(item, 0, Some("a")), run.grade(grade));
    }
    let scores = json!(run.phase_grades().scores()[0]);
    assert_eq!(scores["overall"], json!({"mean": 3, "n": 3}));
    assert_eq!(scores["dimensions"], json!({"tone": {"mean": 2, "n": 3}, "law": {"mean": 4, "n": 3}}));
    assert_eq!(scores["groups"], json!({"0": {"mean": 2.5, "n": 2}, "1": {"mean": 4, "n": 1}}));
}

#[test]
fn a_harsh_judge_who_missed_one_arm_makes_no_difference_over_common_judges() {
    let run = Run::graded(
        &on_a_scale(testing(json!({"delta": ["x", "y"], "by": "trio", "pass": "> 0"}))),
        ["44? 441", "333 333"],
    );
    let panel = run.phase_grades().panels().remove(0);
    let common = &panel.common_judges[0];
    assert_eq!(
        (common.uneven_items, &common.by_all.mean, &common.by_common.mean),
        (1, &Some(exact("0.5")), &Some(exact("0")))
    );
    assert_eq!(json!(panel.sizes), json!({"x": {"2": 1, "3": 1}, "y": {"3": 2}}));
}

#[test]
fn review_starts_with_ties_and_disputes_and_is_compared_with_each_judge() {
    let mut run = Run::graded(&by_trio(), ["111 000", "110 !", "111 10?"]);
    let person = crate::stored::GraderName::reviewer(&"right".into(), None);
    let queue = |run: &Run| {
        run.phase_grades().review_queue(&person).iter().map(|unit| (unit.item.0, unit.track)).collect::<Vec<_>>()
    };
    assert_eq!((queue(&run).len(), &queue(&run)[..2]), (5, &[(2, 1), (1, 0)][..]));
    let (disputed, worst) = run.phase_grades().disputes(1);
    assert_eq!((disputed, worst.len(), worst[0].tied, worst[0].marks.len()), (2, 1, true, 2));

    run.end(run.step(2, 1, Some(&person)), run.grade("0"));
    assert_eq!((queue(&run).len(), queue(&run)[0]), (4, (1, 0)));
    let with_person = run.phase_grades().agreements().into_iter().filter(|pair| pair.graders[1] == person);
    let shares: Vec<_> =
        with_person.map(|pair| format!("{} {}", pair.graders[0], pair.overall.agreement.unwrap())).collect();
    assert_eq!(shares, ["a 0", "b 1"]);
}

#[test]
fn position_bias_is_the_share_that_goes_to_the_first_place() {
    let mut campaign = campaign();
    campaign["rubrics"]["right"] = json!({"prompt": "{{ first }} {{ second }}"});
    campaign["graders"] = json!({"a": {"judge": "judge", "rubric": "right", "versus": "y"}});
    let mut run = Run::graded(&campaign, [". ."; 4]);
    for (item, places) in [["1", "1"], ["1", "1"], ["1", "0"], ["0.5", "0.5"]].into_iter().enumerate() {
        let [first, second] = places.map(|score| crate::stored::Mark { score: exact(score), label: None });
        let grade = Some(crate::grade::pairwise(&first, &second));
        run.end(run.step(item, 0, Some("a")), StepEnd { status: Status::Ok, grade, ..StepEnd::default() });
    }
    let bias = run.phase_grades().position_bias().remove(0);
    assert_eq!(
        (bias.first_share, bias.consistent, bias.toward_first, bias.toward_second),
        (Some(exact("0.75")), 2, 2, 0)
    );
    assert_eq!(json!(run.phase_grades().scores())[0]["labels"], json!({"win": 1, "tie": 3, "loss": 0}));
}

#[test]
fn a_baseline_near_the_top_leaves_no_headroom() {
    let warnings =
        |pass| no_headroom(&Run::graded(&on_a_scale(lift(json!({"pass": pass}))), ["5 5", "5 5", "5 5", "5 4"]).0, 0);
    assert_eq!((warnings(">= 0.3")[0].mean.clone(), warnings(">= 0.25").len()), (exact("4.75"), 0));
}

#[test]
fn a_judge_or_backup_of_the_candidates_family_is_named() {
    let mut campaign = campaign();
    campaign["models"]["candidate"] =
        json!({"provider": "ollama", "id": "small", "price": "free", "max_tokens": 9, "family": "qwen"});
    campaign["models"]["spare"]["family"] = json!("Qwen");
    campaign["arms"]["y"] = json!({"model": "candidate", "prompt": "{{ item.id }}"});
    campaign["graders"]["a"]["backup"] = json!("spare");
    let state = Run::new(&campaign, 1).0;
    assert_eq!(
        json!(same_family(&state.spec, state.work(0).unwrap().0)),
        json!([{"grader": "a", "model": "spare", "arms": ["y"]}])
    );
}

#[test]
fn the_forecast_and_the_model_table_go_by_measured_calls() {
    let mut run = Run::graded(&campaign(), [". ."; 10]);
    let in_a_minute = Timestamp::UNIX_EPOCH + Duration::from_secs(60);
    assert_eq!(forecast(&run.0, 0, in_a_minute), None);
    for (index, (cents, grade)) in [(1, "1"), (4, "1"), (3, "?"), (4, "0")].into_iter().enumerate() {
        let (attempt, step, usd) =
            (AttemptId::after(index), run.step(index / 2, index % 2, Some("a")), Usd::from_nanos(cents * 10_000_000));
        let (end, model, api) = (run.grade(grade), "judge".into(), Api::of(&run.0.spec.models[0]));
        run.apply(Event::Held(Held {
            batched: None,
            attempt,
            step: step.clone(),
            model,
            key: Default::default(),
            api,
            usd,
            bound: Tokens::default(),
        }));
        let wire = ResponseMeta { latency_ms: 100 * (index as u32 + 1), ..ResponseMeta::default() };
        let settled = json!({"attempt": attempt, "wire": wire, "charge": "known", "usd": usd, "status": end.status, "served": "judge-2"});
        run.apply(Event::Settled(serde_json::from_value(settled).unwrap()));
        run.end(step, end);
    }
    let Forecast { usd, range: [low, high], time_left } = forecast(&run.0, 0, in_a_minute).unwrap();
    assert_eq!((usd.decimal(), time_left), ("0.6".into(), Some(Duration::from_secs(240))));
    assert!(run.0.ledger.spent.usd < low && low < usd && usd < high);
    let calls = model_calls(&run.0, None).remove(0);
    assert_eq!(
        (calls.parse_rate(), calls.p50_ms, calls.p95_ms, calls.served["judge-2"]),
        (Some(exact("0.75")), Some(200), Some(400), 4)
    );
}

#[test]
fn a_panel_decided_by_dimension_agrees_with_one_decided_whole() {
    let mut campaign = on_a_scale(by_trio());
    campaign["rubrics"]["right"]["dimensions"] = json!(["tone", "law"]);
    campaign["graders"]["trio"]["flags"] = json!({"low": "< 3"});
    let mut run = Run::graded(&campaign, [". ."; 30]);
    for (item, (grader, stride)) in (0..30).flat_map(|item| [("a", 2), ("b", 3), ("c", 7)].map(|judge| (item, judge))) {
        // A score of zero is off the scale, and leaves a gap.
        let grade = json!({"tone": item / stride % 6, "law": (item + stride) % 5 + 1}).to_string();
        run.end(run.step(item, 0, Some(grader)), run.grade(&grade));
    }
    let phase = run.phase_grades();
    let trio = phase.grader("trio").unwrap();
    for unit in phase.units().filter(|unit| unit.track == 0) {
        let (grade, (status, whole)) = (trio.of(unit).unwrap(), trio.decide(trio.panel.unwrap(), &trio.votes(unit)));
        assert_eq!(format!("{:?}", (grade.status, grade.marked)), format!("{:?}", (status, whole)));
    }
}

#[test]
fn the_plan_says_what_its_items_can_show() {
    let said = |campaign: &Value, items| sensitivity(&Run::new(campaign, items).0, 0).remove(0);
    let mut fixed = lift(json!({"pass": "> 0", "bound": "value"}));
    assert_eq!(said(&fixed, 400).to_string(), "H: 400 items can detect a difference of about 0.0879");
    assert_eq!(said(&fixed, 1).to_string(), "H: 1 item may be too few to tell any difference from chance");
    fixed["datasets"]["items"]["cluster"] = json!("pair");
    let on_a_scale = json!(said(&on_a_scale(fixed), 800));
    assert_eq!(on_a_scale, json!({"hypothesis": "H", "n": 400, "clustered": true, "detectable": 0.352}));
    let sequential = said(&lift(json!({"pass": ">= 0.05", "sequential": true})), 400);
    assert_eq!(serde_json::from_value::<crate::stored::Sensitivity>(json!(sequential)).unwrap(), sequential);
    assert_eq!(
        sequential.to_string(),
        "H: a true difference of 0.45 / 0.25 / 0.15 / 0.1 needs about 33 / 129 / 540 / 2,304 items, with 400 planned"
    );
}
