//! A call from the moment that a step asks for it until its last attempt is settled.

use jiff::Timestamp;

use super::lane::LaneIndex;
use crate::digest::Digest;
use crate::journal::{RunState, StepId};
use crate::money::Amounts;
use crate::provider::{self, EncodedRequest};
use crate::stored::{CallPurpose, ModelName, Spec};

/// Names one request that a command arm made to the meter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MeterRequestId(pub u64);

/// Who gets a call's reply.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Caller {
    Step,
    /// The step's program, through the meter.
    Program(MeterRequestId),
    /// The embeddings that a phase buys before its first unit.
    Retrieval,
}

/// Calls that continue a unit go first, so that a cap leaves few answers without their grades.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Priority {
    ContinuesUnit,
    OpensUnit,
}

/// A request that is waiting or in flight. Each time that it is sent is an attempt with a hold of its own.
pub struct PendingCall {
    pub step: StepId,
    pub caller: Caller,
    pub lane: LaneIndex,
    pub request: EncodedRequest,
    pub key: Digest,
    pub purpose: CallPurpose,
    pub hold: Amounts,
    pub priority: Priority,
    pub retries_used: u32,
    /// When its latest attempt left.
    pub sent_at: Timestamp,
}

impl PendingCall {
    pub fn new(spec: &Spec, step: StepId, model: &ModelName, request: EncodedRequest, key: Digest) -> Self {
        let lane = LaneIndex::of(spec, model);
        Self {
            step,
            caller: Caller::Step,
            lane,
            hold: Amounts::of_attempt(provider::hold(lane.model(spec), request.bound), request.bound),
            request,
            key,
            purpose: CallPurpose::Answer,
            priority: Priority::ContinuesUnit,
            retries_used: 0,
            sent_at: Timestamp::default(),
        }
    }

    /// Its hold as of now: a provider that has served one call in a more expensive tier may serve this one so too.
    pub fn current_hold(&self, state: &RunState) -> Amounts {
        let model = self.lane.model(&state.spec);
        match state.calls.models.get(self.lane.name(&state.spec)).map(|known| known.tier_surcharge) {
            Some(percent @ 1..) if !model.batch => {
                Amounts { usd: provider::hold_in_tier(model, self.request.bound, percent), ..self.hold }
            }
            _ => self.hold,
        }
    }
}
