//! `run.log`, and what a plain run prints. Both follow the journal and neither can hold it up.

use std::fs::File;
use std::io::Write;
use std::sync::mpsc;

use jiff::Timestamp;

use super::Bulletin;
use crate::journal::{LogLine, RunFolder, RunState};
use crate::{analysis, text};

pub struct Logbook {
    file: Option<File>,
    written: usize,
    last_progress: Option<String>,
    bulletins: Option<mpsc::Sender<Bulletin>>,
}

impl Logbook {
    pub fn open(folder: &RunFolder, state: &RunState, bulletins: Option<mpsc::Sender<Bulletin>>) -> Self {
        let file = File::options().create(true).append(true).open(folder.log()).ok();
        Self { file, written: state.log.len(), last_progress: None, bulletins }
    }

    /// Takes the lines of the run's log that are durable.
    pub fn catch_up(&mut self, log: &[LogLine]) {
        for line in log.iter().skip(self.written) {
            let _ = self.file.as_mut().map(|file| file.write_all(format!("{line}\n").as_bytes()));
            self.say(line.to_string());
        }
        self.written = self.written.max(log.len());
    }

    pub fn say(&self, line: String) {
        let _ = self.bulletins.as_ref().map(|bulletins| bulletins.send(Bulletin::Line(line)));
    }

    pub fn bulletins(&self) -> Option<mpsc::Sender<Bulletin>> {
        self.bulletins.clone()
    }

    pub fn progress(&mut self, state: &RunState, now: Timestamp) {
        let (Some(bulletins), Some(phase)) = (&self.bulletins, state.open_phase()) else { return };
        let Some((_, scope)) = state.work(phase) else { return };
        let ended = |track| scope.items.iter().filter(|item| state.grid.unit_has_ended(track, **item)).count() as u64;
        let mut line = format!(
            "{}: {} of {}, {} in flight, {} spent of {}",
            state.spec.phases[phase].id,
            text::grouped(scope.tracks.iter().map(ended).sum()),
            text::counted(scope.units() as u64, "unit"),
            state.calls.in_flight.len(),
            state.ledger.spent.usd,
            state.spec.budget.cap_usd.unwrap_or_default(),
        );
        if let Some(batches) = state.batches.in_words() {
            line += &format!(", {batches}");
            // Batches can take a day, which is too long to repeat one line for.
            if self.last_progress.replace(line.clone()).as_ref() == Some(&line) {
                return;
            }
        } else if let Some(forecast) = analysis::forecast(state, phase, now) {
            line += &format!(", on course for {}", forecast.usd);
            line.extend(forecast.time_left.map(|left| format!(", about {} left", text::duration(left))));
        }
        line.extend(state.paused.then_some(", PAUSED"));
        let _ = bulletins.send(Bulletin::Progress(
            LogLine { at: now, level: Default::default(), is_failure: false, text: line }.to_string(),
        ));
    }
}
