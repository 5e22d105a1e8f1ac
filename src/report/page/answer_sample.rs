//! The answers that the page embeds: all of a small run's, and a bounded sample of a large one's.

use serde::Serialize;
use serde_json::{Map, Value};

use super::attachments::{AttachmentView, AttachmentViewer};
use crate::analysis::{GraderGrades, UnitGrade};
use crate::chat::{Message, RowKind};
use crate::journal::{JournalError, StepState};
use crate::report::Run;
use crate::report::units::{self, ItemRow, UnitRow};
use crate::steps::recorded_answer;
use crate::stored::{Arm, Status};
use crate::text::{self, counted, grouped};

const MOST_UNITS: usize = 2_400;
/// Shared out evenly among the texts, each of which gets no more than [`LONGEST_TEXT`].
const MOST_CHARACTERS: usize = 12_000_000;
const LONGEST_TEXT: usize = 20_000;
const MOST_FIELDS: usize = 40;
/// A conversation shares one text's characters among its rows, and loses its middle if they would get fewer than this.
const SHORTEST_ROW: usize = 100;

pub struct AnswerSample {
    /// The JSON is escaped, so it is safe inside a script element.
    pub json: String,
    /// What the page holds and what it leaves out.
    pub extent: String,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Trait {
    Disputed,
    Differing,
    Incomplete,
}

#[derive(Serialize)]
struct ItemView {
    id: String,
    group: Option<String>,
    /// The index of the field that looks most like its question.
    lead: Option<usize>,
    traits: Vec<Trait>,
    fields: Vec<(String, String)>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    attachments: Vec<AttachmentView>,
    units: Vec<UnitView>,
}

#[derive(Serialize)]
struct UnitView {
    arm: String,
    title: String,
    status: Status,
    note: String,
    answer: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    conversation: Vec<RowView>,
    grades: Vec<GradeView>,
}

#[derive(Serialize)]
struct RowView {
    /// `None` for the note that stands for rows which are left out.
    kind: Option<RowKind>,
    tool: String,
    text: String,
}

#[derive(Serialize)]
struct GradeView {
    grader: String,
    /// What the filter offers: the label, the nearest whole score, or the status.
    kind: String,
    shown: String,
    tone: &'static str,
    note: String,
    said: String,
}

/// Whether some grader scores two of the item's arms differently.
fn arms_differ(units: &[UnitRow]) -> bool {
    let marks = |unit: &UnitRow| -> Vec<_> {
        unit.grades
            .iter()
            .filter_map(|(grading, grade)| Some((grading.name.clone(), grade.mark(None)?.approximate())))
            .collect()
    };
    let Some((first, others)) = units.split_first() else { return false };
    let own = marks(first);
    let mut theirs = others.iter().filter(|unit| unit.track.arm != first.track.arm).flat_map(marks);
    theirs.any(|(grader, score)| own.iter().any(|own| own.0 == grader && own.1 != score))
}

/// `wanted` of `places`, evenly spaced.
fn spread(places: &[usize], wanted: usize) -> impl Iterator<Item = usize> {
    let wanted = wanted.min(places.len());
    (0..wanted).map(move |index| places[index * places.len() / wanted])
}

pub fn sample(run: &Run) -> Result<AnswerSample, JournalError> {
    let disputed: Vec<_> = run
        .findings
        .phases
        .iter()
        .map(|phase| phase.phase_grades.as_ref().map(|phase_grades| phase_grades.disputed()))
        .collect();
    let is_disputed = |item: &ItemRow| {
        let mut places = item.units.iter().flat_map(|unit| &unit.places);
        places.any(|(phase, unit)| disputed[*phase].as_ref().is_some_and(|disputed| disputed(*unit)))
    };
    let is_incomplete = |item: &ItemRow| {
        item.units
            .iter()
            .any(|unit| unit.status.is_missing() || unit.grades.iter().any(|(_, grade)| grade.status.is_missing()))
    };
    let answered = || {
        units::items(run.state, run.findings.graded_phases())
            .filter(|item| item.units.iter().any(|unit| unit.cell.ended.is_some()))
    };

    let (mut notable, mut others, mut all_units, mut all_texts) = (Vec::new(), Vec::new(), 0, 0);
    for (place, item) in answered().enumerate() {
        if is_incomplete(&item) || is_disputed(&item) { &mut notable } else { &mut others }.push(place);
        all_units += item.units.len();
        all_texts += item.units.iter().map(|unit| 1 + unit.grades.len()).sum::<usize>() + 2;
    }
    let all = notable.len() + others.len();
    if all == 0 {
        return Ok(AnswerSample { json: "[]".to_owned(), extent: "No item has been answered.".to_owned() });
    }
    let kept = (all * MOST_UNITS / all_units).clamp(1, all);
    let mut chosen: Vec<_> = spread(&notable, kept.div_ceil(2).max(kept.saturating_sub(others.len()))).collect();
    let notable_kept = chosen.len();
    chosen.extend(spread(&others, kept - notable_kept));
    chosen.sort_unstable();

    let mut viewer = Viewer {
        run,
        longest: (MOST_CHARACTERS * all / (all_texts * kept)).min(LONGEST_TEXT),
        has_cut: false,
        attachments: AttachmentViewer::default(),
    };
    let mut json = String::from("[");
    for (_, item) in answered().enumerate().filter(|(place, _)| chosen.binary_search(place).is_ok()) {
        let traits = [
            (Trait::Disputed, is_disputed(&item)),
            (Trait::Differing, arms_differ(&item.units)),
            (Trait::Incomplete, is_incomplete(&item)),
        ];
        let view =
            viewer.item(&item, traits.into_iter().filter_map(|(name, holds)| holds.then_some(name)).collect())?;
        json.extend((json.len() > 1).then_some(','));
        // Within a script element only `<` can end the data, and JSON has it nowhere but in strings.
        json += &serde_json::to_string(&view).expect("views have text keys").replace('<', "\\u003c");
    }

    let count = |count: usize| grouped(count as u64);
    let mut extent = match all - kept {
        0 => format!("Every answered item is here: {}.", counted(all as u64, "item")),
        _ => format!(
            "To stay quick, this page holds {} of the {} answered items, evenly spaced: {} of the {} with a disagreement \
             or a missing step, and {} of the rest. So counts here are not the run's; `results.jsonl` has every unit.",
            count(kept),
            count(all),
            count(notable_kept),
            count(notable.len()),
            count(kept - notable_kept),
        ),
    };
    if viewer.has_cut {
        extent += &format!(" Texts are cut at {} characters, where they end in […].", count(viewer.longest));
    }
    if viewer.attachments.has_left_out {
        extent += " To keep the page small, some images are only named.";
    }
    Ok(AnswerSample { json: json + "]", extent })
}

struct Viewer<'r, 'a> {
    run: &'r Run<'a>,
    longest: usize,
    has_cut: bool,
    attachments: AttachmentViewer,
}

impl Viewer<'_, '_> {
    fn cut(&mut self, whole: &str, longest: usize) -> String {
        let start = text::first_chars(whole, longest);
        self.has_cut |= start.len() < whole.len();
        text::visible(start).into_owned() + if start.len() < whole.len() { " […]" } else { "" }
    }

