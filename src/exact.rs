//! Exact rational numbers, for every figure that a verdict depends on.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::str::FromStr;

use num_bigint::BigInt;
use num_rational::BigRational;
use num_traits::{Signed, ToPrimitive, Zero};
use rust_decimal::Decimal;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// A rational number. Stored as `"83/18"`, shown as a decimal, and never rounded in a comparison.
#[derive(Clone, Debug, Default, Eq)]
pub struct Exact(pub BigRational);

// `BigRational` compares and hashes by repeated division, to allow for fractions that are not in lowest terms.
// Every one here is, with a positive denominator.
impl PartialEq for Exact {
    fn eq(&self, other: &Self) -> bool {
        self.0.numer() == other.0.numer() && self.0.denom() == other.0.denom()
    }
}

impl Hash for Exact {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        (self.0.numer(), self.0.denom()).hash(hasher);
    }
}

impl Ord for Exact {
    fn cmp(&self, other: &Self) -> Ordering {
        let (a, b) = (&self.0, &other.0);
        if a.denom() == b.denom() {
            a.numer().cmp(b.numer())
        } else {
            (a.numer() * b.denom()).cmp(&(b.numer() * a.denom()))
        }
    }
}

impl PartialOrd for Exact {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

#[derive(Debug, thiserror::Error)]
#[error("`{0}` is not a decimal number of at most 28 digits")]
pub struct NotANumber(String);

impl Exact {
    pub fn integer(value: impl Into<BigInt>) -> Self {
        Self(BigRational::from_integer(value.into()))
    }

    /// `None` when the denominator is zero.
    pub fn ratio(numerator: impl Into<BigInt>, denominator: impl Into<BigInt>) -> Option<Self> {
        let denominator = denominator.into();
        (!denominator.is_zero()).then(|| Self(BigRational::new(numerator.into(), denominator)))
    }

    /// `None` for no values.
    pub fn mean<'a>(values: impl IntoIterator<Item = &'a Exact>) -> Option<Self> {
        let mut values = values.into_iter();
        let first = values.next()?.0.clone();
        let (sum, count) = values.fold((first, 1u64), |(sum, count), value| (sum + &value.0, count + 1));
        Some(Self(if count == 1 { sum } else { sum / BigInt::from(count) }))
    }

    /// The nearest float, for display and JSON only.
    pub fn to_f64(&self) -> f64 {
        self.0.to_f64().unwrap_or(f64::NAN)
    }

    /// A JSON number: whole values print without a fraction.
    pub fn to_json(&self) -> serde_json::Value {
        match self.0.is_integer().then(|| self.0.numer().to_i64()).flatten() {
            Some(whole) => whole.into(),
            None => self.to_f64().into(),
        }
    }

    /// Rounded half away from zero to exactly `places` decimals.
    pub fn fixed(&self, places: usize) -> String {
        let scaled = (&self.0 * num_traits::pow(BigInt::from(10), places)).round().to_integer();
        let digits = format!("{:0>width$}", scaled.abs().to_string(), width = places + 1);
        let (whole, fraction) = digits.split_at(digits.len() - places);
        let sign = if scaled.is_negative() { "-" } else { "" };
        let point = if places == 0 { "" } else { "." };
        format!("{sign}{whole}{point}{fraction}")
    }

    /// Formats the number like [`Exact::fixed`], with a plus sign above zero.
    pub fn signed(&self, places: usize) -> String {
        format!("{}{}", if self.0.is_positive() { "+" } else { "" }, self.fixed(places))
    }

    /// Rounded to at most `places` decimals, without trailing zeros.
    pub fn trimmed(&self, places: usize) -> String {
        let fixed = self.fixed(places);
        if places == 0 { fixed } else { fixed.trim_end_matches('0').trim_end_matches('.').to_owned() }
    }
}

/// Reads a decimal such as `0.70` or `4.1e-05`.
impl FromStr for Exact {
    type Err = NotANumber;

    fn from_str(text: &str) -> Result<Self, NotANumber> {
        let text = text.trim();
        let parsed =
            if text.contains(['e', 'E']) { Decimal::from_scientific(text) } else { Decimal::from_str_exact(text) };
        let decimal = parsed.map_err(|_| NotANumber(text.to_owned()))?;
        Ok(Self(BigRational::new(decimal.mantissa().into(), BigInt::from(10).pow(decimal.scale()))))
    }
}

impl fmt::Display for Exact {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.trimmed(9))
    }
}

impl Serialize for Exact {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&self.0)
    }
}

impl<'de> Deserialize<'de> for Exact {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        match text.parse::<i64>() {
            Ok(whole) => Ok(Self::integer(whole)),
            Err(_) => text.parse().map(Self).map_err(serde::de::Error::custom),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn exact(text: &str) -> Exact {
        text.parse().unwrap()
    }

    #[test]
    fn decimals_subtract_exactly() {
        assert_eq!(Exact(exact("4.1").0 - exact("3.8").0), exact("0.30"));
        assert_eq!(exact("4.1e-05"), Exact::ratio(41, 1_000_000).unwrap());
    }

    #[test]
    fn rounding_is_for_display_only() {
        let kappa = Exact::ratio(464, 589).unwrap();
        assert_eq!((kappa.fixed(4), exact("-0.004").fixed(2), exact("100").trimmed(2)), {
            ("0.7878".into(), "0.00".into(), "100".into())
        });
        assert_eq!(serde_json::from_str::<Exact>(&serde_json::to_string(&kappa).unwrap()).unwrap(), kappa);
    }

    #[test]
    fn what_is_not_a_decimal_is_refused() {
        for text in ["", "NaN", "inf", "1e999999", "1/2", "1,5"] {
            assert!(text.parse::<Exact>().is_err(), "{text}");
        }
    }
}
