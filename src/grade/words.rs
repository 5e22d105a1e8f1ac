//! Texts as words: whole phrases, and the F1 of two texts.

use std::collections::HashMap;

use crate::exact::Exact;
use crate::text;

/// Korean attaches its endings to a number or a Latin letter, so they are no part of it.
pub(super) fn is_word_character(c: char) -> bool {
    c.is_alphanumeric() && !text::is_unspaced(c) && !is_hangul(c)
}

fn is_hangul(c: char) -> bool {
    matches!(c, '\u{ac00}'..='\u{d7a3}')
}

/// Whether a word or a number runs on from one text into the other.
pub(super) fn joined(before: &str, after: &str) -> bool {
    let digit = |c: char| c.is_ascii_digit();
    let in_number = |before: Option<&str>, after: Option<&str>| {
        before.is_some_and(|before| before.ends_with(digit)) && after.is_some_and(|after| after.starts_with(digit))
    };
    (before.ends_with(is_word_character) && after.starts_with(is_word_character))
        || (before.ends_with(is_hangul) && after.starts_with(is_hangul))
        || in_number(before.strip_suffix('.'), Some(after))
        || in_number(Some(before), after.strip_prefix('.'))
}

/// Whether the phrase stands in the text as whole words.
pub(super) fn has_phrase(text: &str, phrase: &str) -> bool {
    text.match_indices(phrase)
        .any(|(at, _)| !joined(&text[..at], phrase) && !joined(phrase, &text[at + phrase.len()..]))
}

/// A word without its punctuation, apart from what gives a number its value: `-5`, `3.14`, `1/2`, `3:30`.
fn unpunctuated(word: &str) -> String {
    let digit = |c: char| c.is_ascii_digit();
    let mut kept = String::with_capacity(word.len());
    for (at, c) in word.char_indices() {
        let after = &word[at + c.len_utf8()..];
        let inside_number = kept.ends_with(digit) && after.starts_with(digit);
        let belongs = match c {
            '-' if kept.is_empty() => after.strip_prefix(['$', '€', '£', '.']).unwrap_or(after).starts_with(digit),
            '.' if kept.is_empty() || kept == "-" => after.starts_with(digit) && !word[..at].ends_with('.'),
            '.' | '/' | ':' | '-' => inside_number,
            ',' => inside_number && after.bytes().take(4).take_while(u8::is_ascii_digit).count() != 3,
            _ => c.is_alphanumeric(),
        };
        kept.extend(belongs.then_some(c));
    }
    kept
}

/// How often each word occurs, without English articles.
fn word_counts(text: &str) -> HashMap<String, u64> {
    let mut counts = HashMap::new();
    for word in text::spaced(text).split_whitespace().map(unpunctuated) {
        if !["", "a", "an", "the"].iter().any(|skipped| word.eq_ignore_ascii_case(skipped)) {
            *counts.entry(word).or_default() += 1;
        }
    }
    counts
}

/// The harmonic mean of precision and recall over words.
pub(super) fn f1(answer: &str, expected: &str) -> Exact {
    let (given, wanted) = (word_counts(answer), word_counts(expected));
    let shared: u64 = wanted.iter().filter_map(|(word, count)| Some(count.min(given.get(word)?))).sum();
    let total: u64 = given.values().chain(wanted.values()).sum();
    Exact::ratio(2 * shared, total).unwrap_or_else(|| Exact::integer(u8::from(answer.trim() == expected.trim())))
}
