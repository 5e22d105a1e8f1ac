//! Printing that never panics, since the terminal or the pipe may be gone.

use std::fmt::Display;
use std::io::{self, BufRead, IsTerminal, Write};
use std::path::Path;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use unicode_width::UnicodeWidthStr;

use crate::text;

pub const CLEAR_LINE: &str = "\r\x1b[K";
const MOMENT: Duration = Duration::from_millis(150);

pub fn say(words: impl Display) {
    let _ = writeln!(io::stdout(), "{}", text::visible(&words.to_string()));
}

pub fn complain(words: &str) {
    let _ = writeln!(io::stderr(), "error: {}", text::visible(words));
}

pub fn say_json(value: &impl serde::Serialize) {
    let _ = writeln!(io::stdout(), "{}", serde_json::to_string_pretty(value).unwrap_or_default());
}

/// Lines up cells in columns: the first `left` to the left, and the rest to the right.
pub fn say_table(rows: &[Vec<String>], left: usize) {
    let width =
        |column| rows.iter().filter_map(|row: &Vec<String>| row.get(column)).map(|cell: &String| cell.width()).max();
    for row in rows {
        let cells = row.iter().enumerate().map(|(column, cell)| {
            let padding = " ".repeat(width(column).unwrap_or_default() - cell.width());
            if column < left { format!("{cell}{padding}") } else { format!("{padding}{cell}") }
        });
        say(cells.collect::<Vec<_>>().join("  ").trim_end());
    }
}

/// Labels down the side, with their lines wrapped beside them.
pub fn say_labelled(lines: &[(String, String)]) {
    let indent = lines.iter().map(|(label, _)| label.width()).max().unwrap_or_default() + 2;
    let width = if io::stdout().is_terminal() {
        crossterm::terminal::size().map_or(80, |(columns, _)| columns.max(40))
    } else {
        u16::MAX
    };
    for (label, line) in lines {
        let (first, rest) = (format!("{label:indent$}"), " ".repeat(indent));
        let options = textwrap::Options::new(width.into()).initial_indent(&first).subsequent_indent(&rest);
        let options = options.break_words(false).word_separator(textwrap::WordSeparator::AsciiSpace);
        say(textwrap::fill(line, options.word_splitter(textwrap::WordSplitter::NoHyphenation)));
    }
}

/// Whether a line can be written over.
pub fn can_rewrite(stream: &impl IsTerminal) -> bool {
    stream.is_terminal() && std::env::var_os("TERM").is_some_and(|term| term != "dumb")
}

/// On a terminal, says what is being done, and for how long, if it takes more than a moment, and then takes that back.
pub fn while_doing<T>(what: &str, work: impl FnOnce() -> T) -> T {
    if !can_rewrite(&io::stderr()) {
        return work();
    }
    thread::scope(|scope| {
        let (_working, ended) = mpsc::channel::<()>();
        scope.spawn(move || {
            let (began, mut wait) = (Instant::now(), MOMENT);
            while ended.recv_timeout(wait) == Err(RecvTimeoutError::Timeout) {
                let _ = match began.elapsed().as_secs() {
                    0 => write!(io::stderr(), "{what}..."),
                    seconds => write!(io::stderr(), "{CLEAR_LINE}{what}... {seconds} s"),
                };
                wait = Duration::from_secs(1);
            }
            if wait != MOMENT {
                let _ = write!(io::stderr(), "{CLEAR_LINE}");
            }
        });
        work()
    })
}

pub fn has_terminal() -> bool {
    io::stdin().is_terminal() && io::stdout().is_terminal()
}

/// `None` at the end of input. Whatever was typed before the question is thrown away.
pub fn ask(question: &str) -> Option<String> {
    #[cfg(unix)]
    let _ = rustix::termios::tcflush(io::stdin(), rustix::termios::QueueSelector::IFlush);
    let _ = write!(io::stdout(), "{}", text::visible(question)).and_then(|()| io::stdout().flush());
    io::stdin().lock().lines().next()?.ok().map(|line| line.trim().to_owned())
}

pub fn agrees(question: &str) -> bool {
    ask(&format!("{question} [y/N] ")).is_some_and(|answer| ["y", "yes"].contains(&answer.to_lowercase().as_str()))
}

/// A path as a word of a command that can be pasted into a shell.
pub fn word(path: &Path) -> String {
    let path = path.to_string_lossy();
    let is_plain = |c: char| c.is_alphanumeric() || "._-/:+".contains(c) || (cfg!(windows) && c == '\\');
    match path.chars().all(is_plain) {
        true => path.into_owned(),
        false if cfg!(windows) => format!("\"{path}\""),
        false => format!("'{}'", path.replace('\'', r"'\''")),
    }
}
