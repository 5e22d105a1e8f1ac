//! Which calls go into which batch, how many may be out, and what follows when a batch ends.

use std::collections::HashMap;

use jiff::Timestamp;

use super::op::BatchOpResult;
use super::polling::{BatchPoller, PollIntent, Polled, batch_halt};
use crate::engine::dispatch::call::PendingCall;
use crate::engine::dispatch::context::DispatchContext;
use crate::engine::dispatch::lane::LaneIndex;
use crate::engine::dispatch::unit::UnitIndex;
use crate::engine::error::RunError;
use crate::engine::event_buffer::EventBuffer;
use crate::journal::{BatchStage, RunState};
use crate::money::Amounts;
use crate::provider::batch::{BatchError, MOST_BYTES, MOST_REQUESTS};
use crate::provider::{self, BYTES_PER_TOKEN, Exchange};
use crate::stored::{
    AttemptId, BatchChange, BatchClosure, BatchEnd, BatchId, BatchMembership, Event, Grader, Halt, PhasePlan,
    PhaseWork, Spec,
};
use crate::text;

/// How many of a model's calls go out before its monitors have seen any result.
const FIRST_CALLS: u64 = 25;
/// How many more may be out for each result that they have seen.
const GROWTH: u64 = 20;
/// The same in a phase that can stop early, where each call bought beyond the verdict is wasted.
const GROWTH_WITH_EARLY_STOP: u64 = 1;
const MOST_OUT: u64 = 100_000;
/// The most that a batch file adds around each request.
const WRAPPING_BYTES: usize = 256;

/// None of this needs to outlive the process.
#[derive(Default)]
pub struct BatchManager {
    phase: usize,
    is_used: bool,
    growth: u64,
    /// For each lane, the batch that is taking calls and its bytes so far.
    filling: HashMap<LaneIndex, (BatchId, usize)>,
    /// For each lane whose account has turned a batch away for lack of room, how many calls it may have out.
    ceilings: HashMap<LaneIndex, u64>,
    poller: BatchPoller,
    /// The first unit to go back to. No unit starts meanwhile.
    revisit: Option<UnitIndex>,
    /// Whether a batch has closed since the pass last went back.
    has_closed: bool,
    /// Whether nothing but a batch can move the pass on.
    is_quiet: bool,
    /// The likely holds for the grades of one answer.
    grading: Amounts,
}

/// What the pass has to settle after an operation on a batch.
pub enum Collected {
    Results(Vec<(AttemptId, Exchange)>),
    Close(Closing),
}

pub struct Closing {
    pub closure: BatchClosure,
    /// Whether the provider may have billed the calls that have no result.
    pub may_be_billed: bool,
    pub halt: Option<Halt>,
}

impl Closing {
    pub const WITHDRAWN: Self = Self { closure: BatchClosure::Withdrawn, may_be_billed: false, halt: None };
}

impl BatchManager {
    pub fn new(spec: &Spec, phase: usize, work: &PhaseWork, plan: &PhasePlan, can_stop_early: bool) -> Self {
        let judges = work.graders.iter().filter_map(|grader| match &spec.graders[grader] {
            Grader::Judge(judge) => plan.models.get(&judge.model).map(|plan| (&spec.models[&judge.model], plan.total)),
            _ => None,
        });
        let grading = judges.map(|(model, total)| {
            let calls = total.calls.max(1);
            let (input_tokens, output_tokens) = (total.input_tokens / calls, total.output_tokens / calls);
            let bound = provider::bound(model, input_tokens.saturating_mul(BYTES_PER_TOKEN), 1);
            Amounts { usd: provider::hold(model, bound), attempts: 1, input_tokens, output_tokens }
        });
        Self {
            phase,
            is_used: spec.models.values().any(|model| model.batch),
            growth: if can_stop_early { GROWTH_WITH_EARLY_STOP } else { GROWTH },
            grading: grading.sum(),
            ..Self::default()
        }
    }

    /// Whether any of the campaign's models is called in batches.
    pub fn is_used(&self) -> bool {
        self.is_used
    }

    pub fn next_wake(&self, now: Timestamp) -> Option<Timestamp> {
        self.poller.next_wake(now)
    }

    pub fn is_collecting(&self) -> bool {
        self.poller.is_collecting()
    }

    pub fn has_closed(&self) -> bool {
        self.has_closed
    }

    pub fn holds_back_units(&self) -> bool {
        self.revisit.is_some()
    }

    pub fn revisit(&mut self, unit: UnitIndex) {
        self.revisit = Some(self.revisit.map_or(unit, |first| first.min(unit)));
    }

    /// Gives the unit that the pass now goes back to.
    pub fn take_revisit(&mut self) -> Option<UnitIndex> {
        self.has_closed = false;
        self.revisit.take()
    }

    /// The likely holds for the grades of the answers that are in batches. New answers may not take that money.
    pub fn reserved(&self, state: &RunState) -> Amounts {
        let (each, answers) = (self.grading, state.batches.answers_out);
        Amounts {
            usd: each.usd.scaled(answers, 1),
            attempts: each.attempts * answers,
            input_tokens: each.input_tokens.saturating_mul(answers),
            output_tokens: each.output_tokens.saturating_mul(answers),
        }
    }

