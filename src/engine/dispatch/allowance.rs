//! The part of its pool that a run has reserved. Holds are granted within it, and claims for more go with the commits.

use jiff::{SignedDuration, Timestamp};

use super::Dispatcher;
use crate::engine::committer::CommitGroup;
use crate::money::Usd;
use crate::record::{PoolGrant, PoolRequest, PoolShortage};
use crate::stored::{Halt, HaltReason};

/// Slices are sized to last about this long, so that their syncs cost little and a killed run leaves little reserved.
const SLICE_TIME: SignedDuration = SignedDuration::from_secs(2);
/// A slice has room for this many calls like the waiting one, if the pool allows.
const FEWEST_HOLDS: u64 = 8;
const ASK_AGAIN_AFTER: SignedDuration = SignedDuration::from_millis(50);
/// How long a run waits for other processes' calls to release money before it halts.
const PATIENCE: SignedDuration = SignedDuration::from_secs(60);

#[derive(Default)]
pub(super) struct Allowance {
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
}

impl Dispatcher {
    fn committed_usd(&self) -> Usd {
        self.buffer.state.ledger.committed().usd
    }

    /// Whether a hold fits in the reserved part of the pool. If not, the next commit claims more.
    pub(super) fn pool_admits(&mut self, hold: Usd) -> bool {
        let state = &self.buffer.state;
        let is_free = state.spec.pool.is_none() || state.simulated || hold == Usd::ZERO;
        let fits = is_free || self.committed_usd() + hold <= self.allowance.ceiling;
        if !fits {
            self.allowance.waiting = Some(self.allowance.waiting.map_or(hold, |other| other.min(hold)));
        }
        fits
    }

    /// Whether a claim is worth a commit of its own: a call waits for room, or the run has stopped with some unused.
    pub(super) fn must_claim(&self) -> bool {
        let allowance = &self.allowance;
        let may_ask = allowance.refusal.is_none() || self.time_since_claim() >= ASK_AGAIN_AFTER;
        let is_idle = !allowance.is_spending && allowance.ceiling > self.committed_usd();
        allowance.asked.is_none() && ((allowance.waiting.is_some() && may_ask) || is_idle)
    }

    fn time_since_claim(&self) -> SignedDuration {
        self.buffer.now.duration_since(self.allowance.asked_at).abs()
    }

    /// The events to commit next, with any claim. Its answer goes to [`Dispatcher::hear_grant`].
    pub fn take_group(&mut self) -> CommitGroup {
        let mut group = self.buffer.take();
        if let Some(note) = &mut group.note {
            note.claim = self.claim();
        }
        group
    }

    fn claim(&mut self) -> Option<PoolRequest> {
        let (committed, must, lasted) = (self.committed_usd(), self.must_claim(), self.time_since_claim());
        let allowance = &mut self.allowance;
        let has_too_much = lasted >= SLICE_TIME && allowance.ceiling > committed + allowance.slice;
        if !must && !has_too_much {
            return None;
        }
        // The last slice's pace sets this one's size, from half of it to sixteen times as much.
        let millis = |time: SignedDuration| time.as_millis() as u64;
        let slice = allowance.slice.scaled(millis(SLICE_TIME), millis(lasted.clamp(SLICE_TIME / 16, SLICE_TIME * 2)));
        let waiting = allowance.waiting.filter(|_| must);
        allowance.slice = slice.max(waiting.unwrap_or_default().scaled(FEWEST_HOLDS, 1));
        // A run that waits keeps nothing unused, or runs could wait for each other.
        allowance.ceiling = allowance.ceiling.min(if must { committed } else { committed + allowance.slice });
        let need = waiting.map(|hold| committed + hold);
        allowance.asked = Some(PoolRequest { keep: allowance.ceiling, need, slice: allowance.slice });
        allowance.asked_at = self.buffer.now;
        allowance.asked
    }

    pub fn hear_grant(&mut self, PoolGrant { ceiling, shortage }: PoolGrant) {
        let allowance = &mut self.allowance;
        allowance.ceiling = ceiling;
        let Some(need) = allowance.asked.take().and_then(|claim| claim.need) else { return };
        allowance.slice = ceiling - need;
        let since = allowance.refusal.as_ref().map_or(self.buffer.now, |refusal| refusal.since);
        allowance.refusal = shortage.map(|shortage| Refusal { need, shortage, since });
    }

    /// With nothing in flight, the halt for a pool that has refused the waiting call and is not about to have room.
    pub(super) fn pool_halt(&self) -> Option<Halt> {
        let (pool, hold) = (self.buffer.state.spec.pool.as_ref()?, self.allowance.waiting?);
        let Refusal { need, shortage, since } = self.allowance.refusal.as_ref()?;
        let may_pass = shortage.may_pass && self.buffer.now.duration_since(*since).abs() < PATIENCE;
        if may_pass || *need != self.committed_usd() + hold {
            return None;
        }
        let message = format!(
            "Pool {} has {} spent or reserved, of its cap of {} {}, and the next call could take {hold}. Clear the halt \
             once `holdpoint spend` shows room, or raise budget.pool.cap_usd, run `holdpoint amend` with a --reason, and \
             type its phrase.",
            pool.name, shortage.used, pool.cap_usd, pool.per
        );
        Some(Halt {
            reason: HaltReason::BudgetCap,
            subject: Some(format!("pool {}", pool.name)),
            message,
            calls: Vec::new(),
        })
    }
}
