//! What reading a judge's reply gives, or why it cannot be read.

use serde_json::{Map, Value};
use std::cell::OnceCell;

use crate::stored::Mark;

/// Each is looked for in the answers, so this bounds the reader's time.
pub(super) const MOST_VERDICTS: usize = 64;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct JudgeReply {
    /// One for each dimension that was asked for.
    pub marks: Vec<Mark>,
    /// The reply's other keys, such as a rationale.
    pub extra: Map<String, Value>,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Malformed {
    #[error("there is no JSON object with `{0}`")]
    NoVerdict(String),
    #[error("the only verdict is a quotation of the answer")]
    OnlyQuoted,
    #[error("`{0}` is missing")]
    Missing(String),
    #[error("`{0}` is given in JSON that is broken or cut short")]
    Broken(String),
    #[error("`{found}` is not {allowed}")]
    OutsideRubric { found: String, allowed: String },
    #[error("it gives verdicts that disagree")]
    Disagreement,
    #[error("it holds more than {MOST_VERDICTS} verdicts")]
    TooMany,
    #[error("nothing in it matches the rubric's `extract`")]
    NoMatch,
    #[error("it was cut where its verdict might have gone on")]
    Unfinished,
}

/// The texts under judgment, which a reply may quote.
pub(super) struct Quotable<'a> {
    pub answers: &'a [&'a str],
    pub squeezed: OnceCell<Vec<String>>,
}

impl Quotable<'_> {
    /// Whatever the spacing and escaping of either.
    pub fn contain(&self, part: &str) -> bool {
        let squeezed = |text: &str| text.replace("\\n", "").replace(|c: char| c.is_whitespace() || c == '\\', "");
        let answers = self.squeezed.get_or_init(|| self.answers.iter().map(|answer| squeezed(answer)).collect());
        let part = squeezed(part);
        answers.iter().any(|answer| answer.contains(&part))
    }
}
