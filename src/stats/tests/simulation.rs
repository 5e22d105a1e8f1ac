//! Tests hold their error rate. The ignored test prints the figures in docs/statistics.md.

use super::*;
use crate::stats::random::Random;

const ALPHA: f64 = 0.05;

pub(super) fn coin(random: &mut Random, chance: f64) -> bool {
    random.unit() < chance
}

/// The share of seeded runs in which something happens.
fn rate(runs: u64, happens: impl Fn(&mut Random) -> bool) -> f64 {
    (0..runs).filter(|&run| happens(&mut Random::new(2027, run))).count() as f64 / runs as f64
}

/// Three standard errors of a 5% rate.
pub(super) fn slack(runs: u64) -> f64 {
    3.0 * (ALPHA * (1.0 - ALPHA) / runs as f64).sqrt()
}

fn binomial(random: &mut Random, n: u64, chance: f64) -> u64 {
    (0..n).filter(|_| coin(random, chance)).count() as u64
}

/// Clusters of five that are each easy or hard, for a mean of one half.
fn clustered(random: &mut Random, clusters: u32) -> Vec<(u32, u8)> {
    let cluster = |cluster| {
        let chance = if coin(random, 0.5) { 0.9 } else { 0.1 };
        [(); 5].map(|()| (cluster, u8::from(coin(random, chance))))
    };
    (0..clusters).flat_map(cluster).collect()
}

