//! What a reviewer is shown: nothing that gives away the arm, the model or another grader's verdict.

use ratatui::text::Span;

use super::queue::ReviewTask;
use crate::campaign::{Item, Template};
use crate::console::panels::item;
use crate::console::theme::PLAIN;
use crate::console::widgets::Page;
use crate::journal::{JournalError, Reader, RunState};
use crate::stored::{Arm, Grader, Rubric, Spec};
use crate::text::same_name;

/// The columns that the rubric shows to judges. If it names none: all but those that hold answers or verdicts.
fn columns<'a>(spec: &Spec, rubric: &Rubric, item: &'a Item) -> Vec<&'a str> {
    let sources = || rubric.system.iter().chain(&rubric.prompt);
    let templates = sources().filter_map(|source| Template::compile(source).ok());
    let names: Vec<_> = templates.flat_map(|template| template.names()).collect();
    let dotted = names.iter().filter_map(|name| name.strip_prefix("item.")?.split('.').next());
    // `names` gives `item["a b"]` as `item` alone.
    let bracketed = sources().flat_map(|source| source.split("item[").skip(1)).filter_map(|rest| {
        let rest = rest.trim_start();
        let quote = rest.chars().next().filter(|first| ['"', '\''].contains(first))?;
        rest.split(quote).nth(1)
    });
    let named: Vec<_> = dotted.chain(bracketed).collect();
    let answers = spec.arms.values().filter_map(|arm| if let Arm::Column(column) = arm { Some(column) } else { None });
    let verdicts = spec
        .graders
        .values()
        .filter_map(|grader| if let Grader::Column { column, .. } = grader { Some(column) } else { None });
    let telling: Vec<_> = answers.chain(verdicts).collect();
    let shown = |column: &&str| match named.is_empty() {
        true => !telling.iter().any(|other| same_name(column, other)),
        false => named.iter().any(|other| same_name(column, other)),
    };
    item.json().keys().map(String::as_str).filter(shown).collect()
}

pub fn page(reader: &Reader, state: &RunState, task: &ReviewTask) -> Result<Page, JournalError> {
    let (row, rubric) = (item::read(reader, state.grid.item_of(task.answer))?, &state.spec.rubrics[&task.rubric]);
    let mut page = Page::default();
    let field = |name| Some((name, Span::from(row.text(name)?.into_owned()).into()));
    page.fields(columns(&state.spec, rubric, &row).into_iter().filter_map(field));
    page.heading("Answer");
    if let Some(ended) = state.grid.cell(task.answer.column, task.answer.item).ended {
        page.text(&reader.text(ended)?, PLAIN);
    }
    if let Some(prompt) = &rubric.prompt {
        page.heading("The rubric, as judges are given it");
        rubric.system.iter().chain([prompt]).for_each(|wording| page.text(wording.trim_end(), PLAIN));
    }
    Ok(page)
}
