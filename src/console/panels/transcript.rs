//! Messages as a conversation. Labels have a column of their own, so no text can pass for another turn.

use ratatui::style::Style;
use ratatui::text::{Line, Span};

use crate::chat::{Answer, Message, RowKind, TranscriptRow};
use crate::console::theme::{ACCENT, BAD, MUTED, PLAIN, STRONG};
use crate::console::widgets::Page;
use crate::text;

fn label(name: &str, style: Style) -> Span<'static> {
    Span::styled(format!("{name:<10}"), style)
}

pub fn add_labelled(page: &mut Page, name: &str, content: &str) {
    page.hanging(label(name, ACCENT), content, PLAIN);
}

pub fn add_messages(page: &mut Page, messages: &[Message]) {
    messages.iter().flat_map(Message::rows).for_each(|row| add_row(page, &row));
}

/// Leaves out the arm's own prompt and the model's reasoning, which would show whose answer it is.
pub fn add_blind(page: &mut Page, answer: &Answer) {
    if answer.transcript.is_empty() {
        return page.text(&answer.text, PLAIN);
    }
    let rows = answer.after_opening().iter().flat_map(Message::rows);
    rows.filter(|row| row.kind != RowKind::Reasoning).for_each(|row| add_row(page, &row));
}

fn add_row(page: &mut Page, row: &TranscriptRow) {
    let (label_style, style) = match row.kind {
        RowKind::System | RowKind::User | RowKind::Assistant => (ACCENT, PLAIN),
        RowKind::Reasoning => (MUTED, MUTED),
        RowKind::Call | RowKind::Result => (MUTED, PLAIN),
        RowKind::Error => (BAD, PLAIN),
    };
    let tool = (!row.tool.is_empty()).then(|| Span::styled(text::one_line(row.tool, 80) + " ", STRONG));
    let line = Line::from_iter(tool.into_iter().chain([Span::styled(row.text.trim_end(), style)]));
    page.rich(label(&row.kind.to_string(), label_style), line);
}
