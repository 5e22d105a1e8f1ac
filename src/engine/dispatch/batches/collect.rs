//! Settling a batch's results, and what it ended without.

use std::sync::Arc;

use crate::engine::dispatch::Dispatcher;
use crate::engine::dispatch::retry::without_retry;
use crate::engine::dispatch::units::{Pass, RunningStep, RunningUnit};
use crate::journal::{Attempt, Replay, Spare, StepId};
use crate::money::Usd;
use crate::preflight::PreflightError;
use crate::provider::batch::never_run;
use crate::provider::{self, DecodedResponse, Exchange};
use crate::stored::{
    Api, AttemptId, BatchChange, BatchClosure, BatchEnd, BatchId, Event, ResponseEnd, ResponseMeta, RetryDecision,
};
use crate::text;

impl Dispatcher {
    /// A result that is not of one of the batch's open calls was collected before, or is nothing of this run's.
    pub(super) fn collect(
        &mut self,
        pass: &mut Pass,
        id: BatchId,
        results: Vec<(AttemptId, Exchange)>,
    ) -> Result<(), PreflightError> {
        for (attempt, exchange) in results {
            let state = &self.buffer.state;
            let batch = &state.batches.open[&id];
            let (Some(&hold), Some(&call)) = (batch.holds.get(&attempt), state.calls.get(attempt)) else { continue };
            let Some((lane, _, model)) = state.spec.models.get_full(&batch.model) else { continue };
            let outcome = provider::decode(model, Api::of(model), &exchange);
            let sequel = self.sequel_in_batch(&call, &outcome, exchange.wire.ending, model.retries)?;
            let unit = self.unit_of(pass, call.step);
            let mut running = if sequel.is_final() { self.take_up(pass, &call, unit)? } else { None };
            let script = running.as_mut().map(|running| &mut running.script);
            self.record(pass, (attempt, lane, hold), &exchange, outcome, sequel, script);
            if let Some(mut running) = running {
                running.heard.push(attempt);
                self.end_step(pass, call.step, running);
            }
            if let Some(unit) = unit {
                pass.batching.go_back_to(unit - unit % pass.scope.tracks.len());
                self.watch_batched_unit(pass, unit);
            }
        }
        Ok(())
    }

    /// A call that is tried again goes in a later batch, which is wait enough.
    fn sequel_in_batch(
        &self,
        call: &Attempt,
        outcome: &DecodedResponse,
        ending: ResponseEnd,
        retries: u32,
    ) -> Result<RetryDecision, PreflightError> {
        let Err(failure) = &outcome.result else { return Ok(RetryDecision::Final) };
        if ending != ResponseEnd::Complete {
            return Ok(RetryDecision::Pending);
        }
        let retries_used = match self.reader.event(call.held)? {
            Event::Held(held) => Replay::load(&self.buffer.state, &self.reader, call.step)?.take_retries(held.key),
            _ => 0,
        };
        Ok(without_retry(failure, retries_used, retries).unwrap_or(RetryDecision::RetryAt(self.buffer.now)))
    }

    /// A step's unit, if the pass has it.
    fn unit_of(&self, pass: &Pass, step: StepId) -> Option<usize> {
        let (items, tracks) = (&pass.scope.items, &pass.scope.tracks);
        let track = tracks.iter().position(|track| track.columns().any(|column| column == step.column))?;
        let likely = Some(self.buffer.state.grid.item_of(step).position as usize);
        let place = likely.filter(|place| items.get(*place) == Some(&step.item));
        Some(place.or_else(|| items.iter().position(|item| *item == step.item))? * tracks.len() + track)
    }

