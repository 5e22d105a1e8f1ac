//! What the user's record and the campaign's other runs mean for a run that is being opened.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::committer::Committer;
use super::event_buffer::EventBuffer;
use super::{RunError, operator};
use crate::digest::Digest;
use crate::journal::{JournalError, PROGRAM, Reader, RunFolder, RunState};
use crate::money::Usd;
use crate::record::{Fingerprint, RecordError, Recorder, RunEntry, UserRecord, state_folder};
use crate::stored::{CampaignId, Event, Halt, HaltReason, LostRun, Registration, Verdict};

pub struct History {
    folder: RunFolder,
    campaign_file: PathBuf,
    fingerprint: Fingerprint,
    is_try: bool,
    needs_record: bool,
    record: Option<UserRecord>,
    /// Why there is no record, if that does not stop the run.
    problem: Option<RecordError>,
    /// The record's runs with this campaign's id, from its file or with its content. The oldest first.
    runs: Vec<RunEntry>,
    /// Whether the run that `--new` sets aside had halted for money, with this same campaign.
    replaces_money_halt: bool,
}

/// What the campaign's other runs spent and found.
#[derive(Default)]
struct Earlier {
    usd: Usd,
    verdicts: Vec<Verdict>,
    lost: Vec<LostRun>,
}

/// Whether the folder has the run as far as the record knows it.
fn has_all_of(folder: &RunFolder, entry: &RunEntry) -> bool {
    Reader::open(folder).and_then(|reader| reader.has(entry.progress.head)).unwrap_or(false)
}

impl History {
    /// `state_folder` is `None` for a rehearsal, which is not recorded.
    pub fn read(
        state_folder: Option<std::io::Result<PathBuf>>,
        folder: &RunFolder,
        (campaign_file, registration): (&Path, &Registration),
        is_try: bool,
    ) -> Result<Self, RunError> {
        let mut history = Self {
            folder: folder.clone(),
            campaign_file: campaign_file.to_owned(),
            fingerprint: Fingerprint::of(registration),
            is_try,
            needs_record: registration.spec.pool.is_some(),
            record: None,
            problem: None,
            runs: Vec::new(),
            replaces_money_halt: false,
        };
        let read = state_folder.map(|state_folder| {
            let record = UserRecord::open(&state_folder?)?;
            Ok((record.runs_of(&registration.spec.id)?, record))
        });
        if let Some((mut runs, record)) = history.tolerate(read.transpose())?.flatten() {
            // Tries are never lost runs, and a run is no earlier try.
            runs.retain(|run| (run.standing().tries > 0) == is_try);
            runs.retain(|run| is_try || run.is_of(&history.fingerprint) || run.file == campaign_file.to_string_lossy());
            (history.runs, history.record) = (runs, Some(record));
        }
        Ok(history)
    }

    /// Only a run that names a pool cannot do without the record.
    fn tolerate<T>(&mut self, result: Result<T, RecordError>) -> Result<Option<T>, RunError> {
        match result {
            Ok(value) => Ok(Some(value)),
            Err(error) if self.needs_record => Err(RunError::NoPool(error)),
            Err(error) => {
                self.problem = Some(error);
                Ok(None)
            }
        }
    }

    pub fn problem(&self) -> Option<&RecordError> {
        self.problem.as_ref()
    }

    /// The latest run that the record has in this folder.
    fn last_here(&self) -> Option<&RunEntry> {
        let path = self.folder.absolute();
        self.runs.iter().rfind(|run| run.is_in(&path))
    }

    /// Refuses to start a run in place of a lost one, unless `start_over`. Gives the id of a run whose journal is there but
    /// has lost every event, since that run goes on.
    pub fn check_start(&mut self, start_over: bool) -> Result<Option<Digest>, RunError> {
        // A process whose folder has gone may still have calls in flight. Otherwise the folder's own lock decides.
        let is_live = |(last, record): (&RunEntry, &UserRecord)| record.is_live(last.run);
        if !self.folder.journal().exists() && self.last_here().zip(self.record.as_ref()).is_some_and(is_live) {
            return Err(RunError::CopyInUse);
        }
        match Reader::open(&self.folder) {
            Ok(reader) if start_over => self.replaces_money_halt = self.is_halted_for_money(&reader),
            Err(JournalError::NoRun(_)) if !start_over && !self.is_try => return self.check_for_loss(),
            _ => {}
        }
        Ok(None)
    }

