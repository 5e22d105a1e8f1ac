//! Whether and when a failed call is tried again. Calls in batches follow the same rule as the others.

use std::time::Duration;

use super::lanes::{PendingCall, later};
use super::{Dispatcher, Stop};
use crate::digest::Hasher;
use crate::stored::{AttemptId, CallFailure, Event, FailureKind, ResponseEnd, RetryDecision};

const FIRST_BACKOFF: Duration = Duration::from_millis(500);
const LONGEST_BACKOFF: Duration = Duration::from_secs(60);

/// What follows a failure that is not tried again. `None` if it is.
pub(super) fn without_retry(failure: &CallFailure, retries_used: u32, retries: u32) -> Option<RetryDecision> {
    match failure.kind {
        FailureKind::Blocked => Some(RetryDecision::Pending),
        FailureKind::Rejected => Some(RetryDecision::Final),
        FailureKind::Transient | FailureKind::RateLimited => (retries_used >= retries).then_some(RetryDecision::Final),
    }
}

impl Dispatcher {
    /// For a call outside a batch.
    pub(super) fn sequel(
        &mut self,
        attempt: AttemptId,
        call: &mut PendingCall,
        failure: &CallFailure,
        ending: ResponseEnd,
    ) -> RetryDecision {
        let (now, (name, model)) = (self.buffer.now, self.model_of(call.lane));
        let (name, retries) = (name.clone(), model.retries);
        let jitter = Hasher::default().field(self.buffer.state.run.0).field(attempt.get().to_be_bytes()).finish().0[0];
        let backoff = |tries: u32| {
            let longest = FIRST_BACKOFF.saturating_mul(2u32.saturating_pow(tries)).min(LONGEST_BACKOFF);
            longest / 2 + longest * u32::from(jitter) / 512
        };
        if ending == ResponseEnd::Unsent || (ending == ResponseEnd::Abandoned && self.stop == Stop::Now) {
            return RetryDecision::Pending;
        }
        let retry = if failure.kind == FailureKind::RateLimited {
            // While the route can still slow down, a 429 is the pace's fault and not this call's.
            let was_alone = self.lanes.was_alone(call);
            let wait = |strikes| failure.wait.unwrap_or_else(|| backoff(strikes + 1));
            if let Some((until, concurrency)) = self.lanes.cool(call, now, wait) {
                self.buffer.emit(Event::CooledDown { model: name, until, concurrency });
            }
            let due = self.lanes.opens_at(call.lane).max(now);
            if was_alone { RetryDecision::RetryAt(due) } else { RetryDecision::DeferredTo(due) }
        } else {
            RetryDecision::RetryAt(later(now, backoff(call.retries_used).max(failure.wait.unwrap_or_default())))
        };
        let sequel = without_retry(failure, call.retries_used, retries).unwrap_or(retry);
        call.retries_used += u32::from(sequel.uses_retry());
        sequel
    }
}
