//! The calls that wait for their lane, for money or for a retry.

use std::collections::{BTreeMap, VecDeque};

use jiff::Timestamp;

use super::call::{PendingCall, Priority};
use super::lane::{LaneIndex, PerLane};
use crate::money::Amounts;
use crate::stored::{AttemptId, Spec};

pub struct CallQueue {
    /// For each lane, a queue for each [`Priority`].
    ready: PerLane<[VecDeque<PendingCall>; 2]>,
    /// The sum of the holds of the ready calls that continue a unit.
    continuing_holds: Amounts,
    retries: BTreeMap<(Timestamp, AttemptId), PendingCall>,
}

impl CallQueue {
    pub fn new(spec: &Spec) -> Self {
        let ready = PerLane::new(spec, |_| Default::default());
        Self { ready, continuing_holds: Amounts::default(), retries: BTreeMap::new() }
    }

    /// A call that has used a retry goes to the front of its queue.
    pub fn push(&mut self, call: PendingCall) {
        if call.priority == Priority::ContinuesUnit {
            self.continuing_holds += call.hold;
        }
        let queue = &mut self.ready[call.lane][call.priority as usize];
        if call.retries_used > 0 { queue.push_front(call) } else { queue.push_back(call) }
    }

    pub fn first(&self, lane: LaneIndex, priority: Priority) -> Option<&PendingCall> {
        self.ready[lane][priority as usize].front()
    }

    pub fn pop(&mut self, lane: LaneIndex, priority: Priority) -> Option<PendingCall> {
        let call = self.ready[lane][priority as usize].pop_front()?;
        if priority == Priority::ContinuesUnit {
            self.continuing_holds -= call.hold;
        }
        Some(call)
    }

    pub fn ready(&self) -> impl Iterator<Item = &PendingCall> {
        self.ready.values().flatten().flatten()
    }

    pub fn ready_in(&self, lane: LaneIndex) -> usize {
        self.ready[lane].iter().map(VecDeque::len).sum()
    }

    pub fn continuing_holds(&self) -> Amounts {
        self.continuing_holds
    }

    pub fn retry_at(&mut self, due: Timestamp, failed: AttemptId, call: PendingCall) {
        self.retries.insert((due, failed), call);
    }

    pub fn retry_count(&self) -> usize {
        self.retries.len()
    }

    pub fn next_retry(&self) -> Option<Timestamp> {
        self.retries.keys().next().map(|(due, _)| *due)
    }

    /// Makes the retries that are due ready.
    pub fn release_retries(&mut self, now: Timestamp) {
        while let Some(due) = self.retries.first_entry().filter(|retry| retry.key().0 <= now) {
            let call = due.remove();
            self.push(call);
        }
    }

    /// Takes out the calls that are no longer wanted.
    pub fn withdraw(&mut self, is_unwanted: impl Fn(&PendingCall) -> bool) -> Vec<PendingCall> {
        let retries = self.retries.extract_if(.., |_, call| is_unwanted(call));
        let mut withdrawn: Vec<_> = retries.map(|(_, call)| call).collect();
        for queue in self.ready.values_mut().flatten() {
            let (gone, kept): (VecDeque<_>, _) = queue.drain(..).partition(&is_unwanted);
            *queue = kept;
            withdrawn.extend(gone);
        }
        let continuing = self.ready().filter(|call| call.priority == Priority::ContinuesUnit);
        self.continuing_holds = continuing.map(|call| call.hold).sum();
        withdrawn
    }
}
