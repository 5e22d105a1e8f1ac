//! The numbers in plain text: where each is, its value, and whether it stands alone.

use std::ops::Range;
use std::sync::LazyLock;

use num_bigint::BigInt;
use num_rational::BigRational;
use num_traits::Zero;
use regex::Regex;
use unicode_normalization::UnicodeNormalization;

use super::tail;
use crate::exact::Exact;
use crate::grade::words::is_word_character;

/// Past these a number is not worked out.
const MAX_BYTES: usize = 400;
const MAX_EXPONENT: u32 = 400;

const SCALES: [(&str, u64); 23] = [
    ("dozen", 12),
    ("hundred", 100),
    ("lakh", 100_000),
    ("crore", 10_000_000),
    ("mio", 1_000_000),
    ("mrd", 1_000_000_000),
    ("bn", 1_000_000_000),
    ("thousand", 1_000),
    ("millionen", 1_000_000),
    ("millions", 1_000_000),
    ("million", 1_000_000),
    ("millones", 1_000_000),
    ("milliarden", 1_000_000_000),
    ("milliards", 1_000_000_000),
    ("billion", 1_000_000_000),
    ("trillion", 1_000_000_000_000),
    ("万", 10_000),
    ("萬", 10_000),
    ("만", 10_000),
    ("亿", 100_000_000),
    ("億", 100_000_000),
    ("억", 100_000_000),
    ("천", 1_000),
];

/// Letters that are taken for a variable, and not a unit, when they touch a number.
const VARIABLES: &str = "abijknxyz";
const SUPERSCRIPTS: &str = "⁰¹²³⁴⁵⁶⁷⁸⁹⁻";

static NUMERAL: LazyLock<Regex> = LazyLock::new(|| {
    let end = r"(?-u:\b)";
    let decimal = format!(
        r"(?: [1-9][0-9]{{0,2}} (?: (?:,[0-9]{{2}})*(?:,[0-9]{{3}})+ | (?:'[0-9]{{3}})+ ) (?:\.[0-9]+|[0-9]*)
            | [1-9][0-9]{{0,2}} (?:\ [0-9]{{3}})+ (?:[.,][0-9]+|{end})
            | [1-9][0-9]{{0,2}} (?:\.[0-9]{{3}})+ (?:,[0-9]+|\.[0-9]{{3}}{end})
            | [0-9]+ (?:[.,][0-9]+)? | \.[0-9]+ )"
    );
    let argument = |name| format!(r"\ ?(?P<{name}>\{{\ ?-?{decimal}\ ?\}}|[0-9])");
    let exponent = |name| format!(r"(?P<{name}>\^\ ?(?:[-+]?[0-9]+|[{{(]\ ?[-+]?[0-9]+\ ?[)}}])|[{SUPERSCRIPTS}]+)");
    let scales = SCALES.map(|(word, _)| if word.is_ascii() { format!("{word}{end}") } else { word.into() }).join("|");
    let pattern = format!(
        r"(?x) (?P<sign>-\ ?[€£¥₹]?|[Nn]egative\ |[负負]|マイナス|마이너스\ ?)?
        (?: (?:(?P<whole>[0-9]+)\ ?)? (?: \\frac {top} {bottom} | (?P<vulgar>[¼-¾⅐-⅞]) )
          | (?P<units>[0-9]+)\ (?P<part>[0-9]{{1,2}}/[0-9]{{1,3}}) {end}
          | (?P<digits>{decimal}) (?: [eE](?P<e>[-+]?[0-9]+) | \ ?[×x]\ ?10{tens} | {power} | \ ?/\ ?(?P<below>-?{decimal}) )? )
        (?:\ ?(?P<scale>(?i:{scales})))?",
        top = argument("top"),
        bottom = argument("bottom"),
        tens = exponent("tens"),
        power = exponent("power"),
    );
    Regex::new(&pattern).expect("the pattern is fixed")
});

/// A number in a text.
#[derive(Clone, Debug)]
pub(super) struct Numeral {
    pub at: Range<usize>,
    /// It is only a part of a value, as in `3√2`, `2x + 1` or `3:30`.
    pub is_fragment: bool,
}

