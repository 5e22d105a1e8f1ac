use crate::stored::Verdict::*;
use proptest::prelude::*;

use super::*;
use crate::stored::{Caveat, IntervalMethod};

fn sequential(pass: &str) -> Value {
    lift(json!({"pass": pass, "sequential": true, "alpha": 0.05}))
}

/// Ends items in `order` until the stopper has decided, and says after how many.
fn run_until_decided<'a>(run: &mut Run, order: &[usize], grades: impl Fn(usize) -> &'a str) -> Option<usize> {
    let mut early_stop = EarlyStop::new(&run.0, 0).unwrap();
    let decided = |&item: &usize| {
        run.item(item, grades(item));
        early_stop.decided(&run.0)
    };
    order.iter().position(decided).map(|last| last + 1)
}

fn mostly_ahead(item: usize) -> &'static str {
    ["1 0", "1 0", "1 1", "0 0", "1 0", "1 0", "0 1"][item % 7]
}

#[test]
fn the_order_of_arrival_changes_nothing() {
    let fresh = Run::new(&sequential(">= 0.05"), 300);
    let (mut in_order, mut losses_last, order) = (fresh.clone(), fresh.clone(), fresh.order());
    let needed = run_until_decided(&mut in_order, &order, mostly_ahead).unwrap();
    let mut slow = order.clone();
    slow.sort_by_key(|&item| mostly_ahead(item) == "0 1");
    assert!(run_until_decided(&mut losses_last, &slow, mostly_ahead).unwrap() > 250);

    let [early, late] = [in_order, losses_last].map(|run| conclude(&run.0, 0, true));
    let found = &early.hypotheses["H"];
    assert_eq!(found, &late.hypotheses["H"]);
    assert_eq!(
        (early.verdict, found.n, early.saved.unwrap().units),
        (Some(Pass), needed as u64, 600 - 2 * needed as u64)
    );
    assert!(found.interval.as_ref().unwrap()[0] > exact("0.05"));
}

#[test]
fn the_trace_narrows_to_the_reported_interval() {
    let mut run = Run::new(&sequential("<= 0.05"), 300);
    let order = run.order();
    let needed = run_until_decided(&mut run, &order, mostly_ahead).unwrap();
    let (found, points) = (run.hypothesis(), trace(&run.0, 0, &run.0.spec.hypotheses["H"]));
    let (last, earlier) = points.split_last().unwrap();
    assert_eq!((found.verdict, last.items), (Some(Fail), needed as u64));
    assert_eq!(found.interval, Some([last.low, last.high].map(crate::stats::rounded)));
    assert!(earlier.iter().all(|point| point.low < 0.05 && 0.05 < point.high));
}

#[test]
fn clusters_enter_whole_and_count_once() {
    let needed = |cluster: Option<&str>| {
        let mut campaign = sequential("> 0");
        cluster.into_iter().for_each(|column| campaign["datasets"]["items"]["cluster"] = json!(column));
        let mut run = Run::new(&campaign, 100);
        let order = run.order();
        run_until_decided(&mut run, &order, |_| "1 0").unwrap()
    };
    assert_eq!(needed(Some("pair")), 2 * needed(None));
}

#[test]
fn gaps_that_hide_every_loss_prove_nothing() {
    let verdict = |missing: &str| {
        let mut campaign = sequential("> 0");
        campaign["hypotheses"]["H"]["missing"] = json!(missing);
        campaign["phases"][0]["max_missing"] = json!("100%");
        let found = Run::graded(&campaign, times(&[("1 0", 100), ("? 1", 100)])).hypothesis();
        (found.verdict.unwrap(), found.caveat)
    };
    assert_eq!([verdict("strict"), verdict("exclude")], [(Inconclusive, Some(Caveat::Unsettled)), (Pass, None)]);
}

#[test]
fn a_pass_waits_until_the_missing_share_is_within_its_limit() {
    let mut run = Run::new(&sequential("> 0"), 200);
    let order = run.order();
    let needed = run_until_decided(&mut run, &order, |item| if order[..2].contains(&item) { "? 0" } else { "1 0" });
    let result = conclude(&run.0, 0, true);
    assert_eq!((result.verdict, result.hypotheses["H"].n < 15), (Some(Pass), true));
    assert!((40..=44).contains(&needed.unwrap()));
}

