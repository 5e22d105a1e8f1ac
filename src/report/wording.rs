//! How figures, times and verdicts are put in words, the same in every export.

use std::time::Duration;

use jiff::Timestamp;

use crate::exact::Exact;
use crate::stored::{Missing, MissingShare};
use crate::text;

pub fn utc(at: Timestamp) -> String {
    at.strftime("%Y-%m-%d %H:%M:%S UTC").to_string()
}

/// `a`, `a and b`, `a, b and c`; past `most` names, `a, b and 3 more`.
pub fn listed<T: ToString>(names: impl IntoIterator<Item = T>, most: usize) -> String {
    let mut names: Vec<_> = names.into_iter().map(|name| name.to_string()).collect();
    if names.len() > most {
        let more = names.split_off(most.saturating_sub(1).max(1)).len();
        names.push(format!("{} more", text::grouped(more as u64)));
    }
    match names.split_last() {
        Some((last, rest)) if !rest.is_empty() => format!("{} and {last}", rest.join(", ")),
        _ => names.concat(),
    }
}

/// Outside text cut to at most `most` words.
pub fn clipped(text: &str, most: usize) -> String {
    let mut words = text.split_whitespace();
    let kept = words.by_ref().take(most).collect::<Vec<_>>().join(" ");
    text::one_line(&if words.next().is_some() { kept + "…" } else { kept }, most * 16)
}

/// With a full stop, unless it ends in one or in an ellipsis.
pub fn sentence(text: &str) -> String {
    if text.ends_with(['.', '…', '?', '!']) { text.to_owned() } else { format!("{text}.") }
}

/// Never rounded to all or none unless it is.
pub fn percent(share: &Exact) -> String {
    let percent = Exact(&share.0 * Exact::integer(100).0);
    match percent.trimmed(1).as_str() {
        "100" if percent < Exact::integer(100) => "over 99.9%".to_owned(),
        "0" if percent > Exact::default() => "under 0.1%".to_owned(),
        rounded => format!("{rounded}%"),
    }
}

/// `97 of 100`.
pub fn part_of(part: u64, whole: u64) -> String {
    format!("{} of {}", text::grouped(part), text::grouped(whole))
}

pub fn p_value(p: f64) -> String {
    match p {
        0.001.. => format!("p = {p:.4}"),
        1e-300.. => format!("p = {p:.2e}"),
        _ => "p < 1e-300".to_owned(),
    }
}

/// Formats a value to four decimals, or as `undefined`.
pub fn figure(value: Option<&Exact>) -> String {
    value.map_or_else(|| "undefined".to_owned(), |value| value.fixed(4))
}

pub fn span([low, high]: &[Exact; 2]) -> String {
    format!("{} to {}", low.fixed(4), high.fixed(4))
}

/// A run's mark as it follows a title, or nothing.
pub fn in_brackets(mark: Option<&str>) -> String {
    mark.map(|mark| format!(" ({mark})")).unwrap_or_default()
}

pub fn latency(ms: u32) -> String {
    text::duration(Duration::from_millis(ms.into()))
}

pub fn capitalised(text: &str) -> String {
    let mut chars = text.chars();
    chars.next().into_iter().flat_map(char::to_uppercase).chain(chars).collect()
}

/// ``12 of 100 answers in arm `A` ``.
pub fn missing_share(MissingShare { arm, grader, missing, of }: &MissingShare) -> String {
    let steps = grader.as_ref().map_or("answers".to_owned(), |grader| format!("grades by `{grader}`"));
    format!("{} {steps} in arm `{arm}`", part_of(*missing, *of))
}

/// What becomes of grades that are missing.
pub fn missing_rule(missing: Missing) -> &'static str {
    match missing {
        Missing::Strict => "the verdict must stand however the gaps are filled",
        Missing::Exclude => "gaps are dropped",
        Missing::Lowest => "gaps take the lowest score",
        Missing::Worst => "gaps take the score that is worst for the claim",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_share_is_not_rounded_to_all_or_none() {
        let shown = [0, 1, 9_700, 9_999, 10_000].map(|part| percent(&Exact::ratio(part, 10_000).unwrap()));
        assert_eq!(shown, ["0%", "under 0.1%", "97%", "over 99.9%", "100%"]);
    }

    #[test]
    fn long_lists_and_texts_are_cut() {
        assert_eq!([1, 2, 3, 9].map(|count| listed(1..=count, 3)), ["1", "1 and 2", "1, 2 and 3", "1, 2 and 7 more"]);
        assert_eq!((clipped("a b\nc d", 3), clipped("a b", 3)), ("a b c…".into(), "a b".into()));
    }
}
