//! Whether an answer is the same as a reference. The reference comes first in every function here.

use std::cmp::Ordering;

use num_traits::Signed;

use super::evaluate::{Evaluator, Point};
use super::region;
use super::scalar::Scalar;
use super::tree::{Brackets, Constant, Expr, Link, Sign};

/// A decimal stands for the values that round to it if it has this many places, and this many significant digits.
const MIN_PLACES: u32 = 6;
const MIN_DIGITS: u32 = 5;
/// Digits past these may be a calculator's rounding error.
const MAX_PLACES: u32 = 14;
/// Expressions with variables have to be defined and equal at this many points.
const MIN_POINTS: usize = 2;

pub(super) fn same(wanted: &Expr, given: &Expr) -> bool {
    let comparison = Comparison(Evaluator::new());
    // Once the work has run out, a point that would have told them apart may have been skipped.
    comparison.same(wanted, given) && !comparison.0.is_exhausted()
}

struct Comparison(Evaluator);

/// The left side of an equation, and what it is said to be: the last side, and the exact one if that is rounded.
fn equation(expr: &Expr) -> Option<(&Expr, &[Expr])> {
    let Expr::Relation(sides, signs) = expr else { return None };
    let is_rounded = signs.last() == Some(&Sign::About) && !sides[sides.len() - 2].has_variable();
    signs.iter().all(|sign| sign.assigns()).then(|| (&sides[0], &sides[sides.len() - 1 - usize::from(is_rounded)..]))
}

/// Whether a list gives values to different letters, as `x = 1, y = 2` does and `x_1 = 1, x_2 = 2` does not.
fn is_ordered(items: &[Expr]) -> bool {
    let mut letters = items.iter().filter_map(|item| match equation(item)? {
        (Expr::Variable(name), _) => name.chars().next(),
        _ => None,
    });
    letters.next().is_some_and(|first| letters.any(|letter| letter != first))
}

/// The entries of a tuple, or of a matrix with one row or column.
fn vector(expr: &Expr) -> Option<Vec<&Expr>> {
    match expr {
        Expr::Bracketed(brackets, items) if items.len() > 2 || *brackets == Brackets::default() => {
            Some(items.iter().collect())
        }
        Expr::List(Link::Comma, items) => Some(items.iter().collect()),
        Expr::Matrix(rows) if rows.len() == 1 || rows.iter().all(|row| row.len() == 1) => {
            Some(rows.iter().flatten().collect())
        }
        _ => None,
    }
}