#[test]
fn only_a_phase_that_registered_it_stops_early() {
    let mut campaign = sequential("> 0");
    campaign["hypotheses"]["fixed"] = json!({"mean": "x", "by": "a", "pass": "> 0"});
    campaign["phases"][0]["hypotheses"] = json!(["H", "fixed"]);
    assert!(EarlyStop::new(&Run::new(&campaign, 9).0, 0).is_none());
    campaign["hypotheses"]["fixed"]["advisory"] = json!(true);
    assert!(EarlyStop::new(&Run::new(&campaign, 9).0, 0).is_some());
}

#[test]
fn what_a_stopped_phase_left_is_unneeded() {
    let mut campaign = on_a_scale(lift(json!({"pass": ">= 1", "on_items": 2})));
    campaign["phases"][0]["stop_when_decided"] = json!(true);
    let mut run = Run::new(&campaign, 3);
    let order = run.order();
    assert_eq!(run_until_decided(&mut run, &order, |_| "3 3"), Some(2));
    run.apply(Event::PhaseEnded(Box::new(conclude(&run.0, 0, true))));
    assert_eq!(run.0.phases[0].result.as_ref().unwrap().verdict, Some(Fail));
    assert!(run.phase_grades().steps().iter().all(|steps| (steps.with(Status::Unneeded), steps.missing()) == (1, 0)));
}

#[test]
fn a_stop_on_a_sorted_file_gives_a_fair_value_and_a_confidence_sequence() {
    let mut campaign = testing(json!({"mean": "x", "by": "a", "pass": ">= 0.25"}));
    campaign["hypotheses"]["lift"] = json!({"delta": ["x", "y"], "by": "a", "pass": "> 0", "advisory": true});
    campaign["phases"][0]["hypotheses"] = json!(["H", "lift"]);
    campaign["phases"][0]["stop_when_decided"] = json!(true);
    let mut run = Run::new(&campaign, 200);
    let order = run.order();
    assert!(run_until_decided(&mut run, &order, |item| if item < 100 { "1 0" } else { "0 0" }).unwrap() < 150);
    let (result, half) = (conclude(&run.0, 0, true), exact("0.5"));
    for found in result.hypotheses.values() {
        let [low, high] = found.interval.clone().unwrap();
        assert!(low < half && half < high && high < exact("0.8"), "{low} to {high}");
        assert_eq!((found.verdict, found.method), (Some(Pass), Some(IntervalMethod::Sequence)));
    }
    assert!(run.phase_grades().scores().iter().all(|scores| scores.method == Some(IntervalMethod::Sequence)));
}

proptest! {
    #![proptest_config(seeded(150))]

    #[test]
    fn stopping_when_decided_gives_the_verdict_of_the_whole_run(
        items in prop::collection::vec(prop::sample::select(&["1 0", "1 0", "1 0", "1 1", "0 0", "0 1", "? 0", "1 !"][..]), 3..24),
        pass in prop::sample::select(&[">= 0.6", "> 0.1", ">= -0.3", "<= 0.2", "< 0.7"][..]),
        missing in prop::sample::select(&["strict", "exclude", "lowest", "worst"][..]),
        extra in 0..5,
    ) {
        let mut keys = json!({"pass": pass, "missing": missing});
        match extra {
            0 => keys["on_items"] = json!(2),
            1 => (keys["test"], keys["alpha"]) = (json!("mcnemar"), json!(0.2)),
            2 => keys["bound"] = json!("value"),
            _ => {}
        }
        let mut campaign = lift(keys);
        campaign["phases"][0]["stop_when_decided"] = json!(true);
        campaign["phases"][0]["max_missing"] = json!("100%");
        let mut run = Run::new(&campaign, items.len());
        let order = run.order();
        let needed = run_until_decided(&mut run, &order, |item| items[item]).unwrap();
        let early = conclude(&run.0, 0, true).verdict;
        order[needed..].iter().for_each(|&item| run.item(item, items[item]));
        prop_assert_eq!(early, run.result().verdict);
    }
}
