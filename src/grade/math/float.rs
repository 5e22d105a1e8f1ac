//! Complex numbers of 320 bits, for values that are not rational. Only integers are used to compute them, apart from
//! a first guess at a logarithm, so a grade is the same on every machine.

use std::ops::{Add, Mul, Neg, Sub};

use num_bigint::BigInt;
use num_rational::BigRational;
use num_traits::{Signed, ToPrimitive, Zero};

const PRECISION: i64 = 320;
/// A value this many bits below those that it came from is rounding error. That leaves 60 decimal digits.
pub(super) const TRUSTED_BITS: i64 = 200;

/// `mantissa × 2^exponent`.
#[derive(Clone, Debug, Default)]
pub(super) struct Float {
    mantissa: BigInt,
    exponent: i64,
}

impl Float {
    fn new(mantissa: BigInt, exponent: i64) -> Self {
        let excess = (mantissa.bits() as i64 - PRECISION).max(0);
        let exponent = if mantissa.is_zero() { 0 } else { exponent + excess };
        Self { mantissa: mantissa >> excess, exponent }
    }

    pub fn integer(value: impl Into<BigInt>) -> Self {
        Self::new(value.into(), 0)
    }

    pub fn rational(value: &BigRational) -> Self {
        Self::integer(value.numer().clone()).over(&Self::integer(value.denom().clone()))
    }

    pub fn is_zero(&self) -> bool {
        self.mantissa.is_zero()
    }

    pub fn is_negative(&self) -> bool {
        self.mantissa.is_negative()
    }

    /// About the logarithm of its size, to base two.
    pub fn magnitude(&self) -> i64 {
        if self.is_zero() { i64::from(i32::MIN) } else { self.mantissa.bits() as i64 + self.exponent }
    }

    pub fn floor(&self) -> BigInt {
        if self.exponent < 0 { &self.mantissa >> -self.exponent } else { &self.mantissa << self.exponent }
    }

    pub fn doubled(&self, times: i64) -> Self {
        Self::new(self.mantissa.clone(), self.exponent + times)
    }

    /// The divisor is not zero.
    fn over(&self, divisor: &Self) -> Self {
        let shift = PRECISION + divisor.mantissa.bits() as i64 - self.mantissa.bits() as i64;
        Self::new((&self.mantissa << shift) / &divisor.mantissa, self.exponent - shift - divisor.exponent)
    }

    /// The square root of its absolute value.
    pub fn sqrt(&self) -> Self {
        let shift = 2 * PRECISION - self.mantissa.bits() as i64;
        let shift = shift + (self.exponent - shift).rem_euclid(2);
        Self::new((self.mantissa.abs() << shift).sqrt(), (self.exponent - shift) / 2)
    }

    /// The value as a multiple of `2^scale`.
    fn to_f64(&self, scale: i64) -> f64 {
        libm::ldexp(self.mantissa.to_f64().unwrap_or_default(), (self.exponent - scale) as i32)
    }

    fn from_f64(value: f64) -> Self {
        Self::new((libm::ldexp(value, 80) as i128).into(), -80)
    }
}

impl Add for &Float {
    type Output = Float;

    fn add(self, other: Self) -> Float {
        let (large, small) = if self.magnitude() >= other.magnitude() { (self, other) } else { (other, self) };
        if small.is_zero() || large.magnitude() - small.magnitude() > PRECISION {
            return large.clone();
        }
        let exponent = self.exponent.min(other.exponent);
        let aligned = |value: &Float| &value.mantissa << (value.exponent - exponent);
        Float::new(aligned(self) + aligned(other), exponent)
    }
}

impl Neg for &Float {
    type Output = Float;

    fn neg(self) -> Float {
        Float { mantissa: -&self.mantissa, exponent: self.exponent }
    }
}

impl Sub for &Float {
    type Output = Float;

    fn sub(self, other: Self) -> Float {
        self + &-other
    }
}

impl Mul for &Float {
    type Output = Float;

    fn mul(self, other: Self) -> Float {
        Float::new(&self.mantissa * &other.mantissa, self.exponent + other.exponent)
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Complex {
    pub re: Float,
    pub im: Float,
}

impl From<Float> for Complex {
    fn from(re: Float) -> Self {
        Self { re, im: Float::default() }
    }
}

impl Complex {
    pub fn is_zero(&self) -> bool {
        self.re.is_zero() && self.im.is_zero()
    }

    pub fn magnitude(&self) -> i64 {
        self.re.magnitude().max(self.im.magnitude())
    }

    /// Without a part that is only rounding error, in a value computed from ones of that magnitude.
    pub fn cleaned(self, magnitude: i64) -> Self {
        let floor = magnitude.max(self.magnitude()) - TRUSTED_BITS;
        let clean = |part: Float| if part.magnitude() < floor { Float::default() } else { part };
        Self { re: clean(self.re), im: clean(self.im) }
    }

    pub fn negated(&self) -> Self {
        Self { re: -&self.re, im: -&self.im }
    }

    pub fn plus(&self, other: &Self) -> Self {
        Self { re: &self.re + &other.re, im: &self.im + &other.im }
    }

    pub fn times(&self, other: &Self) -> Self {
        Self {
            re: &(&self.re * &other.re) - &(&self.im * &other.im),
            im: &(&self.re * &other.im) + &(&self.im * &other.re),
        }
    }

    /// The square of its absolute value.
    pub fn norm(&self) -> Float {
        &(&self.re * &self.re) + &(&self.im * &self.im)
    }

    pub fn reciprocal(&self) -> Option<Self> {
        let norm = self.norm();
        (!norm.is_zero()).then(|| Self { re: self.re.over(&norm), im: (-&self.im).over(&norm) })
    }

    fn doubled(&self, times: i64) -> Self {
        Self { re: self.re.doubled(times), im: self.im.doubled(times) }
    }

    /// By Taylor's series on a small part of it, squared back up. `None` if it is too large.
    pub fn exp(&self) -> Option<Self> {
        let halvings = Some((self.magnitude() + 16).max(0)).filter(|halvings| *halvings <= 36)?;
        let (small, one) = (self.doubled(-halvings), Self::from(Float::integer(1)));
        let series = (1..=18).rev().fold(one.clone(), |sum, term| {
            let (product, term) = (sum.times(&small), Float::integer(term));
            one.plus(&Self { re: product.re.over(&term), im: product.im.over(&term) })
        });
        Some((0..halvings).fold(series, |power, _| power.times(&power)))
    }

    /// The principal value, by Halley's method, which triples the correct digits in each round.
    pub fn ln(&self) -> Option<Self> {
        let scale = Some(self.magnitude()).filter(|_| !self.is_zero())?;
        let (x, y) = (self.re.to_f64(scale), self.im.to_f64(scale));
        let size = libm::log(libm::hypot(x, y)) + scale as f64 * std::f64::consts::LN_2;
        let guess = Self { re: Float::from_f64(size), im: Float::from_f64(libm::atan2(y, x)) };
        (0..2).try_fold(guess, |guess, _| {
            let power = guess.exp()?;
            Some(guess.plus(&self.plus(&power.negated()).times(&self.plus(&power).reciprocal()?).doubled(1)))
        })
    }
}
