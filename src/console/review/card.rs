//! What a reviewer is shown: nothing that gives away the arm, the model or another grader's verdict.

use ratatui::text::Span;

use super::queue::ReviewTask;
use crate::campaign::{Item, Template, Vars};
use crate::chat::Message;
use crate::console::panels::{item, transcript};
use crate::console::theme::PLAIN;
use crate::console::widgets::Page;
use crate::journal::{JournalError, Reader, RunState};
use crate::provider;
use crate::steps::recorded_answer;
use crate::stored::{Arm, Event, Grader, Rubric, Spec};
use crate::text::same_name;

/// The columns that the rubric shows to judges. If it names none: all but those that hold answers or verdicts.
fn columns<'a>(spec: &Spec, rubric: &Rubric, item: &'a Item) -> Vec<&'a str> {
    let sources = || rubric.system.iter().chain(&rubric.prompt).chain(&rubric.attach);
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
    let names: &[_] = match task.opponent {
        Some(_) => &[("First answer", "first"), ("Second answer", "second")],
        None => &[("Answer", "answer")],
    };
    let dimensions: Vec<_> = rubric.dimensions.iter().map(|dimension| dimension.name.as_str()).collect();
    let mut vars = Vars::new(&row).with("dimension", dimensions.join(", ")).with("reply_format", "");
    for (&(heading, variable), step) in names.iter().zip(task.shown()) {
        let answer = recorded_answer(reader, state.grid.cell(step.column, step.item))?.unwrap_or_default();
        page.heading(heading);
        transcript::add_blind(&mut page, &answer);
        vars = vars.with(variable, answer.text.as_str());
    }
    if let Some(messages) = judges_prompt(reader, state, task)? {
        page.heading("What the judge was shown");
        transcript::add_messages(&mut page, &messages);
    } else if let Some(prompt) = &rubric.prompt {
        page.heading("The rubric");
        for source in rubric.system.iter().chain([prompt]) {
            // Contexts are not kept in the run, except in the prompts that used them.
            let rendered = Template::compile(source).and_then(|template| template.render(&vars));
            page.text(rendered.as_ref().unwrap_or(source).trim_end(), PLAIN);
        }
    }
    Ok(page)
}

/// The messages that a judge was sent for the same answers in the same order, with their contexts and transcript.
fn judges_prompt(reader: &Reader, state: &RunState, task: &ReviewTask) -> Result<Option<Vec<Message>>, JournalError> {
    let Some(ended) = task.judged.and_then(|step| state.grid.cell(step.column, step.item).ended) else {
        return Ok(None);
    };
    let Event::StepEnded(ended) = reader.event(ended)? else { return Ok(None) };
    // A pairwise judge's first call has the unit's own answer first, and its last call has it second.
    let attempt = if task.is_swapped { ended.heard.last() } else { ended.heard.first() };
    let Some(attempt) = attempt.and_then(|attempt| state.calls.get(*attempt)) else { return Ok(None) };
    let Event::Held(held) = reader.event(attempt.held)? else { return Ok(None) };
    Ok(provider::read_request(held.api, &reader.payload(attempt.held)?).ok().map(|request| request.messages))
}
