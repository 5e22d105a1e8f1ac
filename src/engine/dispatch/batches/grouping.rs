//! Which calls go into which batch, and going back for the units that wait on one.

use crate::engine::dispatch::Dispatcher;
use crate::engine::dispatch::lanes::{PendingCall, later};
use crate::engine::dispatch::units::Pass;
use crate::journal::{ArmRepeat, ItemIndex, StepId};
use crate::money::Amounts;
use crate::preflight::PreflightError;
use crate::provider::LONGEST_WAIT;
use crate::provider::batch::{MOST_BYTES, MOST_REQUESTS};
use crate::stored::{BatchId, BatchMembership, Status};

/// How many of a model's calls go out before its monitors have seen any.
const FIRST_CALLS: u64 = 25;
/// How many more may be out for each result that they have seen.
const GROWTH: u64 = 20;
/// The same in a phase that can stop early, where each call bought beyond the verdict is wasted.
const GROWTH_TO_A_VERDICT: u64 = 1;
const MOST_OUT: u64 = 100_000;
/// What a batch writes around each request, at most.
const WRAPPING_BYTES: usize = 256;

impl Dispatcher {
    /// Comes before units are started.
    pub(in crate::engine::dispatch) fn open_batch_lanes(&mut self, pass: &mut Pass) -> Result<(), PreflightError> {
        if !pass.batching.is_on {
            return Ok(());
        }
        if pass.batching.has_news && self.flying.is_empty() {
            // Calls that wait for money must not get it before the grades of the answers that have just come.
            self.put_off_calls(pass, |_| true);
        }
        let may_go_back = pass.batching.has_news && pass.steps.is_empty() && !pass.batching.is_collecting();
        // Steps are taken up from their recorded replies, which must be on disk for that.
        if may_go_back && self.buffer.is_clear() && self.reader.events()? >= self.buffer.state.events {
            pass.batching.has_news = false;
            let unit = pass.batching.revisit.take().unwrap_or(usize::MAX);
            pass.go_back(unit, &self.buffer.state);
            self.watch_agreement(pass);
        }
        (0..self.lanes.count()).for_each(|lane| self.measure_room(pass, lane));
        Ok(())
    }

    /// Comes after, and says whether a batch may yet free what the pass is short of.
    pub(in crate::engine::dispatch) fn seal_batches(&mut self, pass: &mut Pass, is_short: bool) -> bool {
        if !pass.batching.is_on {
            return false;
        }
        let (now, any_open) = (self.buffer.now, !self.buffer.state.batches.open.is_empty());
        if any_open && !self.buffer.state.paused {
            let spec = self.buffer.state.spec.clone();
            self.put_off_calls(pass, |lane| spec.models[lane].batch);
        }
        let opens_soon =
            |lane| Some(self.lanes.opens_at(lane)).is_some_and(|at| at > now && at <= later(now, LONGEST_WAIT));
        let batching = &mut pass.batching;
        batching.is_quiet = self.flying.is_empty()
            && pass.retries.is_empty()
            && !self.buffer.is_full()
            && !self.buffer.state.paused
            && !batching.is_collecting()
            && (is_short
                || (pass.programs.is_empty() && !batching.has_news && !(0..self.lanes.count()).any(opens_soon)));
        if batching.is_quiet {
            batching.gathering.clear();
        }
        any_open || (batching.has_news && pass.programs.is_empty())
    }

    /// Finds the batch for a call that has been admitted.
    pub(in crate::engine::dispatch) fn join_batch(&self, pass: &mut Pass, call: &PendingCall) -> BatchMembership {
        let (batches, size) = (&self.buffer.state.batches, call.request.body.len() + WRAPPING_BYTES);
        let has_room =
            |(id, bytes): &(BatchId, usize)| bytes + size <= MOST_BYTES && batches.open[id].holds.len() < MOST_REQUESTS;
        let gathering = pass.batching.gathering.remove(&call.lane).filter(has_room);
        let (batch, bytes) = gathering.unwrap_or((BatchId::after(batches.count), 0));
        pass.batching.gathering.insert(call.lane, (batch, bytes + size));
        BatchMembership { batch, purpose: call.purpose.clone() }
    }

    /// Lets go of the step of a call that is now held in a batch.
    pub(in crate::engine::dispatch) fn leave_in_batch(&mut self, pass: &mut Pass, call: &PendingCall) {
        self.let_go(pass, call.step);
        self.measure_room(pass, call.lane);
    }

    /// Whether all that a unit has left is in batches.
    pub(in crate::engine::dispatch) fn awaits_batches(&self, track: &ArmRepeat, item: ItemIndex) -> bool {
        let state = &self.buffer.state;
        let is_out = |column| state.is_in_batch(StepId { column, item });
        let is_seen_to = |column| is_out(column) || state.grid.cell(column, item).status != Status::Pending;
        !state.batches.open.is_empty() && (is_out(track.answers) || track.columns().all(is_seen_to))
    }

    fn measure_room(&mut self, pass: &mut Pass, lane: usize) {
        let (state, (name, model)) = (&self.buffer.state, self.model_of(lane));
        if !model.batch {
            return;
        }
        let watched =
            state.calls.model_index(name).and_then(|model| state.batches.watched.get(&(pass.phase as u16, model)));
        let growth = if pass.can_stop_early() { GROWTH_TO_A_VERDICT } else { GROWTH };
        let allowance = (watched.copied().unwrap_or_default() * growth).clamp(FIRST_CALLS, MOST_OUT);
        let batching = &mut pass.batching;
        let has_room =
            state.batches.out(name) < allowance.min(batching.ceilings.get(&lane).copied().unwrap_or(u64::MAX));

        let (each, answers) = (batching.grading, state.batches.answers_out);
        batching.reserved = Amounts {
            usd: each.usd.scaled(answers, 1),
            attempts: each.attempts * answers,
            input_tokens: each.input_tokens.saturating_mul(answers),
            output_tokens: each.output_tokens.saturating_mul(answers),
        };
        if !has_room {
            batching.gathering.remove(&lane);
        }
        self.lanes.set_batch_room(lane, has_room);
    }

    /// Lets go of the steps whose calls are waiting in these lanes. They are taken up when the pass goes back.
    fn put_off_calls(&mut self, pass: &mut Pass, in_lane: impl Fn(usize) -> bool) {
        let waiting = pass.queues.iter().flatten().flatten().filter(|call| in_lane(call.lane) && call.ticket.is_none());
        let steps: Vec<_> = waiting.map(|call| call.step).collect();
        if steps.is_empty() {
            return;
        }
        for step in steps {
            if let Some(unit) = self.let_go(pass, step) {
                pass.batching.go_back_to(unit - unit % pass.scope.tracks.len());
            }
        }
        self.withdraw_calls(pass);
    }

    /// Gives the step's unit.
    fn let_go(&mut self, pass: &mut Pass, step: StepId) -> Option<usize> {
        let running = pass.steps.remove(&step)?;
        let unit = running.unit;
        self.finish(pass, step, running);
        self.close_units(pass, step.item);
        Some(unit)
    }
}
