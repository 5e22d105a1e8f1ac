//! The pieces that panels are drawn from. None of them knows about runs.

mod field;
mod page;
mod plot;
mod scroll;
mod table;

use ratatui::Frame;
use ratatui::layout::{Constraint, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, BorderType, Clear, Padding, Paragraph, Wrap};

pub use self::field::InputField;
pub use self::page::Page;
pub use self::plot::{ScaleBar, sparkline};
pub use self::scroll::{Pager, Scroll, draw_bar};
pub use self::table::{Column, Table, blank, cut};
use super::theme::{MUTED, PLAIN, STRONG};

/// Builds a [`Line`] from spans and strings.
macro_rules! spans {
    ($($part:expr),* $(,)?) => { ratatui::text::Line::from(vec![$(ratatui::text::Span::from($part)),*]) };
}
pub(super) use spans;

pub const SMALLEST: (u16, u16) = (60, 16);

pub fn muted(text: impl ToString) -> Span<'static> {
    Span::styled(text.to_string(), MUTED)
}

pub fn strong(text: impl ToString) -> Span<'static> {
    Span::styled(text.to_string(), STRONG)
}

/// A frame with a title, and a note at its right if there is room for both.
pub struct Pane {
    title: String,
    note: Line<'static>,
    border: Style,
}

impl Pane {
    pub fn new(title: impl Into<String>) -> Self {
        Self { title: title.into(), note: Line::default(), border: MUTED }
    }

    pub fn note(self, note: impl Into<Line<'static>>) -> Self {
        Self { note: note.into(), ..self }
    }

    pub fn border(self, border: Style) -> Self {
        Self { border, ..self }
    }

    /// The room inside a panel of this size.
    pub fn inside(area: Rect) -> Rect {
        Block::bordered().padding(Padding::horizontal(1)).inner(area)
    }

    /// Draws it over whatever was there, and gives the room inside.
    pub fn draw(self, frame: &mut Frame, area: Rect) -> Rect {
        let unframed = PLAIN.not_dim().fg(ratatui::style::Color::Reset);
        let title = Span::styled(format!(" {} ", self.title), unframed.bold());
        let room = usize::from(area.width).saturating_sub(title.width() + 4);
        let mut block = Block::bordered().border_type(BorderType::Rounded).border_style(self.border).title(title);
        if (1..=room).contains(&self.note.width()) {
            let spans = [vec![" ".into()], self.note.spans, vec![" ".into()]].concat();
            let spans = spans.into_iter().map(|span| Span::styled(span.content, unframed.patch(span.style)));
            block = block.title(Line::from_iter(spans).right_aligned());
        }
        frame.render_widget(Clear, area);
        frame.render_widget(block, area);
        Self::inside(area)
    }
}

/// Draws lines from the top, and cuts those that are too long with an ellipsis.
pub fn draw_lines<'a>(frame: &mut Frame, area: Rect, lines: impl IntoIterator<Item = Line<'a>>) {
    for (row, line) in area.rows().zip(lines) {
        frame.render_widget(cut(line, area.width.into()), row);
    }
}

/// Draws `left`, cut if need be to leave room for `right`.
pub fn draw_ends(frame: &mut Frame, area: Rect, left: Line<'_>, right: Line<'_>) {
    frame.render_widget(cut(left, usize::from(area.width).saturating_sub(right.width() + 1)), area);
    frame.render_widget(right.right_aligned(), area);
}

/// Says so, if the terminal is too small to draw in.
pub fn is_too_small(frame: &mut Frame) -> bool {
    let (area, (width, height)) = (frame.area(), SMALLEST);
    let too_small = area.width < width || area.height < height;
    if too_small {
        let words = format!("The terminal is {}x{} and holdpoint needs {width}x{height}.", area.width, area.height);
        let words = Paragraph::new(words).centered().wrap(Wrap { trim: true });
        frame.render_widget(words, area.centered_vertically(Constraint::Length(4)));
    }
    too_small
}
