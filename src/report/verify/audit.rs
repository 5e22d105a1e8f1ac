//! What `verify` has checked and found.

use indexmap::IndexMap;
use std::fmt::Display;

use crate::journal::{ChainHead, RunState};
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
    pub(super) fn fault(&mut self, fault: impl Display) {
        self.fault_count += 1;
        if self.faults.len() < MOST_FAULTS_KEPT {
            self.faults.push(fault.to_string());
        }
    }

    pub(super) fn differs(&mut self, kind: Recomputed, how: impl Display) {
        let differences = self.differences.entry(kind).or_default();
        differences.count += 1;
        if differences.first.len() < MOST_DIFFERENCES_KEPT {
            differences.first.push(how.to_string());
        }
    }

    /// Checks a rule that an earlier release may not have shared. A breach by that release is only a difference.
    pub(super) fn expect(
        &mut self,
        holds: bool,
        kind: Recomputed,
        state: &RunState,
        seq: Seq,
        otherwise: impl Display,
    ) {
        match state.versions.earlier_at(seq) {
            Some(_) if !holds => self.differs(kind, format_args!("event {seq} {otherwise}")),
            _ => self.require(holds, seq, otherwise),
        }
    }

    pub(super) fn require(&mut self, holds: bool, seq: Seq, otherwise: impl Display) {
        if !holds {
            self.fault(format_args!("event {seq} {otherwise}"));
        }
    }
}
