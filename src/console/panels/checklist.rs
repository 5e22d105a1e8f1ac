//! The Checklist tab: what was checked, what the gate asks, and the prompts that would be sent.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::View;
use super::transcript::add_messages;
use crate::console::keys::{Action, key_for};
use crate::console::theme::{BAD, GOOD, KEY, MUTED, PLAIN, STRONG, Sign, WARN};
use crate::console::widgets::{Column, Page, Pager, Pane, Scroll, Table, draw_lines, muted, spans};
use crate::engine;
use crate::journal::RunState;
use crate::stored::{Change, CheckItem, CheckStatus, Checklist, Gate, PhasePlan, Plan, Question};
use crate::text;

const TWO_COLUMNS: u16 = 130;

fn items(checklist: &Checklist) -> Page {
    let mut page = Page::default();
    let kind_of = |item: &CheckItem| item.kind.to_string().replace('_', " ");
    let widest = checklist.items.iter().map(|item| kind_of(item).len()).max().unwrap_or(0);
    // The worst first, so that what keeps the gate shut is never below the fold.
    for status in [CheckStatus::Fail, CheckStatus::Warn, CheckStatus::Ok] {
        for item in checklist.with(status) {
            let lead = Sign::from(status).with(format!("{status:<4}  {:<widest$}  ", kind_of(item)));
            let indent = lead.width();
            page.rich(lead, spans![Span::styled(&item.subject, STRONG), "  ", &item.detail]);
            if let Some(remedy) = &item.remedy {
                page.hanging(Span::styled(format!("{:>indent$}", "→ "), KEY), remedy, PLAIN);
            }
        }
    }
    page
}

/// The old and the new value, each on a line of its own, if they can be seen to differ.
fn difference(change: &Change) -> Option<Line<'static>> {
    let excerpts = Some(change.excerpts()).filter(|[before, after]| before != after)?;
    let sides = excerpts.into_iter().zip([("-", BAD), ("+", GOOD)]);
    let sides = sides.filter_map(|(value, (sign, style))| Some(Span::styled(format!("\n{sign} {}", value?), style)));
    Some([Span::styled(change.path.clone(), STRONG)].into_iter().chain(sides).collect())
}

pub fn evidence(state: &RunState, gate: &Gate) -> Page {
    let changes = if let Question::Amendment { changes, .. } = &gate.evidence.question { &changes[..] } else { &[] };
    let mut changes = changes.iter().peekable();
    let mut page = Page::default();
    page.fields(engine::gate_summary(state, gate).into_iter().map(|(label, value)| {
        let change = changes.next_if(|change| change.to_string() == value);
        (label, change.and_then(difference).unwrap_or(value.into()))
    }));
    page
}

pub fn prompts(state: &RunState) -> Page {
    let mut page = Page::default();
    for preview in &state.previews {
        page.heading(&format!("{} to {}, item {}", preview.title, preview.model, preview.item));
        add_messages(&mut page, &preview.messages);
    }
    page
}

fn tally(checklist: &Checklist) -> Line<'static> {
    let counts =
        [CheckStatus::Ok, CheckStatus::Warn, CheckStatus::Fail].map(|status| (status, checklist.with(status).count()));
    let counts = counts.into_iter().filter(|(_, count)| *count > 0);
    counts
        .flat_map(|(status, count)| ["  ".into(), Sign::from(status).with(format!("{count} {status}"))])
        .skip(1)
        .collect()
}

/// What the campaign says of itself, and the work that remains.
fn campaign(state: &RunState, plan: &Plan) -> Page {
    let mut page = Page::default();
    state.spec.title.iter().for_each(|title| page.text(title, STRONG));
    page.fields(
        state.spec.notes.iter().map(|(heading, note)| (heading, Span::from(note.trim_end().to_owned()).into())),
    );
    let mut table = Table::new([
        Column::left("still to do"),
        Column::right("calls"),
        Column::right("estimate"),
        Column::right("worst case"),
    ]);
    let remaining: Vec<_> = plan.phases.iter().filter(|phase| phase.total.calls > 0).collect();
    for PhasePlan { id, total, .. } in &remaining {
        table.row(
            [
                id.to_string(),
                text::grouped(total.calls),
                total.estimate_usd.to_string(),
                total.worst_case_usd.to_string(),
            ]
            .map(Line::from),
        );
    }
    // The plan was made at the gate, and is out of date once the phase is under way.
    if !remaining.is_empty() && state.current().is_some_and(|phase| state.phases[phase].started_at.is_none()) {
        page.gap();
        page.table(table);
        for race in remaining.iter().filter_map(|phase| phase.race) {
            page.text(&race.to_string(), PLAIN);
        }
        for sensitivity in remaining.iter().flat_map(|phase| &phase.sensitivity) {
            page.text(&sensitivity.to_string(), PLAIN);
        }
    }
    page
}

