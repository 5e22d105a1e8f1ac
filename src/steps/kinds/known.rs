//! An answer or a grade that is known already, from a column or an earlier run.

use serde_json::Map;

use crate::digest::Hasher;
use crate::grade;
use crate::steps::output::{ReplyStatus, StepOutput};
use crate::steps::step::Stage;
use crate::stored::{Rubric, Status};

pub fn answer(text: Option<&str>, key: &mut Hasher) -> Stage {
    let text = text.unwrap_or_default();
    key.field(text);
    Stage::Done(StepOutput::raw_answer(text))
}

pub fn grade(cell: &str, rubric: &Rubric, key: &mut Hasher) -> Stage {
    key.field(cell);
    Stage::Done(match grade::read_cell(cell, rubric) {
        Ok(Some(grade)) => StepOutput::grade(grade, Map::new()),
        Ok(None) => StepOutput::missing(ReplyStatus::bad(Status::Empty, "there is no verdict")),
        Err(malformed) => StepOutput::missing(ReplyStatus::bad(Status::Malformed, malformed)),
    })
}
