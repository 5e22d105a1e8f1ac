//! The keys with which a rubric's marks are given.

use ratatui::text::{Line, Span};

use crate::console::theme::KEY;
use crate::console::widgets::spans;
use crate::exact::Exact;
use crate::stored::{Mark, Marks};
use crate::text;

pub struct Choices<'a>(pub &'a Marks);

impl Choices<'_> {
    /// Whether every mark has a digit of its own. If not, a number is typed and then entered.
    pub fn take_one_key(&self) -> bool {
        let is_digit = |end: &Exact| (0..=9).any(|digit| *end == Exact::integer(digit));
        match self.0 {
            Marks::Labels(labels) => labels.len() <= 9,
            // Between 0 and 1 the marks that matter are fractions.
            Marks::Scale { low, high } => is_digit(low) && is_digit(high) && *high > Exact::integer(1),
        }
    }

    /// Labels are numbered from 1, unless they are numbers themselves, which would be confusing.
    fn numbers_labels(&self) -> bool {
        let is_digit = |label: &str| label.len() == 1 && label.bytes().all(|byte| byte.is_ascii_digit());
        matches!(self.0, Marks::Labels(labels) if !labels.keys().all(|label| is_digit(label)))
    }

    pub fn read(&self, typed: &str) -> Option<Mark> {
        let (score, label) = match self.0 {
            Marks::Labels(labels) if self.numbers_labels() => {
                let (label, score) = labels.get_index(typed.parse::<usize>().ok()?.checked_sub(1)?)?;
                (score.clone(), Some(label.clone()))
            }
            marks => marks.read(typed)?,
        };
        Some(Mark { score, label })
    }

    pub fn line(&self) -> Line<'static> {
        let key = |key: String| Span::styled(format!(" {key} "), KEY.reversed());
        match self.0 {
            Marks::Labels(labels) => (labels.keys().zip(1..))
                .flat_map(|(label, number): (_, u32)| match self.numbers_labels() {
                    true => [key(number.to_string()), format!(" {}   ", text::one_line(label, 40)).into()],
                    false => [key(label.to_string()), "  ".into()],
                })
                .collect(),
            Marks::Scale { low, high } => {
                spans![key(low.trimmed(4)), " lowest, to ", key(high.trimmed(4)), " highest   "]
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn score(marks: &Marks, typed: &str) -> Option<String> {
        Choices(marks).read(typed).map(|mark| mark.score.trimmed(2))
    }

    #[test]
    fn a_digit_is_a_labels_place_unless_the_labels_are_digits() {
        let words = Marks::pass_or_fail();
        assert_eq!(
            ["0", "1", "2", "3"].map(|typed| score(&words, typed)),
            [None, Some("1".into()), Some("0".into()), None]
        );
        let digits = Marks::Labels([("0".into(), Exact::integer(0)), ("1".into(), Exact::integer(1))].into());
        assert_eq!(["0", "1", "2"].map(|typed| score(&digits, typed)), [Some("0".into()), Some("1".into()), None]);
    }

    #[test]
    fn a_wide_or_fractional_scale_is_typed() {
        let scale = |low, high| Marks::Scale { low: Exact::integer(low), high: Exact::integer(high) };
        assert_eq!(
            [(1, 5), (1, 10), (0, 1)].map(|(low, high)| Choices(&scale(low, high)).take_one_key()),
            [true, false, false]
        );
        assert_eq!((score(&scale(1, 10), "7.5"), score(&scale(1, 10), "11")), (Some("7.5".into()), None));
    }
}
