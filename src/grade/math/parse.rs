//! From tokens to a tree, by recursive descent to a bounded depth.

use std::collections::VecDeque;

use num_bigint::BigInt;
use num_rational::BigRational;

use super::tree::{Brackets, Constant, Expr, Function, Link, Sign};
use super::vocabulary::Token;

const MAX_DEPTH: usize = 48;
const MAX_EXPONENT: i32 = 400;

/// `None` if the tokens are not one formula. The left side of an equation may be in any notation.
pub(super) fn parse(tokens: &[Token]) -> Option<Expr> {
    formula(tokens).or_else(|| {
        let at = tokens.iter().position(|token| *token == Token::Sign(Sign::Equal))?;
        let (name, value) = (&tokens[..at], &tokens[at + 1..]);
        let is_one = !name.iter().any(|token| matches!(token, Token::Sign(_) | Token::Link(_)));
        let sides = vec![Expr::Words(format!("{name:?}")), formula(value).filter(|_| is_one)?];
        Some(Expr::Relation(sides, vec![Sign::Equal]))
    })
}

/// One with `±` stands for both of its values.
fn formula(tokens: &[Token]) -> Option<Expr> {
    let read = |upper_signs| {
        let mut parser = Parser { rest: tokens.iter().cloned().collect(), depth: 0, open_bars: 0, upper_signs };
        parser.list().filter(|_| parser.rest.is_empty())
    };
    if !tokens.iter().any(|token| matches!(token, Token::Mark('±' | '∓'))) {
        return read(true);
    }
    let values = [read(true)?, read(false)?].into_iter().flat_map(|either| match either {
        Expr::List(_, values) | Expr::Set(values) => values,
        value => vec![value],
    });
    Some(Expr::List(Link::Comma, values.collect()))
}

struct Parser {
    rest: VecDeque<Token>,
    depth: usize,
    /// Inside `|…|`, a bar after a value closes.
    open_bars: usize,
    /// Whether `±` is read as plus.
    upper_signs: bool,
}

fn one_or(mut parts: Vec<Expr>, several: impl FnOnce(Vec<Expr>) -> Expr) -> Option<Expr> {
    if parts.len() > 1 { Some(several(parts)) } else { parts.pop() }
}

impl Parser {
    fn eat(&mut self, token: &Token) -> bool {
        self.rest.pop_front_if(|next| next == token).is_some()
    }

    fn mark(&mut self, mark: char) -> bool {
        self.eat(&Token::Mark(mark))
    }

    fn expect(&mut self, mark: char) -> Option<()> {
        self.mark(mark).then_some(())
    }

