//! Whether and when a failed call is tried again. Calls in batches follow the same rule as the others.

use std::time::Duration;

use jiff::Timestamp;

use super::time::later;
use crate::digest::{Digest, Hasher};
use crate::stored::{AttemptId, CallFailure, FailureKind, ResponseEnd, RetryDecision};

const FIRST_BACKOFF: Duration = Duration::from_millis(500);
const LONGEST_BACKOFF: Duration = Duration::from_secs(60);

pub struct RetryPolicy {
    /// The run's id seeds the jitter, so that the dispatcher needs no source of randomness.
    run: Digest,
}

pub struct FailedAttempt<'a> {
    pub attempt: AttemptId,
    pub failure: &'a CallFailure,
    pub ending: ResponseEnd,
    /// How many retries the call has had, in this process and earlier ones.
    pub retries_used: u32,
    pub retries_allowed: u32,
}

/// How the attempt was sent, as far as that bears on a retry.
#[derive(Clone, Copy)]
pub enum Circumstances {
    Direct {
        /// The run is stopping and has abandoned its calls.
        is_abandoning: bool,
    },
    /// It got a 429, and its route opens again at `opens_at`.
    RateLimited {
        opens_at: Timestamp,
        was_alone: bool,
    },
    InBatch,
}

impl RetryPolicy {
    pub fn new(run: Digest) -> Self {
        Self { run }
    }

    /// Doubles with each try, and lies between half of that limit and all of it.
    pub fn backoff(&self, attempt: AttemptId, tries: u32) -> Duration {
        let jitter = Hasher::default().field(self.run.0).field(attempt.get().to_be_bytes()).finish().0[0];
        let longest = FIRST_BACKOFF.saturating_mul(2u32.saturating_pow(tries)).min(LONGEST_BACKOFF);
        longest / 2 + longest * u32::from(jitter) / 512
    }

    pub fn decide(&self, failed: &FailedAttempt, circumstances: Circumstances, now: Timestamp) -> RetryDecision {
        let FailedAttempt { attempt, failure, ending, retries_used, retries_allowed } = *failed;
        let had_no_chance = match circumstances {
            Circumstances::Direct { is_abandoning } => {
                ending == ResponseEnd::Unsent || (ending == ResponseEnd::Abandoned && is_abandoning)
            }
            Circumstances::RateLimited { .. } => false,
            Circumstances::InBatch => ending != ResponseEnd::Complete,
        };
        if had_no_chance || failure.kind == FailureKind::Blocked {
            return RetryDecision::Pending;
        }
        if failure.kind == FailureKind::Rejected || retries_used >= retries_allowed {
            return RetryDecision::Final;
        }
        match circumstances {
            Circumstances::Direct { .. } => {
                let wait = self.backoff(attempt, retries_used).max(failure.wait.unwrap_or_default());
                RetryDecision::RetryAt(later(now, wait))
            }
            Circumstances::RateLimited { opens_at, was_alone: true } => RetryDecision::RetryAt(opens_at.max(now)),
            // While the route can still slow down, the pace is to blame, so the call does not use up a retry.
            Circumstances::RateLimited { opens_at, was_alone: false } => RetryDecision::DeferredTo(opens_at.max(now)),
            // The call goes into a later batch, which is a long enough wait.
            Circumstances::InBatch => RetryDecision::RetryAt(now),
        }
    }
}
