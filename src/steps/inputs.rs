//! What a step is built from.

use std::sync::Arc;

use crate::campaign::{Item, Vars};
use crate::chat::Answer;
use crate::stored::{Rubric, StepName};

/// An item, and the variables that its templates see.
#[derive(Clone)]
pub struct ItemContext {
    pub item: Item,
    pub vars: Vars,
    /// The variables as they were before embeddings chose the item's passages. A step's key is made from these, so
    /// that plans and amendments can work it out without buying embeddings.
    pub stand_in: Option<Vars>,
}

impl ItemContext {
    /// An item without contexts.
    pub fn new(item: Item) -> Self {
        Self { vars: Vars::new(&item), item, stand_in: None }
    }
}

/// As much of an answer's text as a rubric lets its graders see.
pub(super) fn shown<'a>(answer: &'a Answer, rubric: &Rubric) -> &'a str {
    &answer.text[..answer.text.floor_char_boundary(rubric.answer_bytes.unwrap_or(usize::MAX))]
}

/// What a step's prompts are rendered for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rendering {
    ToSend,
    /// To measure them. The answers may be placeholders, so a template that fails on one is not a fault.
    ToPlan,
    /// They are left empty. The step only reads recorded replies, and its key means nothing.
    Skip,
}

/// It owns its data, so a step can be built on any thread.
#[derive(Clone)]
pub struct StepInputs {
    pub name: StepName,
    pub item: ItemContext,
    /// For a grade: the unit's answer and, for a pairwise judge, the one that it is compared with.
    pub answers: Vec<Arc<Answer>>,
    /// The answer from an earlier run, for an arm that takes one.
    pub earlier: Option<Answer>,
    pub rendering: Rendering,
}
