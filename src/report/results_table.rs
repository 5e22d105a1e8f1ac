//! The results as one flat table: a row for each unit, with its grades and its item's own columns.

use std::borrow::Cow;

use indexmap::{IndexMap, IndexSet};

use super::answer_details::{AnswerDetails, conversation_fields};
use super::results::score_json;
use super::units::{self, ItemRow, UnitRow};
use super::{Records, Written};
use crate::analysis::{PhaseGrades, SharedMark};
use crate::campaign::{EXAMPLES, Item};
use crate::journal::{JournalError, StepState};
use crate::stored::GraderName;
use crate::text;

/// A spreadsheet's cell holds no more, and an item's cell is repeated for every arm.
const LONGEST_ITEM_CELL_BYTES: usize = 32_000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ColumnKind {
    Text,
    Whole,
    Number,
}

pub struct ResultsTable<'a> {
    pub columns: Vec<(String, ColumnKind)>,
    run: &'a Records<'a>,
    phases: &'a [(usize, PhaseGrades<'a>)],
    /// Each with its dimensions.
    graders: IndexMap<GraderName, Vec<String>>,
    /// Whether any arm has `answers`, and whether any has `tool_calls`.
    has_list: [bool; 2],
    item_columns: IndexSet<String>,
}

impl<'a> ResultsTable<'a> {
    /// `phases` are those that have started.
    pub(super) fn of(run: &'a Records<'a>, phases: &'a [(usize, PhaseGrades<'a>)]) -> Result<Self, JournalError> {
        use ColumnKind::{Number, Text, Whole};
        let graders = phases.iter().flat_map(|(_, phase)| phase.graders());
        let graders =
            graders.map(|it| (it.name.clone(), it.dimensions().into_iter().map(str::to_owned).collect())).collect();
        let has_list = [0, 1].map(|index| run.state.spec.arms.values().any(|arm| conversation_fields(arm)[index]));
        let mut table = Self { columns: Vec::new(), run, phases, graders, has_list, item_columns: IndexSet::new() };

        let mut item_columns = IndexSet::new();
        for row in table.items() {
            let item = table.read(&row)?;
            let has_examples = run.state.spec.datasets.get(row.dataset).is_some_and(|it| it.examples.is_some());
            item_columns.extend(item.json().keys().filter(|name| !(has_examples && *name == EXAMPLES)).cloned());
        }
        table.item_columns = item_columns;

        let mut add = |name: String, kind| table.columns.push((name, kind));
        for name in ["dataset", "item", "group", "arm", "repeat", "status", "model", "answer"] {
            add(name.to_owned(), if name == "repeat" { Whole } else { Text });
        }
        for (grader, dimensions) in &table.graders {
            for field in ["status", "label", "score", "model", "remarks"] {
                add(format!("{grader}.{field}"), if field == "score" { Number } else { Text });
            }
            if units::extracts(run.state, grader) {
                add(format!("{grader}.extracted"), Text);
            }
            dimensions.iter().for_each(|dimension| add(format!("{grader}.score.{dimension}"), Number));
        }
        if let Some(mark) = run.state.mark() {
            add(mark.to_lowercase(), Text);
        }
        add("usd".to_owned(), Number);
        ["input_tokens", "output_tokens", "latency_ms"].iter().for_each(|name| add((*name).to_owned(), Whole));
        ["answers", "tool_calls"]
            .iter()
            .zip(has_list)
            .filter(|(_, has)| *has)
            .for_each(|(name, _)| add((*name).to_owned(), Text));
        table.item_columns.iter().for_each(|name| add(format!("item.{name}"), Text));
        Ok(table)
    }

    fn items(&self) -> impl Iterator<Item = ItemRow<'a>> {
        units::items(self.run.state, self.phases.iter().map(|(index, phase)| (*index, phase)))
    }

    fn read(&self, row: &ItemRow) -> Result<Item, JournalError> {
        let unreadable =
            |_| JournalError::Damaged(format!("event {} holds a row that cannot be read", row.entry.row.0));
        Item::from_row(&self.run.reader.row(&row.entry)?).map_err(unreadable)
    }

    /// A missing value is an empty cell.
    pub fn each_row(&self, mut take: impl FnMut(Vec<String>) -> Written) -> Written {
        for row in self.items() {
            let item = self.read(&row)?;
            let cell = |name: &String| shortened(item.text(name).unwrap_or_default());
            let own: Vec<_> = self.item_columns.iter().map(cell).collect();
            for unit in &row.units {
                let mut cells = self.unit_cells(&row, unit)?;
                cells.extend_from_slice(&own);
                take(cells)?;
            }
        }
        Ok(())
    }

    fn unit_cells(&self, item: &ItemRow, unit: &UnitRow) -> Result<Vec<String>, JournalError> {
        let (run, info) = (self.run, &item.entry.info);
        let model = |cell: StepState| cell.model.map_or("", |model| run.state.calls.model_name(model)).to_owned();
        let score = |mark: Option<&SharedMark>| mark.map(|mark| score_json(mark).to_string()).unwrap_or_default();
        let mut row = [item.dataset, &*info.id, info.group.as_deref().unwrap_or_default(), &unit.track.arm]
            .map(str::to_owned)
            .to_vec();
        let answer = units::answer(run.reader, unit.cell)?.unwrap_or_default();
        row.extend([unit.track.repeat.to_string(), unit.status.to_string(), model(unit.cell), answer]);
        for (grader, dimensions) in &self.graders {
            let extracts = units::extracts(run.state, grader);
            let Some((_, grade)) = unit.grades.iter().find(|(grading, _)| grading.name == grader) else {
                row.resize(row.len() + 5 + usize::from(extracts) + dimensions.len(), String::new());
                continue;
            };
            let label = grade.mark(None).and_then(|mark| mark.label.as_deref()).unwrap_or_default().to_owned();
            let remarks = units::remarks_in_words(run.reader, grade.cell)? + &grade.marked.flags.join(", ");
            row.extend([grade.status.to_string(), label, score(grade.mark(None)), model(grade.cell), remarks]);
            let extracted = units::extracted(run.state, run.reader, grader, grade.cell)?.flatten();
            row.extend(extracts.then(|| extracted.unwrap_or_default()));
            row.extend((0..dimensions.len()).map(|index| score(grade.mark(Some(index)))));
        }
        row.extend(run.state.mark().map(str::to_owned));
        let AnswerDetails { usd, input_tokens, output_tokens, latency_ms, answers, tool_calls } =
            AnswerDetails::of(run, &unit.track.arm, unit.cell)?;
        let latency_ms = latency_ms.map(|ms| ms.to_string()).unwrap_or_default();
        row.extend([usd.decimal().to_string(), input_tokens.to_string(), output_tokens.to_string(), latency_ms]);
        let lists = [answers, tool_calls].into_iter().zip(self.has_list).filter(|(_, has)| *has);
        row.extend(lists.map(|(list, _)| list.map(|list| list.to_string()).unwrap_or_default()));
        Ok(row)
    }
}

fn shortened(cell: Cow<str>) -> String {
    match cell.split_at(cell.floor_char_boundary(LONGEST_ITEM_CELL_BYTES)) {
        (_, "") => cell.into_owned(),
        (kept, cut) => format!("{kept} [{} cut]", text::counted(cut.len() as u64, "byte")),
    }
}
