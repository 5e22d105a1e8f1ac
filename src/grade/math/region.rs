//! Sets of real numbers, however they are written: as intervals, unions or inequalities.

use std::cmp::Ordering;

use super::evaluate::{Evaluator, Point};
use super::scalar::Scalar;
use super::tree::{Constant, Expr, Link, Sign};

enum Region {
    /// The numbers that have this relation to a bound.
    Bounded(Sign, Scalar),
    Any(Vec<Region>),
    All(Vec<Region>),
    Outside(Box<Region>),
}

/// Whether two formulas describe the same real numbers. `None` if either describes none.
pub(super) fn same(evaluator: &Evaluator, a: &Expr, b: &Expr) -> Option<bool> {
    let mut reader = Reader { evaluator, variable: None, bounds: Vec::new() };
    let (a, b) = (reader.region(a)?, reader.region(b)?);
    // Membership changes only at a bound, so it is enough to look at each bound and just to either side of it.
    let mut samples = vec![(Scalar::integer(0), Ordering::Equal)];
    for bound in &reader.bounds {
        samples.extend([Ordering::Less, Ordering::Equal, Ordering::Greater].map(|side| (bound.clone(), side)));
    }
    for sample in &samples {
        if a.contains(evaluator, sample)? != b.contains(evaluator, sample)? {
            return Some(false);
        }
    }
    Some(true)
}

/// Whether it cannot be a tuple, a single value or an equation.
pub(super) fn is_evident(expr: &Expr) -> bool {
    expr.has(&|part| match part {
        Expr::Union(_) | Expr::Without(..) | Expr::Constant(Constant::Reals) => true,
        Expr::Relation(_, signs) => !signs.iter().all(|sign| sign.assigns()),
        _ => false,
    })
}

impl Region {
    /// `sample` is a number, or the numbers just to one side of it.
    fn contains(&self, evaluator: &Evaluator, sample: &(Scalar, Ordering)) -> Option<bool> {
        evaluator.spend(1)?;
        let count = |parts: &[Self]| {
            parts.iter().map(|part| part.contains(evaluator, sample).map(usize::from)).sum::<Option<usize>>()
        };
        Some(match self {
            Self::Bounded(sign, bound) => sign.allows(evaluator.paid(sample.0.minus(bound))?.sign()?.then(sample.1)),
            Self::Any(parts) => count(parts)? > 0,
            Self::All(parts) => count(parts)? == parts.len(),
            Self::Outside(part) => !part.contains(evaluator, sample)?,
        })
    }
}

struct Reader<'a> {
    evaluator: &'a Evaluator,
    /// The one that every inequality has to be about.
    variable: Option<&'a str>,
    bounds: Vec<Scalar>,
}

impl<'a> Reader<'a> {
    fn region(&mut self, expr: &'a Expr) -> Option<Region> {
        Some(match expr {
            Expr::Constant(Constant::Reals) => Region::All(Vec::new()),
            Expr::Bracketed(brackets, ends) => {
                let [start, end] = &ends[..] else { return None };
                let start = self.bounded(if brackets.includes_start { Sign::AtLeast } else { Sign::Greater }, start)?;
                let end = self.bounded(if brackets.includes_end { Sign::AtMost } else { Sign::Less }, end)?;
                if let (Region::Bounded(_, start), Region::Bounded(_, end)) = (&start, &end) {
                    start.compare(end).filter(|order| order.is_le())?;
                }
                Region::All(vec![start, end])
            }
            Expr::Set(members) => {
                Region::Any(members.iter().map(|member| self.bounded(Sign::Equal, member)).collect::<Option<_>>()?)
            }
            Expr::Without(all, part) => {
                Region::All(vec![self.region(all)?, Region::Outside(self.region(part)?.into())])
            }
            Expr::Union(parts) | Expr::List(Link::Or, parts) => Region::Any(self.regions(parts)?),
            Expr::List(Link::Comma, parts) => self.listed(parts)?,
            Expr::Relation(sides, signs) => {
                let links = sides.windows(2).zip(signs).map(|(pair, sign)| self.condition(&pair[0], *sign, &pair[1]));
                Region::All(links.collect::<Option<_>>()?)
            }
            _ => return None,
        })
    }

    fn regions(&mut self, parts: &'a [Expr]) -> Option<Vec<Region>> {
        parts.iter().map(|part| self.region(part)).collect()
    }

    /// `x > 0, x ≠ 1` are conditions that both hold. `x < 0, x > 1` cannot be, so they are alternatives.
    fn listed(&mut self, parts: &'a [Expr]) -> Option<Region> {
        let (first, together) = (self.bounds.len(), Region::All(self.regions(parts)?));
        for bound in &self.bounds[first..] {
            for side in [Ordering::Less, Ordering::Greater] {
                if together.contains(self.evaluator, &(bound.clone(), side))? {
                    return Some(together);
                }
            }
        }
        let Region::All(parts) = together else { return None };
        Some(Region::Any(parts))
    }

    fn condition(&mut self, left: &'a Expr, sign: Sign, right: &'a Expr) -> Option<Region> {
        let (name, sign, other) = match (left, right) {
            (Expr::Variable(name), other) => (name, sign, other),
            (other, Expr::Variable(name)) => (name, sign.reversed(), other),
            _ => return None,
        };
        if *self.variable.get_or_insert(name) != name {
            return None;
        }
        if sign == Sign::In { self.region(other) } else { self.bounded(sign, other) }
    }

    fn bounded(&mut self, sign: Sign, bound: &Expr) -> Option<Region> {
        let infinity = Expr::Constant(Constant::Infinity);
        if *bound == infinity || *bound == infinity.clone().negative() {
            let order = if *bound == infinity { Ordering::Less } else { Ordering::Greater };
            return sign.allows(order).then_some(Region::All(Vec::new()));
        }
        let bound = self.evaluator.value(bound, Point::ANY).filter(|_| !bound.has_variable())?;
        self.bounds.push(bound.clone());
        Some(Region::Bounded(sign, bound))
    }
}
