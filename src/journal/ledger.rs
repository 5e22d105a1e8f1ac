//! Money and tokens: held first, then settled or released exactly once.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::money::{Amounts, Usd};
use crate::stored::Budget;
use crate::text;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ledger {
    pub spent: Amounts,
    pub held: Amounts,
    /// The part of `spent` that the provider may not have billed.
    pub uncertain: Usd,
}

/// A cap that a hold would pass.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shortfall {
    pub cap: Cap,
    pub limit: u64,
    pub used: u64,
    pub wanted: u64,
}

/// A kind of cap. It is displayed as its key under `budget`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum Cap {
    CapUsd,
    Attempts,
    InputTokens,
    OutputTokens,
}

impl Ledger {
    /// Spent and held together.
    pub fn committed(&self) -> Amounts {
        self.spent + self.held
    }

    pub fn admits(&self, hold: Amounts, budget: &Budget) -> Result<(), Shortfall> {
        let used = self.committed();
        let caps = [
            (Cap::CapUsd, budget.cap_usd.map(Usd::nanos), used.usd.nanos(), hold.usd.nanos()),
            (Cap::Attempts, budget.attempts, used.attempts, hold.attempts),
            (Cap::InputTokens, budget.input_tokens, used.input_tokens, hold.input_tokens),
            (Cap::OutputTokens, budget.output_tokens, used.output_tokens, hold.output_tokens),
        ];
        caps.into_iter().try_for_each(|(cap, limit, used, wanted)| match limit {
            Some(limit) if used.saturating_add(wanted) > limit => Err(Shortfall { cap, limit, used, wanted }),
            _ => Ok(()),
        })
    }

    pub(super) fn hold(&mut self, hold: Amounts) {
        self.held += hold;
    }

    pub(super) fn settle(&mut self, hold: Amounts, spent: Amounts, uncertain: bool) {
        self.held -= hold;
        self.spent += spent;
        if uncertain {
            self.uncertain += spent.usd;
        }
    }
}

impl fmt::Display for Shortfall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let show = |amount| match self.cap {
            Cap::CapUsd => Usd::from_nanos(amount).to_string(),
            _ => text::grouped(amount),
        };
        let [limit, used, wanted] = [self.limit, self.used, self.wanted].map(show);
        write!(f, "{used} of {} {limit} is used, and the next call could take {wanted}", self.cap)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::money::Tokens;

    fn call(nanos: u64) -> Amounts {
        Amounts::of_attempt(Usd::from_nanos(nanos), Tokens::default())
    }

    #[test]
    fn a_hold_that_exactly_fills_the_cap_is_admitted() {
        let budget = Budget { cap_usd: Some(Usd::from_nanos(500)), ..Budget::default() };
        let ledger = Ledger { spent: call(470), held: call(20), ..Ledger::default() };
        assert_eq!(ledger.admits(call(10), &budget), Ok(()));
        assert_eq!(ledger.admits(call(11), &budget).unwrap_err().cap, Cap::CapUsd);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn admitted_holds_never_pass_the_cap(
            cap in 0..5_000u64,
            moves in prop::collection::vec((1..400u64, 0..=100u64, any::<bool>()), 0..80),
        ) {
            let budget = Budget { cap_usd: Some(Usd::from_nanos(cap)), ..Budget::default() };
            let (mut ledger, mut open, mut billed) = (Ledger::default(), Vec::new(), 0);
            for (size, percent, settles) in moves {
                if settles && let Some(held) = open.pop() {
                    billed += held * percent / 100;
                    ledger.settle(call(held), call(held * percent / 100), false);
                } else if ledger.admits(call(size), &budget).is_ok() {
                    ledger.hold(call(size));
                    open.push(size);
                }
                prop_assert!(ledger.committed().usd.nanos() <= cap);
                prop_assert_eq!((ledger.spent.usd.nanos(), ledger.held.usd.nanos()), (billed, open.iter().sum()));
            }
        }
    }
}