impl Comparison {
    fn same(&self, wanted: &Expr, given: &Expr) -> bool {
        use Expr::{Bracketed, InBase, List, Matrix, Number, Proportion, Relation, Scaled, Set, Union};
        if self.0.spend(20).is_none() {
            return false;
        }
        if wanted == given {
            return true;
        }
        if (region::is_evident(wanted) || region::is_evident(given))
            && let Some(same) = region::same(&self.0, wanted, given)
        {
            return same;
        }
        match (wanted, given) {
            (List(_, a), List(_, b)) if is_ordered(a) != is_ordered(b) => self.in_order(a, b),
            (List(_, a) | Set(a), List(_, b) | Set(b)) | (Union(a), Union(b)) => self.in_any_order(a, b),
            (Bracketed(x, a), Bracketed(y, b)) if x == y => self.in_order(a, b),
            (Proportion(a), Proportion(b)) => self.in_order(a, b),
            (Matrix(a), Matrix(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| self.in_order(a, b)),
            (Relation(..), Relation(..)) => self.same_relation(wanted, given),
            (_, Relation(..)) if !matches!(wanted, List(..)) || vector(wanted).is_some() => {
                equation(given).is_some_and(|(_, values)| values.iter().any(|value| self.same(wanted, value)))
            }
            (Relation(..), _) => equation(wanted)
                .is_some_and(|(name, values)| name.is_name() && values.iter().any(|value| self.same(value, given))),
            _ if let (Some(a), Some(b)) = (vector(wanted), vector(given))
                && self.in_order(a.iter().copied(), b.iter().copied()) =>
            {
                true
            }
            (List(_, all) | Set(all), _) => !all.is_empty() && all.iter().all(|each| self.same(each, given)),
            (_, List(_, all) | Set(all)) => !all.is_empty() && all.iter().all(|each| self.same(wanted, each)),
            (InBase(digits, _), Number(number, 0)) | (Number(number, 0), InBase(digits, _)) => {
                digits.trim_start_matches('0') == number.to_string()
            }
            (Scaled(a, x), Scaled(b, y)) if x == y => self.same(a, b),
            (Scaled(..), Scaled(..)) => self.same_value(wanted, given),
            (Scaled(bare, _), _) => self.same_value(wanted, given) || self.same(bare, given),
            // A reference below one is a share, and not a number of percent.
            (_, Scaled(bare, _)) => {
                self.same_value(wanted, given) || (!self.is_below_one(wanted) && self.same(wanted, bare))
            }
            (Expr::Negative(a), Expr::Negative(b)) => self.same(a, b),
            (Expr::Degrees(a), _) => self.same(a, given),
            (_, Expr::Degrees(b)) => self.same(wanted, b),
            _ => self.same_value(wanted, given),
        }
    }

    fn in_order<'a, Items>(&self, wanted: Items, given: Items) -> bool
    where
        Items: IntoIterator<Item = &'a Expr, IntoIter: ExactSizeIterator>,
    {
        let (wanted, given) = (wanted.into_iter(), given.into_iter());
        wanted.len() == given.len() && wanted.zip(given).all(|(a, b)| self.same(a, b))
    }

    fn in_any_order(&self, wanted: &[Expr], given: &[Expr]) -> bool {
        wanted.iter().all(|a| given.contains(a) || given.iter().any(|b| self.same(a, b)))
            && given.iter().all(|b| wanted.contains(b) || wanted.iter().any(|a| self.same(a, b)))
    }

    fn is_below_one(&self, expr: &Expr) -> bool {
        let order = || self.0.value(expr, Point::ANY)?.abs()?.compare(&Scalar::integer(1));
        order() == Some(Ordering::Less)
    }

    fn same_relation(&self, wanted: &Expr, given: &Expr) -> bool {
        if let (Some((a, a_values)), Some((b, b_values))) = (equation(wanted), equation(given)) {
            let same_values = || a_values.iter().any(|a| b_values.iter().any(|b| self.same(a, b)));
            // `y = 2x` and `f(x) = 2x` name one function.
            let is_function = |name: &Expr| matches!(name, Expr::Variable(name) if name.ends_with(')'));
            let same_names = a == b || (a.is_name() && b.is_name() && is_function(a) != is_function(b));
            return (same_names && same_values()) || self.factor([a, &a_values[0]], [b, &b_values[0]]).is_some();
        }
        let (Expr::Relation(a, a_signs), Expr::Relation(b, b_signs)) = (wanted, given) else { return false };
        let link = |i: usize, j: usize| match self.factor([&a[i], &a[i + 1]], [&b[j], &b[j + 1]]) {
            Some(Ordering::Less) => a_signs[i] == b_signs[j].reversed(),
            Some(_) => a_signs[i] == b_signs[j],
            None => false,
        };
        let count = a_signs.len();
        count == b_signs.len() && ((0..count).all(|i| link(i, i)) || (0..count).all(|i| link(i, count - 1 - i)))
    }

    /// The sign of the constant by which the difference of one pair of sides is a multiple of the other's.
    fn factor(&self, wanted: [&Expr; 2], given: [&Expr; 2]) -> Option<Ordering> {
        if ![wanted, given].iter().all(|sides| sides.iter().any(|side| side.has_variable())) {
            return (self.same(wanted[0], given[0]) && self.same(wanted[1], given[1])).then_some(Ordering::Greater);
        }
        let difference =
            |[left, right]: [&Expr; 2], at| self.0.paid(self.0.value(left, at)?.minus(&self.0.value(right, at)?));
        let factors: Vec<_> =
            Point::all().filter_map(|at| difference(wanted, at)?.over(&difference(given, at)?)).collect();
        let is_constant = factors.len() > MIN_POINTS && factors.iter().all(|factor| factor.equals(&factors[0]));
        is_constant.then(|| factors[0].sign())?.filter(|sign| sign.is_ne())
    }

    fn same_value(&self, wanted: &Expr, given: &Expr) -> bool {
        let values = |at| Some((self.0.value(wanted, at)?, self.0.value(given, at)?));
        if !wanted.has_variable() && !given.has_variable() {
            return values(Point::ANY).is_some_and(|(a, b)| {
                a.equals(&b) || [wanted, given].into_iter().any(|decimal| is_rounding(decimal, &a, &b) == Some(true))
            });
        }
        let is_complex = [wanted, given].iter().any(|expr| expr.has(&|part| *part == Expr::Constant(Constant::I)));
        let mut agreed = 0;
        for (a, b) in Point::all().filter_map(values) {
            // Where neither is real, the point is outside what a real formula is about.
            match a.equals(&b) {
                true => agreed += 1,
                false if !is_complex && a.sign().is_none() && b.sign().is_none() => {}
                false => return false,
            }
        }
        agreed >= MIN_POINTS
    }
}

/// Whether `decimal` is long enough to stand for a value, and these two differ by no more than its rounding.
fn is_rounding(decimal: &Expr, a: &Scalar, b: &Scalar) -> Option<bool> {
    let (number, places) = match decimal {
        Expr::Negative(inner) => return is_rounding(inner, a, b),
        Expr::Number(number, places) if *places >= MIN_PLACES => (number, (*places).min(MAX_PLACES)),
        _ => return None,
    };
    let power_of_ten = |exponent: u32| Scalar::integer(num_bigint::BigInt::from(10).pow(exponent));
    let in_last_places = |value: &Scalar| value.times(&power_of_ten(places));
    let is_long = in_last_places(&Scalar::Rational(number.abs()))?.compare(&power_of_ten(MIN_DIGITS - 1))?.is_ge();
    Some(is_long && in_last_places(&a.minus(b)?.abs()?)?.compare(&Scalar::ratio(1, 2))?.is_le())
}