    /// Every path that makes the tree deeper goes through here.
    fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        self.depth += 1;
        let inner = if self.depth <= MAX_DEPTH { read(self) } else { None };
        self.depth -= 1;
        inner
    }

    fn items(&mut self) -> Option<(Link, Vec<Expr>)> {
        let (mut link, mut items) = (Link::Comma, vec![self.relation()?]);
        while let Some(Token::Link(_)) = self.rest.front() {
            while let Some(next) = self.rest.pop_front_if(|next| matches!(next, Token::Link(_))) {
                link = if next == Token::Link(Link::Or) { Link::Or } else { link };
            }
            if !self.rest.is_empty() {
                items.push(self.relation()?);
            }
        }
        Some((link, items))
    }

    fn list(&mut self) -> Option<Expr> {
        let (link, items) = self.items()?;
        one_or(items, |items| Expr::List(link, items))
    }

    fn relation(&mut self) -> Option<Expr> {
        let _ = self.eat(&Token::Sign(Sign::Equal)) || self.eat(&Token::Sign(Sign::About));
        let (mut sides, mut signs) = (vec![self.union()?], Vec::new());
        while let Some(&Token::Sign(sign)) = self.rest.front() {
            self.rest.pop_front();
            signs.push(sign);
            sides.push(self.union()?);
        }
        one_or(sides, |sides| Expr::Relation(sides, signs))
    }

    fn union(&mut self) -> Option<Expr> {
        let mut parts = vec![self.ratio()?];
        while self.mark('∪') {
            parts.push(self.ratio()?);
        }
        let all = one_or(parts, Expr::Union)?;
        Some(if self.mark('∖') { Expr::Without(all.into(), self.ratio()?.into()) } else { all })
    }

    /// `a : b` is a fraction. A longer ratio keeps its terms.
    fn ratio(&mut self) -> Option<Expr> {
        let mut terms = vec![self.quantity()?];
        while self.mark(':') {
            terms.push(self.quantity()?);
        }
        match <[Expr; 2]>::try_from(terms) {
            Ok([above, below]) => Some(above.over(below)),
            Err(terms) => one_or(terms, Expr::Proportion),
        }
    }

    /// A value without the unit that follows it.
    fn quantity(&mut self) -> Option<Expr> {
        let value = self.sum()?;
        if matches!(self.rest.front(), Some(Token::Word(_))) {
            while self.unit().is_some() {}
        }
        Some(value)
    }

    /// One word of a unit, as in `km / h^2`.
    fn unit(&mut self) -> Option<()> {
        let is_joined = matches!(self.rest.front()?, Token::Mark('/' | '*' | '-'));
        match self.rest.get(usize::from(is_joined))? {
            Token::Word(_) => {}
            Token::Letter(_) if self.rest[0] == Token::Mark('/') => {}
            _ => return None,
        }
        self.rest.drain(..=usize::from(is_joined));
        if self.mark('^') {
            self.exponent()?;
        }
        Some(())
    }

    /// Whether the sign that comes next, if any, is a minus.
    fn sign(&mut self) -> Option<bool> {
        let is_minus = match self.rest.front()? {
            Token::Mark('+') => false,
            Token::Mark('-') => true,
            Token::Mark('±') => !self.upper_signs,
            Token::Mark('∓') => self.upper_signs,
            _ => return None,
        };
        self.rest.pop_front();
        Some(is_minus)
    }

    fn signed(&mut self, read: fn(&mut Self) -> Option<Expr>) -> Option<Expr> {
        let is_negative = std::iter::from_fn(|| self.sign()).fold(false, |so_far, is_minus| so_far != is_minus);
        read(self).map(|value| if is_negative { value.negative() } else { value })
    }

    fn sum(&mut self) -> Option<Expr> {
        let mut terms = vec![self.signed(Self::product)?];
        while matches!(self.rest.front(), Some(Token::Mark('+' | '-' | '±' | '∓'))) {
            terms.push(self.signed(Self::product)?);
        }
        match &mut terms[..] {
            [all, Expr::Negative(part)] if matches!(**part, Expr::Set(_)) => {
                Some(Expr::Without(all.clone().into(), part.clone()))
            }
            _ => one_or(terms, Expr::Sum),
        }
    }

    fn starts_factor(&self) -> bool {
        match self.rest.front() {
            Some(Token::Mark('|')) => self.open_bars == 0,
            Some(Token::Mark(mark)) => "([{⌊⌈".contains(*mark),
            Some(Token::Digits(_) | Token::Letter(_) | Token::Constant(_) | Token::Function(_)) => true,
            Some(Token::Fraction | Token::Binomial | Token::Root | Token::Overline | Token::BeginMatrix) => true,
            _ => false,
        }
    }

    fn product(&mut self) -> Option<Expr> {
        let mut factors = vec![self.factor()?];
        loop {
            if self.mark('*') {
                factors.push(self.signed(Self::factor)?);
            } else if self.mark('/') {
                factors.push(self.signed(Self::factor)?.reciprocal());
            } else if !self.starts_factor() {
                break;
            } else if matches!((factors.last()?, self.rest.front()?), (Expr::Number(..), Token::Digits(_))) {
                // Two numbers side by side are not a product.
                return None;
            } else {
                factors.push(self.factor()?);
            }
        }
        if let [_, .., Expr::Matrix(_)] = factors[..]
            && factors.len() <= 4
            && let Some(Expr::Matrix(rows)) = factors.pop()
        {
            // The multiplier is copied into each cell, so it has to be small.
            let is_small =
                !factors.iter().any(|factor| factor.has(&|part| matches!(part, Expr::Sum(_) | Expr::Matrix(_))));
            let scale = |cell| Expr::Product(factors.iter().cloned().chain([cell]).collect());
            let fits = is_small && rows.iter().map(Vec::len).sum::<usize>() <= 36;
            return fits
                .then(|| Expr::Matrix(rows.into_iter().map(|row| row.into_iter().map(scale).collect()).collect()));
        }
        one_or(factors, Expr::Product)
    }

    fn factor(&mut self) -> Option<Expr> {
        self.nested(|parser| {
            let atom = parser.atom()?;
            parser.suffixed(atom)
        })
    }

    fn suffixed(&mut self, value: Expr) -> Option<Expr> {
        let value = if self.degree_sign() {
            Expr::Degrees(value.into())
        } else if self.mark('^') {
            value.power(self.exponent()?)
        } else if self.mark('!') {
            // `5!!` is not the factorial of `5!`.
            Some(value.apply(Function::Factorial)).filter(|_| !self.mark('!'))?
        } else if let Some(&Token::Scale(tens)) = self.rest.front() {
            self.rest.pop_front();
            Expr::Scaled(value.into(), tens)
        } else {
            return Some(value);
        };
        self.nested(|parser| parser.suffixed(value))
    }

    /// Also takes the `C` or `F` of a temperature.
    fn degree_sign(&mut self) -> bool {
        let is_next = |marks: &str| marks.chars().enumerate().all(|(at, c)| self.rest.get(at) == Some(&Token::Mark(c)));
        let Some(form) = ["°", "^°", "^{°}", "{}^°", "{}^{°}"].into_iter().find(|form| is_next(form)) else {
            return false;
        };
        self.rest.drain(..form.chars().count());
        self.rest.pop_front_if(|next| matches!(next, Token::Letter('C' | 'F')));
        true
    }

    /// `2^10` is taken as plain text means it, and `2^3^2` from the right.
    fn exponent(&mut self) -> Option<Expr> {
        self.nested(|parser| {
            parser.signed(|parser| {
                let exponent =
                    match parser.rest.pop_front_if(|next| matches!(next, Token::Digits(_) | Token::Letter(_))) {
                        Some(Token::Digits(digits)) => number(&digits)?,
                        Some(Token::Letter(letter)) => letter_alone(letter),
                        _ => parser.atom()?,
                    };
                Some(if parser.mark('^') { exponent.power(parser.exponent()?) } else { exponent })
            })
        })
    }

    /// An argument of a command: a group, or one character as in `\frac12`.
    fn argument(&mut self) -> Option<Expr> {
        match self.rest.front_mut()? {
            Token::Digits(digits) if digits.len() > 1 => number(&digits.remove(0).to_string()),
            &mut Token::Letter(letter) => self.rest.pop_front().map(|_| letter_alone(letter)),
            Token::Digits(_) => self.digits().and_then(|digits| number(&digits)),
            _ => self.nested(Self::atom),
        }
    }

    fn digits(&mut self) -> Option<String> {
        match self.rest.pop_front_if(|next| matches!(next, Token::Digits(_)))? {
            Token::Digits(digits) => Some(digits),
            _ => None,
        }
    }

    /// A subscript or what is under a bar, as the text of a name.
    fn label(&mut self) -> Option<String> {
        let is_group = self.mark('{');
        let mut label = String::new();
        loop {
            match self.rest.pop_front()? {
                Token::Mark('}') if is_group => return Some(label),
                Token::Digits(text) | Token::Word(text) => label.push_str(&text),
                Token::Letter(c) | Token::Mark(c) => label.push(c),
                other => label.push_str(&format!("{other:?}")),
            }
            if !is_group {
                return Some(label);
            }
        }
    }

    fn atom(&mut self) -> Option<Expr> {
        Some(match self.rest.pop_front()? {
            Token::Digits(digits) => self.numeral(&digits)?,
            Token::Letter(letter) => self.variable(letter)?,
            Token::Word(mut words) => {
                while let Some(Token::Word(next)) = self.rest.pop_front_if(|next| matches!(next, Token::Word(_))) {
                    words.push_str(&next);
                }
                // In "not 5" and "at least 5" the words matter.
                Some(words).filter(|_| !self.starts_factor()).map(|words| match words.as_str() {
                    "allrealnumbers" => Expr::Constant(Constant::Reals),
                    _ => Expr::Words(words),
                })?
            }
            Token::Constant(constant) => Expr::Constant(constant),
            Token::Function(function) => self.application(function)?,
            Token::Fraction => self.argument()?.over(self.argument()?),
            Token::Binomial => Expr::Binomial(self.argument()?.into(), self.argument()?.into()),
            Token::Root => {
                let degree = if self.mark('[') { self.enclosed(']')? } else { Expr::integer(2) };
                let inside = match self.digits() {
                    Some(digits) => number(&digits)?,
                    None => self.argument()?,
                };
                inside.power(degree.reciprocal())
            }
            Token::Overline => Expr::Variable(format!("‾{}", self.label()?)),
            Token::BeginMatrix => self.matrix()?,
            Token::Mark('{') => self.enclosed('}')?,
            Token::Mark('⌊') => self.enclosed('⌋')?.apply(Function::Floor),
            Token::Mark('⌈') => self.enclosed('⌉')?.apply(Function::Ceiling),
            Token::Mark('|') => {
                self.open_bars += 1;
                let inside = self.enclosed('|')?;
                self.open_bars -= 1;
                inside.apply(Function::Abs)
            }
            Token::Mark(open @ ('(' | '[')) => self.bracketed(open == '[')?,
            Token::Mark('⦃') => self.set()?,
            Token::Mark('∅') => Expr::Set(Vec::new()),
            _ => return None,
        })
    }

    fn enclosed(&mut self, close: char) -> Option<Expr> {
        let inside = self.list()?;
        self.expect(close).map(|()| inside)
    }

    /// A number, which may be in another base, repeat, or have a fraction after it.
    fn numeral(&mut self, digits: &str) -> Option<Expr> {
        if self.mark('_') {
            return Some(Expr::InBase(digits.to_owned(), self.label()?));
        }
        let value = number(digits)?;
        if let Some((_, fixed)) = digits.split_once('.') {
            if !self.eat(&Token::Overline) {
                return Some(value);
            }
            let repeated = self.label()?;
            let period = number(&format!("{}{}", "9".repeat(repeated.len()), "0".repeat(fixed.len())))?;
            return Some(Expr::Sum(vec![value, number(&repeated)?.over(period)]));
        }
        Some(match self.proper_fraction() {
            Some(part) => Expr::Sum(vec![value, part]),
            None => value,
        })
    }

    /// The second half of a mixed number, if one comes next.
    fn proper_fraction(&mut self) -> Option<Expr> {
        use Token::{Digits, Fraction, Mark};
        if !matches!(self.rest.front()?, Fraction | Digits(_)) {
            return None;
        }
        let ahead: Vec<_> = self.rest.iter().take(7).collect();
        let (above, below, length): (&str, &str, _) = match ahead[..] {
            [Fraction, Mark('{'), Digits(above), Mark('}'), Mark('{'), Digits(below), Mark('}')] => (above, below, 7),
            [Fraction, Digits(above), Mark('{'), Digits(below), Mark('}'), ..] => (above, below, 5),
            [Fraction, Digits(both), ..] if both.len() == 2 => (&both[..1], &both[1..], 2),
            [Digits(above), Mark('/'), Digits(below), ..] => (above, below, 3),
            _ => return None,
        };
        let is_proper = above.parse::<u64>().ok()? < below.parse().ok()?;
        let part = is_proper.then_some(number(above)?.over(number(below)?))?;
        self.rest.drain(..length);
        Some(part)
    }

    fn variable(&mut self, letter: char) -> Option<Expr> {
        let mut name = letter.to_string();
        if self.mark('_') {
            name.extend(["_", &self.label()?]);
        }
        while self.mark('\'') {
            name.push('\'');
        }
        // With one letter or number in brackets it is a function's value. With more it is a product.
        if let (Some(Token::Mark('(')), Some(Token::Digits(_) | Token::Letter(_)), Some(Token::Mark(')'))) =
            (self.rest.front(), self.rest.get(1), self.rest.get(2))
        {
            self.rest.pop_front();
            name.extend(["(", &self.label()?, ")"]);
            self.rest.pop_front();
        }
        Some(if name.len() == letter.len_utf8() { letter_alone(letter) } else { Expr::Variable(name) })
    }

    fn application(&mut self, function: Function) -> Option<Expr> {
        let base = if function == Function::Log && self.mark('_') { Some(self.argument()?) } else { None };
        let exponent = if self.mark('^') { Some(self.exponent()?) } else { None };
        let argument = if self.rest.front() == Some(&Token::Mark('(')) {
            self.nested(Self::atom)?
        } else {
            // `\sin 2x \cos x` ends at the next function.
            let mut factors = vec![self.signed(Self::factor)?];
            while matches!(self.rest.front(), Some(Token::Letter(_) | Token::Constant(_))) {
                factors.push(self.factor()?);
            }
            one_or(factors, Expr::Product)?
        };
        let value = match (base, function, &exponent) {
            (Some(base), ..) => argument.apply(Function::Ln).over(base.apply(Function::Ln)),
            (_, Function::Circular(ratio), Some(exponent)) if *exponent == Expr::integer(1).negative() => {
                return Some(argument.apply(Function::Inverse(ratio)));
            }
            _ => argument.apply(function),
        };
        Some(exponent.into_iter().fold(value, Expr::power))
    }

    fn bracketed(&mut self, includes_start: bool) -> Option<Expr> {
        let outer_bars = std::mem::take(&mut self.open_bars);
        let (_, items) = self.items()?;
        self.open_bars = outer_bars;
        let includes_end = self.mark(']');
        if !includes_end {
            self.expect(')')?;
        }
        one_or(items, |items| Expr::Bracketed(Brackets { includes_start, includes_end }, items))
    }

    /// `{x | x > 0}` is read as its condition.
    fn set(&mut self) -> Option<Expr> {
        use Token::{Letter, Mark};
        if self.mark('⦄') {
            return Some(Expr::Set(Vec::new()));
        }
        let ahead: Vec<_> = self.rest.iter().take(4).collect();
        let opening = match ahead[..] {
            [Letter(_), Mark('|' | ':'), ..] => 2,
            [Letter(_), Token::Sign(Sign::In), Token::Constant(Constant::Reals), Mark('|' | ':')] => 4,
            _ => {
                let (_, items) = self.items()?;
                return self.expect('⦄').map(|()| Expr::Set(items));
            }
        };
        self.rest.drain(..opening);
        self.enclosed('⦄')
    }

    fn matrix(&mut self) -> Option<Expr> {
        let mut rows = Vec::new();
        while !self.eat(&Token::EndMatrix) {
            let mut row = vec![self.relation()?];
            while self.mark('&') {
                row.push(self.relation()?);
            }
            rows.push(row);
            self.eat(&Token::NewRow);
        }
        Some(Expr::Matrix(rows))
    }
}

fn letter_alone(letter: char) -> Expr {
    match letter {
        'e' => Expr::Constant(Constant::E),
        'i' => Expr::Constant(Constant::I),
        _ => Expr::Variable(letter.into()),
    }
}

fn number(written: &str) -> Option<Expr> {
    let (digits, exponent) = written.split_once('e').unwrap_or((written, "0"));
    let exponent = exponent.parse::<i32>().ok().filter(|exponent| exponent.unsigned_abs() <= MAX_EXPONENT as u32)?;
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let digits: BigInt = [whole, fraction].concat().parse().ok()?;
    let places = fraction.len() as i32 - exponent;
    let scale = BigInt::from(10).pow(places.unsigned_abs());
    let value = if places > 0 { BigRational::new(digits, scale) } else { BigRational::from_integer(digits * scale) };
    Some(Expr::Number(value, places.max(0) as u32))
}
