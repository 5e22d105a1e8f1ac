//! Arithmetic that is exact for as long as a value is rational. `None` is a value that is undefined or too large.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::sync::LazyLock;

use num_bigint::BigInt;
use num_rational::BigRational;
use num_traits::{One, Signed, ToPrimitive, Zero};

use super::float::{Complex, Float, TRUSTED_BITS};

/// About 10,000 digits.
const MAX_BITS: u64 = 1 << 15;

static PI: LazyLock<Float> = LazyLock::new(|| Complex::from(Float::integer(-1)).ln().unwrap_or_default().im);

#[derive(Clone, Debug)]
pub(super) enum Scalar {
    Rational(BigRational),
    Rounded(Complex),
}

impl Scalar {
    pub fn integer(value: impl Into<BigInt>) -> Self {
        Self::Rational(BigRational::from_integer(value.into()))
    }

    pub fn ratio(above: i64, below: i64) -> Self {
        Self::Rational(BigRational::new(above.into(), below.into()))
    }

    pub fn pi() -> Self {
        Self::Rounded(PI.clone().into())
    }

    pub fn i() -> Self {
        Self::Rounded(Complex { re: Float::default(), im: Float::integer(1) })
    }

    fn exact(value: BigRational) -> Option<Self> {
        Some(Self::Rational(value)).filter(|value| value.bits() <= MAX_BITS)
    }

    /// `magnitude` is that of the values that it came from, where they may have cancelled.
    fn rounded(value: Complex, magnitude: Option<i64>) -> Option<Self> {
        let magnitude = magnitude.unwrap_or(value.magnitude());
        let value = value.cleaned(magnitude);
        if value.is_zero() {
            return Some(Self::integer(0));
        }
        (value.magnitude().unsigned_abs() <= MAX_BITS).then_some(Self::Rounded(value))
    }

