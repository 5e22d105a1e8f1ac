//! Races, corrections and ratings: reference values and error rates. The ignored test prints the manual's table.

use super::simulation::{coin, slack};
use super::*;
use crate::stats::random::Random;

/// Each item's scores, in clusters. The items are put in a seeded order before they race.
type Clusters = Vec<Vec<Vec<ScoreBounds>>>;

fn scored(right: bool) -> ScoreBounds {
    Some([f64::from(right); 2])
}

fn shuffle<T>(random: &mut Random, values: &mut [T]) {
    (1..values.len()).for_each(|index| values.swap(index, random.below(index as u32 + 1) as usize));
}

/// The finished race, and the share of all the scores that it used.
fn race(random: &mut Random, mut clusters: Clusters) -> (Race, f64) {
    shuffle(random, &mut clusters);
    let (arms, sizes) = (clusters[0][0].len(), || clusters.iter().map(Vec::len));
    let size = RaceSize { items: sizes().sum(), clusters: clusters.len(), largest_cluster: sizes().max().unwrap() };
    let (mut race, mut used) = (Race::new(arms, size, 0.05), 0);
    for cluster in &clusters {
        if !race.is_over() {
            used += race.left().count() * cluster.len();
            race.observe(&cluster.concat());
        }
    }
    (race, used as f64 / (arms * size.items) as f64)
}

/// Ten arms with exactly the same total: each is right on a random half of the clusters of each size.
fn equal_arms(random: &mut Random, sizes: &[usize], each: usize) -> Clusters {
    let mut clusters = Vec::new();
    for &size in sizes {
        let mut arms = vec![(0..each).map(|cluster| cluster % 2 == 0).collect::<Vec<_>>(); 10];
        arms.iter_mut().for_each(|arm| shuffle(random, arm));
        clusters.extend((0..each).map(|cluster| vec![arms.iter().map(|arm| scored(arm[cluster])).collect(); size]));
    }
    clusters
}