fn false_positives(runs: u64) -> [(&'static str, f64); 3] {
    let alpha = exact("0.05");
    let flip = |random: &mut Random| {
        let pairs = clustered(random, 12).into_iter().zip(clustered(random, 12));
        let differences = Sample::new(pairs.map(|((cluster, a), (_, b))| (cluster, i64::from(a) - i64::from(b))));
        sign_flip(&differences.filter_map(|&row| Some(Exact::integer(row))), &alpha, 0).significant
    };
    [
        (
            "Fisher, 100 items",
            rate(runs, |random| {
                fisher((binomial(random, 100, 0.4), 100), (binomial(random, 100, 0.4), 100), &alpha).significant
            }),
        ),
        (
            "McNemar, 60 discordant",
            rate(runs, |random| {
                let wins = random.heads(60);
                mcnemar(wins, 60 - wins, &alpha).significant
            }),
        ),
        ("permutation, 12 clusters of 5", rate(runs, flip)),
    ]
}

/// How often the 99% ceiling is ever under the true κ of three raters, who each err with some chance.
fn false_kappa_alarms(runs: u64) -> [(&'static str, f64); 2] {
    let labels = Categories::labels(2);
    let kappa = LeastKappa { categories: &labels, raters: 3 };
    let alarms = |prevalence: f64, error: f64| {
        let yes = prevalence * (1.0 - error) + (1.0 - prevalence) * error;
        let truth = 1.0 - error * (1.0 - error) / (yes * (1.0 - yes));
        rate(runs, |random| {
            let unit = |unit| {
                let truth = coin(random, prevalence);
                (unit, [(); 3].map(|()| u32::from(truth != coin(random, error))).to_vec())
            };
            let units: Vec<_> = (0..320).map(unit).collect();
            let ceiling = |seen: usize| kappa.ceiling(&Sample::new(units[..seen].to_vec()), 1, 0.01).unwrap().to_f64();
            [3, 5, 10, 20, 40, 80, 160, 320].into_iter().any(|seen| ceiling(seen) < truth)
        })
    };
    [("even labels", alarms(0.5, 0.1)), ("one label in ten", alarms(0.1, 0.03))]
}

/// A difference of 0.05, as a score in [0, 1].
const THRESHOLD: f64 = 0.525;

/// A paired difference of yes/no scores, as a score in [0, 1].
fn pair(random: &mut Random, a: f64, b: f64) -> f64 {
    (f64::from(coin(random, a)) - f64::from(coin(random, b)) + 1.0) / 2.0
}

/// Where the test stops, and after how many observations.
fn stop(observations: impl Iterator<Item = Observation>) -> Option<(Side, usize)> {
    let mut test = SequentialTest::new(THRESHOLD, ALPHA);
    observations.zip(1..).find_map(|(observation, seen)| Some((test.observe(observation)?, seen)))
}

/// The true difference is exactly on the threshold in every case.
fn false_passes(runs: u64, observations: usize) -> [(&'static str, f64); 3] {
    let passes = |draw: fn(&mut Random) -> Observation| {
        rate(runs, |random| matches!(stop((0..observations).map(|_| draw(random))), Some((Side::Above, _))))
    };
    // Clusters of one with a lift of 0.45 and clusters of four with −0.05: cluster means would average 0.2.
    let uneven_clusters = |random: &mut Random| {
        let (size, chance) = if coin(random, 0.5) { (1.0, 0.85) } else { (4.0, 0.35) };
        let sum = pair(random, chance, 0.4) * size / 4.0;
        Observation { size: size / 4.0, least: sum, most: sum }
    };
    // The first arm's grade goes missing only when it is wrong, and then one time in five.
    let biased_gaps = |random: &mut Random| {
        let (a, b) = (coin(random, 0.45), coin(random, 0.4));
        let score = (f64::from(a) - f64::from(b) + 1.0) / 2.0;
        Observation { size: 1.0, least: score, most: if !a && coin(random, 0.2) { score + 0.5 } else { score } }
    };
    [
        ("independent items", passes(|random| Observation::single(pair(random, 0.45, 0.4)))),
        ("uneven clusters", passes(uneven_clusters)),
        ("missing grades", passes(biased_gaps)),
    ]
}

fn median(mut counts: Vec<u32>) -> u32 {
    percentile(&mut counts, 50).unwrap()
}

/// The median items to a PASS over 200 orders of 400 items with this many wins and losses.
fn items_to_pass(wins: usize, losses: usize) -> u32 {
    let order = |order| {
        let (mut random, mut scores) =
            (Random::new(400, order), repeated(&[(1.0, wins), (0.0, losses), (0.5, 400 - wins - losses)]));
        let shuffled = (1..=400).rev().map(|left| Observation::single(scores.swap_remove(random.below(left) as usize)));
        let (side, items) = stop(shuffled).unwrap();
        assert_eq!(side, Side::Above);
        items as u32
    };
    median((0..200).map(order).collect())
}

#[test]
fn tests_hold_their_error_rate() {
    for (name, rejected) in false_positives(500) {
        assert!(0.0 < rejected && rejected <= ALPHA + slack(500), "{name}: {rejected}");
    }
}

#[test]
fn looking_after_every_item_holds_the_error_rate() {
    for (name, passed) in false_passes(150, 200) {
        assert!(passed <= ALPHA, "{name}: {passed}");
    }
}

#[test]
fn chance_does_not_put_the_kappa_ceiling_under_the_truth() {
    assert_eq!(false_kappa_alarms(20).map(|(_, alarms)| alarms), [0.0; 2]);
}

/// The counts are of retrieval against no context on 400 LoCoMo questions, in the waggle-os benchmark results.
#[test]
fn a_real_lift_is_proven_on_a_fraction_of_the_items() {
    let (by_judges, by_substring) = (items_to_pass(165, 6), items_to_pass(79, 2));
    println!("median items of 400: {by_judges} by the judges' majority, {by_substring} by substring match");
    assert!(by_judges <= 50 && by_substring <= 100);
}

#[test]
fn the_planned_number_of_items_is_near_the_median() {
    let run = |run| {
        let mut random = Random::new(8, run);
        stop(std::iter::repeat_with(|| Observation::single(pair(&mut random, 0.65, 0.35)))).unwrap().1 as u32
    };
    let ratio = sequential_items(0.3, 0.05, ALPHA).unwrap() as f64 / f64::from(median((0..200).map(run).collect()));
    assert!((0.9..1.4).contains(&ratio), "{ratio}");
}

#[test]
fn the_interval_leaves_the_threshold_when_the_test_stops() {
    for run in 0..10 {
        let mut random = Random::new(3, run);
        let (mut test, mut sequence) = (SequentialTest::new(THRESHOLD, ALPHA), ConfidenceSequence::default());
        let side = loop {
            let [low, high] = sequence.interval(ALPHA);
            assert!(low < THRESHOLD && THRESHOLD < high);
            let observation = Observation::single(pair(&mut random, if run % 2 == 0 { 0.9 } else { 0.1 }, 0.4));
            sequence.add(observation, 1.0);
            if let Some(side) = test.observe(observation) {
                break side;
            }
        };
        let [low, high] = sequence.interval(ALPHA);
        assert!(if run % 2 == 0 {
            side == Side::Above && low > THRESHOLD
        } else {
            side == Side::Below && high < THRESHOLD
        });
    }
}

#[test]
#[ignore = "takes a few minutes in a release build"]
fn error_rates_over_ten_thousand_runs() {
    const RUNS: u64 = 10_000;
    for (name, rejected) in false_positives(RUNS) {
        println!("false positives, {name}: {rejected}");
        assert!(rejected <= ALPHA);
    }
    for (name, alarms) in false_kappa_alarms(RUNS) {
        println!("false kappa alarm in 8 looks, {name}: {alarms}");
        assert!(alarms <= 0.01);
    }
    for (name, passed) in false_passes(RUNS, 1_000) {
        println!("false sequential PASS in 1,000 looks, {name}: {passed}");
        assert!(passed <= ALPHA);
    }
}