    fn complex(&self) -> Cow<'_, Complex> {
        match self {
            Self::Rational(value) => Cow::Owned(Float::rational(value).into()),
            Self::Rounded(value) => Cow::Borrowed(value),
        }
    }

    /// The size of a rational value, on which the cost of arithmetic depends.
    pub fn bits(&self) -> u64 {
        match self {
            Self::Rational(value) => value.numer().bits().max(value.denom().bits()),
            Self::Rounded(_) => 0,
        }
    }

    pub fn is_zero(&self) -> bool {
        matches!(self, Self::Rational(value) if value.is_zero())
    }

    /// How it compares with zero, if it is real.
    pub fn sign(&self) -> Option<Ordering> {
        match self {
            Self::Rational(value) => Some(value.numer().cmp(&BigInt::ZERO)),
            Self::Rounded(value) if !value.im.is_zero() => None,
            Self::Rounded(value) => Some(if value.re.is_negative() { Ordering::Less } else { Ordering::Greater }),
        }
    }

    pub fn equals(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Rational(a), Self::Rational(b)) => a.numer() == b.numer() && a.denom() == b.denom(),
            _ => self.minus(other).is_some_and(|difference| difference.is_zero()),
        }
    }

    pub fn compare(&self, other: &Self) -> Option<Ordering> {
        self.minus(other)?.sign()
    }

    pub fn negated(&self) -> Self {
        match self {
            Self::Rational(value) => Self::Rational(-value),
            Self::Rounded(value) => Self::Rounded(value.negated()),
        }
    }

    pub fn plus(&self, other: &Self) -> Option<Self> {
        match (self, other) {
            // Whole numbers skip the search for a common factor, which is most of the cost.
            (Self::Rational(a), Self::Rational(b)) if a.is_integer() && b.is_integer() => {
                Self::exact((a.numer() + b.numer()).into())
            }
            (Self::Rational(a), Self::Rational(b)) => Self::exact(a + b),
            _ => {
                let (a, b) = (self.complex(), other.complex());
                Self::rounded(a.plus(&b), Some(a.magnitude().max(b.magnitude())))
            }
        }
    }

    pub fn minus(&self, other: &Self) -> Option<Self> {
        self.plus(&other.negated())
    }

    pub fn times(&self, other: &Self) -> Option<Self> {
        match (self, other) {
            (Self::Rational(a), Self::Rational(b)) if a.is_integer() && b.is_integer() => {
                Self::exact((a.numer() * b.numer()).into())
            }
            (Self::Rational(a), Self::Rational(b)) => {
                Self::exact(BigRational::new(a.numer() * b.numer(), a.denom() * b.denom()))
            }
            _ => Self::rounded(self.complex().times(&other.complex()), None),
        }
    }

    pub fn reciprocal(&self) -> Option<Self> {
        match self {
            Self::Rational(value) => (!value.is_zero()).then(|| Self::Rational(value.recip())),
            Self::Rounded(value) => Self::rounded(value.reciprocal()?, None),
        }
    }

    pub fn over(&self, other: &Self) -> Option<Self> {
        self.times(&other.reciprocal()?)
    }

    pub fn abs(&self) -> Option<Self> {
        match self {
            Self::Rational(value) => Some(Self::Rational(value.abs())),
            Self::Rounded(value) => Self::rounded(value.norm().sqrt().into(), None),
        }
    }

    pub fn floor(&self) -> Option<BigInt> {
        match self {
            Self::Rational(value) => Some(value.floor().to_integer()),
            Self::Rounded(value) if !value.im.is_zero() || value.magnitude() > TRUSTED_BITS / 2 => None,
            Self::Rounded(value) => {
                let above: BigInt = value.re.floor() + 1;
                Some(if self.equals(&Self::integer(above.clone())) { above } else { above - 1 })
            }
        }
    }

    pub fn to_small_integer(&self) -> Option<i32> {
        self.floor()?.to_i32().filter(|whole| self.equals(&Self::integer(*whole)))
    }

    pub fn exp(&self) -> Option<Self> {
        Self::rounded(self.complex().exp()?, None)
    }

    pub fn ln(&self) -> Option<Self> {
        Self::rounded(self.complex().ln()?, Some(0))
    }

    pub fn sqrt(&self) -> Option<Self> {
        self.power(&Self::ratio(1, 2))
    }

    /// The principal value, except that an odd root of a negative number is real.
    pub fn power(&self, exponent: &Self) -> Option<Self> {
        if self.is_zero() && !exponent.is_zero() {
            return (exponent.sign()? == Ordering::Greater).then(|| self.clone());
        }
        if let Self::Rational(exponent) = exponent
            && let Some(degree) = exponent.denom().to_u32().filter(|degree| *degree <= 64)
        {
            return self.root(degree)?.whole_power(exponent.numer().to_i32()?);
        }
        self.ln()?.times(exponent)?.exp()
    }

    fn root(&self, degree: u32) -> Option<Self> {
        match (self.sign(), degree) {
            (_, 1) => return Some(self.clone()),
            (Some(Ordering::Less), 2) => return self.negated().root(2)?.times(&Self::i()),
            (Some(Ordering::Less), _) if degree % 2 == 1 => return Some(self.negated().root(degree)?.negated()),
            _ => {}
        }
        if let Self::Rational(value) = self
            && value.is_positive()
        {
            let whole = |part: &BigInt| Some(part.nth_root(degree)).filter(|root| root.pow(degree) == *part);
            if let (Some(above), Some(below)) = (whole(value.numer()), whole(value.denom())) {
                return Some(Self::Rational(BigRational::new_raw(above, below)));
            }
        }
        if degree == 2 && self.sign().is_some() {
            return Self::rounded(self.complex().re.sqrt().into(), None);
        }
        self.ln()?.over(&Self::integer(degree))?.exp()
    }

    fn whole_power(&self, exponent: i32) -> Option<Self> {
        let count = exponent.unsigned_abs();
        let power = match self {
            Self::Rational(_) if self.bits().saturating_sub(1) * u64::from(count) > MAX_BITS => return None,
            Self::Rational(value) => {
                Self::exact(BigRational::new_raw(value.numer().pow(count), value.denom().pow(count)))?
            }
            Self::Rounded(_) => {
                (0..u32::BITS - count.leading_zeros()).rev().try_fold(Self::integer(BigInt::one()), |power, bit| {
                    let square = power.times(&power)?;
                    if count >> bit & 1 == 1 { square.times(self) } else { Some(square) }
                })?
            }
        };
        if exponent < 0 { power.reciprocal() } else { Some(power) }
    }
}
