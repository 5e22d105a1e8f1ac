//! The stages of a batch, and the holds in it.

use jiff::Timestamp;

use super::{Checked, require};
use crate::journal::{BatchStage, OpenBatch, RunState};
use crate::money::{Amounts, Usd};
use crate::stored::{BatchChange, BatchClosure, BatchId, Held, ResponseEnd, Settled};

impl RunState {
    pub(super) fn hold_in_batch(&mut self, at: Timestamp, id: BatchId, held: &Held, hold: Amounts) -> Checked {
        let batches = &mut self.batches;
        if id.index() == batches.count {
            batches.count += 1;
            let batch = OpenBatch {
                model: held.model.clone(),
                stage: BatchStage::Unsent,
                since: at,
                calls: 0,
                holds: Default::default(),
                held: Usd::ZERO,
                done: 0,
                ran: 0,
                is_cancelling: false,
                is_doubted: false,
            };
            batches.open.insert(id, batch);
        }
        let batch = batches.open.get_mut(&id).filter(|batch| batch.stage == BatchStage::Unsent);
        let batch =
            batch.filter(|batch| batch.model == held.model).ok_or("adds a call to a batch that cannot take it")?;
        batch.holds.insert(held.attempt, hold);
        (batch.calls, batch.held) = (batch.calls + 1, batch.held + hold.usd);
        batches.answers_out += u64::from(held.step.grader.is_none());
        Ok(())
    }

    /// Takes a settled call's hold out of its batch.
    pub(super) fn take_from_batch(&mut self, settled: &Settled) -> Option<Amounts> {
        let (batches, call) = (&mut self.batches, self.calls.get(settled.attempt)?);
        let (hold, batch) =
            batches.open.values_mut().find_map(|batch| Some((batch.holds.remove(&settled.attempt)?, batch)))?;
        batch.held -= hold.usd;
        batches.answers_out -= u64::from(self.grid.key(call.step.column).grader.is_none());
        if settled.wire.ending == ResponseEnd::Complete {
            batch.ran += 1;
            batch.done = batch.done.max(batch.ran);
            *batches.watched.entry((call.phase, call.model)).or_default() += u64::from(settled.sequel.is_final());
        }
        Some(hold)
    }

    pub(super) fn change_batch(&mut self, at: Timestamp, id: BatchId, change: &BatchChange) -> Checked {
        let may_spend = self.open_phase().is_some();
        let batch = self.batches.open.get_mut(&id).ok_or("names a batch that is not open")?;
        match (change, &batch.stage) {
            (BatchChange::Submitting { marker }, BatchStage::Unsent) => {
                require(may_spend, "submits a batch past a gate or a halt")?;
                (batch.stage, batch.since) = (BatchStage::Submitting { marker: marker.clone() }, at);
            }
            (BatchChange::Unmade { .. }, BatchStage::Submitting { .. }) => batch.stage = BatchStage::Unsent,
            (BatchChange::Accepted { id }, BatchStage::Submitting { .. }) => {
                batch.stage = BatchStage::Accepted { id: id.clone() };
            }
            (BatchChange::Progressed { done }, BatchStage::Submitting { .. } | BatchStage::Accepted { .. }) => {
                batch.done = *done;
            }
            (BatchChange::Cancelling, BatchStage::Accepted { .. }) => {
                batch.is_cancelling = true;
                return Ok(());
            }
            (BatchChange::Unreachable { .. }, _) => return Ok(()),
            (BatchChange::Doubted, BatchStage::Submitting { .. } | BatchStage::Accepted { .. }) => {}
            (BatchChange::Closed(BatchClosure::Withdrawn), BatchStage::Unsent)
            | (BatchChange::Closed(BatchClosure::Ended(_)), BatchStage::Accepted { .. })
            | (BatchChange::Closed(BatchClosure::Lost), _) => {
                require(batch.holds.is_empty(), "closes a batch that has open holds")?;
                self.batches.open.remove(&id);
                return Ok(());
            }
            _ => return Err("takes a batch through its stages out of order"),
        }
        batch.is_doubted = *change == BatchChange::Doubted;
        Ok(())
    }
}