    fn item(&mut self, item: &ItemRow, traits: Vec<Trait>) -> Result<ItemView, JournalError> {
        let row: Map<String, Value> = serde_json::from_slice(&self.run.reader.row(item.entry)?).unwrap_or_default();
        let mut room = 2 * self.longest;
        let mut fields = Vec::new();
        for (name, value) in row.iter().take(MOST_FIELDS) {
            let value = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
            let value = self.cut(&value, room.clamp(80.min(self.longest), self.longest));
            room = room.saturating_sub(value.len());
            fields.push((text::one_line(name, 60), value));
        }
        let asked = fields.iter().position(|(name, _)| {
            ["question", "prompt", "input", "text"].iter().any(|usual| name.eq_ignore_ascii_case(usual))
        });
        let lead = asked.or((0..fields.len()).max_by_key(|index| fields[*index].1.len()));
        let (info, several) = (&item.entry.info, self.run.state.spec.datasets.len() > 1);
        let repeated = item.units.iter().any(|unit| unit.track.repeat > 0);
        Ok(ItemView {
            id: text::one_line(
                &if several { format!("{}: {}", item.dataset, info.id) } else { info.id.to_string() },
                200,
            ),
            group: info.group.as_deref().map(|group| text::one_line(group, 80)),
            lead,
            traits,
            fields,
            attachments: self.attachments.of_item(self.run, item)?,
            units: item.units.iter().map(|unit| self.unit(unit, repeated)).collect::<Result<_, _>>()?,
        })
    }

    fn unit(&mut self, unit: &UnitRow, repeated: bool) -> Result<UnitView, JournalError> {
        let (reader, arm) = (self.run.reader, unit.track.arm.to_string());
        let has_conversation =
            matches!(&self.run.state.spec.arms[&unit.track.arm], Arm::Model(arm) if arm.is_conversation());
        let recorded = if has_conversation { recorded_answer(reader, unit.cell)? } else { None };
        let conversation = self.conversation(&recorded.unwrap_or_default().transcript);
        let answer = units::answer(reader, unit.cell)?
            .filter(|_| conversation.is_empty())
            .or(reader.cause(unit.cell)?)
            .unwrap_or_default();
        Ok(UnitView {
            title: if repeated { format!("{arm}, repeat {}", unit.track.repeat) } else { arm.clone() },
            arm,
            status: unit.status,
            note: self.note(unit.cell, "cut by max_tokens"),
            answer: self.cut(&answer, self.longest),
            conversation,
            grades: unit
                .grades
                .iter()
                .map(|(grading, grade)| self.grade(unit, grading, grade))
                .collect::<Result<_, _>>()?,
        })
    }