    /// A call's step as it stood when the call was held.
    fn take_up(
        &self,
        pass: &mut Pass,
        call: &Attempt,
        unit: Option<usize>,
    ) -> Result<Option<RunningStep>, PreflightError> {
        let (state, step) = (&self.buffer.state, call.step);
        let mut tracks = state.work(call.phase.into()).into_iter().flat_map(|(_, scope)| &scope.tracks);
        let Some(track) = tracks.find(|track| track.columns().any(|column| column == step.column)) else {
            return Ok(None);
        };
        let entry = state.grid.item_of(step);
        let subject = self.subject(&mut pass.vectors, call.phase.into(), step)?;
        let mut script = match track.grades.iter().find(|grade| grade.column == step.column) {
            None => subject.script(|subject| self.study.answer(&track.arm, subject, &entry.info.id, track.repeat)),
            Some(grade) => {
                let columns = std::iter::once(track.answers).chain(grade.versus);
                let ends = columns.filter_map(|column| state.grid.cell(column, step.item).ended);
                let answers: Vec<Arc<str>> =
                    ends.map(|seq| self.reader.text(seq).map(Into::into)).collect::<Result<_, _>>()?;
                subject.script(|subject| self.study.compiled.grade(&grade.grader, subject, &answers))
            }
        };
        let mut replay = Replay::load(state, &self.reader, step)?;
        let heard = replay.feed(&mut script, &self.study.compiled, &mut Spare::default(), (state, &self.reader))?;
        Ok(Some(RunningStep { unit: unit.unwrap_or_default(), script, replay, heard }))
    }

    /// The time that a unit spends in a batch is not counted, but its cost is.
    fn watch_batched_unit(&mut self, pass: &mut Pass, index: usize) {
        let (state, Some((item, track))) = (&self.buffer.state, pass.scope.unit(index)) else { return };
        let calls = track.columns().flat_map(|column| state.calls.chain(state.grid.cell(column, item).last_attempt));
        let settled = calls.filter(|(_, call)| call.end.is_some() && usize::from(call.phase) == pass.phase);
        let usd: Usd = settled.map(|(_, call)| call.usd).sum();
        let since = state.phases[pass.phase].running_time(self.buffer.now);
        let under_way = pass.units.insert(index, RunningUnit { steps: 0, usd, since });
        self.watch_unit(pass, index);
        match under_way {
            Some(unit) => pass.units.insert(index, unit),
            None => pass.units.remove(&index),
        };
    }

    /// Closes a batch whose results have been collected.
    pub(super) fn end_batch(
        &mut self,
        pass: &mut Pass,
        id: BatchId,
        end: BatchEnd,
        whole: bool,
    ) -> Result<(), PreflightError> {
        let state = &self.buffer.state;
        let batch = &state.batches.open[&id];
        let (name, out) = (&batch.model, state.batches.out(&batch.model));
        let is_short = !whole && !batch.holds.is_empty();
        let again = "Clear the halt to ask again for the calls that it did not run.";
        let trouble = match &end {
            _ if is_short => Some(format!(
                "lacks the results of {}, though the provider counts some of them as answered. The {} held for them \
                 stays spent. Clear the halt to buy them again.",
                text::counted(batch.holds.len() as u64, "call"),
                batch.held
            )),
            BatchEnd::NoRoom(_) if out > 1 => {
                pass.batching.ceilings.extend(state.spec.models.get_index_of(name).map(|lane| (lane, out / 2)));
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
        let message = trouble.map(|trouble| format!("batch {id} to {name} {trouble}"));
        self.close_batch(pass, id, BatchClosure::Ended(end), is_short)?;
        message.into_iter().for_each(|message| self.halt_for_batch(id, message));
        Ok(())
    }

    /// Settles the calls that have no result. Their steps stay pending.
    pub(super) fn close_batch(
        &mut self,
        pass: &mut Pass,
        id: BatchId,
        closing: BatchClosure,
        may_be_billed: bool,
    ) -> Result<(), PreflightError> {
        let lost = Exchange {
            wire: ResponseMeta { ending: ResponseEnd::Abandoned, ..ResponseMeta::default() },
            ..Exchange::default()
        };
        let exchange = if may_be_billed { lost } else { never_run() };
        let rest =
            self.buffer.state.batches.open[&id].holds.keys().map(|attempt| (*attempt, exchange.clone())).collect();
        self.collect(pass, id, rest)?;
        self.change(id, BatchChange::Closed(closing));
        let batching = &mut pass.batching;
        batching.polling.remove(&id);
        batching.gathering.retain(|_, (gathering, _)| *gathering != id);
        batching.has_news = true;
        batching.go_back_to(pass.cursor);
        Ok(())
    }
}
