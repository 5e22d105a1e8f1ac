//! Estimates a better grader's mean from its grades of a random sample and a judge's grades of every item.
//!
//! This is prediction-powered inference with a tuned weight: Angelopoulos, Duchi and Zrnic, "PPI++" (arXiv:2311.01453).
//! The estimate is the sample's mean, plus the weight times how far the judge's mean over all the items is from its mean
//! over the sample. A judge that says nothing about the better grader gets no weight, so a bad judge cannot bias it.

use std::collections::BTreeMap;

use super::student::Student;

/// One item's score, or difference of two arms, by each grader.
#[derive(Clone, Copy, Debug)]
pub struct JudgedItem {
    pub cluster: u32,
    pub judge: f64,
    /// `None` outside the sample.
    pub better: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CorrectedMean {
    pub value: f64,
    /// The 95% interval. `None` with fewer than three items or two clusters in the sample.
    pub interval: Option<[f64; 2]>,
}

fn mean(values: impl Iterator<Item = f64> + Clone) -> f64 {
    values.clone().sum::<f64>() / values.count() as f64
}

/// The better grader's values lie in `[low, high]`. `None` if it graded nothing.
pub fn corrected_mean(items: &[JudgedItem], [low, high]: [f64; 2]) -> Option<CorrectedMean> {
    let sample: Vec<(f64, f64)> = items.iter().filter_map(|item| Some((item.judge, item.better?))).collect();
    sample.first()?;
    let (n, all) = (sample.len() as f64, items.len() as f64);
    let judge_on_all = mean(items.iter().map(|item| item.judge));
    let (judge, better) = (mean(sample.iter().map(|pair| pair.0)), mean(sample.iter().map(|pair| pair.1)));
    let sum = |of: &dyn Fn(f64, f64) -> f64| sample.iter().map(|(f, y)| of(f - judge, y - better)).sum::<f64>();
    let judge_squares = sum(&|f, _| f * f);
    let weight = if judge_squares > 1e-12 { (sum(&|f, y| f * y) / judge_squares).max(0.0) } else { 0.0 };
    let value = (better + weight * (judge_on_all - judge)).clamp(low, high);

    // A sample on which the graders always agree does not show that they never differ.
    let padding = (high - low) * (high - low) / 2.0;
    let residual = (sum(&|f, y| (y - weight * f) * (y - weight * f)) + padding) / (n - 2.0);
    let independent = residual * (1.0 / n - 1.0 / all) + (sum(&|_, y| y * y) + padding) / (n - 1.0) / all;

    // Each cluster's part in the estimate's error, and whether the sample has any of its items.
    let mut clusters = BTreeMap::<u32, (f64, bool)>::new();
    for item in items {
        let (part, is_sampled) = clusters.entry(item.cluster).or_default();
        *part += weight * (item.judge - judge_on_all) / all;
        *part += item.better.map_or(0.0, |own| (own - better - weight * (item.judge - judge)) / n);
        *is_sampled |= item.better.is_some();
    }
    let sampled = clusters.values().filter(|(_, is_sampled)| *is_sampled).count();
    let interval = (sample.len() > 2 && sampled > 1).then(|| {
        let between = clusters.values().map(|(part, _)| part * part).sum::<f64>() + padding / (n * n);
        let clustered = between * sampled as f64 / (sampled - 1) as f64;
        let variance = if clusters.len() < items.len() { independent.max(clustered) } else { independent };
        let freedom = (sample.len() - 2).min(sampled - 1) as u64;
        let margin = Student { freedom }.quantile(0.025) * variance.sqrt();
        // Scores near one end of their range are skewed, so the true mean is more often on the side of the middle.
        let shifted = (n * value + low + high) / (n + 2.0);
        [(value.min(shifted) - margin).max(low), (value.max(shifted) + margin).min(high)]
    });
    Some(CorrectedMean { value, interval })
}