/// A row of the table: a name, and a run that says whether it erred and gives one more figure to average.
type Case = (&'static str, fn(&mut Random) -> (bool, f64));

fn drops_the_first(random: &mut Random, clusters: Clusters) -> (bool, f64) {
    let (race, share) = race(random, clusters);
    (race.dropped_after(0).is_some(), share)
}

/// Arms whose chances are spread from 0.2 to 0.8, on 800 items that are each easy or hard for them all.
fn misses_the_best(random: &mut Random, arms: usize) -> (bool, f64) {
    let chances: Vec<f64> = (0..arms).map(|_| 0.2 + 0.6 * random.unit()).collect();
    let item = |_| {
        let ease = 0.4 * (random.unit() - 0.5);
        vec![chances.iter().map(|chance| scored(coin(random, chance + ease))).collect::<Vec<_>>()]
    };
    let clusters: Clusters = (0..800).map(item).collect();
    let totals: Vec<_> =
        (0..arms).map(|arm| clusters.iter().filter(|one| one[0][arm] == scored(true)).count()).collect();
    let (race, share) = race(random, clusters);
    (race.left().all(|arm| Some(&totals[arm]) < totals.iter().max()), share)
}

const RACES: [Case; 5] = [
    ("A given one of 10 equal arms is dropped", |random| {
        let clusters = equal_arms(random, &[1], 400);
        drops_the_first(random, clusters)
    }),
    ("The same, in clusters of 1 and 4", |random| {
        let clusters = equal_arms(random, &[1, 4], 80);
        drops_the_first(random, clusters)
    }),
    ("The same, with a tenth of its right answers ungraded", |random| {
        let mut clusters = equal_arms(random, &[1], 400);
        for own in clusters.iter_mut().map(|cluster| &mut cluster[0][0]) {
            *own = if *own == scored(true) && coin(random, 0.1) { Some([0.0, 1.0]) } else { *own };
        }
        drops_the_first(random, clusters)
    }),
    ("The best of 10 arms is dropped", |random| misses_the_best(random, 10)),
    ("The best of 30 arms is dropped", |random| misses_the_best(random, 30)),
];

fn misses(interval: Option<[f64; 2]>, truth: f64) -> (bool, f64) {
    let [low, high] = interval.unwrap();
    (truth < low || high < truth, high - low)
}

/// A judge grades 2,000 items, and the better grader the first `sample` of a random order. `item` is given an effect
/// that a cluster's items share, and gives the judge's value and the better grader's.
fn corrected(
    random: &mut Random,
    (sample, cluster_size): (usize, u32),
    (range, truth): ([f64; 2], f64),
    item: fn(&mut Random, f64) -> (f64, f64),
) -> (bool, f64) {
    let mut items = Vec::new();
    for cluster in 0..2000 / cluster_size {
        let effect = random.unit();
        let drawn = (0..cluster_size).map(|_| item(random, effect));
        items.extend(drawn.map(|(judge, better)| JudgedItem { cluster, judge, better: Some(better) }));
    }
    shuffle(random, &mut items);
    items[sample..].iter_mut().for_each(|item| item.better = None);
    misses(corrected_mean(&items, range).unwrap().interval, truth)
}

/// The judge fails a fifth of the right answers, and passes one wrong answer in twenty.
fn harshly_judged(random: &mut Random, chance: f64) -> (f64, f64) {
    let right = coin(random, chance);
    (coin(random, if right { 0.8 } else { 0.05 }).into(), right.into())
}

const YES_OR_NO: [f64; 2] = [0.0, 1.0];

const INTERVALS: [Case; 8] = [
    ("Corrected mean of 0.75, sample of 100", |random| {
        corrected(random, (100, 1), (YES_OR_NO, 0.75), |random, _| harshly_judged(random, 0.75))
    }),
    ("The same, sample of 20", |random| {
        corrected(random, (20, 1), (YES_OR_NO, 0.75), |random, _| harshly_judged(random, 0.75))
    }),
    ("Corrected mean of 0.95, sample of 100", |random| {
        corrected(random, (100, 1), (YES_OR_NO, 0.95), |random, _| harshly_judged(random, 0.95))
    }),
    ("Corrected mean, with a judge that guesses", |random| {
        corrected(random, (100, 1), (YES_OR_NO, 0.75), |random, _| {
            (coin(random, 0.5).into(), coin(random, 0.75).into())
        })
    }),
    ("Corrected mean, in 20 clusters", |random| corrected(random, (100, 100), (YES_OR_NO, 0.5), harshly_judged)),
    ("Corrected difference of 0.1", |random| {
        corrected(random, (100, 1), ([-1.0, 1.0], 0.1), |random, _| {
            let (new, old) = (harshly_judged(random, 0.8), harshly_judged(random, 0.7));
            (new.0 - old.0, new.1 - old.1)
        })
    }),
    ("Rating of one of 4 equal arms, on 50 items", |random| {
        let mut comparisons = Vec::new();
        for cluster in 0..50 {
            // One answer takes part in three comparisons, so they are not independent.
            let quality = [(); 4].map(|()| random.unit());
            let won =
                |arms: [usize; 2]| PairedOutcome { cluster, arms, score: (quality[arms[0]] > quality[arms[1]]).into() };
            comparisons.extend(pairs().map(won));
        }
        misses(bradley_terry(4, || comparisons.iter().copied())[0].map(elo).interval, 1000.0)
    }),
    ("Win rate at equal length of a wordy but equal arm, on 200 items", |random| {
        let compare = |cluster| {
            let extra_length = 200.0 * random.unit() - 50.0;
            let score = coin(random, 0.5 + 0.3 * libm::tanh(extra_length / 60.0)).into();
            LengthComparison { cluster, extra_length, score }
        };
        misses(length_controlled_win_rate(&(0..200).map(compare).collect::<Vec<_>>()).unwrap().interval, 0.5)
    }),
];

fn pairs() -> impl Iterator<Item = [usize; 2]> {
    (0..4).flat_map(|first| (first + 1..4).map(move |second| [first, second]))
}

/// The share of runs that err, and the mean of the other figure.
fn simulate((_, run): Case, runs: u64) -> (f64, f64) {
    let results = (0..runs).map(|seed| run(&mut Random::new(2027, seed)));
    let (errors, sum) =
        results.fold((0.0, 0.0), |(errors, sum), (errs, figure)| (errors + f64::from(errs), sum + figure));
    (errors / runs as f64, sum / runs as f64)
}

#[test]
fn races_and_intervals_hold_their_error_rates() {
    for case in RACES.into_iter().chain(INTERVALS) {
        assert!(simulate(case, 60).0 <= 0.05 + slack(60), "{}", case.0);
    }
    assert!(simulate(RACES[4], 20).1 < 0.3);
}

#[test]
#[ignore = "takes a minute in a release build"]
fn error_rates_over_ten_thousand_runs() {
    for case in RACES {
        let (errors, share) = simulate(case, 10_000);
        println!("| {} | {:.1}% | {:.0}% |", case.0, errors * 100.0, share * 100.0);
        assert!(errors <= 0.05);
    }
    for case in INTERVALS {
        let (errors, width) = simulate(case, 10_000);
        println!("| {} | {:.1}% | {width:.2} |", case.0, 100.0 - errors * 100.0);
        assert!(errors <= 0.06);
    }
}

#[test]
fn a_race_goes_by_totals_at_its_end_and_allows_for_gaps() {
    let left = |items: &[[ScoreBounds; 2]]| {
        let clusters = items.iter().map(|item| vec![item.to_vec()]).collect();
        race(&mut Random::new(1, 0), clusters).0.left().collect::<Vec<_>>()
    };
    let (right, wrong, third) = (scored(true), scored(false), Some([1.0 / 3.0; 2]));
    assert_eq!(left(&[[right, wrong], [right, right]]), [0]);
    assert_eq!(left(&[[right, third], [wrong, third], [wrong, third]]), [0, 1]);
    assert_eq!(left(&[[right, Some([0.0, 1.0])], [right, right]]), [0, 1]);
    assert_eq!(left(&[[right, None], [right, None], [wrong, right]]), [1]);
}

#[test]
fn passes_are_the_share_of_all_sets_of_repeats() {
    assert_eq!([pass_at(2, 4, 2), pass_all(2, 4, 2)], [Exact::ratio(5, 6), Exact::ratio(1, 6)]);
    assert_eq!([pass_at(1, 4, 4), pass_all(3, 4, 4), pass_at(1, 3, 4)], [Some(exact("1")), Some(exact("0")), None]);
}

/// The strengths are from choix 0.4.1, and the clustered standard errors and the win rate from statsmodels 0.15.0.
#[test]
fn ratings_and_length_control_agree_with_other_libraries() {
    let score = |item: usize, [a, b]: [usize; 2]| match (item + a) % 5 {
        0 => ((item + b) % 2) as f64,
        _ => [0.0, 0.5, 1.0, 1.0][(item * 7 + a * 5 + b * 3 + item * item / 3 * (a + b)) % 4],
    };
    let on_item =
        |item| pairs().map(move |arms| PairedOutcome { cluster: item as u32, arms, score: score(item, arms) });
    let expected = [(0.225242, 0.064171), (0.108500, 0.060657), (-0.095800, 0.049654), (-0.237942, 0.046541)];
    for (found, (strength, error)) in bradley_terry(4, || (0..200).flat_map(on_item)).iter().zip(expected) {
        let found_error = (found.interval.unwrap()[1] - found.value) / 1.972;
        assert!((found.value - strength).abs() < 1e-4 && (found_error / error - 1.0).abs() < 0.01, "{found:?}");
    }
    let compare = |item: u32| {
        let extra_length = f64::from(item * 37 % 101) - 30.0;
        LengthComparison {
            cluster: item,
            extra_length,
            score: (f64::from(item * 53 % 97) < 40.0 + extra_length * 0.6).into(),
        }
    };
    let controlled = length_controlled_win_rate(&(0..200).map(compare).collect::<Vec<_>>()).unwrap();
    assert!((controlled.value - 0.465651).abs() < 1e-3, "{controlled:?}");
}
