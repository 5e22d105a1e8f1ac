//! `results.jsonl`, `results.csv` and `transcripts.jsonl`: a line for each unit.

use std::io::{self, Write};
use std::ops::Not;
use std::sync::LazyLock;

use indexmap::IndexMap;
use regex::Regex;
use serde::Serialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::answer_details::{AnswerDetails, conversation_fields};
use super::{Records, Written, json_line, units};
use crate::analysis::{GraderGrades, PhaseGrades, SharedMark, UnitGrade};
use crate::chat::Message;
use crate::journal::{JournalError, RunState, StepId, StepState};
use crate::steps::recorded_transcript;
use crate::stored::{Grader, Label, Status};
use crate::text;

#[derive(Serialize)]
struct UnitLine<'a> {
    dataset: &'a str,
    item: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    group: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cluster: Option<&'a str>,
    arm: &'a str,
    repeat: u32,
    status: Status,
    answer: Option<String>,
    #[serde(flatten)]
    step: Step<'a>,
    #[serde(flatten)]
    details: AnswerDetails,
    grades: IndexMap<&'a str, GradeLine<'a>>,
    #[serde(skip_serializing_if = "Not::not")]
    simulated: bool,
}

#[derive(Serialize)]
struct GradeLine<'a> {
    status: Status,
    #[serde(flatten)]
    mark: MarkLine<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    extracted: Option<Option<String>>,
    #[serde(flatten)]
    step: Step<'a>,
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    dimensions: IndexMap<&'a str, MarkLine<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    flags: Option<&'a [String]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    panel_size: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    by: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    remarks: Option<Box<RawValue>>,
}

#[derive(Serialize)]
struct MarkLine<'a> {
    label: Option<&'a Label>,
    score: Value,
}

#[derive(Serialize)]
struct Step<'a> {
    model: Option<&'a str>,
    #[serde(skip_serializing_if = "Not::not")]
    by_backup: bool,
    #[serde(skip_serializing_if = "Not::not")]
    cut: bool,
    #[serde(skip_serializing_if = "Not::not")]
    out_of_steps: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    cause: Option<String>,
}

impl<'a> MarkLine<'a> {
    fn of(mark: Option<&'a SharedMark>) -> Self {
        let score = |mark: &SharedMark| {
            if mark.score.0.is_integer() { mark.score.to_json() } else { mark.approximate().into() }
        };
        Self { label: mark.and_then(|mark| mark.label.as_ref()), score: mark.map(score).unwrap_or_default() }
    }
}

impl<'a> Step<'a> {
    fn of<'r: 'a>(run: &Records<'r>, cell: StepState) -> Result<Self, JournalError> {
        let StepState { by_backup, cut, out_of_steps, .. } = cell;
        let model = cell.model.map(|model| &**run.state.calls.model_name(model));
        Ok(Self { model, by_backup, cut, out_of_steps, cause: run.reader.cause(cell)? })
    }
}

impl<'a> GradeLine<'a> {
    fn of<'r: 'a>(run: &Records<'r>, grading: &'a GraderGrades, grade: &'a UnitGrade) -> Result<Self, JournalError> {
        let by_person = matches!(run.state.spec.graders.get(grading.name), None | Some(Grader::Human { .. }));
        let dimensions = grading.dimensions().into_iter().zip(&grade.marked.dimensions);
        Ok(Self {
            status: grade.status,
            mark: MarkLine::of(grade.mark(None)),
            extracted: units::extracted(run.state, run.reader, grading.name, grade.cell)?,
            step: Step::of(run, grade.cell)?,
            dimensions: dimensions.map(|(name, mark)| (name, MarkLine::of(mark.as_ref()))).collect(),
            flags: grading.panel.map(|_| &*grade.marked.flags),
            panel_size: grading.panel.map(|_| grade.marked.size),
            by: if by_person { run.reader.step_end(grade.cell)?.by } else { None },
            remarks: units::remarks(run.reader, grade.cell)?,
        })
    }
}

/// The grades of each phase that has started, with its index.
fn sheets(state: &RunState) -> Vec<(usize, PhaseGrades<'_>)> {
    let started = (0..state.phases.len()).filter(|index| state.phases[*index].started_at.is_some());
    started.filter_map(|index| Some((index, PhaseGrades::new(state, index)?))).collect()
}

pub(super) fn jsonl(run: &Records, out: &mut dyn Write) -> Written {
    let sheets = sheets(run.state);
    for item in units::items(run.state, sheets.iter().map(|(index, sheet)| (*index, sheet))) {
        for unit in &item.units {
            let grades =
                unit.grades.iter().map(|(grading, grade)| Ok((&**grading.name, GradeLine::of(run, grading, grade)?)));
            let line = UnitLine {
                dataset: item.dataset,
                item: &item.entry.info.id,
                group: item.entry.info.group.as_deref(),
                cluster: item.entry.info.cluster.as_deref(),
                arm: &unit.track.arm,
                repeat: unit.track.repeat,
                status: unit.status,
                answer: units::answer(run.reader, unit.cell)?,
                step: Step::of(run, unit.cell)?,
                details: AnswerDetails::of(run, &unit.track.arm, unit.cell)?,
                grades: grades.collect::<Result<_, JournalError>>()?,
                simulated: run.state.simulated,
            };
            json_line(out, &line)?;
        }
    }
    Ok(())
}

static SEPARATOR: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"[;|\t\n]").expect("the pattern is valid"));

#[derive(Serialize)]
struct TranscriptLine<'a> {
    dataset: &'a str,
    item: &'a str,
    arm: &'a str,
    repeat: u32,
    status: Status,
    messages: Vec<Message>,
    #[serde(skip_serializing_if = "Not::not")]
    simulated: bool,
}

