//! A small row for every attempt. Requests and replies stay on disk.

use std::collections::BTreeMap;

use foldhash::fast::RandomState;
use indexmap::{IndexMap, IndexSet};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::monitor_count::is_timed;
use super::tool_runs::ToolRuns;
use super::{ModelIndex, StepId};
use crate::digest::Digest;
use crate::money::{Amounts, Usd};
use crate::packed::PackedVec;
use crate::stored::{AttemptId, Charge, FailureKind, ModelName, ResponseEnd, Seq, Status};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Attempt {
    /// The step that it was made for, or that has since taken over its reply.
    pub step: StepId,
    pub model: ModelIndex,
    /// The index of the phase that made it.
    pub phase: u16,
    /// Such a call has no latency of its own.
    pub is_batched: bool,
    /// The attempt before it for the same step.
    pub previous: Option<AttemptId>,
    /// Its `Held`, whose payload is the request.
    pub held: Seq,
    pub(super) held_at_ms: i64,
    /// The start of its request's key, by which a spare reply is found without reading the journal.
    pub(super) key_start: u32,
    /// The hold while it is in flight, then what was charged.
    pub usd: Usd,
    /// `None` while it is in flight.
    pub end: Option<AttemptEnd>,
    /// The latest `StepEnded` that used its outcome.
    pub(super) heard_in: Option<Seq>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AttemptEnd {
    /// Its `Settled`, whose payload is the raw reply.
    pub settled: Seq,
    pub status: Status,
    pub ending: ResponseEnd,
    pub failure: Option<FailureKind>,
    pub charge: Charge,
    /// Whether its step went on from it, with no retry.
    pub is_final: bool,
    pub latency_ms: u32,
    pub input_tokens: u32,
    pub output_tokens: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ModelState {
    /// Each name that its replies gave, with how many did.
    pub served: IndexMap<String, u64>,
    /// The names that count as this model. Empty until its first reply.
    pub accepted: IndexSet<String>,
    /// The latest cool-down, which may be over, and the concurrency that it left.
    pub cool_down: Option<(Timestamp, u32)>,
    /// The highest percentage that a reply's service tier has added to its price. Later holds allow for it.
    pub tier_surcharge: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Calls {
    pub(super) attempts: PackedVec<Attempt>,
    /// The open holds, but for those in batches.
    pub in_flight: BTreeMap<AttemptId, Amounts>,
    /// Failed attempts whose retry has not been sent, with when it is due.
    pub retries: BTreeMap<AttemptId, Timestamp>,
    pub models: IndexMap<ModelName, ModelState, RandomState>,
    pub tool_runs: ToolRuns,
}

pub(super) fn key_start(Digest([a, b, c, d, ..]): Digest) -> u32 {
    u32::from_be_bytes([a, b, c, d])
}

impl Attempt {
    /// Only a reply or a timeout outside a batch has a latency.
    pub fn latency_ms(&self) -> Option<u32> {
        self.end.filter(|end| !self.is_batched && is_timed(end.status, end.ending)).map(|end| end.latency_ms)
    }

    pub fn held_at(&self) -> Timestamp {
        Timestamp::from_millisecond(self.held_at_ms).unwrap_or_default()
    }
}

impl Calls {
    /// All attempts in order. An attempt is at its id's `index()`.
    pub fn all(&self) -> &PackedVec<Attempt> {
        &self.attempts
    }

    pub fn get(&self, id: AttemptId) -> Option<Attempt> {
        self.attempts.get(id.index())
    }

    pub fn newest_first(&self) -> impl Iterator<Item = (AttemptId, Attempt)> {
        self.attempts.iter().enumerate().rev().map(|(index, attempt)| (AttemptId::after(index), attempt))
    }

    /// A step's attempts from its `last_attempt`, newest first.
    pub fn chain(&self, last: Option<AttemptId>) -> impl Iterator<Item = (AttemptId, Attempt)> {
        let with_row = |id: Option<AttemptId>| Some((id?, self.get(id?)?));
        std::iter::successors(with_row(last), move |(_, attempt)| with_row(attempt.previous))
    }

    pub fn model_name(&self, model: ModelIndex) -> &ModelName {
        self.models.get_index(model.0.into()).expect("models are never removed").0
    }

    pub fn model_index(&self, name: &str) -> Option<ModelIndex> {
        self.models.get_index_of(name).map(|index| ModelIndex(index as u16))
    }

    /// Moves the cool-downs along with a clock that was set back, so that none lasts longer than it was meant to.
    pub(super) fn follow_clock(&mut self, by: SignedDuration) {
        for (until, _) in self.models.values_mut().filter_map(|usage| usage.cool_down.as_mut()) {
            *until = until.checked_add(by).unwrap_or(*until);
        }
    }

    /// The attempts of the last so long, newest first, each with when it was held. Where the clock has been set back
    /// since, the times are moved back with it.
    pub fn within(&self, span: SignedDuration, now: Timestamp) -> impl Iterator<Item = (Timestamp, Attempt)> {
        let timed = self.attempts.iter().rev().scan((now, SignedDuration::ZERO), |(next, age), attempt| {
            *age +=
                std::mem::replace(next, attempt.held_at()).duration_since(attempt.held_at()).max(SignedDuration::ZERO);
            Some((*age, attempt))
        });
        timed
            .take_while(move |(age, _)| *age < span)
            .map(move |(age, attempt)| (now.checked_sub(age).unwrap_or(now), attempt))
    }

    pub(super) fn model_mut(&mut self, model: ModelIndex) -> &mut ModelState {
        &mut self.models[usize::from(model.0)]
    }
}
