//! The Log tab.

use ratatui::Frame;
use ratatui::layout::Rect;

use super::View;
use crate::console::keys::{Action, Motion, key_for};
use crate::console::theme::{PLAIN, Sign};
use crate::console::widgets::{Page, Pane, draw_bar, draw_lines, muted, spans};
use crate::journal::LogLine;
use crate::stored::Level;

/// Counts entries and not rows, so that a long log costs no more to draw than a short one.
#[derive(Clone, Copy, Debug, Default)]
pub struct LogScroll {
    /// The last entry in view. `None` follows the newest.
    last: Option<usize>,
    shown: usize,
}

impl LogScroll {
    pub fn apply(&mut self, motion: Motion, entries: usize) {
        let newest = entries.saturating_sub(1);
        self.last = Some(motion.from(self.last.unwrap_or(newest), self.shown, newest)).filter(|last| *last < newest);
    }
}

pub fn draw(frame: &mut Frame, area: Rect, view: &View, scroll: &mut LogScroll) {
    let (log, room) = (&view.state.log, Pane::inside(area));
    let rows = |entry: &LogLine| {
        let mut page = Page::default();
        let time = muted(view.zone.to_datetime(entry.at).strftime("%b %d %H:%M:%S  "));
        let sign = Sign::from(entry.level);
        let words = if entry.level == Level::Ok {
            ratatui::text::Span::styled(&entry.text, PLAIN)
        } else {
            sign.with(&entry.text)
        };
        page.rich(time, words.into());
        page.lines(room.width.into())
    };
    let height = usize::from(room.height);
    let mut end = scroll.last.map_or(log.len(), |last| (last + 1).min(log.len()));
    let (mut start, mut lines) = (end, Vec::new());
    while start > 0 && lines.len() < height {
        start -= 1;
        lines.splice(..0, rows(&log[start]));
    }
    lines.drain(..lines.len().saturating_sub(height));
    while end < log.len() && lines.len() < height {
        lines.extend(rows(&log[end]));
        end += 1;
    }
    *scroll = LogScroll { last: (end < log.len()).then(|| end.saturating_sub(1)), shown: end - start };
    let note = match scroll.last {
        None => spans![muted("following")],
        Some(_) => spans![key_for(Action::Move(Motion::Bottom)), " follows"],
    };
    let inside = Pane::new("Log").note(note).draw(frame, area);
    draw_lines(frame, inside, lines);
    draw_bar(frame, inside, start, log.len() - scroll.shown + height);
}
