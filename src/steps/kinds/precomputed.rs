//! An answer or a grade that is known already, from a column or an earlier run.

use serde_json::Map;

use crate::chat::Answer;
use crate::digest::{Digest, Hasher};
use crate::grade;
use crate::steps::output::{ReplyStatus, StepOutput};
use crate::steps::step::Stage;
use crate::stored::{Rubric, Status};

pub fn answer(text: Option<&str>, key: &mut Hasher) -> Stage {
    let text = text.unwrap_or_default();
    key.field(text);
    Stage::Done(StepOutput::raw_answer(text))
}

/// An earlier run's answer brings its transcript with it, so that its tool calls can be graded anew.
pub fn earlier_answer(earlier: Option<&Answer>, key: &mut Hasher) -> Stage {
    match earlier {
        Some(earlier) if earlier.has_details() => {
            key.field(Digest::of_json(earlier).0);
            Stage::Done(StepOutput::ok(earlier.text.clone()).with_details(earlier.clone()))
        }
        _ => answer(earlier.map(|earlier| earlier.text.as_str()), key),
    }
}

pub fn grade(cell: &str, rubric: &Rubric, key: &mut Hasher) -> Stage {
    key.field(cell);
    Stage::Done(match grade::read_cell(cell, rubric) {
        Ok(Some(grade)) => StepOutput::grade(grade, Map::new()),
        Ok(None) => StepOutput::missing(ReplyStatus::bad(Status::Empty, "there is no verdict")),
        Err(malformed) => StepOutput::missing(ReplyStatus::bad(Status::Malformed, malformed)),
    })
}
