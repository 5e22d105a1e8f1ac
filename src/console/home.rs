//! The list of campaigns and runs that `holdpoint` alone shows.

use std::path::Path;
use std::time::Duration;

use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::Layout;
use ratatui::text::{Line, Span};

use super::ConsoleError;
use super::find_campaigns::FoundCampaign;
use super::keys::{self, Action, Focus, Motion};
use super::terminal::{Input, Terminal, Wake};
use super::theme::{KEY, Sign, WARN};
use super::widgets::{Column, Pane, Scroll, Table, draw_lines, is_too_small, muted, spans, strong};
use crate::text;

/// What the operator picked.
#[derive(Clone, Copy, Debug)]
pub enum Pick<'a> {
    Demo,
    /// A campaign file or a run folder.
    Watch(&'a Path),
    Run {
        campaign: &'a Path,
        simulate: bool,
    },
}

fn table(found: &[FoundCampaign]) -> Table {
    let mut table = Table::new([
        Column::left("campaign"),
        Column::left("state"),
        Column::right("spent").optional(1),
        Column::left("where"),
    ]);
    for entry in found {
        let (state, spent) = entry.run.as_ref().map_or((muted("not run").into(), String::new()), |(_, summary)| {
            let verdict = summary.verdict();
            let mut state = spans![Sign::from(summary.state).with(summary.state)];
            state.extend(verdict.map(|verdict| Span::styled(format!(" {verdict}"), Sign::from(verdict).1)));
            state.extend(summary.simulated.then(|| Span::styled(" SIMULATED", WARN)));
            (state, summary.spend.usd.to_string())
        });
        let path = text::one_line(&entry.path().display().to_string(), 200);
        table.row([strong(text::one_line(&entry.id, 40)).into(), state, spent.into(), path.into()]);
    }
    table
}

/// The same list as plain lines, for a pipe.
pub fn plain_list(found: &[FoundCampaign]) -> Vec<String> {
    table(found).lines(usize::from(u16::MAX)).iter().map(Line::to_string).collect()
}

/// A lone Enter never starts a run that could spend money.
fn pick(found: &[FoundCampaign], row: usize, action: Action) -> Option<Pick<'_>> {
    let Some(entry) = found.get(row) else { return (action == Action::Open).then_some(Pick::Demo) };
    match action {
        Action::Open if entry.run.is_some() => Some(Pick::Watch(entry.path())),
        Action::Open | Action::Rehearse | Action::Run => {
            Some(Pick::Run { campaign: entry.file.as_deref()?, simulate: action != Action::Run })
        }
        _ => None,
    }
}

fn draw(frame: &mut Frame, found: &[FoundCampaign], row: usize, scroll: &mut Scroll) {
    if is_too_small(frame) {
        return;
    }
    let [title, body, advice, footer] =
        Layout::vertical([Length(1), Fill(1), Length(1), Length(1)]).areas(frame.area());
    draw_lines(
        frame,
        title,
        [spans![Span::styled(" holdpoint  ", KEY), "pre-registered LLM evaluations under a hard budget"]],
    );
    let inside = Pane::new("Campaigns and runs under this folder").draw(frame, body);
    let mut lines = match found {
        [] => vec![muted("There are none.").into()],
        _ => table(found).lines(usize::from(inside.width) - 2),
    };
    lines.extend([
        Line::default(),
        spans![strong("The demo"), "  a two-minute tour that needs no key, network or file"],
    ]);
    let selected = row + if row < found.len() { 1 } else { 2 };
    for (index, line) in lines.iter_mut().enumerate() {
        line.spans.insert(0, Span::styled(if index == selected { "› " } else { "  " }, KEY));
    }
    scroll.reveal(selected - 1, inside.height.into());
    scroll.reveal(selected, inside.height.into());
    scroll.draw(frame, inside, &lines);
    draw_lines(frame, advice, [muted(" `holdpoint init` writes a campaign, and --help lists every command.").into()]);
    let hints = keys::footer(Focus::Home, footer.width, |action, word| match (action, pick(found, row, action)) {
        (Action::Quit, _) => Some(word),
        (Action::Open, Some(Pick::Demo)) => Some("start the demo"),
        (Action::Open, Some(Pick::Watch(_))) => Some("watch"),
        (Action::Open, Some(_)) => Some("rehearse"),
        (Action::Rehearse, _) if found.get(row).is_some_and(|entry| entry.run.is_none()) => None,
        (_, picked) => picked.map(|_| word),
    });
    draw_lines(frame, footer, [hints]);
}

/// `None` if the operator left without picking.
pub fn choose(found: &[FoundCampaign]) -> Result<Option<Pick<'_>>, ConsoleError> {
    let mut terminal = Terminal::take()?;
    terminal.catch_signals()?;
    let (mut row, mut scroll, mut stale) = (0, Scroll::default(), true);
    while !terminal.is_lost() {
        if std::mem::take(&mut stale) {
            terminal.draw(|frame| draw(frame, found, row, &mut scroll));
        }
        for wake in terminal.wait(Duration::from_millis(250)) {
            stale = true;
            let action = match wake {
                Wake::Input(Input::Key(key), _) => keys::action(Focus::Home, key),
                Wake::Input(Input::Wheel(lines), _) => Some(Action::Move(Motion::Lines(lines.signum()))),
                Wake::Signal => Some(Action::Quit),
                _ => None,
            };
            match action {
                Some(Action::Quit | Action::Back) => return Ok(None),
                Some(Action::Suspend) => terminal.suspend()?,
                Some(Action::Move(motion)) => row = motion.from(row, 10, found.len()),
                Some(action) if let Some(picked) = pick(found, row, action) => return Ok(Some(picked)),
                _ => {}
            }
        }
    }
    Ok(None)
}
