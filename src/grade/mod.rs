//! Turning a reply, a check or a panel into a grade.

mod answer;
mod checks;
mod json_objects;
mod matched;
mod math;
mod panel;
mod reading;
mod reply;
mod reply_format;
mod vote;
mod words;

pub use self::checks::{CheckError, CheckOutcome, Checker, worst_and_best};
pub use self::panel::{decide_panel, pairwise};
pub use self::reading::JudgeReply;
#[cfg(test)]
pub use self::reading::Malformed;
pub use self::reply::{read_cell, read_cut_reply, read_reply};
pub use self::reply_format::{AskedMarks, reply_format, reply_schema};
pub use self::vote::vote;

#[cfg(test)]
mod fixtures {
    use proptest::test_runner::{Config, RngSeed};

    use crate::exact::Exact;
    use crate::stored::{Dimension, Marks, Protocol, Rubric};

    pub fn seeded() -> Config {
        Config { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() }
    }

    pub fn exact(text: &str) -> Exact {
        text.parse().unwrap()
    }

    pub fn rubric(marks: Marks, dimensions: &[&str]) -> Rubric {
        let dimensions = dimensions.iter().map(|&name| Dimension { name: name.into(), description: None }).collect();
        let protocol = Protocol::Holistic;
        Rubric {
            marks,
            prompt: None,
            system: None,
            attach: Vec::new(),
            dimensions,
            within: None,
            protocol,
            answer_bytes: None,
            extract: None,
            aliases: Default::default(),
        }
    }

    pub fn labels(labels: &[(&str, &str)]) -> Marks {
        Marks::Labels(labels.iter().map(|&(label, score)| (label.into(), exact(score))).collect())
    }

    pub fn right_or_wrong() -> Rubric {
        rubric(labels(&[("correct", "1"), ("incorrect", "0")]), &["verdict"])
    }

    pub fn one_to_five(dimensions: &[&str]) -> Rubric {
        rubric(Marks::Scale { low: exact("1"), high: exact("5") }, dimensions)
    }
}
