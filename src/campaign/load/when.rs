//! A grader's `when`.

use indexmap::IndexMap;

use super::from_yaml::Field;
use super::key_path::KeyPath;
use super::scalars::Word;
use crate::campaign::{Items, RowFilter};
use crate::stored::{DatasetName, Grader, Measure, Spec};

pub fn resolve(field: &Field<Word>, name: &str, spec: &Spec) -> Option<String> {
    let (Word(expression), grader) = (field.get()?, spec.graders.get(name)?);
    let filter = match RowFilter::new(expression) {
        Ok(filter) => filter,
        Err(error) => {
            return field.fail(
                format!("the expression is not valid: {}", error.cause),
                "write one such as `item.key is defined`",
            );
        }
    };
    if let Some(unknown) = filter.reads_beside_item() {
        return field.fail(
            format!("it uses `{unknown}`, and can see only `item`"),
            format!("for a column, write `item.{unknown}`"),
        );
    }
    let is_member = |other: &Grader| other.members().iter().any(|member| **member == *name);
    if !grader.members().is_empty() || spec.graders.values().any(is_member) {
        return field.fail(
            "a panel, its members and `versus: all` grade every item",
            "keep the rows with the dataset's `where`",
        );
    }
    let mut decided = spec.hypotheses.iter().filter(|(_, hypothesis)| **hypothesis.grader() == *name);
    if let Some((claim, _)) = decided.find(|(_, it)| it.is_sequential() || matches!(it.measure, Measure::Best { .. })) {
        let cause = format!("`{claim}` is decided as items come in, so its grader must grade each one");
        return field.fail(cause, "keep the rows with the dataset's `where`");
    }
    Some(expression.clone())
}

/// A misspelt column makes an expression false everywhere, and its grader would then drop out unnoticed.
pub fn refuse_never_true(root: &KeyPath, spec: &Spec, datasets: &IndexMap<DatasetName, Items>) {
    for (grader, expression) in &spec.conditions {
        let Ok(filter) = RowFilter::new(expression) else { continue };
        let phases =
            spec.phases.iter().filter_map(|phase| phase.work.as_ref()).filter(|work| work.graders.contains(grader));
        let graded: Vec<_> = phases.filter_map(|work| datasets.get(&work.dataset)).collect();
        let mut items = graded.iter().flat_map(|items| (0..items.len()).flat_map(|position| items.item(position)));
        if !graded.is_empty() && items.all(|item| filter.applies_to(&item) == Ok(false)) {
            let remedy = "check the names of its columns, or take the grader out of the phase";
            root.at(&["graders", grader, "when"]).refuse("this holds for no item", remedy);
        }
    }
}
