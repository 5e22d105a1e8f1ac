//! What the user's record told a run: of its own lost events, and of its campaign's lost runs.

use std::fmt;

use indexmap::IndexMap;

use super::RunState;
use crate::stored::{EarlierTries, HaltReason, LostEvents, RunDecisions, Verdict};

impl RunDecisions {
    pub fn verdict(&self) -> Option<Verdict> {
        self.verdicts.values().max().copied()
    }

    pub fn is_empty(&self) -> bool {
        self.verdicts.is_empty() && !self.rejected
    }
}

impl EarlierTries {
    /// Whether this says more than a run knows. Deleting the tries takes nothing out of its memo.
    pub fn adds_to(&self, known: Option<Self>) -> bool {
        known.is_none_or(|known| self.tries > known.tries || self.items_seen > known.items_seen)
    }
}

/// Completes "it had ...".
impl fmt::Display for RunDecisions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.verdicts.iter().max_by_key(|(_, verdict)| **verdict) {
            Some((phase, verdict)) => write!(f, "come to {verdict} in {phase}")?,
            None => write!(f, "come to no verdict")?,
        }
        f.write_str(if self.rejected { ", and been rejected" } else { "" })
    }
}

impl RunState {
    /// The run's decisions, including those of events that are lost.
    pub fn findings(&self) -> RunDecisions {
        let own = self.spec.phases.iter().zip(&self.phases).filter_map(|(phase, progress)| {
            Some((&phase.id, progress.result.as_ref().or(progress.first_result.as_ref())?.binding_verdict()?))
        });
        let lost =
            self.lost_events.iter().flat_map(|lost| &lost.findings.verdicts).map(|(phase, verdict)| (phase, *verdict));
        let mut verdicts = IndexMap::new();
        for (phase, verdict) in own.chain(lost) {
            let worst = verdicts.entry(phase.clone()).or_insert(verdict);
            *worst = verdict.max(*worst);
        }
        RunDecisions { verdicts, rejected: self.rejected || self.lost_events.iter().any(|lost| lost.findings.rejected) }
    }

    /// Whether the first phase needs a phrase because the same campaign's last run halted for money.
    pub fn needs_first_phrase(&self) -> bool {
        self.follows_money_halt && self.phases.iter().all(|phase| phase.started_at.is_none())
    }

    /// Whether starting the campaign anew would get round a halt for money.
    pub fn is_halted_for_money(&self) -> bool {
        self.needs_first_phrase()
            || self.halts.iter().any(|halt| match halt.reason {
                HaltReason::BudgetCap | HaltReason::BudgetHalt | HaltReason::Overrun => true,
                HaltReason::BehindRecord => self.lost_events.last().is_some_and(|lost| lost.halted_for_money),
                _ => false,
            })
    }

    pub(super) fn add_lost_events(&mut self, lost: &LostEvents) {
        self.ledger.spent += lost.spent;
        self.spent_before_try += lost.spent;
        for (phase, progress) in self.spec.phases.iter().zip(&mut self.phases) {
            progress.ledger.spent += lost.phases.get(&phase.id).copied().unwrap_or_default();
        }
        // The lost events may have used these already.
        (self.ratified, self.proposal) = (None, None);
        self.staged.clear();
        self.lost_events.push(lost.clone());
    }
}
