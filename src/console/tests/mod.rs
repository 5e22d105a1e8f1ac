//! Frames drawn from a scripted run, and the keys that lead to them.

mod dialog;
mod frames;
mod scripted;
mod steering;

use std::time::{Duration, Instant};

use crossterm::event::{KeyCode, KeyEvent};
use jiff::tz::TimeZone;
use ratatui::Frame;
use ratatui::backend::TestBackend;
use ratatui::buffer::Buffer;
use unicode_width::UnicodeWidthStr;

use self::scripted::Run;
use super::controls::{KeyContext, KeyEffect};
use super::figures::{HypothesisFigures, PhaseProgress, PhaseTables};
use super::panels::{View, checklist, results};
use super::screen::Screen;
use super::terminal::Input;
use crate::journal::Reader;

fn buffer((width, height): (u16, u16), draw: impl FnOnce(&mut Frame)) -> Buffer {
    let mut terminal = ratatui::Terminal::new(TestBackend::new(width, height)).unwrap();
    terminal.draw(draw).unwrap().buffer.clone()
}

pub fn picture(size: (u16, u16), draw: impl FnOnce(&mut Frame)) -> String {
    let row = |cells: &[ratatui::buffer::Cell]| {
        let mut row = String::new();
        for (column, cell) in cells.iter().enumerate() {
            // The cell after a wide character is part of it.
            if row.width() <= column {
                row += cell.symbol();
            }
        }
        row.trim_end().to_owned() + "\n"
    };
    buffer(size, draw).content.chunks(size.0.into()).map(row).collect()
}

/// `\n` is Enter, `\x1b` Escape and `\t` Tab.
fn key(c: char) -> Input {
    Input::Key(KeyEvent::from(match c {
        '\n' => KeyCode::Enter,
        '\x1b' => KeyCode::Esc,
        '\t' => KeyCode::Tab,
        c => KeyCode::Char(c),
    }))
}

/// A screen on a run, with the background's work done in line.
struct Seat {
    run: Run,
    reader: Reader,
    screen: Screen,
    live: bool,
    vitals: PhaseProgress,
    outlook: Option<HypothesisFigures>,
}

impl Seat {
    fn at(mut run: Run) -> Self {
        let mut screen = Screen::new();
        screen.prompts.replace(checklist::prompts(&run.state));
        screen.results.replace(results::page(&run.state, &PhaseTables::of(&run.state)));
        let (vitals, outlook) = (PhaseProgress::of(&run.state, run.now), HypothesisFigures::of(&run.state, 0));
        Self { reader: run.reader(), run, screen, live: true, vitals, outlook }
    }

    fn with<T>(&mut self, task: impl FnOnce(&mut Screen, &KeyContext) -> T) -> T {
        let (state, zone, outlook) = (&self.run.state, &TimeZone::UTC, self.outlook.as_ref());
        let view = View {
            state,
            live: self.live,
            now: self.run.now,
            zone,
            vitals: &self.vitals,
            outlook,
            pool_used: None,
            engine: None,
        };
        self.screen.listing.found = self.screen.listing.query.answer(state);
        task(&mut self.screen, &KeyContext { view: &view, reader: &self.reader, can_sign: false })
    }

    /// Gives what the last key asked for.
    fn press(&mut self, keys: &str) -> Option<KeyEffect> {
        let press = |c| {
            self.shows((80, 24));
            self.with(|screen, context| {
                screen.input(&key(c), Instant::now() + Duration::from_secs(1), context).unwrap()
            })
        };
        keys.chars().map(press).collect::<Vec<_>>().pop().flatten()
    }

    fn shows(&mut self, size: (u16, u16)) -> String {
        self.with(|screen, context| picture(size, |frame| screen.draw(frame, context.view)))
    }
}