pub(super) fn transcripts(run: &Records, out: &mut dyn Write) -> Written {
    let sheets = sheets(run.state);
    for row in units::items(run.state, sheets.iter().map(|(index, sheet)| (*index, sheet))) {
        for unit in row.units.iter().filter(|unit| unit.cell.ended.is_some()) {
            let step = StepId { column: unit.track.answers, item: unit.places[0].1.item };
            let line = TranscriptLine {
                dataset: row.dataset,
                item: &row.entry.info.id,
                arm: &unit.track.arm,
                repeat: unit.track.repeat,
                status: unit.status,
                messages: recorded_transcript(run.state, run.reader, step)?,
                simulated: run.state.simulated,
            };
            json_line(out, &line)?;
        }
    }
    Ok(())
}

/// Outside text for a cell. What a spreadsheet would run as a formula gets a leading apostrophe. One that splits the
/// file at another separator ignores its quoting, so a cell could also start after any such separator or line break.
fn inert(text: &str) -> String {
    let mut cell = String::from(if text.starts_with(['\t', '\n']) { "'" } else { "" });
    let (text, mut from) = (text::visible(text), 0);
    let ends = SEPARATOR.find_iter(&text).map(|separator| separator.end()).chain([text.len()]);
    for part in ends.map(|end| &text[std::mem::replace(&mut from, end)..end]) {
        let start = part.trim_start_matches(|c: char| c.is_whitespace() || c == '"');
        cell.extend(start.starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']).then_some('\''));
        cell += part;
    }
    cell
}

pub(super) fn csv(run: &Records, out: &mut dyn Write) -> Written {
    let sheets = sheets(run.state);
    let graders: IndexMap<_, _> = sheets
        .iter()
        .flat_map(|(_, sheet)| sheet.graders())
        .map(|grading| (grading.name, grading.dimensions()))
        .collect();
    // Without a byte-order mark, Excel reads the file in a legacy encoding.
    out.write_all("\u{feff}".as_bytes())?;
    let mut table = csv::Writer::from_writer(out);
    let mut head =
        ["dataset", "item", "group", "arm", "repeat", "status", "model", "answer"].map(String::from).to_vec();
    for (grader, dimensions) in &graders {
        head.extend(["status", "label", "score", "model", "remarks"].map(|field| format!("{grader}.{field}")));
        head.extend(units::extracts(run.state, grader).then(|| format!("{grader}.extracted")));
        head.extend(dimensions.iter().map(|dimension| format!("{grader}.score.{dimension}")));
    }
    head.extend(run.state.simulated.then(|| "simulated".to_owned()));
    head.extend(["usd", "input_tokens", "output_tokens", "latency_ms"].map(String::from));
    let has_field = [0, 1].map(|index| run.state.spec.arms.values().any(|arm| conversation_fields(arm)[index]));
    head.extend(
        ["answers", "tool_calls"].iter().zip(has_field).filter(|(_, has)| *has).map(|(name, _)| name.to_string()),
    );
    table.write_record(head.iter().map(|name| inert(name))).map_err(io::Error::from)?;

    let model = |cell: StepState| cell.model.map_or("", |model| run.state.calls.model_name(model));
    let score =
        |mark: Option<&SharedMark>| mark.map(|mark| MarkLine::of(Some(mark)).score.to_string()).unwrap_or_default();
    for item in units::items(run.state, sheets.iter().map(|(index, sheet)| (*index, sheet))) {
        for unit in &item.units {
            let (info, answer) = (&item.entry.info, units::answer(run.reader, unit.cell)?.unwrap_or_default());
            let mut row = [item.dataset, &*info.id, info.group.as_deref().unwrap_or_default(), &unit.track.arm]
                .map(inert)
                .to_vec();
            row.extend([
                unit.track.repeat.to_string(),
                unit.status.to_string(),
                inert(model(unit.cell)),
                inert(&answer),
            ]);
            for (grader, dimensions) in &graders {
                let extracts = units::extracts(run.state, grader);
                let Some((_, grade)) = unit.grades.iter().find(|(grading, _)| grading.name == *grader) else {
                    row.resize(row.len() + 5 + usize::from(extracts) + dimensions.len(), String::new());
                    continue;
                };
                let label = grade.mark(None).and_then(|mark| mark.label.as_deref()).unwrap_or_default();
                let remarks = units::remarks_in_words(run.reader, grade.cell)? + &grade.marked.flags.join(", ");
                row.extend([
                    grade.status.to_string(),
                    inert(label),
                    score(grade.mark(None)),
                    inert(model(grade.cell)),
                    inert(&remarks),
                ]);
                let extracted = units::extracted(run.state, run.reader, grader, grade.cell)?.flatten();
                row.extend(extracts.then(|| inert(&extracted.unwrap_or_default())));
                row.extend((0..dimensions.len()).map(|index| score(grade.mark(Some(index)))));
            }
            row.extend(run.state.simulated.then(|| "SIMULATED".to_owned()));
            let AnswerDetails { usd, input_tokens, output_tokens, latency_ms, answers, tool_calls } =
                AnswerDetails::of(run, &unit.track.arm, unit.cell)?;
            let latency_ms = latency_ms.map(|ms| ms.to_string()).unwrap_or_default();
            row.extend([usd.decimal().to_string(), input_tokens.to_string(), output_tokens.to_string(), latency_ms]);
            let lists = [answers, tool_calls].into_iter().zip(has_field).filter(|(_, has)| *has);
            row.extend(lists.map(|(list, _)| list.map(|list| inert(&list.to_string())).unwrap_or_default()));
            table.write_record(row).map_err(io::Error::from)?;
        }
    }
    Ok(table.flush()?)
}
