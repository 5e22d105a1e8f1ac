//! Intervals cover. The ignored test prints the table in docs/statistics.md.

use super::simulation::{coin, slack};
use super::*;
use crate::stats::random::Random;

/// A kind of study: its name, its true value, and how to draw one and give its interval.
type Case = (String, f64, Box<dyn Fn(&mut Random) -> Option<[Exact; 2]>>);

/// An index, with these chances.
fn pick(random: &mut Random, chances: &[f64]) -> usize {
    let mut left = random.unit();
    let is_reached = |chance: &f64| {
        left -= chance;
        left < 0.0
    };
    chances.iter().position(is_reached).unwrap_or(chances.len() - 1)
}

/// Clusters of these sizes. Each draws an effect that its items share, uniform on [0, 1).
fn draw<R>(random: &mut Random, sizes: &[usize], item: impl Fn(&mut Random, f64) -> R) -> Vec<(u32, R)> {
    let mut rows = Vec::new();
    for (cluster, &size) in (0..).zip(sizes) {
        let effect = random.unit();
        rows.extend((0..size).map(|_| (cluster, item(random, effect))));
    }
    rows
}

fn layout(sizes: &[usize], noun: &str) -> String {
    match sizes {
        [1, ..] => format!("{} {noun}", sizes.len()),
        [first, second, ..] if first == second => format!("{} clusters of {first}", sizes.len()),
        _ => format!("{} clusters, one with half the {noun}", sizes.len()),
    }
}

fn mean(name: &str, sizes: &[usize], range: [i64; 2], truth: f64, item: fn(&mut Random, f64) -> i64) -> Case {
    let (name, sizes) = (format!("{name} | {}", layout(sizes, "items")), sizes.to_vec());
    let interval = move |random: &mut Random| {
        let sample = Sample::new(draw(random, &sizes, item)).filter_map(|&value| Some(Exact::integer(value)));
        Some(ScoreTest::of(&sample, &range.map(Exact::integer))?.interval())
    };
    (name, truth, Box::new(interval))
}

const SKEWED: [f64; 5] = [0.03, 0.02, 0.05, 0.2, 0.7];

fn means_and_differences() -> Vec<Case> {
    let uneven = [45, 5, 5, 5, 5, 5, 5, 5, 5, 5];
    let mut cases = Vec::new();
    for sizes in [&[1; 20][..], &[1; 100]] {
        cases.extend([
            mean("Yes/no mean of 0.5", sizes, [0, 1], 0.5, |random, _| coin(random, 0.5).into()),
            mean("Yes/no mean of 0.95", sizes, [0, 1], 0.95, |random, _| coin(random, 0.95).into()),
            mean("Skewed scores from 1 to 5", sizes, [1, 5], 4.52, |random, _| pick(random, &SKEWED) as i64 + 1),
            mean("Equal arms that differ on half the items", sizes, [-1, 1], 0.0, |random, _| {
                i64::from(coin(random, 0.5)) - i64::from(coin(random, 0.5))
            }),
        ]);
    }
    for sizes in [&[1; 20][..], &[1; 50], &[1; 200]] {
        cases.push(mean("5% losses and no wins", sizes, [-1, 1], -0.05, |random, _| -i64::from(coin(random, 0.05))));
    }
    // Each item has a chance of its own, with a mean of 0.9.
    cases.push(mean("Four repeats of each item", &[1; 20], [0, 4], 3.6, |random, effect| {
        (0..4).map(|_| i64::from(coin(random, libm::pow(effect, 1.0 / 9.0)))).sum()
    }));
    for sizes in [&[10; 3][..], &[50; 3], &[10; 5], &[10; 10], &[5; 40], &uneven] {
        cases.push(mean("Yes/no mean that varies by cluster", sizes, [0, 1], 0.6, |random, effect| {
            coin(random, 0.3 + 0.6 * effect).into()
        }));
    }
    for sizes in [&[10; 3][..], &[10; 10]] {
        cases.push(mean("Difference that varies by cluster", sizes, [-1, 1], 0.0, |random, effect| {
            i64::from(coin(random, 0.2 + 0.6 * effect)) - i64::from(coin(random, 0.5))
        }));
    }
    for sizes in [&[50; 3][..], &[5; 20]] {
        cases.push(mean("One cluster in ten lost whole", sizes, [-1, 1], -0.1, |_, effect| -i64::from(effect < 0.1)));
    }
    cases
}

