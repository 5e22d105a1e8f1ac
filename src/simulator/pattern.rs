//! Writes a verdict in the form that a rubric's `extract` pattern reads.

use regex_syntax::hir::{Class, Hir, HirKind};

use crate::stored::ExtractPattern;

/// A text from which the pattern picks `word`. `None` if the simplest such text does not match.
pub(super) fn holding(pattern: &ExtractPattern, word: &str) -> Option<String> {
    let mut text = String::new();
    write(&regex_syntax::parse(pattern.as_str()).ok()?, &mut Some(word), &mut text);
    let is_read = pattern.matches(&text).next().is_some_and(|found| found.group.as_str() == word);
    is_read.then_some(text)
}

/// Puts `word` in the first group, and the least that will do everywhere else.
fn write(part: &Hir, word: &mut Option<&str>, text: &mut String) {
    let has_group = |part: &Hir| part.properties().explicit_captures_len() > 0;
    match part.kind() {
        HirKind::Empty | HirKind::Look(_) | HirKind::Class(Class::Bytes(_)) => {}
        HirKind::Literal(literal) => text.push_str(&String::from_utf8_lossy(&literal.0)),
        HirKind::Class(Class::Unicode(class)) => {
            text.extend(class.iter().find(|range| range.end() >= ' ').map(|range| range.start().max(' ')));
        }
        HirKind::Capture(group) => match word.take() {
            Some(word) => text.push_str(word),
            None => write(&group.sub, word, text),
        },
        HirKind::Repetition(repeated) => {
            (0..repeated.min.max(has_group(part).into())).for_each(|_| write(&repeated.sub, word, text));
        }
        HirKind::Concat(parts) => parts.iter().for_each(|part| write(part, word, text)),
        HirKind::Alternation(parts) => {
            write(parts.iter().find(|part| has_group(part)).unwrap_or(&parts[0]), word, text)
        }
    }
}