    /// Reads the folder itself, for a run that the record does not have.
    fn is_halted_for_money(&self, reader: &Reader) -> bool {
        let is_same = |state: &RunState| Fingerprint::of(state.registration()).matches(&self.fingerprint);
        reader.summary().is_ok_and(|run| !run.simulated && (run.halt.is_some() || run.spend.attempts == 0))
            && reader.fold().is_ok_and(|state| state.is_halted_for_money() && is_same(&state))
    }

    fn check_for_loss(&self) -> Result<Option<Digest>, RunError> {
        let path = self.folder.absolute();
        let same = || self.runs.iter().filter(|run| run.is_of(&self.fingerprint) && run.standing().has_results());
        let here = same().rfind(|run| run.is_in(&path));
        if let Some(emptied) = here.filter(|_| self.folder.journal().exists()) {
            return Ok(Some(emptied.run));
        }
        let is_gone = |run: &&RunEntry| {
            let mut places = std::iter::once(RunFolder::at(&run.folder)).chain(self.folder.siblings());
            !places.any(|folder| has_all_of(&folder, run))
        };
        match here.into_iter().chain(same().next_back()).find(is_gone) {
            Some(lost) => Err(RunError::Lost { folder: lost.folder.clone(), run: Box::new(lost.as_lost()) }),
            None => Ok(None),
        }
    }

    /// Whether `--new` has something to set aside: a run, or what is left of one.
    pub fn has_run_here(&self) -> bool {
        let is_left = || self.last_here().is_some() && self.folder.log().exists();
        self.folder.journal().exists() || is_left()
    }

    /// Records that a process has the run. A journal that is behind the record is told what it lacks, and halts.
    /// From then on the committer keeps the record.
    pub async fn resume(&mut self, buffer: &mut EventBuffer, committer: &mut Committer) -> Result<(), RunError> {
        let run = buffer.state.run;
        let Earlier { usd, verdicts, lost } =
            if self.is_try { Earlier::default() } else { self.earlier_runs(run, &buffer.state.spec.id) };
        let after_money_halt = !self.is_try && !buffer.state.has_begun() && self.follows_money_halt(run);
        let taken = self.record.take().map(|record| Recorder::take(record, run)).transpose();
        let recorder = match self.tolerate(taken)?.flatten() {
            Some(None) => return Err(RunError::CopyInUse),
            taken => taken.flatten(),
        };
        buffer.emit(Event::Resumed {
            program: PROGRAM.to_owned(),
            by: operator(),
            earlier_usd: usd,
            earlier_verdicts: verdicts,
            lost_runs: lost,
            after_money_halt,
        });
        // A record that cannot be written can still tell that the folder is behind, though not that it has caught up.
        let known = recorder.as_ref().and_then(Recorder::known).or_else(|| {
            self.runs.iter().find(|known| known.run == run).filter(|_| buffer.state.lost_events.is_empty())
        });
        if let Some(known) = known.filter(|known| !has_all_of(&self.folder, known)) {
            catch_up(buffer, known);
        }
        committer.flush(buffer).await?;

        let Some(mut recorder) = recorder else { return Ok(()) };
        let begun = recorder.begin(&buffer.state, &Reader::open(&self.folder)?, Some(&self.campaign_file));
        self.tolerate(begun)?;
        committer.keep_record(recorder);
        Ok(())
    }

    fn follows_money_halt(&self, own: Digest) -> bool {
        let same = self.runs.iter().rev().filter(|run| run.run != own && run.is_of(&self.fingerprint));
        let latest = same.map(RunEntry::standing).find(|run| run.halted_for_money || run.has_results());
        self.replaces_money_halt || latest.is_some_and(|run| run.halted_for_money)
    }

