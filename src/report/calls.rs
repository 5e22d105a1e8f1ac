//! `calls.jsonl` and `prompts/`: what was sent and what came back.

use std::borrow::Cow;
use std::io::Write;

use indexmap::IndexMap;
use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;

use super::document::markdown;
use super::export_files::file_name;
use super::{Records, Written, json_line};
use crate::journal::{JournalError, RunState};
use crate::stored::{AttemptId, Event, Held, PhaseId, Settled};
use crate::text::utf8;

#[derive(Serialize)]
struct Line<'a> {
    attempt: AttemptId,
    phase: &'a PhaseId,
    held_at: Timestamp,
    hold: Held,
    request: Cow<'a, str>,
    /// `None` while it is in flight, as is `reply`.
    outcome: Option<Box<Settled>>,
    reply: Option<Cow<'a, str>>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    simulated: bool,
}

pub(super) fn jsonl(run: &Records, out: &mut dyn Write) -> Written {
    let misplaced = |id| JournalError::Damaged(format!("the events of call {id} have moved"));
    for (index, attempt) in run.state.calls.all().iter().enumerate() {
        let id = AttemptId::after(index);
        let (Event::Held(hold), request) = run.reader.record(attempt.held)? else { return Err(misplaced(id).into()) };
        let (outcome, reply) = match attempt.end {
            Some(end) => match run.reader.record(end.settled)? {
                (Event::Settled(settled), reply) => (Some(settled), Some(reply)),
                _ => return Err(misplaced(id).into()),
            },
            None => (None, None),
        };
        let line = Line {
            attempt: id,
            phase: &run.state.spec.phases[usize::from(attempt.phase)].id,
            held_at: attempt.held_at(),
            hold,
            request: utf8(&request),
            outcome,
            reply: reply.as_deref().map(utf8),
            simulated: run.state.simulated,
        };
        json_line(out, &line)?;
    }
    Ok(())
}

/// The attempts that belong in each file of `prompts/`: one for an arm's answers, and one for each of its judges.
pub(super) fn prompt_files(state: &RunState) -> IndexMap<String, Vec<AttemptId>> {
    let mut by_column = IndexMap::<_, Vec<_>>::new();
    for (index, attempt) in state.calls.all().iter().enumerate() {
        let key = state.grid.key(attempt.step.column);
        by_column.entry((&key.dataset, &key.arm, &key.grader)).or_default().push(AttemptId::after(index));
    }
    let named = by_column.into_iter().map(|((dataset, arm, grader), attempts)| {
        let step = grader.as_ref().map_or("answers".to_owned(), |grader| format!("graded-by-{}", file_name(grader)));
        (format!("prompts/{}/{}/{step}.md", file_name(dataset), file_name(arm)), attempts)
    });
    named.collect()
}

pub(super) fn prompts(run: &Records, attempts: &[AttemptId], out: &mut dyn Write) -> Written {
    let calls = &run.state.calls;
    for (id, attempt) in attempts.iter().filter_map(|id| Some((id, calls.get(*id)?))) {
        let step = run.state.grid.name(attempt.step);
        let title = format!("Call {id}: {step}, repeat {}, to {}", step.repeat, calls.model_name(attempt.model));
        writeln!(out, "## {}\n", markdown::literal(&title))?;
        let request: Value = serde_json::from_slice(&run.reader.payload(attempt.held)?).unwrap_or_default();
        let apart = ["system", "input"].into_iter().filter_map(|key| Some((key, request.get(key)?)));
        let turns = request["messages"].as_array().into_iter().flatten();
        for (role, content) in apart.chain(turns.map(|turn| (turn["role"].as_str().unwrap_or("?"), &turn["content"]))) {
            let content = content.as_str().map_or_else(|| format!("{content:#}"), str::to_owned);
            writeln!(out, "{}:\n\n{}\n", markdown::prose(role), markdown::fenced(&content))?;
        }
    }
    Ok(())
}
