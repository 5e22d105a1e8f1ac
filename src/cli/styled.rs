//! Printing comparisons, which use colour on a terminal.

use std::io::{self, IsTerminal, Write};

use super::output::can_rewrite;
use crate::report::comparison::TerminalStyle;

const LEAST_WIDTH: u16 = 40;

pub fn terminal_style(most_items: usize) -> TerminalStyle {
    let size = crossterm::terminal::size;
    TerminalStyle {
        has_color: can_rewrite(&io::stdout()) && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty()),
        width: io::stdout().is_terminal().then(|| size().map_or(80, |(columns, _)| columns.max(LEAST_WIDTH)).into()),
        most_items,
    }
}

/// For text that is already safe to print, and whose escape codes are this program's own.
pub fn say_styled(text: &str) {
    let _ = writeln!(io::stdout(), "{text}");
}
