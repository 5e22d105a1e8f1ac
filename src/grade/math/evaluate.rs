//! The value of an expression at a point, within a fixed allowance of work.

use std::cell::Cell;

use num_bigint::BigInt;

use super::scalar::Scalar;
use super::tree::{Constant, Expr, Function, Ratio};

/// The work that one comparison may do. A unit is about one operation on small numbers. It is counted and not timed,
/// so that a grade does not depend on the machine.
const ALLOWANCE: u64 = 200_000;
const COST_OF_FUNCTION: u64 = 150;
const MAX_FACTORS: i32 = 3000;

/// The range that variables are drawn from at each point, and the denominator of their values. The ranges are of both
/// signs and several sizes, so that `|x|` is not `x`. Factorials are defined only at the whole points.
const POINTS: [(i64, i64, i64); 8] =
    [(1, 4, 1009), (0, 1, 1013), (-4, -1, 1019), (-9, 9, 1021), (5, 23, 1), (24, 61, 1), (62, 97, 1), (1100, 2900, 7)];

/// A value for every variable, drawn from its name.
#[derive(Clone, Copy)]
pub(super) struct Point(usize);

impl Point {
    /// This serves for expressions that have no variable.
    pub const ANY: Self = Self(0);

    pub fn all() -> impl Iterator<Item = Self> {
        (0..POINTS.len()).map(Self)
    }

    fn value_of(self, name: &str) -> Scalar {
        let mix = |state: u64, byte: u8| (state ^ state >> 29 ^ u64::from(byte)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let hash = name.bytes().chain([self.0 as u8; 3]).fold(1, mix) >> 24;
        let (low, high, denominator) = POINTS[self.0];
        let drawn = low * denominator + hash as i64 % ((high - low) * denominator);
        // Whole points are odd and even by turns, so that `(-1)^n` is not a constant.
        Scalar::ratio(if denominator == 1 && self.0 < 6 { drawn & !1 | self.0 as i64 & 1 } else { drawn }, denominator)
    }
}

pub(super) struct Evaluator {
    work_left: Cell<u64>,
}

impl Evaluator {
    pub fn new() -> Self {
        Self { work_left: Cell::new(ALLOWANCE) }
    }

    /// `None` from the moment that the allowance is used up.
    pub fn spend(&self, work: u64) -> Option<()> {
        self.work_left.set(self.work_left.get().saturating_sub(work));
        (!self.is_exhausted()).then_some(())
    }

    pub fn is_exhausted(&self) -> bool {
        self.work_left.get() == 0
    }

    /// Pays for the next operation on a value, which takes time by the square of its size.
    pub fn paid(&self, value: Option<Scalar>) -> Option<Scalar> {
        let words = value.as_ref()?.bits() / 64;
        self.spend(2 + 4 * words + words * words / 32).and(value)
    }

    /// `None` if it is undefined there, too large, or not a number at all.
    pub fn value(&self, expr: &Expr, at: Point) -> Option<Scalar> {
        self.spend(1)?;
        let value = |inner| self.value(inner, at);
        self.paid(match expr {
            Expr::Number(number, _) => Some(Scalar::Rational(number.clone())),
            Expr::Variable(name) => Some(at.value_of(name)),
            Expr::Constant(Constant::Pi) => Some(Scalar::pi()),
            Expr::Constant(Constant::I) => Some(Scalar::i()),
            Expr::Constant(Constant::E) => self.apply(Function::Exp, &Scalar::integer(1)),
            Expr::Negative(inner) => Some(value(inner)?.negated()),
            Expr::Reciprocal(inner) => value(inner)?.reciprocal(),
            Expr::Degrees(inner) => value(inner),
            Expr::Scaled(inner, tens) => value(inner)?.times(&Scalar::integer(10).power(&Scalar::integer(*tens))?),
            Expr::Sum(terms) => {
                terms[1..].iter().try_fold(value(&terms[0])?, |sum, term| self.paid(sum.plus(&value(term)?)))
            }
            Expr::Product(factors) => {
                factors[1..].iter().try_fold(value(&factors[0])?, |all, next| self.paid(all.times(&value(next)?)))
            }
            Expr::Power(base, exponent) if **base == Expr::Constant(Constant::E) => {
                self.apply(Function::Exp, &value(exponent)?)
            }
            Expr::Power(base, exponent) => {
                self.spend(COST_OF_FUNCTION)?;
                value(base)?.power(&value(exponent)?)
            }
            Expr::Binomial(top, bottom) => self.binomial(&value(top)?, value(bottom)?.to_small_integer()?),
            Expr::Apply(function @ Function::Circular(_), angle)
                if angle.has(&|part| matches!(part, Expr::Degrees(_))) =>
            {
                self.apply(*function, &value(angle)?.times(&Scalar::pi())?.over(&Scalar::integer(180))?)
            }
            Expr::Apply(function, argument) => self.apply(*function, &value(argument)?),
            _ => None,
        })
    }

