//! Tells when two extracted values are the same answer.

use std::num::NonZeroU32;

use super::answer::only_number;
use crate::digest::Hasher;
use crate::exact::Exact;

/// A short hash of an extracted value, which is all that a vote among repeats needs. Equal numbers have the same one,
/// however they are written, and so do texts that differ only in case and spaces.
pub fn vote(extracted: &str) -> NonZeroU32 {
    let text = extracted.trim();
    let is_numeral = || text.chars().all(|c| c.is_ascii_digit() || "+-−.,/$ ".contains(c));
    let number = text.parse::<Exact>().ok().or_else(|| is_numeral().then(|| only_number(text)).flatten());
    let plain = number.map_or_else(|| text.to_lowercase().split_whitespace().collect(), |number| number.0.to_string());
    let [a, b, c, d, ..] = Hasher::default().field(plain).finish().0;
    NonZeroU32::new(u32::from_be_bytes([a, b, c, d])).unwrap_or(NonZeroU32::MIN)
}

#[cfg(test)]
mod tests {
    use super::vote;

    #[test]
    fn spellings_of_one_value_vote_together() {
        for [a, b] in [["2", "2.0"], ["1,000", "1e3"], ["1/2", "0.50"], ["x + 1", "X+1"]] {
            assert_eq!(vote(a), vote(b), "{a} and {b}");
        }
        for [a, b] in [["2", "-2"], ["2 apples", "2 pears"], ["\\sqrt{2}", "2"]] {
            assert_ne!(vote(a), vote(b), "{a} and {b}");
        }
    }
}
