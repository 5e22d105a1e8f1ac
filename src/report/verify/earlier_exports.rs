//! Checking exports that an earlier release wrote. Their wording cannot be recomputed, so their substance is compared.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, ErrorKind, Write};
use std::path::Path;

use serde::Deserialize;

use super::audit::{Audit, Recomputed};
use super::compare::FileComparisons;
use crate::digest::Digest;
use crate::journal::{Reader, RunState};
use crate::money::Usd;
use crate::report::receipt::{self, ReceiptHeader};
use crate::report::{ExportError, ExportSet, export_files};
use crate::stored::{Status, Verdict};

const RESULTS: &str = "results.jsonl";
const SUMMARY: &str = "summary.json";

/// What a line of `results.jsonl` says in every release.
#[derive(Deserialize, serde::Serialize)]
struct Unit {
    dataset: String,
    item: String,
    arm: String,
    repeat: u32,
    status: Status,
    answer: Option<String>,
    grades: BTreeMap<String, UnitGrade>,
}

#[derive(Deserialize, serde::Serialize)]
struct UnitGrade {
    label: Option<String>,
    score: Option<f64>,
}

/// What `summary.json` and `receipt.json` say in every release.
#[derive(Deserialize, PartialEq)]
struct Figures {
    spend: Spend,
    phases: Vec<PhaseFigures>,
}

#[derive(Deserialize, PartialEq)]
struct Spend {
    usd: Usd,
}

#[derive(Deserialize, PartialEq)]
struct PhaseFigures {
    verdict: Option<Verdict>,
    #[serde(default)]
    hypotheses: BTreeMap<String, HypothesisFigures>,
}

#[derive(Deserialize, PartialEq)]
struct HypothesisFigures {
    verdict: Option<Verdict>,
    value: Option<f64>,
    interval: Option<[f64; 2]>,
}

pub fn check(reader: &Reader, stamp: &ReceiptHeader, state: &RunState, audit: &mut Audit) -> Result<(), ExportError> {
    let (folder, scratch) = (reader.folder().exports(), tempfile::tempdir()?);
    let comparisons = FileComparisons::default();
    let open = |name: &str| -> Result<Box<dyn Write>, ExportError> {
        if [RESULTS, SUMMARY, receipt::FILE].contains(&name) {
            return Ok(Box::new(File::create(scratch.path().join(name))?));
        }
        Ok(comparisons.writer(name, &folder.join(name)))
    };
    let today = export_files::render(state, reader, ExportSet::found_in(&folder), &stamp.exported_by, &open)?;
    let hash = |name: &str| File::open(folder.join(name)).and_then(Digest::of_reader);

    // Only names that this version would write are opened, so that a receipt cannot point outside its folder.
    let mut checked = 0;
    for name in today.iter().filter(|name| *name != receipt::FILE) {
        match (hash(name), stamp.exports_sha256.get(name)) {
            (Ok(found), Some(listed)) if found != *listed => {
                audit.fault(format_args!("exports/{name} is not what its receipt lists"))
            }
            (Ok(_), None) if !comparisons.take(name).is_ok_and(|is_same| is_same) => audit.differs(
                Recomputed::Export,
                format_args!("exports/{name} has no hash in the receipt, and would be written otherwise"),
            ),
            (Ok(_), _) => checked += 1,
            (Err(why), None) if why.kind() == ErrorKind::NotFound => {}
            (Err(why), _) => audit.fault(format_args!("exports/{name} cannot be read: {why}")),
        }
    }
    let agreements = [
        (RESULTS, agree(&folder, scratch.path(), RESULTS, units)),
        (SUMMARY, agree(&folder, scratch.path(), SUMMARY, figures)),
        (receipt::FILE, agree(&folder, scratch.path(), receipt::FILE, figures)),
    ];
    for (name, _) in agreements.into_iter().filter(|(_, agrees)| !agrees) {
        audit.fault(format_args!("exports/{name} is not what the journal gives"));
    }
    audit.exports = Some((stamp.head, checked + 1));
    audit.notes.push(format!(
        "{} wrote the exports. Their answers, grades, verdicts and spend were compared with the journal, and their wording \
         only with the receipt's hashes.",
        stamp.exported_by
    ));
    Ok(())
}

fn agree<T: PartialEq>(then: &Path, now: &Path, name: &str, read: fn(BufReader<File>) -> io::Result<T>) -> bool {
    let [then, now] = [then, now].map(|folder| File::open(folder.join(name)).map(BufReader::new).and_then(read).ok());
    then.is_some() && then == now
}

/// A hash for each line, sorted, since the order of the lines is not part of what they say.
fn units(file: BufReader<File>) -> io::Result<Vec<Digest>> {
    let hashes = file.lines().map(|line| Ok(Digest::of_json(&serde_json::from_str::<Unit>(&line?)?)));
    let mut hashes = hashes.collect::<io::Result<Vec<_>>>()?;
    hashes.sort_unstable();
    Ok(hashes)
}

fn figures(file: BufReader<File>) -> io::Result<Figures> {
    let mut figures: Figures = serde_json::from_reader(file)?;
    // The values of a phase that has not ended are not recorded, but worked out on reading.
    for phase in &mut figures.phases {
        phase.hypotheses.retain(|_, hypothesis| hypothesis.verdict.is_some());
    }
    Ok(figures)
}
