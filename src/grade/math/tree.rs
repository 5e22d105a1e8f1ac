//! What a formula says, without how it was written.

use std::cmp::Ordering;

use num_rational::BigRational;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Expr {
    /// A number, and the decimal places that it was written to.
    Number(BigRational, u32),
    /// Digits and their base, as in `204_5`.
    InBase(String, String),
    /// Also `x_1` and `f(2)`.
    Variable(String),
    /// In lower case, without spaces.
    Words(String),
    Constant(Constant),
    Negative(Box<Expr>),
    Reciprocal(Box<Expr>),
    Sum(Vec<Expr>),
    Product(Vec<Expr>),
    Power(Box<Expr>, Box<Expr>),
    Binomial(Box<Expr>, Box<Expr>),
    Apply(Function, Box<Expr>),
    Degrees(Box<Expr>),
    /// With a power of ten that may also be meant as a unit: a percentage, or so many million.
    Scaled(Box<Expr>, i32),
    /// A tuple or an interval.
    Bracketed(Brackets, Vec<Expr>),
    Matrix(Vec<Vec<Expr>>),
    /// `1 : 2 : 3`.
    Proportion(Vec<Expr>),
    /// Values with no brackets around them.
    List(Link, Vec<Expr>),
    Set(Vec<Expr>),
    Union(Vec<Expr>),
    Without(Box<Expr>, Box<Expr>),
    /// A chain, which has one more side than it has signs.
    Relation(Vec<Expr>, Vec<Sign>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Constant {
    Pi,
    E,
    I,
    Infinity,
    Reals,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Function {
    Circular(Ratio),
    Inverse(Ratio),
    Hyperbolic(Ratio),
    Exp,
    Ln,
    /// The logarithm to base ten.
    Log,
    Abs,
    Floor,
    Ceiling,
    Factorial,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Ratio {
    Sin,
    Cos,
    Tan,
    Cot,
    Sec,
    Csc,
}

/// Whether each end is square.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Brackets {
    pub includes_start: bool,
    pub includes_end: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Link {
    Comma,
    Or,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Sign {
    Equal,
    About,
    Unequal,
    Less,
    AtMost,
    Greater,
    AtLeast,
    In,
}

impl Sign {
    /// The sign that says the same with the sides swapped.
    pub fn reversed(self) -> Self {
        match self {
            Self::Less => Self::Greater,
            Self::AtMost => Self::AtLeast,
            Self::Greater => Self::Less,
            Self::AtLeast => Self::AtMost,
            other => other,
        }
    }

    pub fn allows(self, order: Ordering) -> bool {
        match self {
            Self::Equal | Self::About | Self::In => order.is_eq(),
            Self::Unequal => order.is_ne(),
            Self::Less => order.is_lt(),
            Self::AtMost => order.is_le(),
            Self::Greater => order.is_gt(),
            Self::AtLeast => order.is_ge(),
        }
    }

    /// Whether it gives what is on its left a value.
    pub fn assigns(self) -> bool {
        matches!(self, Self::Equal | Self::About | Self::In)
    }
}

impl Expr {
    pub fn integer(value: i32) -> Self {
        Self::Number(BigRational::from_integer(value.into()), 0)
    }

    pub fn negative(self) -> Self {
        Self::Negative(self.into())
    }

    pub fn reciprocal(self) -> Self {
        Self::Reciprocal(self.into())
    }

    pub fn over(self, below: Self) -> Self {
        Self::Product(vec![self, below.reciprocal()])
    }

    pub fn power(self, exponent: Self) -> Self {
        Self::Power(self.into(), exponent.into())
    }

    pub fn apply(self, function: Function) -> Self {
        Self::Apply(function, self.into())
    }

    /// Whether it or any part of it passes the test.
    pub fn has(&self, test: &impl Fn(&Self) -> bool) -> bool {
        let any = |parts: &[Self]| parts.iter().any(|part| part.has(test));
        test(self)
            || match self {
                Self::Number(..) | Self::InBase(..) | Self::Variable(_) | Self::Words(_) | Self::Constant(_) => false,
                Self::Negative(inner) | Self::Reciprocal(inner) | Self::Degrees(inner) => inner.has(test),
                Self::Apply(_, inner) | Self::Scaled(inner, _) => inner.has(test),
                Self::Power(a, b) | Self::Binomial(a, b) | Self::Without(a, b) => a.has(test) || b.has(test),
                Self::Sum(parts) | Self::Product(parts) | Self::Set(parts) | Self::Union(parts) => any(parts),
                Self::Bracketed(_, parts) | Self::List(_, parts) | Self::Relation(parts, _) => any(parts),
                Self::Proportion(parts) => any(parts),
                Self::Matrix(rows) => rows.iter().any(|row| any(row)),
            }
    }

    pub fn has_variable(&self) -> bool {
        self.has(&|part| matches!(part, Self::Variable(_)))
    }

    /// Whether it only names something, as `x`, `(p, q)`, `|AB|` and `a/b` do.
    pub fn is_name(&self) -> bool {
        !self.has(&|part| matches!(part, Self::Number(..) | Self::Sum(_) | Self::Negative(_)))
    }
}
