//! Numbers, and parts of numbers, that are written in words.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;

const UNITS: &str = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen \
                     sixteen seventeen eighteen nineteen";
const TENS: &str = "twenty thirty forty fifty sixty seventy eighty ninety";
const PARTS: &str = "half third quarter fifth sixth seventh eighth ninth tenth";
const HAN_DIGITS: &str = "零一二三四五六七八九";

/// Wordings that change the value of the digits beside them, and the same in symbols.
static REWRITES: LazyLock<Vec<(Regex, &str)>> = LazyLock::new(|| {
    // Without a currency, or before LaTeX's closing `$`, the letter is a unit or a variable.
    let money = |letters| format!(r"([$€£¥][0-9][0-9.,]*)[{letters}]([^$0-9A-Za-z^_\\]|$)");
    let rewrites = [
        (money("kK"), "$1 thousand$2"),
        (money("mM"), "$1 million$2"),
        (money("B"), "$1 billion$2"),
        // After a quantity, "minus" subtracts.
        (
            r"(^[ :*]*|[=:{] ?| (?:is|was|be|equals|of|to|at|ist|est|es) )(?:[Mm]inus|moins|menos) ([0-9])".into(),
            "$1-$2",
        ),
        ("([0-9]) and a half".into(), "$1 1/2"),
        ("([0-9]+)分[之の]([0-9]+)".into(), "$2/$1"),
        ("(?:square|cube) root of ([0-9])".into(), "√$1"),
        ("([0-9]) squared".into(), "$1^2"),
        ("([0-9]) cubed".into(), "$1^3"),
        (r"([0-9]) ?pi(?-u:\b)".into(), "${1}π"),
    ];
    rewrites
        .into_iter()
        .map(|(pattern, symbols)| (Regex::new(&pattern).expect("the pattern is fixed"), symbols))
        .collect()
});

/// A number in words that opens a text and is all of its clause, but for a unit. Any other is prose.
static OPENING: LazyLock<Regex> = LazyLock::new(|| {
    let word = format!("(?:{UNITS} {TENS} hundred thousand million billion)").replace(' ', "|");
    let parts = PARTS.replace(' ', "|");
    let pattern = format!(
        r"(?ix) ^[\ :*]* (?:
            (?P<sign>minus\ |negative\ )? (?P<words>{word}(?:(?:[-\ ]|\ and\ ){word})*) (?:[-\ ](?P<part>{parts})s?)?
                (?:\ [a-z]+)? \ ?(?:[.,;!(\n]|because|since|$)
          | (?P<han>[{HAN_DIGITS}十百千]+) (?:[个個]|です)? (?:[。.,;!\n]|$) )"
    );
    Regex::new(&pattern).expect("the pattern is fixed")
});

/// With `$1.2M` as `$1.2 million`, `minus 5` as `-5`, and so on.
pub(super) fn in_symbols(text: &str) -> Cow<'_, str> {
    REWRITES.iter().fold(Cow::Borrowed(text), |text, (pattern, symbols)| match pattern.replace_all(&text, *symbols) {
        Cow::Owned(rewritten) => Cow::Owned(rewritten),
        Cow::Borrowed(_) => text,
    })
}

/// The number in English words or Chinese characters that a plain text opens with, in digits.
pub(super) fn opening_number(text: &str) -> Option<String> {
    let found = OPENING.captures(text)?;
    if let Some(characters) = found.name("han") {
        return han(characters.as_str()).map(|value| value.to_string());
    }
    let (sign, value) = (if found.name("sign").is_some() { "-" } else { "" }, english(&found["words"].to_lowercase())?);
    Some(match found.name("part") {
        Some(part) => format!("{sign}{value}/{}", place(PARTS, &part.as_str().to_lowercase())? + 2),
        None => format!("{sign}{value}"),
    })
}

fn place(list: &str, word: &str) -> Option<u64> {
    list.split(' ').zip(0..).find_map(|(known, place)| (known == word).then_some(place))
}

/// `None` if the words are several numbers, as `two three` and `one and two` are.
fn english(words: &str) -> Option<u64> {
    // `room` is what the next word has to stay under.
    let (mut total, mut group, mut room) = (0u64, 0u64, 100);
    for word in words.split([' ', '-']) {
        match word {
            "and" if room == 100 => {}
            "hundred" => (group, room) = (group.max(1).checked_mul(100)?, 100),
            _ => match place("thousand million billion", word) {
                Some(power) => {
                    let scaled = group.max(1).checked_mul(1000u64.pow(power as u32 + 1))?;
                    (total, group, room) = (total.checked_add(scaled)?, 0, 100);
                }
                None => {
                    let value = place(UNITS, word).or_else(|| Some(place(TENS, word)? * 10 + 20));
                    let value = value.filter(|value| *value < room)?;
                    (group, room) = (group.checked_add(value)?, if value >= 20 { 10 } else { 0 });
                }
            },
        }
    }
    total.checked_add(group)
}

/// `None` for a row of digits, and for a clipped form such as 一百五, which is 150.
fn han(characters: &str) -> Option<u64> {
    let (mut total, mut digit, mut last_unit) = (0, None, 10);
    for character in characters.chars() {
        match HAN_DIGITS.chars().position(|known| known == character) {
            Some(0) => last_unit = 10,
            Some(_) if digit.is_some() => return None,
            Some(value) => digit = Some(value as u64),
            None => {
                last_unit = 10u64.pow("十百千".chars().position(|known| known == character)? as u32 + 1);
                total += digit.take().unwrap_or(1) * last_unit;
            }
        }
    }
    (digit.is_none() || last_unit == 10).then(|| total + digit.unwrap_or(0))
}
