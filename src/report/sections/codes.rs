//! A count of the codes that judges give beside their verdicts, such as a kind of failure.

use std::collections::BTreeMap;

use serde_json::{Map, Value};

use crate::analysis::{GraderGrades, PhaseGrades};
use crate::journal::{JournalError, Reader};
use crate::report::document::{Document, DocumentTable, TableCell};
use crate::report::units;
use crate::stored::{Grader, Status};
use crate::text::grouped;

/// Each unit's remarks are read from disk.
const MOST_UNITS: usize = 5000;
/// A key with more values than this, or a longer one, holds prose.
const MOST_CODES: usize = 20;
const LONGEST_CODE: usize = 30;

/// For each code of one key, how often each arm got it.
type Tally = BTreeMap<String, Vec<u64>>;

fn tallies(
    reader: &Reader,
    phase_grades: &PhaseGrades,
    grading: &GraderGrades,
) -> Result<Vec<(String, Tally)>, JournalError> {
    let (arms, mut keys) = (&phase_grades.work.arms, BTreeMap::<String, Option<Tally>>::new());
    for unit in phase_grades.units().take(MOST_UNITS) {
        let Some(grade) = grading.of(unit).filter(|grade| grade.status == Status::Ok) else { continue };
        let Some(arm) = arms.iter().position(|arm| *arm == phase_grades.scope.tracks[unit.track].arm) else { continue };
        let remarks = units::remarks(reader, grade.cell)?;
        let remarks: Option<Map<_, Value>> = remarks.and_then(|json| serde_json::from_str(json.get()).ok());
        for (key, value) in remarks.into_iter().flatten().filter(|(key, _)| key != "reason") {
            let Some(code) = value.as_str().map(str::trim).filter(|code| !code.is_empty()) else { continue };
            let slot = keys.entry(key).or_insert(Some(Tally::new()));
            let Some(tally) = slot else { continue };
            tally.entry(code.to_lowercase()).or_insert(vec![0; arms.len()])[arm] += 1;
            slot.take_if(|tally| tally.len() > MOST_CODES || code.chars().count() > LONGEST_CODE);
        }
    }
    Ok(keys.into_iter().filter_map(|(key, tally)| Some((key, tally?))).collect())
}

pub fn write(reader: &Reader, phase_grades: &PhaseGrades, doc: &mut Document) -> Result<(), JournalError> {
    let arms = phase_grades.work.arms.iter().map(|arm| &**arm);
    let mut table = DocumentTable::new(["Judge", "Key", "Code"].into_iter().chain(arms));
    let is_judge =
        |grading: &&GraderGrades| matches!(phase_grades.state.spec.graders.get(grading.name), Some(Grader::Judge(_)));
    for grading in phase_grades.graders().iter().filter(is_judge) {
        for (key, tally) in tallies(reader, phase_grades, grading)? {
            for (code, counts) in tally {
                let names = [TableCell::text(grading.name), TableCell::text(&key), TableCell::Text(code)];
                table.row(names.into_iter().chain(counts.into_iter().map(TableCell::count)));
            }
        }
    }
    if !table.is_empty() {
        let cut =
            (phase_grades.scope.units() > MOST_UNITS).then(|| format!(", in the first {}", grouped(MOST_UNITS as u64)));
        doc.heading(3, "Judges' codes");
        doc.table(table.captioned(format!("Units by the code that came with the verdict{}:", cut.unwrap_or_default())));
    }
    Ok(())
}
