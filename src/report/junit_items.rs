//! `junit-items.xml`: a suite for each phase and arm, and a case for each item and repeat.

use std::io::Write;

use super::document::html::escaped;
use super::wording::in_brackets;
use super::{Records, Written};
use crate::analysis::{PhaseGrades, Unit};
use crate::journal::JournalError;
use crate::stored::Status;
use crate::text;

const MOST_ANSWER_CHARS: usize = 2000;

/// The worst comes last.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
#[strum(serialize_all = "snake_case")]
enum Outcome {
    Skipped,
    Passed,
    Error,
    Failure,
}

/// A case fails if one of the phase's own graders gave it less than the top score. The words say what each gave.
fn outcome(phase: &PhaseGrades, unit: Unit) -> (Outcome, String) {
    let without_result = |status: Status| {
        if status == Status::Pending || status.is_missing() { Outcome::Error } else { Outcome::Skipped }
    };
    let named = phase.graders().iter().filter(|grader| phase.work.named_graders.contains(grader.name));
    let grades: Vec<_> = named.filter_map(|grader| Some((grader, grader.of(unit)?))).collect();
    let answer = phase.answer(unit);
    if answer != Status::Ok && grades.iter().all(|(_, grade)| grade.mark(None).is_none()) {
        return (without_result(answer), format!("answer: {answer}"));
    }
    let each = grades.iter().map(|(grader, grade)| match grade.mark(None) {
        Some(mark) => {
            let ([_, top], label) = (grader.range(), mark.label.as_ref());
            let shown = label.map_or_else(|| mark.score.trimmed(3), ToString::to_string);
            (if mark.score < top { Outcome::Failure } else { Outcome::Passed }, format!("{}: {shown}", grader.name))
        }
        None => (without_result(grade.status), format!("{}: {}", grader.name, grade.status)),
    });
    let (outcomes, words): (Vec<_>, Vec<_>) = each.unzip();
    (outcomes.into_iter().max().unwrap_or(Outcome::Passed), words.join(", "))
}

/// XML has no way to write these two characters, nor the control characters that `one_line` takes out.
fn xml_text(text: &str, limit: usize) -> String {
    escaped(&text::one_line(text, limit).replace(['\u{FFFE}', '\u{FFFF}'], "\u{FFFD}"))
}

fn case(run: &Records, phase: &PhaseGrades, unit: Unit, suite: &str) -> Result<String, JournalError> {
    let (track, (outcome, words)) = (&phase.scope.tracks[unit.track], outcome(phase, unit));
    let repeat = if phase.work.repeats > 1 { format!(", repeat {}", track.repeat) } else { String::new() };
    let (name, words) = (xml_text(&phase.info(unit.item).id, 500) + &repeat, xml_text(&words, 2000));
    let body = match outcome {
        Outcome::Passed => format!("<system-out>{words}</system-out>"),
        _ => {
            let cell = run.state.grid.cell(track.answers, unit.item);
            let detail = match cell.ended.filter(|_| cell.status == Status::Ok) {
                Some(ended) => run.reader.text(ended)?,
                None => run.reader.cause(cell)?.unwrap_or_default(),
            };
            format!("<{outcome} message=\"{words}\">{}</{outcome}>", xml_text(&detail, MOST_ANSWER_CHARS))
        }
    };
    Ok(format!("    <testcase classname=\"{suite}\" name=\"{name}\">{body}</testcase>"))
}

pub(super) fn write(run: &Records, out: &mut dyn Write) -> Written {
    let state = run.state;
    let campaign = xml_text(&format!("{}{}", state.spec.id, in_brackets(state.mark())), 500);
    writeln!(out, "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"{campaign}\">")?;
    for (index, progress) in state.phases.iter().enumerate() {
        let Some(phase) = progress.started_at.and_then(|_| PhaseGrades::new(state, index)) else { continue };
        for arm in &phase.work.arms {
            let tracks: Vec<_> =
                (0..phase.scope.tracks.len()).filter(|track| phase.scope.tracks[*track].arm == *arm).collect();
            let units =
                || phase.scope.items.iter().flat_map(|&item| tracks.iter().map(move |&track| Unit { item, track }));
            let outcomes: Vec<_> = units().map(|unit| outcome(&phase, unit).0).collect();
            let [failures, errors, skipped] = [Outcome::Failure, Outcome::Error, Outcome::Skipped]
                .map(|kind| outcomes.iter().filter(|outcome| **outcome == kind).count());
            let suite = format!("{campaign}.{}", xml_text(&format!("{}.{arm}", state.spec.phases[index].id), 500));
            let counts =
                format!(r#"tests="{}" failures="{failures}" errors="{errors}" skipped="{skipped}""#, outcomes.len());
            writeln!(out, "  <testsuite name=\"{suite}\" {counts}>")?;
            for unit in units() {
                writeln!(out, "{}", case(run, &phase, unit, &suite)?)?;
            }
            writeln!(out, "  </testsuite>")?;
        }
    }
    Ok(writeln!(out, "</testsuites>")?)
}
