//! Checks on each call and step: the hold against its request, the charge against its reply, and the result against both.

use bytes::Bytes;
use foldhash::HashMap;

use super::audit::{Audit, Recomputed};
use crate::campaign::Item;
use crate::chat::{Answer, Part, Reply};
use crate::digest::Digest;
use crate::journal::{JournalError, Reader, RunState, StepId};
use crate::money::Usd;
use crate::provider::{self, DecodedResponse, Exchange};
use crate::steps::{
    Action, CallResult, CompiledCampaign, InOrder, ItemContext, Rendering, StepInputs, recorded_answer,
    recorded_answers, recorded_exchange, restore_step,
};
use crate::stored::{Api, Arm, AttemptId, CallFailure, Event, Grader, Seq, Settled, Status, StepEnd, StepEnded};

/// Steps end close to their calls and to the other steps of their item, so a short memory spares most reads.
const MOST_REMEMBERED: usize = 4096;

pub struct CallChecker<'a> {
    reader: &'a Reader,
    /// The campaign compiled from the registration that is in force from this event.
    compiled: Option<(Seq, CompiledCampaign)>,
    holds: HashMap<AttemptId, (Api, Usd)>,
    outcomes: HashMap<AttemptId, Result<Reply, CallFailure>>,
    items: HashMap<(Seq, u32), Item>,
}

impl<'a> CallChecker<'a> {
    pub fn new(reader: &'a Reader) -> Self {
        Self {
            reader,
            compiled: None,
            holds: HashMap::default(),
            outcomes: HashMap::default(),
            items: HashMap::default(),
        }
    }

    /// `state` has the event applied, so its names are known to resolve.
    pub fn check(
        &mut self,
        state: &RunState,
        seq: Seq,
        event: &Event,
        payload: &[u8],
        audit: &mut Audit,
    ) -> Result<(), JournalError> {
        match event {
            Event::Held(held) => {
                audit.calls += 1;
                self.holds.insert(held.attempt, (held.api, held.usd));
                let tier_surcharge = state.calls.models.get(&held.model).map_or(0, |model| model.tier_surcharge);
                let metered_image_tokens = match (&held.step.grader, state.spec.arms.get(&held.step.arm)) {
                    (None, Some(Arm::Command(arm))) => Some(arm.image_tokens.unwrap_or_default()),
                    (Some(grader), _) if matches!(state.spec.graders.get(grader), Some(Grader::Command { .. })) => {
                        Some(0)
                    }
                    _ => None,
                };
                let fault =
                    state.spec.models.get(&held.model).map_or(Some("calls an undeclared model".to_owned()), |model| {
                        let checked = provider::audit_hold(model, held, payload, tier_surcharge, metered_image_tokens);
                        checked.err().map(|fault| fault.to_string())
                    });
                audit.expect(fault.is_none(), Recomputed::Call, state, seq, fault.unwrap_or_default());
            }
            Event::Settled(settled) => self.settlement(state, seq, settled, payload, audit),
            Event::StepEnded(ended) => self.step(state, seq, ended, payload, audit)?,
            _ => {}
        }
        Ok(())
    }

    fn settlement(&mut self, state: &RunState, seq: Seq, settled: &Settled, body: &[u8], audit: &mut Audit) {
        let Some((attempt, (api, hold))) = state.calls.get(settled.attempt).zip(self.holds.remove(&settled.attempt))
        else {
            return;
        };
        let Some(model) = state.spec_at(attempt.held).models.get(state.calls.model_name(attempt.model)) else { return };
        let exchange = Exchange { wire: settled.wire.clone(), body: Bytes::copy_from_slice(body) };
        let DecodedResponse { result, bill } = provider::decode(model, api, &exchange);
        audit.expect(
            bill.charge(hold) == (settled.charge, settled.usd, settled.usage),
            Recomputed::Call,
            state,
            seq,
            "records a charge that its raw reply does not give",
        );
        let served = result.as_ref().ok().and_then(|reply| reply.served.as_ref());
        let agrees = served == settled.served.as_ref() && result.is_err() == (settled.status == Status::Failed);
        audit.expect(agrees, Recomputed::Call, state, seq, "records an outcome that its raw reply does not give");
        if settled.sequel.is_final() {
            remember(&mut self.outcomes, settled.attempt, result);
        }
    }