/// Raters who give a unit's true category, or with the chance `error` a random one, have a κ of (1 − error)².
/// That chance varies by cluster.
fn kappa(name: &str, sizes: &[usize], raters: usize, chances: &'static [f64], error: f64) -> Case {
    let (name, sizes) = (format!("{name} | {}", layout(sizes, "units")), sizes.to_vec());
    let categories = match chances.len() {
        2 => Categories::labels(2),
        points => Categories::scores(&(1..=points).map(Exact::integer).collect::<Vec<_>>()),
    };
    let interval = move |random: &mut Random| {
        let unit = |random: &mut Random, effect: f64| {
            let (truth, error) = (pick(random, chances), 2.0 * error * effect);
            let rate = |_| if coin(random, error) { pick(random, chances) } else { truth };
            (0..raters).map(rate).map(|rating| rating as u32).collect::<Vec<_>>()
        };
        LeastKappa { categories: &categories, raters }.interval(&Sample::new(draw(random, &sizes, unit)))
    };
    (name, (1.0 - error) * (1.0 - error) + error * error / 3.0, Box::new(interval))
}

fn kappas() -> Vec<Case> {
    let mut cases = Vec::new();
    for sizes in [&[1; 20][..], &[1; 200], &[10; 3]] {
        cases.extend([
            kappa("κ of 0.65, even labels", sizes, 2, &[0.5, 0.5], 0.2),
            kappa("κ of 0.90, even labels", sizes, 2, &[0.5, 0.5], 0.05),
            kappa("κ of 0.65, one label in ten", sizes, 2, &[0.9, 0.1], 0.2),
            kappa("κ of 0.65, skewed scores from 1 to 5", sizes, 2, &SKEWED, 0.2),
            kappa("Least κ of three, each 0.65", sizes, 3, &[0.5, 0.5], 0.2),
        ]);
    }
    cases
}

/// For each case, the shares of runs whose interval lies wholly above the truth and wholly below it.
/// They are of the runs that have an interval: one that has none is INCONCLUSIVE.
fn misses(runs: u64) -> impl Iterator<Item = (String, [f64; 2])> {
    means_and_differences().into_iter().chain(kappas()).map(move |(name, truth, interval)| {
        let intervals: Vec<_> = (0..runs).filter_map(|run| interval(&mut Random::new(2027, run))).collect();
        assert!(intervals.iter().all(|[low, high]| low < high), "{name} has an interval with no width");
        let above = intervals.iter().filter(|[low, _]| low.to_f64() > truth).count();
        let below = intervals.iter().filter(|[_, high]| high.to_f64() < truth).count();
        (name, [above, below].map(|count| count as f64 / intervals.len() as f64))
    })
}

#[test]
fn intervals_cover() {
    for (name, [above, below]) in misses(100) {
        assert!(above + below <= 0.05 + slack(100), "{name}: {above} and {below}");
    }
}

#[test]
#[ignore = "takes a minute in a release build"]
fn coverage_over_ten_thousand_runs() {
    let mut worst = [0.0_f64; 2];
    for (name, [above, below]) in misses(10_000) {
        let [covers, above_percent, below_percent] = [1.0 - above - below, above, below].map(|share| share * 100.0);
        println!("| {name} | {covers:.1}% | {above_percent:.1}% | {below_percent:.1}% |");
        worst = [worst[0].max(above + below), worst[1].max(above.max(below))];
    }
    // A rate of 2.5% is measured here with a standard error of 0.16 points.
    assert!(worst[0] <= 0.05 && worst[1] <= 0.028, "{worst:?}");
}

/// Summed over every outcome, where arms differ on most items and the sum moves in its largest steps.
#[test]
fn a_true_loss_at_the_margin_passes_within_the_stated_rate() {
    for (n, margin, win) in [(38, 19, 0.39), (25, 8, 0.45), (21, 15, 0.4), (20, 10, 0.05)] {
        let (loss, threshold) = (win + margin as f64 / 100.0, -(margin as f64) / 100.0);
        let factorial = |k: usize| (1..=k).map(|factor| factor as f64).product::<f64>();
        let mut passes = 0.0;
        for (wins, losses) in (0..=n).flat_map(|wins| (0..=n - wins).map(move |losses| (wins, losses))) {
            let kinds = [(1, wins, win), (-1, losses, loss), (0, n - wins - losses, 1.0 - win - loss)];
            let values = kinds.iter().flat_map(|&(value, count, _)| vec![Exact::integer(value); count]);
            let test = ScoreTest::of(&Sample::new((0..).zip(values)), &[-1, 1].map(Exact::integer)).unwrap();
            if test.lies(Side::Above, threshold, test.critical(0.025)) {
                let chances =
                    kinds.iter().map(|&(_, count, chance)| libm::pow(chance, count as f64) / factorial(count));
                passes += factorial(n) * chances.product::<f64>();
            }
        }
        assert!(passes > 0.0 && passes <= 0.025, "{n} items: {passes}");
    }
}
