//! `try --watch`: trying again whenever one of the campaign's files is saved.

use std::collections::HashMap;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use crossterm::event::{self, Event, KeyCode, KeyEventKind};
use tokio::runtime::Runtime;

use super::ITEMS_SHOWN;
use super::once::{FinishedTry, Trier, TryError};
use crate::cli::exit::{CliError, CliResult, Exit};
use crate::cli::output::{self, has_terminal};
use crate::cli::target::Consent;
use crate::engine::Signals;
use crate::money::Usd;

const LOOK_EVERY: Duration = Duration::from_millis(50);
/// A campaign that does not load may lack a file that is not watched yet, so it is also read again this often.
const RELOAD_EVERY: Duration = Duration::from_secs(1);
const CLEAR_SCREEN: &str = "\x1b[H\x1b[2J";
/// About how many lines of a screen go to other things than changed items, and how many each of those takes.
const OTHER_LINES: usize = 18;
const LINES_AN_ITEM: usize = 3;

/// The size and time of each watched file when it was last looked at.
#[derive(Default)]
struct WatchedFiles(HashMap<PathBuf, Option<(u64, SystemTime)>>);

fn stamp(path: &Path) -> Option<(u64, SystemTime)> {
    path.metadata().and_then(|file| Ok((file.len(), file.modified()?))).ok()
}

impl WatchedFiles {
    fn add(&mut self, path: PathBuf) {
        self.0.entry(path).or_insert_with_key(|path| stamp(path));
    }

    /// Whether any has changed since the last look.
    fn look(&mut self) -> bool {
        let changed = self.0.iter_mut().map(|(path, known)| std::mem::replace(known, stamp(path)) != *known);
        changed.filter(|changed| *changed).count() > 0
    }
}

enum Wake {
    Saved,
    Enter,
    Reload,
    Signal,
}

struct Watcher<'a> {
    trier: &'a Trier,
    files: WatchedFiles,
    runtime: Runtime,
    signals: Signals,
    /// Whether each try replaces the last on a terminal.
    fills_screen: bool,
    /// It stays on the screen above an error or a question.
    last: Option<FinishedTry>,
}

/// Later tries go by the second consent, so that `--trust` does not cover what a later edit adds.
pub fn run(trier: &Trier, [mut consent, later_consent]: [Consent; 2]) -> CliResult {
    let mut watcher = Watcher::new(trier)?;
    let (mut agreed, mut shown_error) = (Usd::ZERO, None);
    loop {
        let (mut estimate, mut may_reload) = (Usd::ZERO, false);
        match trier.load(consent) {
            Err(CliError { exit, message }) => {
                may_reload = exit == Exit::BadInput;
                if shown_error.as_ref() != Some(&message) {
                    watcher.show_error(&message);
                }
                shown_error = Some(message);
            }
            Ok(loaded) => {
                (consent, shown_error) = (later_consent, None);
                loaded.campaign.pins.iter().for_each(|pin| watcher.files.add(loaded.campaign.folder.join(&pin.path)));
                match trier.run(loaded, Some(agreed), watcher.items_that_fit()) {
                    Ok(tried) => {
                        let was_signalled = tried.was_signalled;
                        watcher.show(tried);
                        if was_signalled {
                            return Ok(Exit::Interrupted);
                        }
                    }
                    Err(TryError::Costly { estimate: usd, message }) => {
                        estimate = usd;
                        watcher.ask(&message);
                    }
                    Err(TryError::Other(error)) => watcher.show_error(&error.message),
                }
            }
        }
        agreed = match watcher.wait(may_reload) {
            Wake::Enter => estimate,
            Wake::Saved | Wake::Reload => Usd::ZERO,
            Wake::Signal => return Ok(Exit::Interrupted),
        };
    }
}

/// Reads all that has been typed, and says whether Enter was among it.
fn take_enter() -> bool {
    let mut was_pressed = false;
    while has_terminal()
        && event::poll(Duration::ZERO).unwrap_or(false)
        && let Ok(event) = event::read()
    {
        was_pressed |=
            matches!(event, Event::Key(key) if key.code == KeyCode::Enter && key.kind == KeyEventKind::Press);
    }
    was_pressed
}

impl<'a> Watcher<'a> {
    fn new(trier: &'a Trier) -> io::Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let signals = runtime.block_on(async { Signals::listen() })?;
        let mut files = WatchedFiles::default();
        [trier.file.clone(), trier.file.with_file_name(".env")].into_iter().for_each(|path| files.add(path));
        let fills_screen = !trier.json && output::can_rewrite(&io::stdout());
        Ok(Self { trier, files, runtime, signals, fills_screen, last: None })
    }

    fn items_that_fit(&self) -> usize {
        let rows = crossterm::terminal::size().ok().filter(|_| self.fills_screen).map(|(_, rows)| usize::from(rows));
        rows.map_or(ITEMS_SHOWN, |rows| (rows.saturating_sub(OTHER_LINES) / LINES_AN_ITEM).max(2))
    }

    fn redraw(&self) {
        if self.fills_screen {
            let _ = write!(io::stdout(), "{CLEAR_SCREEN}").and_then(|()| io::stdout().flush());
            self.last.iter().for_each(|last| last.print(ToString::to_string));
        }
    }

    /// Goes to standard error, so that standard output holds only the tries.
    fn footer(&self, words: &str) {
        let _ = writeln!(io::stderr(), "\n{}", crate::text::visible(words));
    }

    fn say_watching(&self) {
        let enter = if has_terminal() { " Enter tries again, and" } else { "" };
        self.footer(&format!("Watching {} and its files.{enter} Ctrl-C quits.", self.trier.file.display()));
    }

    fn show(&mut self, tried: FinishedTry) {
        if !self.fills_screen {
            tried.print(ToString::to_string);
        }
        self.last = Some(tried);
        self.redraw();
        self.say_watching();
    }

    fn show_error(&self, message: &str) {
        self.redraw();
        let _ = writeln!(io::stderr());
        output::complain(message);
        self.say_watching();
    }

    fn ask(&self, cost: &str) {
        self.redraw();
        let how = if has_terminal() { "Press Enter to go ahead" } else { "Run `try` without --watch to go ahead" };
        self.footer(&format!("Not tried yet: {cost}.\n{how}, or save another edit."));
    }

    fn wait(&mut self, may_reload: bool) -> Wake {
        // What was typed before the question was on the screen is no answer to it.
        take_enter();
        let (since, mut was_saved) = (Instant::now(), false);
        loop {
            if self.runtime.block_on(async { tokio::time::timeout(LOOK_EVERY, self.signals.next()).await }).is_ok() {
                return Wake::Signal;
            }
            // An editor may write a file in several steps, so the try waits until they have stopped.
            if self.files.look() {
                was_saved = true;
            } else if was_saved {
                return Wake::Saved;
            } else if take_enter() {
                return Wake::Enter;
            } else if may_reload && since.elapsed() >= RELOAD_EVERY {
                return Wake::Reload;
            }
        }
    }
}
