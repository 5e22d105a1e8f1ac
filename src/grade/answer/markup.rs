//! An answer without the LaTeX and Markdown that only wrap it.

use std::iter::Peekable;
use std::str::Chars;

use crate::text;

/// Commands that change how their argument looks, and not what it means.
const STYLES: [&str; 22] = [
    "text",
    "textbf",
    "textit",
    "textrm",
    "textsf",
    "texttt",
    "textnormal",
    "mathrm",
    "mathbf",
    "mathit",
    "mathsf",
    "mathtt",
    "boldsymbol",
    "bm",
    "bf",
    "rm",
    "mbox",
    "emph",
    "underline",
    "boxed",
    "fbox",
    "framebox",
];

/// The zero of each set of decimal digits: Arabic, Persian, Devanagari, Bengali, Telugu and Thai.
const ZEROS: [char; 6] = ['٠', '۰', '०', '০', '౦', '๐'];

/// Structure stays, as `\frac{1}{2}` and `x^{2}` do. Each operator has one spelling, and spaces come one at a time.
pub(super) fn plain(text: &str) -> String {
    // A long dash between spaces is a pause, where a short one may be a minus sign.
    let text = text.replace(" — ", "; ");
    let seen = text::as_seen(&text);
    let mut plain = Plain { out: String::with_capacity(seen.len()), rest: seen.chars().peekable(), kept: Vec::new() };
    while let Some(c) = plain.rest.next() {
        plain.take(c);
    }
    plain.out
}

struct Plain<'a> {
    out: String,
    rest: Peekable<Chars<'a>>,
    /// For each brace that is open, whether it was written out.
    kept: Vec<bool>,
}

impl Plain<'_> {
    fn take(&mut self, c: char) {
        match c {
            '\\' => self.command(),
            '{' => {
                let is_argument = self.out.ends_with(['^', '_', '}', ']']) || self.ends_in_command();
                self.kept.push(is_argument);
                self.out.extend(is_argument.then_some('{'));
                if !is_argument && self.rest.next_if_eq(&',').is_some() {
                    self.out.truncate(self.out.trim_end_matches(' ').len());
                    self.out.push(',');
                    self.rest.next_if_eq(&' ');
                }
            }
            '}' => self.out.extend(self.kept.pop().unwrap_or_default().then_some('}')),
            '*' => self.stars(),
            '_' if self.out.ends_with(|c: char| c.is_alphanumeric() || c == '}')
                && self.rest.peek().is_some_and(|next| next.is_alphanumeric() || *next == '{') =>
            {
                self.out.push('_');
            }
            '_' | '$' | '`' | '\r' => {}
            ' ' | '\t' | '~' => self.space(),
            '·' | '⋅' => self.out.push('×'),
            '⁄' => self.out.push('/'),
            c if c.is_ascii() => self.out.push(c),
            c => {
                let digit = ZEROS.iter().find_map(|zero| char::from_digit((c as u32).checked_sub(*zero as u32)?, 10));
                self.out.push(digit.unwrap_or(c));
            }
        }
    }

    fn space(&mut self) {
        if !self.out.is_empty() && !self.out.ends_with([' ', '\n']) {
            self.out.push(' ');
        }
    }

    /// Also with a first argument of one character, as in `\frac1{2}`.
    fn ends_in_command(&self) -> bool {
        let tail = self.out.bytes().rev().take(16).skip_while(|byte| *byte == b' ');
        tail.into_iter().find(|byte| !byte.is_ascii_alphanumeric()) == Some(b'\\')
    }

    /// Between numbers they multiply or raise to a power. Elsewhere they are emphasis.
    fn stars(&mut self) {
        let is_double = self.rest.next_if_eq(&'*').is_some();
        let is_spaced = self.out.ends_with(' ');
        let mut ahead = self.rest.clone();
        let next = if is_spaced { ahead.next().filter(|c| *c == ' ').and_then(|_| ahead.next()) } else { ahead.next() };
        let follows_operand = self.out.trim_end_matches(' ').ends_with(|c: char| c.is_ascii_digit() || c == ')');
        if follows_operand && next.is_some_and(|c| c.is_ascii_digit() || "($\\".contains(c)) {
            self.out.push(if is_double { '^' } else { '×' });
        }
    }

    fn command(&mut self) {
        let name: String = std::iter::from_fn(|| self.rest.next_if(char::is_ascii_alphabetic)).collect();
        match name.as_str() {
            "" => match self.rest.next() {
                Some(',' | ';' | ':' | ' ' | '\\') => self.space(),
                Some(kept @ ('%' | '&' | '#' | '\n')) => self.out.push(kept),
                Some('{') => self.out.push('('),
                Some('}') => self.out.push(')'),
                Some('!') => drop(self.rest.next_if_eq(&' ')),
                Some('(' | ')' | '[' | ']' | '$') | None => {}
                Some(other) => self.take(other),
            },
            style if STYLES.contains(&style) => {
                self.rest.next_if_eq(&' ');
                self.kept.extend(self.rest.next_if_eq(&'{').map(|_| false));
            }
            "left" | "right" | "displaystyle" | "big" | "Big" | "large" | "Large" | "pounds" | "euro" => {}
            "color" | "textcolor" => drop(self.rest.find(|c| *c == '}')),
            "quad" | "qquad" | "sim" => self.space(),
            "mu" => self.out.push_str(" μ"),
            "Omega" => self.out.push_str(" Ω"),
            "dfrac" | "tfrac" | "cfrac" => self.out.push_str("\\frac"),
            "times" | "cdot" => self.out.push('×'),
            "div" => self.out.push('÷'),
            "pm" => self.out.push('±'),
            "approx" => self.out.push('≈'),
            "pi" => self.out.push('π'),
            "circ" | "degree" => self.out.push('°'),
            "Rightarrow" | "rightarrow" | "implies" | "to" | "therefore" => self.out.push('→'),
            other => self.out.extend(["\\", other]),
        }
    }
}
