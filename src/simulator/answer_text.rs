//! The simulator's words. An answer's first sentence tells how good it is, so judges need no memory to agree on it.

use std::collections::HashSet;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::VariantArray)]
pub(super) enum Quality {
    Invented,
    Wrong,
    Incomplete,
    Good,
    Excellent,
}

impl Quality {
    pub fn opening(self) -> &'static str {
        match self {
            Self::Invented => "I seem to recall this, though I cannot say from where.",
            Self::Wrong => "This is my best guess, on little evidence.",
            Self::Incomplete => "I can answer only a part of this.",
            Self::Good => "The main point here is clear enough.",
            Self::Excellent => "This can be answered fully and exactly.",
        }
    }

    pub fn rationales(self) -> &'static [&'static str] {
        match self {
            Self::Invented => &["It states details that nothing supports.", "It does not address what was asked."],
            Self::Wrong => &["Its central claim is mistaken.", "It guesses, and the guess does not hold up."],
            Self::Incomplete => &["It starts well but leaves out the deciding point.", "Only a part is answered."],
            Self::Good => &["It gets the main point right, with small gaps.", "It is sound, if a little loose."],
            Self::Excellent => &["It is accurate and complete.", "It answers exactly what was asked and says why."],
        }
    }

    /// From 0 for the worst to 1 for the best. Those above a half count as good.
    pub fn height(self) -> f64 {
        match self {
            Self::Invented => 0.05,
            Self::Wrong => 0.3,
            Self::Incomplete => 0.42,
            Self::Good => 0.82,
            Self::Excellent => 1.0,
        }
    }

    /// The qualities of the simulator's own answers in `text`, in order.
    pub fn found_in(text: &str) -> Vec<Self> {
        let places = |quality: &'static Self| text.match_indices(quality.opening()).map(move |(at, _)| (at, *quality));
        let mut found: Vec<_> = <Self as strum::VariantArray>::VARIANTS.iter().flat_map(places).collect();
        found.sort_unstable();
        found.into_iter().map(|(_, quality)| quality).collect()
    }
}

pub(super) const REMARKS: [&str; 6] = [
    "The details matter more than the general rule.",
    "It helps to separate what is known from what is assumed.",
    "Other readings are possible, but they fit less well.",
    "A second source would settle any doubt that remains.",
    "The order of events is worth keeping in mind.",
    "The simplest explanation covers most of it.",
];

pub(super) const UNREADABLE: [&str; 3] = [
    "On reflection there is something to be said on both sides, and I would rather not give a single verdict.",
    "Here is my assessment: the answer is broadly reasonable in places, although it could go either way.",
    "Let me go through the criteria one at a time. First, the answer appears to",
];

pub(super) const BYTES_PER_TOKEN: usize = 4;

pub(super) fn tokens(text: &str) -> u64 {
    text.len().div_ceil(BYTES_PER_TOKEN) as u64
}

/// Words long enough to carry meaning, and numbers, in lower case.
pub(super) fn keywords(text: &str) -> impl Iterator<Item = String> {
    let words = text.split(|c: char| !c.is_alphanumeric());
    words.filter(|word| word.len() > 3 || word.starts_with(|c: char| c.is_ascii_digit())).map(str::to_lowercase)
}

pub(super) fn shared_words(wanted: &HashSet<String>, text: &str) -> usize {
    keywords(text).filter(|word| wanted.contains(word)).collect::<HashSet<_>>().len()
}

pub(super) fn sentences(text: &str) -> impl DoubleEndedIterator<Item = &str> {
    text.lines().flat_map(|line| line.split_inclusive(['.', '?', '!'])).map(str::trim).filter(|part| part.len() > 2)
}
