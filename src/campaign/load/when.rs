//! A grader's `when`.

use super::from_yaml::Field;
use super::scalars::Word;
use crate::campaign::RowFilter;
use crate::stored::{Grader, Measure, Spec};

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
