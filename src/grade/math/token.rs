//! Splits a formula, in LaTeX or plain text, into tokens.

use std::sync::LazyLock;

use regex::Regex;
use unicode_normalization::UnicodeNormalization;

use super::tree::{Constant, Sign};
use super::vocabulary::{self, Token};

const SUPERSCRIPTS: &str = "⁰¹²³⁴⁵⁶⁷⁸⁹⁻";

/// A time of day, which is not a ratio.
static CLOCK: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?i)^0?([0-9]{1,2})(?:\\!)?:(?:\\!)?([0-9]{2})(?:[ ~{]|\\[ ,]|\\text|\\mathrm)*([ap])\.? ?m\.?\}?";
    Regex::new(pattern).expect("the pattern is fixed")
});

pub(super) struct Tokens {
    pub all: Vec<Token>,
    /// A comma was taken to group thousands that may also separate two numbers, as in `120,240`.
    pub has_doubtful_comma: bool,
}

/// With `commas_separate`, doubtful commas are read the other way.
pub(super) fn tokens(text: &str, commas_separate: bool) -> Tokens {
    let found = Tokens { all: Vec::new(), has_doubtful_comma: false };
    let mut scanner = Scanner { text, rest: text, found, commas_separate, brackets: 0, braces: Vec::new() };
    while let Some(next) = scanner.rest.chars().next() {
        scanner.take(next);
    }
    scanner.found
}

/// What an open brace encloses.
#[derive(Clone, Copy, PartialEq)]
enum Brace {
    Group,
    /// Words, whose braces are left out.
    Text,
}

struct Scanner<'a> {
    text: &'a str,
    rest: &'a str,
    found: Tokens,
    commas_separate: bool,
    /// How many are open. Inside one, a comma separates.
    brackets: usize,
    braces: Vec<Brace>,
}

impl<'a> Scanner<'a> {
    fn push(&mut self, token: Token) {
        match token {
            Token::Mark('(' | '[' | '⦃') => self.brackets += 1,
            Token::Mark(')' | ']' | '⦄') => self.brackets = self.brackets.saturating_sub(1),
            _ => {}
        }
        self.found.all.push(token);
    }

    fn eat(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    fn run(&mut self, belongs: impl Fn(char) -> bool) -> &'a str {
        let run;
        (run, self.rest) = self.rest.split_at(self.rest.find(|c| !belongs(c)).unwrap_or(self.rest.len()));
        run
    }