    fn step(
        &mut self,
        state: &RunState,
        seq: Seq,
        ended: &StepEnded,
        text: &[u8],
        audit: &mut Audit,
    ) -> Result<(), JournalError> {
        let StepEnded { step: name, end, heard: attempts, key } = ended;
        let Some(step) = state.grid.find(name) else { return Ok(()) };
        let is_own = |id: &AttemptId| state.calls.get(*id).is_some_and(|call| call.step == step && call.end.is_some());
        if !attempts.iter().all(is_own) {
            audit.require(false, seq, format_args!("takes the {name} from a call that is not its own"));
            return Ok(());
        }
        let mut calls = Vec::with_capacity(attempts.len());
        for id in attempts {
            let outcome = self
                .outcomes
                .remove(id)
                .map_or_else(|| recorded_exchange(state, self.reader, *id).map(|(_, outcome)| outcome), Ok)?;
            let result = match outcome {
                Err(failure) => CallResult::Failed(failure.message),
                Ok(reply) if end.status == Status::Mismatched && Some(id) == attempts.last() => {
                    CallResult::Mismatched(reply.served.unwrap_or_default())
                }
                Ok(reply) => CallResult::Reply(reply),
            };
            calls.push((*id, result));
        }
        let answers = recorded_answers(state, self.reader, step)?
            .ok_or_else(|| JournalError::Damaged(format!("event {seq} grades an answer that was never given")))?;
        let reader = self.reader;
        let item = ItemContext::new(self.item(state, step)?);
        let inputs = StepInputs { name: name.clone(), item, answers, earlier: None, rendering: Rendering::Skip };
        let mut restored =
            restore_step(self.compiled(state)?, &inputs, &mut InOrder { state, reader, calls: calls.into_iter() })?;
        // A step whose template failed has no key, and only rendering it again could show that.
        let was_built = *key != Digest::default() || end.status != Status::Failed;
        let is_from_another_run =
            name.grader.is_none() && matches!(state.spec.arms.get(&name.arm), Some(Arm::Run { .. }));
        // The journal cannot show what a program or a person would say, or the value of a check that reads a context.
        let needs_more =
            restored.error.is_some() || matches!(restored.action(), Some(Action::Program(_) | Action::Review));
        if !was_built || is_from_another_run || needs_more {
            audit.steps_on_trust += 1;
            return Ok(());
        }
        let recomputed = restored.take_output().unwrap_or_default();
        audit.steps_recomputed += 1;
        if state.versions.earlier_at(seq).is_some() {
            // Later versions say more about a step, so only its outcome is compared.
            let (then, now) = (outcome(end), outcome(&recomputed.end));
            if then != now {
                audit.differs(Recomputed::Step, format_args!("the {name} is {then}, and would be {now}"));
            } else if name.grader.is_none() && recomputed.text.as_bytes() != text {
                audit.differs(Recomputed::Step, format_args!("the {name} would have another text"));
            }
            return Ok(());
        }
        let cell = Some(state.grid.cell(step.column, step.item)).filter(|cell| cell.has_transcript);
        let recorded = cell.map(|cell| recorded_answer(reader, cell)).transpose()?.flatten();
        let agrees = recorded.as_deref().map(said) == recomputed.details.as_deref().map(said)
            && recomputed.text.as_bytes() == text
            && *end == StepEnd { cause: end.cause.clone(), ..recomputed.end };
        audit.require(
            agrees,
            seq,
            format_args!("records as the {name} something that its raw replies and its item do not give"),
        );
        Ok(())
    }

    fn compiled(&mut self, state: &RunState) -> Result<&CompiledCampaign, JournalError> {
        let unusable = |why: String| JournalError::Damaged(format!("the registered campaign cannot be used: {why}"));
        let (from, registration) = state.registrations.last().ok_or_else(|| unusable("there is none".to_owned()))?;
        let compiled = match self.compiled.take().filter(|(known, _)| known == from) {
            Some((_, compiled)) => compiled,
            None => CompiledCampaign::new(&registration.spec, &registration.files)
                .map_err(|error| unusable(error.to_string()))?,
        };
        Ok(&self.compiled.insert((*from, compiled)).1)
    }

    fn item(&mut self, state: &RunState, step: StepId) -> Result<Item, JournalError> {
        let entry = state.grid.item_of(step);
        if let Some(item) = self.items.get(&entry.row) {
            return Ok(item.clone());
        }
        let item = Item::from_row(&self.reader.row(&entry)?);
        let item =
            item.map_err(|_| JournalError::Damaged(format!("event {} holds a row that cannot be read", entry.row.0)))?;
        remember(&mut self.items, entry.row, item.clone());
        Ok(item)
    }
}

/// The opening is not rendered again and attachments are not read again, so only the rest is compared.
fn said(answer: &Answer) -> Digest {
    let mut messages = answer.after_opening().to_vec();
    messages.iter_mut().for_each(|message| message.parts.retain(|part| !matches!(part, Part::Media(_))));
    Digest::of_json(&(messages, &answer.logprobs, &answer.output))
}

/// A step's label or score, or its status if it has none.
fn outcome(end: &StepEnd) -> String {
    let Some(grade) = &end.grade else { return end.status.to_string() };
    grade.label.as_ref().map_or_else(|| grade.score.trimmed(8), ToString::to_string)
}

fn remember<K: std::hash::Hash + Eq, V>(memory: &mut HashMap<K, V>, key: K, value: V) {
    if memory.len() >= MOST_REMEMBERED {
        memory.clear();
    }
    memory.insert(key, value);
}
