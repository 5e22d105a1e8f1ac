//! Checking a run folder against itself: every row of its journal, then its exports.

mod calls;
mod compare;
mod decisions;
mod earlier_exports;
mod exports;

use std::fmt::Display;

use indexmap::IndexMap;

use self::calls::CallChecker;
use super::receipt::ReceiptHeader;
use super::{ExportError, folder};
use crate::journal::{ChainHead, CheckedEvent, JournalError, PROGRAM, Reader, RunFolder, RunState, Summary};
use crate::stored::Seq;

const MOST_FAULTS_KEPT: usize = 25;
const MOST_DIFFERENCES_KEPT: usize = 5;

/// What `verify` works out again with this version's code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum Recomputed {
    Call,
    Step,
    Result,
    Export,
}

/// Records of one kind that an earlier release worked out otherwise. They stand, and are no faults.
#[derive(Debug, Default)]
pub struct Differences {
    pub count: u64,
    pub first: Vec<String>,
}

/// What [`verify`] checked and found.
#[derive(Debug, Default)]
pub struct Audit {
    /// The first ones.
    pub faults: Vec<String>,
    pub fault_count: u64,
    pub differences: IndexMap<Recomputed, Differences>,
    /// What could not be checked, or may explain a fault.
    pub notes: Vec<String>,
    /// `None` if the journal could not be read to its end.
    pub head: Option<ChainHead>,
    /// See [`RunState::mark`].
    pub mark: Option<&'static str>,
    /// Where the chain had the head that was asked about.
    pub asked_head: Option<ChainHead>,
    /// The head that the exports were made at, and how many files were recomputed.
    pub exports: Option<(ChainHead, u64)>,
    pub calls: u64,
    pub steps_recomputed: u64,
    /// Steps that cannot be recomputed, because a program, a person or an earlier run gave them.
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

    fn differs(&mut self, kind: Recomputed, how: impl Display) {
        let differences = self.differences.entry(kind).or_default();
        differences.count += 1;
        if differences.first.len() < MOST_DIFFERENCES_KEPT {
            differences.first.push(how.to_string());
        }
    }

    /// Checks a rule that an earlier release may not have shared. A breach by that release is only a difference.
    fn expect(&mut self, holds: bool, kind: Recomputed, state: &RunState, seq: Seq, otherwise: impl Display) {
        match state.versions.earlier_at(seq) {
            Some(_) if !holds => self.differs(kind, format_args!("event {seq} {otherwise}")),
            _ => self.require(holds, seq, otherwise),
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
    let exports = reader.folder().exports();
    let stamp = ReceiptHeader::read(&folder::waiting_in(&exports).unwrap_or(exports));
    let exported_head = stamp.as_ref().ok().map(|stamp| stamp.head);
    let last = reader.events()?;
    let (mut state, mut replies, mut earlier) = (RunState::default(), CallChecker::new(reader), None);

    let walked = reader.walk(|entry| -> Result<(), JournalError> {
        let CheckedEvent { seq, at, event, payload, tip } = &entry;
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
    audit.notes.extend(state.versions.earlier().map(|earlier| {
        format!("What {earlier} recorded stands. Anything that {PROGRAM} would work out otherwise is listed apart.")
    }));
    audit.notes.extend(
        state
            .versions
            .later()
            .map(|later| format!("{later} wrote part of this run. If a fault is found, upgrade and verify again.")),
    );
    let head = walked?;
    if state.registrations.is_empty() {
        return Err(JournalError::Damaged("no campaign is registered".to_owned()).into());
    }
    (audit.head, audit.mark) = (Some(head), state.mark());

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

/// Removes what depends on the moment: whether a process has the run, and the provisional values of an open phase.
fn comparable(summary: Summary) -> Summary {
    let mut summary = summary.without_process();
    for phase in summary.phases.iter_mut().filter(|phase| !phase.ended) {
        (phase.post_hoc, phase.registered_verdict) = (false, None);
        phase.hypotheses.retain(|_, hypothesis| hypothesis.verdict.is_some());
    }
    summary
}
