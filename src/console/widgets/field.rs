//! A line of typed text.

use crossterm::event::{Event, KeyEvent};
use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::Line;
use ratatui::widgets::Paragraph;
use tui_input::backend::crossterm::EventHandler;
use tui_input::{Input, InputRequest};

use crate::console::theme::PLAIN;
use crate::text;

const LONGEST: usize = 1000;
const UNDERLINE: u16 = 32;

#[derive(Clone, Debug, Default)]
pub struct InputField(Input);

impl InputField {
    pub fn holding(text: &str) -> Self {
        Self(Input::new(text.to_owned()))
    }

    pub fn value(&self) -> &str {
        self.0.value().trim()
    }

    pub fn press(&mut self, key: KeyEvent) {
        if key.code.as_char().is_none() || self.0.value().len() < LONGEST {
            self.0.handle_event(&Event::Key(key));
        }
    }

    pub fn paste(&mut self, pasted: &str) {
        for c in text::one_line(pasted, LONGEST.saturating_sub(self.0.value().len())).chars() {
            self.0.handle(InputRequest::InsertChar(c));
        }
    }

    /// Draws it after its label, with the cursor if it has the keyboard.
    pub fn draw(&self, frame: &mut Frame, row: Rect, label: Line<'_>, focused: bool) {
        let indent = (label.width() as u16).min(row.width);
        let room = Rect { x: row.x + indent, width: row.width - indent, ..row };
        let hidden = self.0.visual_scroll(room.width.saturating_sub(1).into());
        frame.render_widget(label, row);
        frame.render_widget(Paragraph::new(text::visible(self.0.value())).scroll((0, hidden as u16)), room);
        if focused {
            frame.buffer_mut().set_style(Rect { width: room.width.min(UNDERLINE), ..room }, PLAIN.underlined());
            frame.set_cursor_position((room.x + self.0.visual_cursor().saturating_sub(hidden) as u16, room.y));
        }
    }
}
