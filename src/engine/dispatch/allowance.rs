//! The part of its pool that a run has reserved. Holds are granted within it, and claims for more go with the commits.

use jiff::{SignedDuration, Timestamp};

use crate::journal::RunState;
use crate::money::Usd;
use crate::record::{PoolGrant, PoolRequest, PoolShortage};
use crate::stored::{Halt, HaltReason};

/// Slices are sized to last about this long, so that their syncs cost little and a killed run leaves little reserved.
const SLICE_TIME: SignedDuration = SignedDuration::from_secs(2);
/// A slice has room for this many calls like the waiting one, if the pool allows.
const FEWEST_HOLDS: u64 = 8;
const ASK_AGAIN_AFTER: SignedDuration = SignedDuration::from_millis(50);
/// How long a run waits for other processes' calls to release money before it halts.
const LONGEST_WAIT: SignedDuration = SignedDuration::from_secs(60);

#[derive(Default)]
pub struct Allowance {
    /// The run's spent and held money may rise to this.
    ceiling: Usd,
    slice: Usd,
    /// Whether this turn of the dispatcher could grant holds.
    is_spending: bool,
    /// The smallest hold that did not fit in this turn.
    waiting: Option<Usd>,
    /// The claim that awaits its answer.
    asked: Option<PoolRequest>,
    asked_at: Timestamp,
    refusal: Option<Refusal>,
}

struct Refusal {
    need: Usd,
    shortage: PoolShortage,
    since: Timestamp,
}

fn committed(state: &RunState) -> Usd {
    state.ledger.committed().usd
}

impl Allowance {
    pub fn begin_turn(&mut self) {
        if self.waiting.take().is_none() {
            self.refusal = None;
        }
        self.is_spending = false;
    }

    pub fn begin_granting(&mut self) {
        (self.is_spending, self.waiting) = (true, None);
    }

    /// Whether a call waits for a slice that the pool has not refused.
    pub fn awaits_slice(&self) -> bool {
        self.waiting.is_some() && self.refusal.is_none()
    }

    pub fn is_refused(&self) -> bool {
        self.waiting.is_some() && self.refusal.is_some()
    }

    pub fn next_wake(&self, now: Timestamp) -> Option<Timestamp> {
        let due = self.asked_at.checked_add(ASK_AGAIN_AFTER).ok()?;
        (self.is_refused() && due > now).then_some(due)
    }

    /// Whether a hold fits in the reserved part of the pool. If not, the next commit claims more.
    pub fn admits(&mut self, state: &RunState, hold: Usd) -> bool {
        let is_free = state.spec.pool.is_none() || state.simulated || hold == Usd::ZERO;
        let fits = is_free || committed(state) + hold <= self.ceiling;
        if !fits {
            self.waiting = Some(self.waiting.map_or(hold, |other| other.min(hold)));
        }
        fits
    }

    /// Whether a claim is worth a commit of its own: a call waits for room, or the run has stopped with some unused.
    pub fn must_claim(&self, state: &RunState, now: Timestamp) -> bool {
        let may_ask = self.refusal.is_none() || self.time_since_claim(now) >= ASK_AGAIN_AFTER;
        let is_idle = !self.is_spending && self.ceiling > committed(state);
        self.asked.is_none() && ((self.waiting.is_some() && may_ask) || is_idle)
    }

    fn time_since_claim(&self, now: Timestamp) -> SignedDuration {
        now.duration_since(self.asked_at).abs()
    }

    /// The claim to send with the next commit, if any. Its answer goes to [`Allowance::on_grant`].
    pub fn claim(&mut self, state: &RunState, now: Timestamp) -> Option<PoolRequest> {
        let (committed, must, lasted) = (committed(state), self.must_claim(state, now), self.time_since_claim(now));
        let has_too_much = lasted >= SLICE_TIME && self.ceiling > committed + self.slice;
        if !must && !has_too_much {
            return None;
        }
        // The pace of the last slice sets the size of this one, from half as much to sixteen times as much.
        let millis = |time: SignedDuration| time.as_millis() as u64;
        let slice = self.slice.scaled(millis(SLICE_TIME), millis(lasted.clamp(SLICE_TIME / 16, SLICE_TIME * 2)));
        let waiting = self.waiting.filter(|_| must);
        self.slice = slice.max(waiting.unwrap_or_default().scaled(FEWEST_HOLDS, 1));
        // A run that waits keeps nothing unused. Otherwise runs could wait for each other.
        self.ceiling = self.ceiling.min(if must { committed } else { committed + self.slice });
        let need = waiting.map(|hold| committed + hold);
        self.asked = Some(PoolRequest { keep: self.ceiling, need, slice: self.slice });
        self.asked_at = now;
        self.asked
    }

    pub fn on_grant(&mut self, PoolGrant { ceiling, shortage }: PoolGrant, now: Timestamp) {
        self.ceiling = ceiling;
        let Some(need) = self.asked.take().and_then(|claim| claim.need) else { return };
        self.slice = ceiling - need;
        let since = self.refusal.as_ref().map_or(now, |refusal| refusal.since);
        self.refusal = shortage.map(|shortage| Refusal { need, shortage, since });
    }

    /// The halt for a pool that has refused the waiting call and is not about to have room. Nothing may be in flight.
    pub fn halt(&self, state: &RunState, now: Timestamp) -> Option<Halt> {
        let (pool, hold) = (state.spec.pool.as_ref()?, self.waiting?);
        let Refusal { need, shortage, since } = self.refusal.as_ref()?;
        let may_pass = shortage.may_pass && now.duration_since(*since).abs() < LONGEST_WAIT;
        if may_pass || *need != committed(state) + hold {
            return None;
        }
        let message = format!(
            "Pool {} has {} spent or reserved, of its cap of {} {}, and the next call could take {hold}. Clear the halt \
             once `holdpoint spend` shows room, or raise budget.pool.cap_usd, run `holdpoint amend` with a --reason, and \
             type its phrase.",
            pool.name, shortage.used, pool.cap_usd, pool.per
        );
        let subject = Some(format!("pool {}", pool.name));
        Some(Halt { reason: HaltReason::BudgetCap, subject, message, calls: Vec::new() })
    }
}