    fn apply(&self, function: Function, x: &Scalar) -> Option<Scalar> {
        self.spend(COST_OF_FUNCTION)?;
        match function {
            Function::Exp => x.exp(),
            Function::Ln => x.ln(),
            Function::Log => x.ln()?.over(&Scalar::integer(10).ln()?),
            Function::Abs => x.abs(),
            Function::Floor => x.floor().map(Scalar::integer),
            Function::Ceiling => Some(Scalar::integer(-x.negated().floor()?)),
            Function::Factorial => {
                let last = x.to_small_integer().filter(|last| (0..=MAX_FACTORS).contains(last))?;
                self.spend(last as u64)?;
                Some(Scalar::integer((1..=last).product::<BigInt>()))
            }
            Function::Circular(ratio) => trigonometric(ratio, x, &Scalar::i()),
            Function::Hyperbolic(ratio) => trigonometric(ratio, x, &Scalar::integer(1)),
            Function::Inverse(ratio) => angle(ratio, x),
        }
    }

    fn binomial(&self, top: &Scalar, bottom: i32) -> Option<Scalar> {
        let bottom = Some(bottom).filter(|bottom| (0..=MAX_FACTORS).contains(bottom))?;
        let above = (0..bottom).try_fold(Scalar::integer(1), |product, k| {
            self.spend(2 + product.bits() / 64)?;
            let product = product.times(&top.minus(&Scalar::integer(k))?);
            if top.to_small_integer().is_some() { product } else { self.paid(product) }
        });
        self.paid(above)?.over(&self.apply(Function::Factorial, &Scalar::integer(bottom))?)
    }
}

/// Circular if `unit` is i, and hyperbolic if it is 1.
fn trigonometric(ratio: Ratio, x: &Scalar, unit: &Scalar) -> Option<Scalar> {
    let (up, half) = (x.times(unit)?.exp()?, Scalar::ratio(1, 2));
    let down = up.reciprocal()?;
    let (sin, cos) = (up.minus(&down)?.times(&half)?.over(unit)?, up.plus(&down)?.times(&half)?);
    match ratio {
        Ratio::Sin => Some(sin),
        Ratio::Cos => Some(cos),
        Ratio::Tan => sin.over(&cos),
        Ratio::Cot => cos.over(&sin),
        Ratio::Sec => cos.reciprocal(),
        Ratio::Csc => sin.reciprocal(),
    }
}

/// The angle that has this ratio.
fn angle(ratio: Ratio, x: &Scalar) -> Option<Scalar> {
    let (one, i) = (Scalar::integer(1), Scalar::i());
    match ratio {
        Ratio::Sin => one.minus(&x.times(x)?)?.sqrt()?.plus(&x.times(&i)?)?.ln()?.over(&i),
        Ratio::Cos => Scalar::pi().over(&Scalar::integer(2))?.minus(&angle(Ratio::Sin, x)?),
        Ratio::Tan => angle(Ratio::Sin, &x.over(&one.plus(&x.times(x)?)?.sqrt()?)?),
        Ratio::Cot => angle(Ratio::Tan, &x.reciprocal()?),
        Ratio::Sec => angle(Ratio::Cos, &x.reciprocal()?),
        Ratio::Csc => angle(Ratio::Sin, &x.reciprocal()?),
    }
}