    /// Whether a lane may put another call into a batch. If not, its batch is complete and can be submitted.
    pub fn check_room(&mut self, state: &RunState, lane: LaneIndex) -> bool {
        let name = lane.name(&state.spec);
        let seen =
            state.calls.model_index(name).and_then(|model| state.batches.watched.get(&(self.phase as u16, model)));
        let allowed = (seen.copied().unwrap_or_default() * self.growth).clamp(FIRST_CALLS, MOST_OUT);
        let has_room = state.batches.out(name) < allowed.min(self.ceilings.get(&lane).copied().unwrap_or(u64::MAX));
        if !has_room {
            self.filling.remove(&lane);
        }
        has_room
    }

    /// Finds the batch for a call that has been admitted.
    pub fn join(&mut self, state: &RunState, call: &PendingCall) -> BatchMembership {
        let (batches, size) = (&state.batches, call.request.body.len() + WRAPPING_BYTES);
        let has_room =
            |(id, bytes): &(BatchId, usize)| bytes + size <= MOST_BYTES && batches.open[id].holds.len() < MOST_REQUESTS;
        let filling = self.filling.remove(&call.lane).filter(has_room);
        let (batch, bytes) = filling.unwrap_or((BatchId::after(batches.count), 0));
        self.filling.insert(call.lane, (batch, bytes + size));
        BatchMembership { batch, purpose: call.purpose.clone() }
    }

    /// Once nothing else can add a call, the batches that are filling are complete.
    pub fn set_quiet(&mut self, is_quiet: bool) {
        self.is_quiet = is_quiet;
        if is_quiet {
            self.filling.clear();
        }
    }

    /// Whether there is nothing to do but wait for batches that were just polled.
    pub fn only_waits(&self, state: &RunState, now: Timestamp) -> bool {
        let open = &state.batches.open;
        self.is_quiet
            && !open.is_empty()
            && open
                .iter()
                .all(|(id, batch)| batch.stage != BatchStage::Unsent && self.poller.is_between_polls(*id, now))
    }

    /// Starts the operations that are due, and says whether the pass must wait for its batches.
    pub fn poll(&mut self, cx: &mut DispatchContext, intent: PollIntent) -> bool {
        let mut must_wait = intent == PollIntent::GoOn && self.has_closed;
        for id in Vec::from_iter(cx.buffer.state.batches.open.keys().copied()) {
            let is_filling = self.filling.values().any(|(filling, _)| *filling == id);
            must_wait |= self.poller.poll(cx, id, intent, is_filling);
        }
        must_wait
    }

    pub fn on_result(
        &mut self,
        cx: &mut DispatchContext,
        id: BatchId,
        result: Result<BatchOpResult, BatchError>,
        may_submit: bool,
    ) -> Result<Option<Collected>, RunError> {
        let Some(began) = self.poller.finish(id) else { return Ok(None) };
        let polled = match result {
            Ok(result) => self.poller.on_result(cx, (id, began), result, may_submit),
            Err(BatchError::Declined(failure)) => self.poller.on_failure(cx.buffer, id, &failure, false),
            Err(BatchError::Unanswered(failure)) => self.poller.on_failure(cx.buffer, id, &failure, true),
            Err(BatchError::Local(error)) => return Err(error.into()),
        };
        Ok(polled.map(|polled| match polled {
            Polled::Results(results) => Collected::Results(results),
            Polled::Ended { end, whole } => Collected::Close(self.closing(&cx.buffer.state, id, end, whole)),
            Polled::Lost => Collected::Close(Closing { closure: BatchClosure::Lost, may_be_billed: true, halt: None }),
        }))
    }

    /// How to close a batch whose results have been collected.
    fn closing(&mut self, state: &RunState, id: BatchId, end: BatchEnd, whole: bool) -> Closing {
        let batch = &state.batches.open[&id];
        let (name, out) = (&batch.model, state.batches.out(&batch.model));
        let is_short = !whole && !batch.holds.is_empty();
        let again = "Clear the halt to ask again for the calls that it did not run.";
        let problem = match &end {
            _ if is_short => Some(format!(
                "lacks the results of {}, though the provider counts some of them as answered. The {} held for them \
                 stays spent. Clear the halt to buy them again.",
                text::counted(batch.holds.len() as u64, "call"),
                batch.held
            )),
            BatchEnd::NoRoom(_) if out > 1 => {
                self.ceilings.insert(LaneIndex::of(&state.spec, name), out / 2);
                None
            }
            BatchEnd::NoRoom(why) | BatchEnd::Failed(why) => {
                Some(format!("failed: {}. {again}", why.trim_end_matches('.')))
            }
            _ if batch.is_cancelling => None,
            BatchEnd::Cancelled => Some(format!("was cancelled at the provider. {again}")),
            _ if batch.ran == 0 => Some(format!("ended before any of its calls was run. {again}")),
            BatchEnd::Completed | BatchEnd::Expired => None,
        };
        let halt = problem.map(|problem| batch_halt(id, format!("batch {id} to {name} {problem}")));
        Closing { closure: BatchClosure::Ended(end), may_be_billed: is_short, halt }
    }

    /// Records the end of a batch whose calls have all been settled.
    pub fn close(&mut self, buffer: &mut EventBuffer, id: BatchId, closing: Closing) {
        buffer.emit(Event::Batch { batch: id, change: BatchChange::Closed(closing.closure) });
        closing.halt.into_iter().for_each(|halt| buffer.halt(halt));
        self.poller.forget(id);
        self.filling.retain(|_, (filling, _)| *filling != id);
        self.has_closed = true;
    }
}
