//! Taking each batch from its holds to its end. No batch is submitted while the fate of another is unknown, and none
//! is submitted again unless the provider has shown that it does not have it.

use jiff::{SignedDuration, Timestamp};

use super::{BatchOp, BatchOpResult, PollState};
use crate::engine::dispatch::lanes::later;
use crate::engine::dispatch::units::Pass;
use crate::engine::dispatch::{Dispatcher, Effect, Stop};
use crate::journal::{BatchStage, OpenBatch};
use crate::preflight::PreflightError;
use crate::provider::batch::{BatchError, BatchProgress, BatchSearch, DEADLINE};
use crate::stored::{
    BatchChange, BatchClosure, BatchId, CallFailure, Event, FailureKind, Halt, HaltReason, PhasePlan, Seq,
};

const SHORTEST_WAIT: SignedDuration = SignedDuration::from_millis(200);
const LONGEST_POLL: SignedDuration = SignedDuration::from_secs(60);
const LONGEST_BACKOFF: SignedDuration = SignedDuration::from_mins(5);

impl Dispatcher {
    /// A pass that only cancels and collects, for a process that finds a halted run with batches open.
    pub(in crate::engine::dispatch) fn clearing_pass(&mut self) -> Option<Pass> {
        let state = &self.buffer.state;
        let is_needed = !state.batches.open.is_empty() && (state.rejected || !state.halts.is_empty());
        let phase = state.current().filter(|_| is_needed && !self.has_tended)?;
        Pass::new(state, phase, &PhasePlan::default(), self.buffer.now)
    }

    /// Whether the run has nothing to do but wait for batches that it has just asked after.
    pub fn only_awaits_batches(&self) -> bool {
        let open = &self.buffer.state.batches.open;
        self.pass.as_ref().is_some_and(|pass| {
            let is_at_rest = |(id, batch): (_, &OpenBatch)| {
                pass.batching.polling.get(id).is_some_and(|polling| {
                    let is_idle = polling.busy_since.is_none() && polling.due > self.buffer.now;
                    is_idle && polling.is_seen && polling.end.is_none() && batch.stage != BatchStage::Unsent
                })
            };
            self.may_go_on(pass) && pass.batching.is_quiet && !open.is_empty() && open.iter().all(is_at_rest)
        })
    }

    /// Sends the errands that are due, and says whether the pass must stay for its batches.
    pub(in crate::engine::dispatch) fn tend_batches(&mut self, pass: &mut Pass) -> Result<bool, PreflightError> {
        if !pass.batching.is_on {
            return Ok(false);
        }
        self.has_tended = true;
        let (goes_on, state) = (self.may_go_on(pass), &self.buffer.state);
        let cancels = state.rejected || !state.halts.is_empty() || pass.decided;
        let mut stays = false;
        for id in state.batches.open.keys().copied().collect::<Vec<_>>() {
            let batch = &self.buffer.state.batches.open[&id];
            if batch.stage == BatchStage::Unsent && !goes_on {
                self.close_batch(pass, id, BatchClosure::Withdrawn, false)?;
                continue;
            }
            let polling = pass.batching.polling.entry(id).or_default();
            let is_busy = polling.busy_since.is_some();
            if self.stop > Stop::No || !(goes_on || cancels) || polling.is_stalled {
                // The answer to a submission spares the next process a search.
                stays |= is_busy && (self.stop == Stop::No || (self.stop < Stop::Now && polling.is_submitting));
                continue;
            }
            stays = true;
            let is_running = matches!(batch.stage, BatchStage::Accepted { .. }) && polling.end.is_none();
            if cancels && is_running && polling.is_seen && !batch.is_cancelling && !is_busy {
                polling.due = self.buffer.now;
                self.change(id, BatchChange::Cancelling);
            }
            if !is_busy
                && polling.due <= self.buffer.now
                && let Some(operation) = self.next_errand(pass, id)
            {
                self.send_errand(pass, id, operation);
            }
        }
        Ok(stays || (goes_on && pass.batching.has_news))
    }

    fn next_errand(&self, pass: &Pass, id: BatchId) -> Option<BatchOp> {
        let (state, batching) = (&self.buffer.state, &pass.batching);
        let batch = &state.batches.open[&id];
        Some(match &batch.stage {
            BatchStage::Unsent => {
                let is_ahead = |(other, batch): (&BatchId, &OpenBatch)| match batch.stage {
                    BatchStage::Unsent => batching.polling.get(other).is_some_and(|other| other.busy_since.is_some()),
                    BatchStage::Submitting { .. } => true,
                    BatchStage::Accepted { .. } => false,
                };
                let is_gathering = batching.gathering.values().any(|(gathering, _)| *gathering == id);
                if state.paused || is_gathering || state.batches.open.iter().any(is_ahead) {
                    return None;
                }
                BatchOp::Prepare { calls: self.calls_of(batch) }
            }
            BatchStage::Submitting { marker } => {
                BatchOp::Search { marker: marker.clone(), calls: batch.calls, began: batch.since }
            }
            BatchStage::Accepted { id: theirs } if batching.polling[&id].end.is_some() => {
                BatchOp::Collect { id: theirs.clone() }
            }
            BatchStage::Accepted { id } => BatchOp::Poll { id: id.clone(), cancel: batch.is_cancelling },
        })
    }