    /// Counts each run once, from a folder beside this one if that is up to date, and otherwise from the record.
    fn earlier_runs(&self, own: Digest, campaign: &CampaignId) -> Earlier {
        let mut unseen: HashMap<_, _> = self.runs.iter().map(|entry| (entry.run, entry)).collect();
        let (mut results, mut lost) = (HashMap::new(), Vec::new());
        for sibling in self.folder.siblings() {
            let Ok(reader) = Reader::open(&sibling) else { continue };
            let (Ok(run), Ok(summary)) = (reader.run(), reader.summary()) else { continue };
            if run == own || summary.simulated || summary.exploratory || summary.campaign != *campaign {
                continue;
            }
            if let Some(entry) = unseen.get(&run) {
                if !reader.has(entry.progress.head).unwrap_or(false) {
                    continue;
                }
                let path = sibling.absolute();
                if !entry.is_in(&path) && !has_all_of(&RunFolder::at(&entry.folder), entry) {
                    let _ = self.record.as_ref().map(|record| record.relocate(run, &path));
                }
                unseen.remove(&run);
            }
            let result = (summary.spend.usd + summary.spend.held_usd, summary.verdict());
            results.entry(run).and_modify(|most| *most = result.max(*most)).or_insert(result);
        }
        for entry in self.runs.iter().filter(|entry| entry.run != own && unseen.contains_key(&entry.run)) {
            let standing = entry.standing();
            results.insert(entry.run, (standing.committed().usd, standing.findings.verdict()));
            if standing.has_results() && !has_all_of(&RunFolder::at(&entry.folder), entry) {
                lost.push(entry.as_lost());
            }
        }
        let mut verdicts: Vec<_> = results.values().filter_map(|(_, verdict)| *verdict).collect();
        verdicts.sort_by(|a, b| b.cmp(a));
        Earlier { usd: results.values().map(|(usd, _)| *usd).sum(), verdicts, lost }
    }
}

fn catch_up(buffer: &mut EventBuffer, known: &RunEntry) {
    let lost = known.standing().beyond(&buffer.state);
    // The head makes this halt's evidence unlike any earlier one's, so no phrase or signature can be used again.
    let message = format!(
        "This folder is a copy or a backup, or has lost its -wal file: your record has the run at head {}, which this \
         journal lacks. By then it had spent {} more, which now counts against the cap, and had {}. Use the newer folder \
         if you have it. Clear the halt to go on from this one, which buys the missing replies again.",
        known.progress.head.hash.short(16),
        lost.spent.usd,
        lost.findings
    );
    buffer.emit(Event::FellBehind(Box::new(lost)));
    buffer.emit(Event::Halted(Halt { reason: HaltReason::BehindRecord, subject: None, message, calls: Vec::new() }));
}

fn existing_record() -> Option<UserRecord> {
    UserRecord::existing(&state_folder().ok()?).ok()?
}

/// The folders of tries that the user's record has for a campaign file, whether or not they still exist.
pub fn recorded_tries(campaign_file: &Path, id: &CampaignId) -> Vec<RunEntry> {
    let mut runs = existing_record().and_then(|record| record.runs_of(id).ok()).unwrap_or_default();
    let folder = RunFolder::of_tries(campaign_file, id).absolute();
    runs.retain(|run| run.standing().tries > 0 && (run.file == campaign_file.to_string_lossy() || run.is_in(&folder)));
    runs
}

/// For a command to a run that no process has. It leaves the record alone unless that has the run and this folder is
/// up to date, since the next `run` deals with the other cases.
pub fn recorder_for(state: &RunState, reader: &Reader) -> Option<Recorder> {
    let record = existing_record()?;
    record.run(state.run).ok()??;
    let mut recorder = Recorder::take(record, state.run).ok()??;
    reader.has(recorder.known()?.progress.head).ok()?.then_some(())?;
    recorder.begin(state, reader, None).ok()?;
    Some(recorder)
}

/// The campaign file of a run that no process has: the one in the record, or else the one that the folder is beside.
pub fn campaign_file(state: &RunState, folder: &RunFolder) -> Option<PathBuf> {
    let path = folder.absolute();
    let recorded = existing_record().and_then(|record| record.run(state.run).ok()?).filter(|entry| entry.is_in(&path));
    let beside = || Some(path.parent()?.with_file_name(&state.registration().files.first()?.path));
    recorded.map(|entry| PathBuf::from(entry.file)).into_iter().chain(beside()).find(|file| file.is_file())
}