    fn before(&self) -> &'a str {
        &self.text[..self.text.len() - self.rest.len()]
    }

    /// The inside of the braces that come next, unread.
    fn argument(&mut self) -> &'a str {
        self.rest = self.rest.trim_start();
        let inside = if self.eat("{") { self.run(|c| c != '}') } else { self.run(char::is_alphabetic) };
        self.eat("}");
        inside.trim()
    }

    fn take(&mut self, next: char) {
        let digit = |c: char| c.is_ascii_digit();
        if digit(next) || (next == '.' && self.rest[1..].starts_with(digit)) {
            return self.number();
        }
        if next.is_alphabetic() && !matches!(next, 'Α'..='ω') {
            return self.letters();
        }
        if SUPERSCRIPTS.contains(next) {
            let exponent: String = self.run(|c| SUPERSCRIPTS.contains(c)).nfkc().collect();
            return self.spell(&format!("^{{{}}}", exponent.replace('−', "-")));
        }
        self.rest = &self.rest[next.len_utf8()..];
        match next {
            '\\' => self.command(),
            '{' => {
                self.braces.push(Brace::Group);
                self.push(Token::Mark('{'));
            }
            '}' if self.braces.pop() == Some(Brace::Text) => {}
            '*' if self.eat("*") => self.double_star(),
            '<' if self.eat("=") => self.push(Token::Sign(Sign::AtMost)),
            '>' if self.eat("=") => self.push(Token::Sign(Sign::AtLeast)),
            '!' if self.before().ends_with(" !") && self.eat("=") => self.push(Token::Sign(Sign::Unequal)),
            '+' if self.eat("/-") => self.push(Token::Mark('±')),
            '¼'..='¾' | '⅐'..='⅞' => {
                self.spell(&format!("\\frac{{{}}}", next.nfkc().collect::<String>().replace('⁄', "}{")))
            }
            '₀'..='₉' => self.spell(&format!("_{}", next.nfkc().collect::<String>())),
            '∛' => self.spell("\\sqrt[3]"),
            '.' if self.rest.starts_with('.') => self.push(Token::Mark('…')),
            '$' | '€' | '£' | '¥' | '~' | '`' | '"' | '.' | '。' => {}
            _ if next.is_whitespace() => {}
            _ => self.push(vocabulary::symbol(next)),
        }
    }

    /// A power if it is evenly spaced between two operands, and otherwise Markdown's emphasis.
    fn double_star(&mut self) {
        let before = self.before().trim_end_matches('*');
        let follows_operand = before.trim_end().ends_with(|c: char| c.is_alphanumeric() || c == ')');
        let has_exponent = self.rest.trim_start().starts_with(|c: char| c.is_alphanumeric() || "(-".contains(c));
        if follows_operand && has_exponent && before.ends_with(' ') == self.rest.starts_with(' ') {
            self.push(Token::Mark('^'));
        }
    }

    /// Reads a sign as the LaTeX that it stands for.
    fn spell(&mut self, latex: &str) {
        self.found.all.extend(tokens(latex, false).all);
    }

    fn number(&mut self) {
        let digit = |c: char| c.is_ascii_digit();
        if self.rest.bytes().take(5).any(|byte| byte == b':')
            && let Some((all, [hour, minute, half])) = CLOCK.captures(self.rest).map(|time| time.extract())
        {
            self.rest = &self.rest[all.len()..];
            return self.push(Token::Word(format!("{hour}:{minute}{}m", half.to_lowercase())));
        }
        let is_script = self.before().ends_with(['^', '_']);
        let mut digits = self.run(digit).to_owned();
        if digits.len() <= 3 && !digits.starts_with('0') && !is_script {
            self.thousands(&mut digits);
        }
        let fraction = self.rest.strip_prefix('.').or_else(|| self.rest.strip_prefix("{,}"));
        if let Some(rest) = fraction.filter(|rest| rest.starts_with(digit) || rest.starts_with("\\overline")) {
            self.rest = rest;
            digits.extend([".", self.run(digit)]);
        }
        // `2e-1` may be meant as a formula, but is far more often a number.
        if let Some(rest) = self.rest.strip_prefix(['e', 'E'])
            && let Some(unsigned) = Some(rest.strip_prefix(['-', '+']).unwrap_or(rest)).filter(|e| e.starts_with(digit))
        {
            self.rest = unsigned;
            digits.extend(["e", &rest[..rest.len() - unsigned.len()], self.run(digit)]);
        }
        self.push(Token::Digits(digits));
    }

    /// Takes the groups of three digits that follow, if they are all of that size.
    fn thousands(&mut self, digits: &mut String) {
        let (mut rest, mut groups, mut is_doubtful) = (self.rest, String::new(), false);
        let separators = ["{,}", ",\\! ", ",\\!", "\\,", "\\ ", ",", " "];
        while let Some((separator, after)) = separators.iter().find_map(|gap| Some((*gap, rest.strip_prefix(gap)?))) {
            match after.bytes().take_while(u8::is_ascii_digit).count() {
                3 => {}
                1.. if separator == "," => return,
                _ => break,
            }
            is_doubtful = separator == "," && !after.starts_with('0') && (is_doubtful || groups.is_empty());
            groups.push_str(&after[..3]);
            rest = &after[3..];
        }
        let is_in_list =
            self.brackets > 0 || self.before().trim_end_matches(|c: char| c.is_ascii_digit()).ends_with(',');
        if !(is_doubtful && (is_in_list || self.commas_separate)) {
            self.found.has_doubtful_comma |= is_doubtful;
            digits.push_str(&groups);
            self.rest = rest;
        }
    }

    fn letters(&mut self) {
        let before = self.before();
        let letters = self.run(|c| c.is_alphabetic() && !matches!(c, 'Α'..='ω'));
        let in_text = self.braces.last() == Some(&Brace::Text);
        let follows_value = matches!(
            self.found.all.last(),
            Some(Token::Digits(_) | Token::Word(_) | Token::Constant(_) | Token::Mark('}' | ')' | '°'))
        );
        let is_seconds = letters == "sec"
            && !self.rest.trim_start().starts_with(|c: char| c.is_alphanumeric() || "(^\\".contains(c));
        if let Some(token) = vocabulary::named(letters).filter(|_| !is_seconds) {
            return self.push(token);
        }
        if letters == "U" && before.trim_end().ends_with([')', ']']) && self.rest.trim_start().starts_with(['(', '[']) {
            return self.push(Token::Mark('∪'));
        }
        let is_word = match letters.len() {
            // A letter in text after a number is its unit.
            1 => in_text && follows_value && !matches!(letters, "e" | "i"),
            _ if in_text || !letters.is_ascii() => true,
            2 if !before.is_empty() && !before.ends_with(' ') => matches!(letters, "cm" | "km" | "kg" | "th"),
            _ => vocabulary::is_word(letters) && !self.starts_with_function(letters),
        };
        if is_word {
            self.push(Token::Word(letters.to_lowercase()));
        } else if self.starts_with_function(letters) {
            let (name, variable) = letters.split_at(letters.len() - 1);
            self.spell(&format!("{name} {variable}"));
        } else {
            self.found.all.extend(letters.chars().map(Token::Letter));
        }
    }

    /// Whether the letters start with a function's name, as in `sinx`.
    fn starts_with_function(&self, letters: &str) -> bool {
        letters.strip_suffix('x').is_some_and(|name| matches!(vocabulary::named(name), Some(Token::Function(_))))
    }

    fn command(&mut self) {
        match self.run(|c| c.is_ascii_alphabetic()) {
            "" => self.escape(),
            "begin" | "end" => self.environment(),
            "mathbb" => match self.argument() {
                "R" => self.push(Token::Constant(Constant::Reals)),
                other => self.push(Token::Word(format!("𝔸{other}"))),
            },
            name if vocabulary::is_decoration(name) => {}
            name if vocabulary::is_text(name) => {
                self.rest = self.rest.trim_start();
                if self.eat("{") {
                    self.braces.push(Brace::Text);
                }
            }
            // What is not known cannot be left out, since `1, 2, \dots` is not `1, 2`.
            name => self.push(vocabulary::command(name).unwrap_or(Token::Mark('\\'))),
        }
    }

    fn escape(&mut self) {
        let token = match self.rest.chars().next() {
            Some('\\') => Some(Token::NewRow),
            Some('{') => Some(Token::Mark('⦃')),
            Some('}') => Some(Token::Mark('⦄')),
            Some('(' | ')' | '[' | ']' | ',' | ';' | ':' | '!') => None,
            _ => return,
        };
        self.rest = &self.rest[1..];
        if let Some(token) = token {
            self.push(token);
        }
    }

    fn environment(&mut self) {
        let begins = self.before().ends_with("begin");
        let name = self.argument();
        if name == "array" && begins {
            self.argument();
        }
        let is_matrix = matches!(name, "array" | "matrix" | "pmatrix" | "bmatrix" | "smallmatrix");
        self.push(match (is_matrix, begins) {
            (true, true) => Token::BeginMatrix,
            (true, false) => Token::EndMatrix,
            _ => Token::Mark('\\'),
        });
    }
}