    fn calls_of(&self, batch: &OpenBatch) -> Vec<Seq> {
        batch.holds.keys().filter_map(|attempt| Some(self.buffer.state.calls.get(*attempt)?.held)).collect()
    }

    fn send_errand(&mut self, pass: &mut Pass, batch: BatchId, operation: BatchOp) {
        polling(pass, batch).busy_since = Some(self.buffer.now);
        let state = &self.buffer.state;
        let (model, tag) = (state.batches.open[&batch].model.clone(), format!("hp-{}-{batch}", state.run.short(16)));
        self.effects.push(Effect::Batch { batch, model, tag, operation: Box::new(operation) });
    }

    pub(super) fn change(&mut self, batch: BatchId, change: BatchChange) {
        self.buffer.emit(Event::Batch { batch, change });
    }

    /// Answers [`Effect::Batch`].
    pub fn hear_of_batch(
        &mut self,
        id: BatchId,
        news: Result<BatchOpResult, BatchError>,
    ) -> Result<(), PreflightError> {
        self.in_pass(|this, pass| {
            let asked_at = pass.batching.polling.get_mut(&id).and_then(|polling| polling.busy_since.take());
            let Some(asked_at) = asked_at else { return Ok(()) };
            match news {
                Ok(news) => this.take_news(pass, id, news, asked_at),
                Err(BatchError::Declined(failure)) => this.take_failure(pass, id, failure, false),
                Err(BatchError::Unanswered(failure)) => this.take_failure(pass, id, failure, true),
                Err(BatchError::Local(error)) => Err(error.into()),
            }
        })
    }

    fn take_news(
        &mut self,
        pass: &mut Pass,
        id: BatchId,
        news: BatchOpResult,
        asked_at: Timestamp,
    ) -> Result<(), PreflightError> {
        let (now, may_submit) = (self.buffer.now, self.may_go_on(pass) && !self.buffer.state.paused);
        let (batch, mind) = (&self.buffer.state.batches.open[&id], polling(pass, id));
        // The older a batch, the less often it is asked after.
        let next_poll = later(now, (now.duration_since(batch.since) / 4).clamp(SHORTEST_WAIT, LONGEST_POLL));
        match news {
            BatchOpResult::Prepared(marker) if may_submit => {
                let calls = self.calls_of(batch);
                (mind.lost_at, mind.is_submitting, mind.is_own) = (None, true, true);
                self.change(id, BatchChange::Submitting { marker: marker.clone() });
                self.send_errand(pass, id, BatchOp::Submit { marker, calls });
            }
            BatchOpResult::Prepared(_) => {}
            BatchOpResult::Withheld => {
                mind.is_submitting = false;
                self.change(id, BatchChange::Unmade { cause: "the run stopped first".to_owned() });
            }
            BatchOpResult::Accepted(theirs) => {
                *mind = PollState { due: next_poll, is_seen: true, ..PollState::default() };
                self.change(id, BatchChange::Accepted { id: theirs });
            }
            BatchOpResult::Searched(BatchSearch::Found(theirs)) => {
                *mind = PollState::default();
                self.change(id, BatchChange::Accepted { id: theirs });
            }
            BatchOpResult::Searched(BatchSearch::NotYet) => {
                (mind.due, mind.is_seen) = (next_poll, true);
                // It may well be there, so a person's earlier word no longer lets it be given up.
                if batch.is_doubted {
                    self.change(id, BatchChange::Progressed { done: batch.done });
                }
            }
            BatchOpResult::Searched(BatchSearch::Absent) => {
                // A request that was cut off may still be at work in the provider.
                let lost_at = *mind.lost_at.get_or_insert(asked_at.min(later(batch.since, DEADLINE)));
                let is_sure_at = later(lost_at, self.buffer.state.spec.models[&batch.model].timeout);
                if asked_at < is_sure_at {
                    mind.due = next_poll.min(is_sure_at);
                    return Ok(());
                }
                let message = "its submission had no answer, and the provider does not list it".to_owned();
                // With no marker to see, another workspace's list looks just like that of one that never got it.
                if !mind.is_own && batch.stage == (BatchStage::Submitting { marker: None }) {
                    return self.doubt(pass, id, &message);
                }
                self.change(id, BatchChange::Unmade { cause: message.clone() });
                self.take_failure(pass, id, CallFailure { kind: FailureKind::Transient, message, wait: None }, false)?;
            }
            BatchOpResult::Searched(BatchSearch::CannotTell(why)) => {
                self.doubt(pass, id, &format!("its submission had no answer, and {why}"))?;
            }
            BatchOpResult::Polled(BatchProgress { done, end }) => {
                *mind = PollState {
                    due: if end.is_some() { now } else { next_poll },
                    is_seen: true,
                    end,
                    ..PollState::default()
                };
                if mind.end.is_none() && (done != batch.done || batch.is_doubted) {
                    self.change(id, BatchChange::Progressed { done });
                }
            }
            BatchOpResult::Results(results) => {
                mind.failures = 0;
                if batch.is_doubted {
                    self.change(id, BatchChange::Progressed { done: batch.done });
                }
                self.collect(pass, id, results)?;
            }
            BatchOpResult::Drained { whole } => {
                if let Some(end) = mind.end.take() {
                    self.end_batch(pass, id, end, whole)?;
                }
            }
        }
        Ok(())
    }