/// Leaves out digits that are part of a name or a unit, as in `CO2`, `GPT-4`, `x_1` and `cm^2`.
pub(super) fn numerals(text: &str) -> impl Iterator<Item = Numeral> {
    NUMERAL.find_iter(text).filter_map(|found| {
        let (mut start, end) = (found.start(), found.end());
        let (before, written) = (&text[..start], found.as_str());
        // A dash after a word is a hyphen, one before a space is punctuation, and a dot after a word ends a sentence.
        let is_attached = before.ends_with(|c| is_word_character(c) || ")}.".contains(c));
        let is_spaced = written.starts_with("- ") && !before.trim_end_matches(' ').ends_with(['=', '(', '{']);
        if is_attached || is_spaced {
            start = end - written.trim_start_matches(['-', ' ', '.']).len();
        }
        let (before, after) = (&text[..start], &text[end..]);
        let is_fragment = continues_before(before, after) || continues_after(after);
        (!is_in_name(before)).then_some(Numeral { at: start..end, is_fragment })
    })
}

/// The name of the LaTeX command that the text ends in.
fn closing_command(text: &str) -> Option<&str> {
    let (_, name) = tail(text).rsplit_once('\\')?;
    name.chars().all(|c| c.is_ascii_alphabetic()).then_some(name)
}

fn is_in_name(before: &str) -> bool {
    let before = tail(before);
    let bare = before.trim_end_matches(['{', '(', '-']);
    let is_exponent_of_unit = bare.strip_suffix('^').is_some_and(|base| base.ends_with(char::is_alphabetic));
    let is_currency = ["Rs", "USD", "EUR", "GBP", "US", "R"].iter().any(|code| before.ends_with(code));
    let is_product = before.strip_suffix('x').is_some_and(|left| left.ends_with(|c: char| c.is_ascii_digit()));
    let touches_word = before.ends_with(|c: char| c.is_ascii_alphabetic()) && closing_command(before).is_none();
    let is_version =
        before.strip_suffix('-').is_some_and(|name| name.bytes().rev().take_while(u8::is_ascii_uppercase).count() > 2);
    is_exponent_of_unit || is_version || bare.ends_with('_') || (touches_word && !is_currency && !is_product)
}

fn ends_in_operand(text: &str) -> bool {
    let mut back = text.trim_end_matches(' ').chars().rev();
    match back.next() {
        Some(c) if c.is_ascii_lowercase() => !back.next().is_some_and(|c| c.is_alphabetic() || c == '\''),
        Some(c) => c.is_numeric() || ")}π".contains(c),
        None => false,
    }
}

fn starts_with_variable(text: &str) -> bool {
    text.strip_prefix(|c| VARIABLES.contains(c)).is_some_and(|rest| !rest.starts_with(char::is_alphabetic))
}

fn starts_with_operand(text: &str) -> bool {
    let text = text.trim_start_matches([' ', '(']);
    text.starts_with(|c: char| c.is_ascii_digit() || "\\√π".contains(c))
        || text.starts_with("sqrt")
        || (starts_with_variable(text) && !text.starts_with("a "))
}

fn continues_before(before: &str, after: &str) -> bool {
    let before = tail(before);
    let digit = |c: char| c.is_ascii_digit();
    let spaced = before.trim_end_matches(' ');
    let Some(last) = spaced.chars().next_back() else { return false };
    let (earlier, touches) = (&spaced[..spaced.len() - last.len_utf8()], spaced.len() == before.len());
    match last {
        '^' | '√' | '{' | '±' | '÷' | '×' | '/' => true,
        '+' | '<' | '≤' | '≥' => ends_in_operand(earlier),
        '>' => ends_in_operand(earlier) && !earlier.contains('<'),
        // Digits on both sides of a bare hyphen are a range, whose end is its last number.
        '-' => {
            ends_in_operand(earlier)
                && !(touches && earlier.ends_with(digit) && !earlier.trim_end_matches(digit).ends_with('-'))
        }
        'x' => earlier.trim_end_matches(' ').ends_with(digit),
        ':' | '.' => touches && earlier.ends_with(digit),
        ',' => earlier.ends_with(digit) && after.starts_with([')', ']']),
        '(' => {
            earlier.ends_with(|c: char| c.is_ascii_alphanumeric() || "√^/".contains(c)) && !after.starts_with(' ')
                || (earlier.trim_end_matches(' ').ends_with(['×', '+', '/']))
        }
        _ if last.is_ascii_digit() => earlier.ends_with('_'),
        _ => {
            closing_command(spaced).is_some()
                || SCALES.iter().any(|(word, _)| !word.is_ascii() && spaced.ends_with(word))
        }
    }
}

