//! Money as whole nano-dollars, and the other quantities that a budget counts.

use std::fmt;
use std::iter::Sum;
use std::ops::{Add, AddAssign, Sub, SubAssign};
use std::str::FromStr;

use num_bigint::BigInt;
use num_traits::ToPrimitive;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::exact::Exact;

const NANOS_PER_DOLLAR: u64 = 1_000_000_000;

/// US dollars. Sums saturate, so an absurd amount can only close a cap, never wrap past it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Usd(u64);

#[derive(Debug, thiserror::Error)]
#[error("`{0}` is not an amount of dollars between 0 and 18 billion")]
pub struct NotMoney(String);

impl Usd {
    pub const ZERO: Self = Self(0);

    pub const fn from_nanos(nanos: u64) -> Self {
        Self(nanos)
    }

    pub const fn nanos(self) -> u64 {
        self.0
    }

    /// Rounds up to a whole nano-dollar. `None` if negative or too large.
    pub fn from_exact(dollars: &Exact) -> Option<Self> {
        let nanos = &dollars.0 * BigInt::from(NANOS_PER_DOLLAR);
        nanos.floor().to_integer().to_u64().and(nanos.ceil().to_integer().to_u64()).map(Self)
    }

    pub fn to_exact(self) -> Exact {
        Exact::ratio(self.0, NANOS_PER_DOLLAR).unwrap_or_default()
    }

    /// The cost of counts of tokens, each at its price per million, rounded up once.
    pub fn for_tokens(lines: impl IntoIterator<Item = (u64, Usd)>) -> Self {
        let total = lines
            .into_iter()
            .fold(0u128, |sum, (tokens, rate)| sum.saturating_add(u128::from(tokens) * u128::from(rate.0)));
        Self(u64::try_from(total.div_ceil(1_000_000)).unwrap_or(u64::MAX))
    }

    /// This amount times `numerator / denominator`, rounded up.
    pub fn scaled(self, numerator: u64, denominator: u64) -> Self {
        let scaled = (u128::from(self.0) * u128::from(numerator)).div_ceil(u128::from(denominator.max(1)));
        Self(u64::try_from(scaled).unwrap_or(u64::MAX))
    }

    /// Every digit, without a sign: `0.0748605`.
    pub fn decimal(self) -> String {
        let text = format!("{}.{:09}", self.0 / NANOS_PER_DOLLAR, self.0 % NANOS_PER_DOLLAR);
        text.trim_end_matches('0').trim_end_matches('.').to_owned()
    }
}

/// Shows cents from a dollar up, and enough decimals below that a cost never looks free.
impl fmt::Display for Usd {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let places = match self.0 {
            nanos if nanos >= NANOS_PER_DOLLAR || nanos.is_multiple_of(NANOS_PER_DOLLAR / 100) => 2,
            100_000.. => 4,
            1_000.. => 6,
            _ => 9,
        };
        f.pad(&format!("${}", self.to_exact().fixed(places)))
    }
}

impl FromStr for Usd {
    type Err = NotMoney;

    fn from_str(text: &str) -> Result<Self, NotMoney> {
        let dollars = text.trim().trim_start_matches('$').parse().ok();
        dollars.as_ref().and_then(Self::from_exact).ok_or_else(|| NotMoney(text.to_owned()))
    }
}

impl Serialize for Usd {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.decimal())
    }
}

impl<'de> Deserialize<'de> for Usd {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // A journal holds two amounts for every call, so this avoids the rationals of `from_str`.
        let text = String::deserialize(deserializer)?;
        let dollars = rust_decimal::Decimal::from_str_exact(&text).ok();
        let nanos = dollars.and_then(|dollars| dollars.checked_mul(NANOS_PER_DOLLAR.into())?.to_u64());
        nanos.map(Self).ok_or_else(|| serde::de::Error::custom(NotMoney(text)))
    }
}

impl Add for Usd {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl Sub for Usd {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}

/// Tokens into and out of a model.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tokens {
    pub input: u64,
    pub output: u64,
}

/// Everything that a budget counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Amounts {
    pub usd: Usd,
    pub attempts: u64,
    pub input_tokens: u64,
    pub output_tokens: u64,
}

impl Amounts {
    pub fn of_attempt(usd: Usd, tokens: Tokens) -> Self {
        Self { usd, attempts: 1, input_tokens: tokens.input, output_tokens: tokens.output }
    }

    fn combine(self, other: Self, each: fn(u64, u64) -> u64) -> Self {
        Self {
            usd: Usd(each(self.usd.0, other.usd.0)),
            attempts: each(self.attempts, other.attempts),
            input_tokens: each(self.input_tokens, other.input_tokens),
            output_tokens: each(self.output_tokens, other.output_tokens),
        }
    }
}

impl Add for Amounts {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        self.combine(other, u64::saturating_add)
    }
}

impl Sub for Amounts {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self.combine(other, u64::saturating_sub)
    }
}

macro_rules! running_total {
    ($($quantity:ty),*) => {$(
        impl AddAssign for $quantity {
            fn add_assign(&mut self, other: Self) {
                *self = *self + other;
            }
        }

        impl SubAssign for $quantity {
            fn sub_assign(&mut self, other: Self) {
                *self = *self - other;
            }
        }

        impl Sum for $quantity {
            fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
                parts.fold(Self::default(), Add::add)
            }
        }
    )*};
}
running_total!(Usd, Amounts);

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn usd(text: &str) -> Usd {
        text.parse().unwrap()
    }

    #[test]
    fn token_costs_are_exact_and_round_up() {
        assert_eq!(Usd::for_tokens([(158_922, usd("3")), (384_000, usd("15"))]), usd("6.236766"));
        assert_eq!(Usd::for_tokens([(1, usd("0.0000001"))]), Usd::from_nanos(1));
        assert_eq!(Usd::for_tokens([(u64::MAX, Usd(u64::MAX)); 2]), Usd(u64::MAX));
    }

    #[test]
    fn a_small_cost_never_looks_free() {
        let shown = ["0", "60", "0.5", "0.0748605", "0.00004", "0.000000001"].map(|text| usd(text).to_string());
        assert_eq!(shown, ["$0.00", "$60.00", "$0.50", "$0.0749", "$0.000040", "$0.000000001"]);
    }

    #[test]
    fn negative_amounts_are_refused() {
        assert!("-1".parse::<Usd>().is_err() && "-0.0000000001".parse::<Usd>().is_err());
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn every_amount_survives_json_and_text(nanos: u64) {
            let amount = Usd(nanos);
            prop_assert_eq!(serde_json::from_str::<Usd>(&serde_json::to_string(&amount).unwrap()).unwrap(), amount);
            prop_assert_eq!(usd(&amount.decimal()), amount);
        }
    }
}
