//! What a pairwise grader's comparisons say beyond each arm's mean: ratings, and the effect of length.

use serde::Serialize;

use super::{GraderGrades, PhaseGrades, Unit};
use crate::journal::ItemIndex;
use crate::stats::{self, Estimate, LengthComparison, PairedOutcome, rounded};
use crate::stored::{ArmName, GraderName};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct PairwiseTable {
    pub grader: GraderName,
    /// The comparisons that had a winner and answers of different lengths.
    pub decided: u64,
    /// How many of those the longer answer won.
    pub longer_won: u64,
    /// The best first.
    pub arms: Vec<PairwiseArm>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct PairwiseArm {
    pub arm: ArmName,
    pub comparisons: u64,
    /// The Bradley–Terry rating on the Elo scale, and its 95% interval.
    pub rating: f64,
    pub rating_interval: Option<[f64; 2]>,
    /// Its mean score over its comparisons.
    pub win_rate: f64,
    /// The same with length held equal. `None` if its answers are always the longer, or always the shorter.
    pub length_controlled_win_rate: Option<f64>,
    pub length_controlled_interval: Option<[f64; 2]>,
}

/// Two answers to one item, by their tracks, and the first one's score.
#[derive(Clone, Copy)]
struct Compared {
    item: ItemIndex,
    tracks: [u32; 2],
    score: f32,
}

impl<'a> PhaseGrades<'a> {
    /// A table for each pairwise grader that has compared anything. `length` gives the length of a unit's answer.
    pub fn pairwise_tables<E>(
        &self,
        mut length: impl FnMut(Unit) -> Result<usize, E>,
    ) -> Result<Vec<PairwiseTable>, E> {
        let graders = self.graders().iter().filter(|grader| !grader.name.is_pairing());
        let mut tables = Vec::new();
        for grader in graders {
            let compared = self.comparisons_by(grader);
            let mut extra_lengths = Vec::with_capacity(compared.len());
            for on_item in compared.chunk_by(|a, b| a.item == b.item) {
                let mut lengths = vec![None; self.scope.tracks.len()];
                for track in on_item.iter().flat_map(|one| one.tracks.map(|track| track as usize)) {
                    if lengths[track].is_none() {
                        lengths[track] = Some(length(Unit { item: on_item[0].item, track })? as f64);
                    }
                }
                let of = |track: u32| lengths[track as usize].unwrap_or_default();
                extra_lengths.extend(on_item.iter().map(|one| of(one.tracks[0]) - of(one.tracks[1])));
            }
            tables.extend((!compared.is_empty()).then(|| self.tabulate(grader.name, &compared, &extra_lengths)));
        }
        Ok(tables)
    }

    /// Lists the comparisons with those of each cluster, and of each item, together.
    fn comparisons_by(&self, grader: &GraderGrades<'a>) -> Vec<Compared> {
        let tracks = &self.scope.tracks;
        let mut compared = Vec::new();
        for judge in self.pairwise_parts(grader) {
            let opponents = judge.versus.map(|arm| self.tracks_of(arm)).unwrap_or_default();
            let read = |unit: Unit| {
                let score = judge.of(unit)?.mark(None)?.approximate() as f32;
                let opponent = *opponents.get(tracks[unit.track].repeat as usize)?;
                Some(Compared { item: unit.item, tracks: [unit.track as u32, opponent as u32], score })
            };
            compared.extend(self.units().filter_map(read));
        }
        compared.sort_by_cached_key(|one| (self.cluster(one.item), one.item));
        compared
    }

    fn tabulate(&self, grader: &GraderName, compared: &[Compared], extra_lengths: &[f64]) -> PairwiseTable {
        let (all, tracks) = (&self.work.arms, &self.scope.tracks);
        let mut is_compared = vec![false; tracks.len()];
        compared.iter().flat_map(|one| one.tracks).for_each(|track| is_compared[track as usize] = true);
        let has_comparisons = |arm: &&ArmName| self.tracks_of(arm).iter().any(|&track| is_compared[track]);
        let arms: Vec<_> = all.iter().filter(has_comparisons).collect();
        let places: Vec<_> = tracks.iter().map(|track| arms.iter().position(|arm| **arm == track.arm)).collect();
        let comparisons = || {
            compared.iter().map(|one| PairedOutcome {
                cluster: self.cluster(one.item),
                arms: one.tracks.map(|track| places[track as usize].unwrap_or_default()),
                score: one.score.into(),
            })
        };
        let describe = |(index, strength): (usize, Estimate)| {
            let own =
                comparisons().zip(extra_lengths).filter_map(|(PairedOutcome { cluster, arms, score }, &extra)| {
                    let sides = [(extra, score), (-extra, 1.0 - score)];
                    let (extra_length, score) = sides[arms.iter().position(|arm| *arm == index)?];
                    Some(LengthComparison { cluster, extra_length, score })
                });
            let own: Vec<_> = own.collect();
            let short = |value| rounded(value).to_f64();
            let controlled = stats::length_controlled_win_rate(&own).map(|rate| rate.map(short));
            let rating = strength.map(stats::elo).map(short);
            PairwiseArm {
                arm: arms[index].clone(),
                comparisons: own.len() as u64,
                rating: rating.value,
                rating_interval: rating.interval,
                win_rate: short(own.iter().map(|one| one.score).sum::<f64>() / own.len() as f64),
                length_controlled_win_rate: controlled.map(|rate| rate.value),
                length_controlled_interval: controlled.and_then(|rate| rate.interval),
            }
        };
        let mut rated: Vec<_> =
            stats::bradley_terry(arms.len(), comparisons).into_iter().enumerate().map(describe).collect();
        rated.sort_by(|a, b| b.rating.total_cmp(&a.rating));
        // This is above zero where the longer answer won.
        let signs = || compared.iter().zip(extra_lengths).map(|(one, extra)| (f64::from(one.score) - 0.5) * extra);
        PairwiseTable {
            grader: grader.clone(),
            decided: signs().filter(|sign| *sign != 0.0).count() as u64,
            longer_won: signs().filter(|sign| *sign > 0.0).count() as u64,
            arms: rated,
        }
    }
}
