//! Each monitor against its thresholds, with its trend.

use std::cmp::Reverse;

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use super::View;
use crate::condition::Condition;
use crate::console::theme::{PLAIN, Sign};
use crate::console::widgets::{Column, Pane, Table, draw_lines, muted, spans, sparkline};
use crate::engine::MonitorReading;
use crate::stored::{Level, MonitorKind};
use crate::text;

/// One reading, or a quiet streak of several models at once.
struct Row<'a> {
    reading: &'a MonitorReading,
    trend: &'a [f64],
    models: usize,
}

/// Failing monitors come first. If there are more than `room`, streaks that read alike share a row.
fn rows<'a>(view: &View<'a>, room: usize) -> Vec<Row<'a>> {
    let mut rows: Vec<Row> = Vec::new();
    for (reading, trend) in &view.vitals.monitors {
        let alike = |row: &&mut Row| {
            (row.reading.monitor, row.reading.level, &row.reading.value) == (reading.monitor, Level::Ok, &reading.value)
        };
        let crowded = view.vitals.monitors.len() > room && reading.monitor.is_streak() && reading.level == Level::Ok;
        match rows.iter_mut().find(alike).filter(|_| crowded) {
            Some(row) => row.models += 1,
            None => rows.push(Row { reading, trend, models: 1 }),
        }
    }
    rows.sort_by_key(|row| (Reverse(row.reading.level), row.reading.monitor.is_streak()));
    rows
}

fn limit(word: &str, condition: Option<&Condition>) -> Line<'static> {
    condition.map_or_else(Line::default, |condition| spans![muted(format!("{word} ")), condition.to_string()])
}

/// Rates are drawn by how much goes wrong, so that a rising trend is always bad news.
fn trend(row: &Row) -> Span<'static> {
    let MonitorReading { monitor, warn, halt, .. } = row.reading;
    let limit = warn.as_ref().or(halt.as_ref()).map_or(0.0, |condition| condition.threshold.to_f64());
    let floor = match monitor {
        MonitorKind::LatencyP50 | MonitorKind::LatencyP95 | MonitorKind::AnswerCallUsd | MonitorKind::JudgeCallUsd => {
            limit
        }
        _ => 0.5,
    };
    let top = row.trend.iter().copied().fold(floor, f64::max);
    let style = if row.reading.level == Level::Ok { PLAIN.dim() } else { Sign::from(row.reading.level).1 };
    sparkline(if row.models == 1 { row.trend } else { &[] }, top, style)
}

/// The fewest rows that show everything, and the most that it can use.
pub fn heights(view: &View) -> (u16, u16) {
    (rows(view, 0).len() as u16 + 2, view.vitals.monitors.len() as u16 + 2)
}

pub fn draw(frame: &mut Frame, area: Rect, view: &View) {
    let room = Pane::inside(area);
    let rows = rows(view, room.height.into());
    let narrow = room.width < 50;
    let limits = rows.iter().flat_map(|row| [&row.reading.warn, &row.reading.halt]);
    let mut table = Table::new([
        Column::left(""),
        Column::left(""),
        Column::right("").at_least(3),
        Column::left("").at_least(limits.map(|condition| limit("halt", condition.as_ref()).width()).max().unwrap_or(0)),
        Column::left("").optional(2),
        Column::left("").optional(1),
    ])
    .tight(narrow);
    for row in rows.iter().take(room.height.into()) {
        let MonitorReading { monitor, subject, level, shown, warn, halt, .. } = row.reading;
        let (sign, name) = (Sign::from(*level), monitor.to_string().replace('_', " "));
        let name = if narrow {
            name.trim_end_matches(" streak").trim_end_matches(" rate").trim_start_matches("latency ")
        } else {
            &name
        };
        let style = if *level == Level::Ok { PLAIN } else { sign.1.bold() };
        let subject = if row.models > 1 {
            let is_alone = rows.iter().filter(|other| other.reading.monitor == *monitor).count() == 1;
            muted(if is_alone { "all" } else { "rest" })
        } else {
            text::one_line(subject.as_deref().unwrap_or_default(), 16).into()
        };
        // The limit that matters most comes first: the one that is crossed, else the one that stops the run.
        let mut limits = [("halt", halt.as_ref()), ("warn", warn.as_ref())];
        if halt.is_none() || (*level == Level::Warn && warn.is_some()) {
            limits.reverse();
        }
        let [first, second] = limits.map(|(word, condition)| limit(word, condition));
        table.row([
            spans![sign.glyph(), Span::styled(format!(" {name}"), style)],
            subject.into(),
            Span::styled(shown.clone(), style).into(),
            first,
            second,
            trend(row).into(),
        ]);
    }
    let worst = rows.first().map(|row| row.reading.level).unwrap_or_default();
    let mut note = spans![Sign::from(worst).with(worst)];
    let hidden = rows.len().saturating_sub(room.height.into());
    note.extend((hidden > 0).then(|| muted(format!(", {hidden} more"))));
    let inside = Pane::new("Monitors").note(note).draw(frame, area);
    draw_lines(frame, inside, table.lines(inside.width.into()));
}
