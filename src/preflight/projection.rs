//! A run as it would stand under a study, and which of its steps the study would supersede.

use std::borrow::Cow;
use std::collections::HashSet;
use std::sync::Arc;

use crate::campaign::{Problem, Problems};
use crate::grade::Status;
use crate::journal::{Cell, ColumnKey, Event, JournalError, Reader, RunState, StepId, StepName};
use crate::steps::{Study, person_key};

#[derive(Debug, thiserror::Error)]
pub enum PreflightError {
    #[error(transparent)]
    Campaign(#[from] Problems),
    #[error(transparent)]
    Journal(#[from] JournalError),
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

impl From<Problem> for PreflightError {
    fn from(problem: Problem) -> Self {
        Self::Campaign(problem.into())
    }
}

pub struct Projection<'a> {
    pub state: Cow<'a, RunState>,
    /// `None` before there is a run.
    pub reader: Option<&'a Reader>,
    pub superseded: Vec<StepName>,
}

impl<'a> Projection<'a> {
    /// For the study that the run has registered.
    pub fn as_it_is(state: &'a RunState, reader: &'a Reader) -> Self {
        Self { state: Cow::Borrowed(state), reader: Some(reader), superseded: Vec::new() }
    }

    pub fn new(study: &Study, run: Option<(&'a RunState, &'a Reader)>) -> Result<Self, PreflightError> {
        let reader = run.map(|(_, reader)| reader);
        if let Some((state, reader)) = run.filter(|(state, _)| **state.registration() == study.registration()) {
            return Ok(Self::as_it_is(state, reader));
        }
        let mut state = run.map(|(state, _)| state.clone()).unwrap_or_default();
        state.suppose(study).map_err(|_| {
            let cause =
                "a phase that has started was removed, renamed, moved, or changed to or from a sign-off".to_owned();
            study.campaign.problem(&["phases"], cause, "put it back, or start another run with `run --new`".to_owned())
        })?;
        let superseded = match reader {
            Some(reader) => reader.in_one_snapshot(|| superseded(study, &state, reader))?,
            None => Vec::new(),
        };
        state.supersede(&superseded);
        Ok(Self { state: Cow::Owned(state), reader, superseded })
    }

    /// The text of an answer that is `ok`.
    pub(super) fn answer(&self, cell: Cell) -> Result<Option<Arc<str>>, JournalError> {
        let recorded = self.reader.zip(cell.ended.filter(|_| cell.status == Status::Ok));
        recorded.map(|(reader, seq)| Ok(reader.text(seq)?.into())).transpose()
    }
}

/// The recorded steps that this version would make otherwise, although the campaign is the same.
pub fn outdated(study: &Study, state: &RunState, reader: &Reader) -> Result<Vec<StepName>, PreflightError> {
    let mut steps = reader.in_one_snapshot(|| superseded(study, state, reader))?;
    // A step that could not be built has no key to compare.
    steps.retain(|name| {
        state.grid.find(name).is_some_and(|step| state.grid.cell(step.column, step.item).status != Status::Failed)
    });
    Ok(steps)
}

fn superseded(study: &Study, state: &RunState, reader: &Reader) -> Result<Vec<StepName>, PreflightError> {
    let (spec, grid) = (study.spec(), &state.grid);
    let mut stale = HashSet::new();
    let mut names = Vec::new();
    // Answers come first, since a grade falls with the answers that it was given.
    let answers = grid.ended().filter(|(step, _)| grid.key(step.column).grader.is_none());
    for (step, cell) in answers.chain(grid.ended().filter(|(step, _)| grid.key(step.column).grader.is_some())) {
        let (key, entry) = (grid.key(step.column), grid.item_of(step));
        let in_force = spec.datasets.contains_key(&key.dataset)
            && spec.arms.contains_key(&key.arm)
            && grid.items(&key.dataset).is_selected(step.item)
            && key
                .grader
                .as_ref()
                .is_none_or(|grader| spec.graders.contains_key(grader) || spec.rubric_of(grader).is_some());
        let Some(Event::StepEnded(ended)) = cell.ended.filter(|_| in_force).map(|seq| reader.event(seq)).transpose()?
        else {
            continue;
        };
        let subject = study.subject(&key.dataset, entry.position as usize)?;
        let new_key = match &key.grader {
            None => study.answer(&key.arm, &subject, &entry.info.id, key.repeat).ok().map(|script| script.key),
            Some(grader) => {
                let mut answers = Vec::new();
                for arm in std::iter::once(&key.arm).chain(spec.versus(grader)) {
                    let column = grid.column(&ColumnKey { arm: arm.clone(), grader: None, ..key.clone() });
                    let standing =
                        column.filter(|column| !stale.contains(&StepId { column: *column, item: step.item }));
                    let seq = standing.and_then(|column| grid.cell(column, step.item).ended);
                    answers.push(seq.map(|seq| reader.text(seq)).transpose()?.map(Arc::from));
                }
                answers.into_iter().collect::<Option<Vec<_>>>().and_then(|answers| match grader.reviewed_rubric() {
                    Some(_) => spec.rubric_of(grader).map(person_key),
                    None => study.recipes.grade(grader, &subject, &answers).ok().map(|script| script.key),
                })
            }
        };
        if new_key != Some(ended.key) {
            stale.insert(step);
            names.push(ended.step);
        }
    }
    Ok(names)
}