fn continues_after(after: &str) -> bool {
    let digit = |c: char| c.is_ascii_digit();
    let spaced = after.strip_prefix(' ').unwrap_or(after);
    let mut chars = spaced.chars();
    let (Some(next), rest, touches) = (chars.next(), chars.as_str(), spaced.len() == after.len()) else { return false };
    match next {
        '√' | 'π' | '}' | '_' => true,
        '\\' => !rest.starts_with("end"),
        '^' => !rest.trim_start_matches('{').starts_with('°'),
        '+' | '-' | '×' | '÷' | '/' | '±' => starts_with_operand(rest),
        'x' if rest.trim_start_matches(' ').starts_with(digit) => true,
        ':' | '.' => touches && (rest.starts_with(digit) || rest.starts_with('\\')),
        '(' => touches && rest.starts_with(digit) && rest.trim_start_matches(digit).starts_with([')', '+', '-', ' ']),
        // A second scale, as in `5 hundred thousand`.
        _ if ["thousand", "million", "billion"].iter().any(|word| spaced.starts_with(word)) => true,
        _ => spaced.starts_with("sqrt") || (touches && (next.is_ascii_digit() || starts_with_variable(spaced))),
    }
}

/// The value of one of [`numerals`]. `None` if it is too large, or divides by zero.
pub(super) fn value(written: &str) -> Option<Exact> {
    let parts = NUMERAL.captures(written).filter(|_| written.len() <= MAX_BYTES)?;
    let part = |name| parts.name(name).map(|part| part.as_str());
    let ten = || BigRational::from(BigInt::from(10));
    let mut value = if let Some(digits) = part("digits") {
        let digits = decimal(digits)?;
        match (part("e").or(part("tens")), part("power"), part("below")) {
            (Some(exponent), ..) => digits * power(ten(), exponent)?,
            (_, Some(exponent), _) => power(digits, exponent)?,
            (.., Some(below)) => quotient(digits, decimal(below)?)?,
            _ => digits,
        }
    } else {
        let spelt: String = part("vulgar").or(part("part")).unwrap_or_default().nfkc().collect();
        let (top, bottom) = part("top").zip(part("bottom")).or_else(|| spelt.split_once(['⁄', '/']))?;
        decimal(part("whole").or(part("units")).unwrap_or("0"))? + quotient(decimal(top)?, decimal(bottom)?)?
    };
    if let Some(scale) = part("scale") {
        value *= BigInt::from(SCALES.iter().find(|(word, _)| word.eq_ignore_ascii_case(scale))?.1);
    }
    Some(Exact(if part("sign").is_some() { -value } else { value }))
}

/// Whether the last comma is a decimal point, as in `3,5`, `0,125` and `1.200,5`, and does not group thousands.
pub(super) fn has_decimal_comma(written: &str) -> bool {
    written.rsplit_once(',').is_some_and(|(whole, rest)| {
        let digits = rest.bytes().take_while(u8::is_ascii_digit).count();
        let whole = whole.trim_start_matches(|c: char| !c.is_ascii_digit());
        let groups = whole.contains(',') || (digits == 3 && whole.len() <= 3 && !whole.starts_with('0'));
        !groups && !rest.contains('.')
    })
}

fn decimal(written: &str) -> Option<BigRational> {
    let written = written.trim_matches(['{', '}', ' ']);
    let point = if has_decimal_comma(written) || written.matches('.').count() > 1 { ',' } else { '.' };
    let (whole, fraction) = written.rsplit_once(point).unwrap_or((written, ""));
    let digits: String = whole.chars().chain(fraction.chars()).filter(|c| c.is_ascii_digit() || *c == '-').collect();
    Some(BigRational::new(digits.parse().ok()?, BigInt::from(10).pow(fraction.len().try_into().ok()?)))
}

fn quotient(above: BigRational, below: BigRational) -> Option<BigRational> {
    (!below.is_zero()).then(|| above / below)
}

fn power(base: BigRational, exponent: &str) -> Option<BigRational> {
    let digits: String = exponent.nfkc().filter(char::is_ascii_digit).collect();
    let size = digits.parse::<u32>().ok().filter(|size| *size <= MAX_EXPONENT)?;
    let raised = (base.numer().bits().max(base.denom().bits()) <= 64).then(|| base.pow(size as i32))?;
    if exponent.contains(['-', '⁻']) { quotient(BigInt::from(1).into(), raised) } else { Some(raised) }
}
