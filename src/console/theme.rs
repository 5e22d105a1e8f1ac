//! Colours and glyphs.
//!
//! Only the terminal's own foreground and named colours are used, so light and dark need no setting. Yellow is
//! unreadable on white and is never used. Every state has a glyph and a word, so colour is never the only sign.

use ratatui::buffer::Buffer;
use ratatui::style::{Color, Style};
use ratatui::text::Span;

use crate::journal::RunStage;
use crate::stored::{CheckStatus, Level, Status, Verdict};

pub const PLAIN: Style = Style::new();
pub const STRONG: Style = Style::new().bold();
/// Dim text is hard to read in some themes, so nothing vital uses it.
pub const MUTED: Style = Style::new().dim();
pub const ACCENT: Style = Style::new().cyan();
pub const KEY: Style = Style::new().cyan().bold();
pub const GOOD: Style = Style::new().green();
pub const WARN: Style = Style::new().magenta();
pub const BAD: Style = Style::new().red();
pub const CURRENT: Style = KEY.underlined();
pub const SELECTED: Style = Style::new().reversed();

/// A glyph with its colour.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sign(pub &'static str, pub Style);

pub const FINE: Sign = Sign("✓", GOOD);
pub const CAUTION: Sign = Sign("!", WARN);
pub const FAULT: Sign = Sign("✗", BAD);
pub const UNDER_WAY: Sign = Sign("●", ACCENT);
pub const AWAITED: Sign = Sign("◆", WARN);
pub const TO_COME: Sign = Sign("○", MUTED);

/// The mark of the `index`th model on a chart.
pub fn series(index: usize) -> Sign {
    const SERIES: [Sign; 5] =
        [Sign("•", ACCENT), Sign("+", GOOD), Sign("×", Style::new().blue()), Sign("◦", WARN), Sign("*", PLAIN)];
    SERIES[index % SERIES.len()]
}

impl Sign {
    pub fn glyph(self) -> Span<'static> {
        Span::styled(self.0, self.1)
    }

    /// `✓ PASS`.
    pub fn with(self, word: impl std::fmt::Display) -> Span<'static> {
        Span::styled(format!("{} {word}", self.0), self.1)
    }

    /// The same in reverse video, for what must be seen first.
    pub fn badge(self, word: impl std::fmt::Display) -> Span<'static> {
        Span::styled(format!(" {} {word} ", self.0), self.1.reversed().bold())
    }
}

impl From<Level> for Sign {
    fn from(level: Level) -> Self {
        match level {
            Level::Ok => FINE,
            Level::Warn => CAUTION,
            Level::Halt => FAULT,
        }
    }
}

impl From<CheckStatus> for Sign {
    fn from(status: CheckStatus) -> Self {
        match status {
            CheckStatus::Ok => FINE,
            CheckStatus::Warn => CAUTION,
            CheckStatus::Fail => FAULT,
        }
    }
}

impl From<Verdict> for Sign {
    fn from(verdict: Verdict) -> Self {
        match verdict {
            Verdict::Pass => FINE,
            Verdict::Borderline => CAUTION,
            Verdict::Inconclusive => Sign("?", WARN),
            Verdict::Fail => FAULT,
        }
    }
}

impl From<Status> for Sign {
    fn from(status: Status) -> Self {
        match status {
            Status::Ok => FINE,
            Status::Pending | Status::Skipped | Status::Unneeded | Status::NotApplicable => Sign("○", PLAIN),
            Status::Failed | Status::Mismatched => FAULT,
            _ => CAUTION,
        }
    }
}

impl From<RunStage> for Sign {
    fn from(stage: RunStage) -> Self {
        match stage {
            RunStage::Running => UNDER_WAY,
            RunStage::Paused => Sign("‖", WARN),
            RunStage::Waiting => AWAITED,
            RunStage::Halted => Sign("!", BAD),
            RunStage::Interrupted => Sign("■", WARN),
            RunStage::Rejected => FAULT,
            RunStage::Complete => FINE,
        }
    }
}

/// What the terminal can show. Panels draw in full, and a finished frame is then brought down to this.
#[derive(Clone, Copy, Debug)]
pub struct Appearance {
    pub colour: bool,
    pub unicode: bool,
}

/// Each set of glyphs with what stands for it in ASCII.
const ASCII: [(&str, &str); 17] = [
    ("╭╮╰╯┤├┼└✓", "+"),
    ("─╌━▂▃", "-"),
    ("│┃‖", "|"),
    ("█■▆▇", "#"),
    ("▒▄▅", "="),
    ("░·…▁", "."),
    ("▓", "?"),
    ("✗×", "x"),
    ("●◆•", "*"),
    ("○◦", "o"),
    ("›→", ">"),
    ("‹←", "<"),
    ("“”", "\""),
    ("‘’", "'"),
    ("↑↻", "^"),
    ("↓", "v"),
    ("κ", "k"),
];

impl Appearance {
    pub fn from_env() -> Self {
        let unset = |name| std::env::var_os(name).is_none_or(|value| value.is_empty());
        Self { colour: unset("NO_COLOR"), unicode: unset("HOLDPOINT_ASCII") }
    }

    pub fn adapt(self, buffer: &mut Buffer) {
        if !self.colour {
            buffer.set_style(buffer.area, Style::new().fg(Color::Reset).bg(Color::Reset));
        }
        if !self.unicode {
            for cell in buffer.content.iter_mut().filter(|cell| !cell.symbol().is_ascii()) {
                let stand_in = ASCII.iter().find(|(glyphs, _)| glyphs.contains(cell.symbol()));
                cell.set_symbol(stand_in.map_or("?", |(_, ascii)| ascii));
            }
        }
    }
}
