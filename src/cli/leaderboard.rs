//! The scores that a plain run prints as it ends.

use std::fs::File;
use std::io::BufReader;

use serde::Deserialize;

use super::output::{say, say_table};
use crate::analysis::Leaderboard;
use crate::journal::RunFolder;
use crate::stored::PhaseId;
use crate::text;

const MOST_ARMS: usize = 12;
const MOST_GRADERS: usize = 4;

/// The part of `summary.json` that is needed. Reading it spares a second pass over the journal.
#[derive(Deserialize)]
struct Exported {
    phases: Vec<ExportedPhase>,
}

#[derive(Deserialize)]
struct ExportedPhase {
    id: PhaseId,
    ended_at: Option<String>,
    #[serde(default)]
    leaderboards: Vec<Leaderboard>,
}

/// Prints those of the latest phase that has ended.
pub fn print(folder: &RunFolder) {
    let file = File::open(folder.exports().join("summary.json")).ok();
    let exported: Option<Exported> = file.and_then(|file| serde_json::from_reader(BufReader::new(file)).ok());
    let mut phases = exported.into_iter().flat_map(|exported| exported.phases);
    let Some(phase) = phases.rfind(|phase| phase.ended_at.is_some() && !phase.leaderboards.is_empty()) else { return };
    for board in phase.leaderboards.iter().take(MOST_GRADERS) {
        say(format_args!("\nScores in {}, by {}", phase.id, board.grader));
        let rows = board.rows().take(MOST_ARMS).map(Vec::from);
        say_table(&[Leaderboard::COLUMNS.map(String::from).into()].into_iter().chain(rows).collect::<Vec<_>>(), 2);
        if let Some(more @ 1..) = board.arms.len().checked_sub(MOST_ARMS) {
            say(format_args!("and {} in the report", text::counted(more as u64, "more arm")));
        }
        if board.arms.iter().any(|arm| arm.tied_with_best) {
            say(Leaderboard::LEGEND);
        }
        board.effects_in_words().for_each(say);
    }
    if let Some(more @ 1..) = phase.leaderboards.len().checked_sub(MOST_GRADERS) {
        say(format_args!("\nThe report has {}.", text::counted(more as u64, "more grader")));
    }
}
