//! Checking a run folder against itself: every row of its journal, then its exports.

mod calls;
mod decisions;
mod exports;

use std::fmt::Display;

use indexmap::IndexSet;

use self::calls::Replies;
use super::receipt::Stamp;
use super::{ExportError, PROGRAM, folder};
use crate::journal::{Entry, Event, JournalError, Reader, RunFolder, RunState, Seq, Summary, Tip};

const MOST_FAULTS_KEPT: usize = 25;

/// What [`verify`] checked and found.
#[derive(Debug, Default)]
pub struct Audit {
    /// The first ones.
    pub faults: Vec<String>,
    pub fault_count: u64,
    /// What could not be checked, or may explain a fault.
    pub notes: Vec<String>,
    /// `None` if the journal could not be read to its end.
    pub head: Option<Tip>,
    pub simulated: bool,
    /// Where the chain had the head that was asked about.
    pub asked_head: Option<Tip>,
    /// The head that the exports were made at, and how many files were recomputed.
    pub exports: Option<(Tip, u64)>,
    pub calls: u64,
    pub steps_recomputed: u64,
    /// The word of programs, people and earlier runs.
    pub steps_on_trust: u64,
    pub gates: u64,
    pub signatures: u64,
    pub verdicts: u64,
}

impl Audit {
    fn fault(&mut self, fault: impl Display) {
        self.fault_count += 1;
        if self.faults.len() < MOST_FAULTS_KEPT {
            self.faults.push(fault.to_string());
        }
    }

    fn require(&mut self, holds: bool, seq: Seq, otherwise: impl Display) {
        if !holds {
            self.fault(format_args!("event {seq} {otherwise}"));
        }
    }
}

/// `head` is the start, in lower case, of a head that the chain must have had. A damaged journal is a fault, not an error.
pub fn verify(folder: &RunFolder, head: Option<&str>) -> Result<Audit, ExportError> {
    let mut audit = Audit::default();
    let checked = Reader::open(folder).map_err(ExportError::from).and_then(|reader| {
        let _turn = folder::take_turn(folder);
        reader.in_one_snapshot(|| check(&reader, head, &mut audit))
    });
    match checked {
        Err(ExportError::Journal(JournalError::Damaged(why))) => audit.fault(format_args!("in the journal, {why}")),
        Err(ExportError::Journal(JournalError::Sqlite(why))) => {
            audit.fault(format_args!("the journal cannot be read: {why}"))
        }
        Err(ExportError::Journal(JournalError::NoRun(_))) if folder.journal().exists() && folder.exports().exists() => {
            audit.fault("the journal is empty, but there are exports")
        }
        other => other?,
    }
    Ok(audit)
}

fn check(reader: &Reader, asked: Option<&str>, audit: &mut Audit) -> Result<(), ExportError> {
    let stamp = Stamp::read(&reader.folder().exports());
    let exported_head = stamp.as_ref().ok().map(|stamp| stamp.head);
    let last = reader.events()?;
    let (mut state, mut replies, mut earlier) = (RunState::default(), Replies::new(reader), None);
    let mut programs = IndexSet::new();

    let walked = reader.walk(|entry| -> Result<(), JournalError> {
        let Entry { seq, at, event, payload, tip } = &entry;
        if let Event::Created { program, .. } | Event::Resumed { program, .. } = event {
            programs.insert(program.clone());
        }
        decisions::check(&state, &entry, audit);
        state.apply(*at, event)?;
        replies.check(&state, *seq, event, payload, audit)?;
        if asked.is_some_and(|asked| tip.hash.to_string().starts_with(asked)) {
            audit.asked_head = Some(*tip);
        }
        if exported_head == Some(*tip) && tip.events < last {
            earlier = Some(state.clone());
        }
        Ok(())
    });
    programs.extend(stamp.as_ref().map(|stamp| stamp.exported_by.clone()));
    audit.notes.extend(programs.iter().filter(|program| *program != PROGRAM).map(|other| {
        format!("{other} wrote part of this run. This is {PROGRAM}, which may word or work out some things otherwise; its changelog says which.")
    }));
    let head = walked?;
    if state.registrations.is_empty() {
        return Err(JournalError::Damaged("no campaign is registered".to_owned()).into());
    }
    (audit.head, audit.simulated) = (Some(head), state.simulated);

    if let Some(asked) = asked.filter(|_| audit.asked_head.is_none()) {
        audit.fault(format_args!(
            "the chain never had the head {asked}: this is another run, or its journal was cut or rewritten"
        ));
    }
    if comparable(reader.summary()?) != comparable(Summary::of(&state, None)) {
        audit.fault("the stored summary, which `status` shows, is not that of the events");
    }
    let exported = if exported_head == Some(head) { Some(&state) } else { earlier.as_ref() };
    exports::check(reader, stamp, exported, audit)
}

/// Without what depends on the moment: whether a process has the run, and the provisional values of an open phase.
fn comparable(summary: Summary) -> Summary {
    let mut summary = summary.without_process();
    for phase in summary.phases.iter_mut().filter(|phase| !phase.ended) {
        phase.post_hoc = false;
        phase.hypotheses.retain(|_, hypothesis| hypothesis.verdict.is_some());
    }
    summary
}
