//! The vote among an item's repeats.

use indexmap::IndexMap;

use super::{SharedMark, UnitGrade};

/// The mark of the commonest extracted value, and the earliest on a tie. A repeat in which nothing was found has no
/// vote. `None` if no repeat has a grade or, when `gaps_count`, if the repeats without one could change the score.
pub(super) fn majority(repeats: &[UnitGrade], gaps_count: bool) -> Option<SharedMark> {
    let graded = || repeats.iter().filter_map(|grade| Some((grade.cell.vote, grade.mark(None)?)));
    let mut votes = IndexMap::<_, usize>::new();
    graded().filter(|(vote, _)| vote.is_some()).for_each(|candidate| *votes.entry(candidate).or_default() += 1);
    let leader = votes.iter().rev().max_by_key(|(_, count)| **count).map(|((_, mark), count)| (*mark, *count));
    let (mark, count) = leader.or_else(|| graded().next().map(|(_, mark)| (mark, 0)))?;
    let rivals = votes.iter().filter(|((_, other), _)| other.score != mark.score).map(|(_, count)| *count);
    let gaps = repeats.len() - graded().count();
    let is_certain = gaps == 0 || !gaps_count || rivals.max().unwrap_or(0) + gaps < count;
    is_certain.then(|| mark.clone())
}
