//! One try, from loading the campaign to what is printed.

use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::mpsc;

use serde_json::Value;

use crate::campaign::{Campaign, TryScope};
use crate::cli::exit::{CliError, CliResult, Exit};
use crate::cli::fetch::fetch_missing;
use crate::cli::output::{self, while_doing};
use crate::cli::styled::{say_styled, terminal_style};
use crate::cli::target::{Consent, require_trust};
use crate::engine::{
    Engine, OutputLine, RunError, RunInputs, RunOptions, TryOptions, WhenIdle, WithBatches, spent_on_other_tries,
};
use crate::journal::{JournalError, LatestTry, Reader, RunFolder, RunStage, RunState};
use crate::money::Usd;
use crate::preflight::trust::Capabilities;
use crate::report::comparison::{Comparison, Pairing, RunScores, try_json, try_text};
use crate::stored::{CheckStatus, HaltReason};
use crate::text;

pub struct Trier {
    pub file: PathBuf,
    pub scope: TryScope,
    pub json: bool,
}

/// A campaign that is trusted and cut down to its try, with the tries so far.
pub struct LoadedTry {
    pub campaign: Campaign,
    folder: RunFolder,
    last: Option<LatestTry>,
}

pub struct FinishedTry {
    shown: Shown,
    pub exit: Exit,
    pub was_signalled: bool,
}

enum Shown {
    Json(Value),
    Text(String),
}

pub enum TryError {
    /// Nothing was sent or written, since the user has to agree to this estimate first.
    Costly {
        estimate: Usd,
        message: String,
    },
    Other(CliError),
}

impl<T: Into<RunError>> From<T> for TryError {
    fn from(error: T) -> Self {
        match error.into() {
            ref error @ RunError::CostlyTry { estimate, .. } => Self::Costly { estimate, message: error.to_string() },
            error => Self::Other(error.into()),
        }
    }
}

impl From<TryError> for CliError {
    fn from(error: TryError) -> Self {
        match error {
            TryError::Costly { message, .. } => Exit::Waiting.because(message),
            TryError::Other(error) => error,
        }
    }
}

impl FinishedTry {
    pub fn print(&self, json_text: fn(&Value) -> String) {
        match &self.shown {
            Shown::Json(json) => say_styled(&json_text(json)),
            Shown::Text(text) => say_styled(text),
        }
    }
}

impl Trier {
    pub fn load(&self, consent: Consent) -> CliResult<LoadedTry> {
        let id = Campaign::peek_id(&self.file)?;
        let folder = RunFolder::of_tries(&self.file, &id);
        let last = match Reader::open(&folder)
            .and_then(|reader| while_doing("Reading the tries", || LatestTry::read(&reader)))
        {
            Err(JournalError::NoRun(_)) => None,
            state => Some(state?),
        };
        let registered = last.as_ref().map(|last| &**last.state.registration());
        fetch_missing(&self.file, registered, consent)?;
        let campaign = while_doing("Reading the campaign and its data", || RunInputs::load(&self.file, registered))?;
        require_trust(&campaign, Capabilities { programs: true, tools: true, network: true }, consent)?;
        let spent_elsewhere = spent_on_other_tries(&campaign.file(), &id, last.as_ref().map(|last| last.state.run));
        Ok(LoadedTry { campaign: campaign.into_try(&self.scope, spent_elsewhere)?, folder, last })
    }

    /// `agreed_usd` is as in [`TryOptions`].
    pub fn run(&self, loaded: LoadedTry, agreed_usd: Option<Usd>, most_items: usize) -> Result<FinishedTry, TryError> {
        let LoadedTry { campaign, folder, last } = loaded;
        let (output_lines, news) = mpsc::channel();
        let options = RunOptions {
            campaign,
            folder: folder.clone(),
            known: last.as_ref().map(|last| last.state.clone()),
            rehearsal: None,
            trial: Some(TryOptions { agreed_usd }),
            // Writing the exports would take longer than a try. `export` writes them when they are wanted.
            exporter: |_, _| Ok(()),
            start_over: false,
            retry: Vec::new(),
            batches: WithBatches::Wait,
            when_idle: WhenIdle::Exit,
            output_lines: Some(output_lines),
        };
        let engine = while_doing("Planning the try", || Engine::start(options))?;
        let reader = Reader::open(&folder)?;
        // Both are done while the engine works. Without the cache, the next try is only slower.
        let _ = last.as_ref().map(|last| last.cache(&reader));
        let last = last.map(|last| last.state);
        let before = last.as_ref().map(|last| reader.in_one_snapshot(|| RunScores::of(last, &reader))).transpose();
        show_progress(news);
        let (was_signalled, before) = (engine.join()?, before?);

        let state = reader.fold_on(last.clone().unwrap_or_default())?;
        let after = reader.in_one_snapshot(|| RunScores::of(&state, &reader))?;
        let comparison = Comparison::new(before.as_ref(), &after, Pairing::SameOrEditedItems);
        let bought = state.ledger.committed() - state.spent_before_try;
        let shown = match self.json {
            true => Shown::Json(try_json(&comparison, bought)),
            false => Shown::Text(try_text(&comparison, bought, terminal_style(most_items))? + &obstacles(&state)),
        };
        let exit = match state.stage(false) {
            RunStage::Complete => Exit::Done,
            RunStage::Halted => Exit::Halted,
            RunStage::Waiting => Exit::CheckFailed,
            _ => Exit::Interrupted,
        };
        Ok(FinishedTry { shown, exit, was_signalled })
    }
}

/// The checklist's warnings and failures, and whatever stopped the try, each on a line of its own.
fn obstacles(state: &RunState) -> String {
    let checklist = state.checked.iter().map(|(checklist, _)| checklist);
    let checks = checklist.flat_map(|list| list.with(CheckStatus::Warn).chain(list.with(CheckStatus::Fail)));
    let mut lines: Vec<_> = checks.map(ToString::to_string).collect();
    lines.extend(state.halts.iter().map(|halt| format!("HALT {}: {}", halt.reason, halt.message)));
    if state.halts.iter().any(|halt| halt.reason != HaltReason::BudgetCap) {
        lines.push("A try needs no amendment or phrase: the next one starts clear of this halt.".to_owned());
    }
    if state.stage(false) == RunStage::Interrupted {
        lines.push("It was interrupted. The next try keeps what this one bought.".to_owned());
    }
    lines.iter().map(|line| format!("\n{}", text::one_line(line, 1000))).collect()
}

/// Shows the engine's latest line on a terminal until the try ends, and then takes it back.
fn show_progress(news: mpsc::Receiver<OutputLine>) {
    let mut stderr = io::stderr();
    if !output::can_rewrite(&stderr) {
        return news.into_iter().for_each(drop);
    }
    let width = crossterm::terminal::size().map_or(80, |(columns, _)| usize::from(columns.max(20)));
    for OutputLine::Progress(line) | OutputLine::Line(line) in news {
        let words = line.split_once("  ").map_or(&*line, |(_time, words)| words);
        let _ = write!(stderr, "{}{}", output::CLEAR_LINE, text::one_line(words, width - 1));
    }
    let _ = write!(stderr, "{}", output::CLEAR_LINE);
}