    fn conversation(&mut self, messages: &[Message]) -> Vec<RowView> {
        let mut rows: Vec<_> = messages.iter().flat_map(Message::rows).collect();
        let at_each_end = (self.longest / SHORTEST_ROW / 2).max(4);
        let left_out = rows.len().saturating_sub(2 * at_each_end);
        if left_out > 0 {
            rows.drain(at_each_end..at_each_end + left_out);
        }
        // What short rows do not use goes to the longer ones.
        let mut lengths: Vec<_> = rows.iter().map(|row| row.text.len()).collect();
        lengths.sort_unstable();
        let (mut room, mut share) = (self.longest, self.longest);
        for (index, length) in lengths.iter().enumerate() {
            share = room / (lengths.len() - index);
            room -= share.min(*length);
        }
        let mut views = Vec::from_iter(rows.iter().map(|row| {
            let start = text::first_chars(&row.text, share.max(SHORTEST_ROW));
            let text = text::visible(start).into_owned() + if start.len() < row.text.len() { " […]" } else { "" };
            RowView { kind: Some(row.kind), tool: text::one_line(row.tool, 80), text }
        }));
        if left_out > 0 {
            let text = format!("[…] transcripts.jsonl has {}", counted(left_out as u64, "more row"));
            views.insert(at_each_end, RowView { kind: None, tool: String::new(), text });
        }
        views
    }

    fn grade(&mut self, unit: &UnitRow, grading: &GraderGrades, grade: &UnitGrade) -> Result<GradeView, JournalError> {
        let reader = self.run.reader;
        let (kind, shown, tone) = match grade.mark(None) {
            Some(mark) => {
                let [low, high] = grading.range().map(|end| end.to_f64());
                let tone = match (mark.approximate() - low) / (high - low) {
                    0.75.. => "pass",
                    ..=0.25 => "fail",
                    _ => "borderline",
                };
                match &mark.label {
                    Some(label) => (label.to_string(), label.to_string(), tone),
                    None => (
                        format!("about {}", mark.score.trimmed(usize::from(high - low <= 1.0))),
                        mark.score.trimmed(2),
                        tone,
                    ),
                }
            }
            None => (grade.status.to_string(), grade.status.to_string(), "gap"),
        };
        let dimensions = grading.dimensions().into_iter().zip(&grade.marked.dimensions).map(|(name, mark)| {
            let Some(mark) = mark else { return format!("{name} {}", Status::Undecided) };
            format!("{name} {}", mark.label.as_ref().map_or_else(|| mark.score.trimmed(2), ToString::to_string))
        });
        let extracted = units::extracted(self.run.state, reader, grading.name, grade.cell)?;
        let said = [
            extracted
                .map(|part| part.map_or("nothing to read".into(), |part| format!("read {part}")))
                .unwrap_or_default(),
            dimensions.collect::<Vec<_>>().join(" · "),
            grade.marked.flags.iter().map(|flag| format!("flagged {flag}")).collect::<Vec<_>>().join(", "),
            reader.cause(grade.cell)?.unwrap_or_default(),
            units::remarks_in_words(reader, grade.cell)?,
        ];
        let said = said.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n");
        let mut note = match grading.panel {
            Some(panel) => format!("panel, {} of {}", grade.marked.size, panel.members.len()),
            None => self.note(
                StepState { model: grade.cell.model.filter(|_| grade.cell.by_backup), ..grade.cell },
                "saw a shortened answer",
            ),
        };
        if self.run.findings.is_own_family(grading.name, &unit.track.arm) {
            note += " (own family)";
        }
        Ok(GradeView { grader: grading.name.to_string(), kind, shown, tone, note, said: self.cut(&said, self.longest) })
    }

    fn note(&self, cell: StepState, if_cut: &str) -> String {
        let notes = [
            cell.model.map(|model| &**self.run.state.calls.model_name(model)),
            cell.by_backup.then_some("as backup"),
            cell.cut.then_some(if_cut),
            cell.out_of_steps.then_some("out of steps"),
        ];
        notes.into_iter().flatten().collect::<Vec<_>>().join(", ")
    }
}