struct Section {
    title: String,
    note: Line<'static>,
    border: Style,
    page: Page,
}

/// A panel for each if all of them fit, and otherwise one that scrolls through them.
fn draw_sections(frame: &mut Frame, area: Rect, sections: Vec<Section>, scroll: &mut Scroll) {
    let width = Pane::inside(area).width.into();
    let wrapped = sections.into_iter().map(|section| (section.page.lines(width), section));
    let wrapped: Vec<_> = wrapped.filter(|(lines, _)| !lines.is_empty()).collect();
    let panel = |section: &Section| Pane::new(&section.title).note(section.note.clone()).border(section.border);
    let Some(((first_lines, first), others)) = wrapped.split_first() else { return };
    if wrapped.iter().map(|(lines, _)| lines.len() + 2).sum::<usize>() <= area.height.into() {
        let heights = wrapped[..others.len()].iter().map(|(lines, _)| Constraint::Length(lines.len() as u16 + 2));
        let areas = Layout::vertical(heights.chain([Constraint::Fill(1)])).split(area);
        for ((lines, section), area) in wrapped.iter().zip(areas.iter()) {
            let inside = panel(section).draw(frame, *area);
            draw_lines(frame, inside, lines.clone());
        }
        return;
    }
    let mut all = first_lines.clone();
    for (lines, section) in others {
        let mut heading = Page::default();
        heading.heading(&section.title);
        all.extend([Line::default()].into_iter().chain(heading.lines(width)).chain(lines.clone()));
    }
    let inside = panel(first).draw(frame, area);
    scroll.draw(frame, inside, &all);
}

pub fn draw(frame: &mut Frame, area: Rect, view: &View, scroll: &mut Scroll, prompts: &mut Pager) {
    let state = view.state;
    if state.checked.is_none() && state.proposal.is_none() {
        let inside = Pane::new("Checklist").draw(frame, area);
        let words =
            if view.live { "Checking. No paid call is made." } else { "The checklist runs with `holdpoint run`." };
        return draw_lines(frame, inside, [words.into()]);
    }
    let unchecked = Default::default();
    let (checklist, plan) = state.checked.as_ref().unwrap_or(&unchecked);
    let wide = area.width >= TWO_COLUMNS && !state.previews.is_empty();
    let [left, right] =
        Layout::horizontal([Constraint::Fill(3), Constraint::Fill(if wide { 2 } else { 0 })]).areas(area);
    let left = if wide { left } else { area };

    let title = format!("Checklist for {}", checklist.phase);
    let mut sections = vec![Section { title, note: tally(checklist), border: MUTED, page: items(checklist) }];
    if let Some(gate) = state.awaiting().filter(|gate| !matches!(gate.evidence.question, Question::Halt { .. })) {
        let (place, title) = match state.proposal {
            Some(_) => (0, "Proposed amendment".to_owned()),
            None => (1, format!("Gate {}", gate.name)),
        };
        let note = spans![key_for(Action::Ratify), " to ratify"];
        sections.insert(place, Section { title, note, border: WARN, page: evidence(state, gate) });
    }
    sections.push(Section {
        title: "Campaign".to_owned(),
        note: Line::default(),
        border: MUTED,
        page: campaign(state, plan),
    });
    draw_sections(frame, left, sections, scroll);
    if wide {
        let count = text::counted(state.previews.len() as u64, "prompt");
        prompts.draw(
            frame,
            right,
            Pane::new("What will be sent").note(spans![key_for(Action::Open), muted(format!(" reads {count}"))]),
        );
    }
}