    fn take_failure(
        &mut self,
        pass: &mut Pass,
        id: BatchId,
        failure: CallFailure,
        may_be_made: bool,
    ) -> Result<(), PreflightError> {
        let (now, mind) = (self.buffer.now, polling(pass, id));
        if std::mem::take(&mut mind.is_submitting) {
            if may_be_made {
                (mind.lost_at, mind.due) = (Some(now), later(now, SHORTEST_WAIT));
                return Ok(());
            }
            self.change(id, BatchChange::Unmade { cause: failure.message.clone() });
        }
        mind.failures += 1;
        let backoff = (SHORTEST_WAIT * (1 << mind.failures.min(16))).min(LONGEST_BACKOFF);
        mind.due = later(now, backoff).max(later(now, failure.wait.unwrap_or_default()));

        let state = &self.buffer.state;
        let (batch, cause) = (&state.batches.open[&id], failure.message.trim_end_matches('.'));
        let (name, is_unsent) = (&batch.model, batch.stage == BatchStage::Unsent);
        let has_tried_enough = mind.failures > state.spec.models[name].retries;
        // A halt would cancel the batches that are out, so an outage is waited out while there are any.
        let none_is_out = state.batches.open.values().all(|batch| batch.stage == BatchStage::Unsent);
        let (reason, subject, message) = match failure.kind {
            FailureKind::Blocked => (HaltReason::Blocked, name.to_string(), self.blocked(name, &failure)),
            FailureKind::Rejected if !is_unsent => return self.doubt(pass, id, cause),
            kind if is_unsent && (kind == FailureKind::Rejected || (has_tried_enough && none_is_out)) => {
                let message = format!(
                    "batch {id} to {name} could not be submitted: {cause}. Nothing was charged for it. Mend that, then \
                     clear the halt."
                );
                (HaltReason::Batch, format!("batch {id}"), message)
            }
            _ => {
                mind.is_stalled = has_tried_enough && !is_unsent && !state.halts.is_empty();
                if mind.failures == state.spec.models[name].retries + 1 {
                    self.change(id, BatchChange::Unreachable { cause: cause.to_owned() });
                }
                return Ok(());
            }
        };
        mind.is_stalled = true;
        self.halt(Halt { reason, subject: Some(subject), message, calls: Vec::new() });
        Ok(())
    }

    /// Asks a person about a batch that cannot be found, and gives it up only once they have answered.
    fn doubt(&mut self, pass: &mut Pass, id: BatchId, why: &str) -> Result<(), PreflightError> {
        let state = &self.buffer.state;
        let batch = &state.batches.open[&id];
        if batch.is_doubted && state.halts.is_empty() {
            return self.close_batch(pass, id, BatchClosure::Lost, true);
        }
        let message = format!(
            "batch {id} to {} cannot be found: {why}. If the key is now another project's or workspace's, put the old \
             one back. Clearing the halt looks once more; if that fails too, the {} held for it stays spent and its \
             calls are bought again.",
            batch.model, batch.held
        );
        polling(pass, id).is_stalled = true;
        self.change(id, BatchChange::Doubted);
        self.halt_for_batch(id, message);
        Ok(())
    }

    pub(super) fn halt_for_batch(&mut self, id: BatchId, message: String) {
        self.halt(Halt { reason: HaltReason::Batch, subject: Some(format!("batch {id}")), message, calls: Vec::new() });
    }
}

fn polling(pass: &mut Pass, id: BatchId) -> &mut PollState {
    pass.batching.polling.entry(id).or_default()
}
