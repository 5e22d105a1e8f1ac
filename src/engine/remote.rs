//! Sending a command to a run, whether or not a process has it.

use std::path::Path;

use jiff::Timestamp;

use super::committer::Committer;
use super::desk::Desk;
use super::inbox::{self, Letter};
use super::logbook::Logbook;
use super::{Command, RunError, amend, block_on, guard_secrets_of, history, operator};
use crate::campaign::Campaign;
use crate::journal::{JournalError, Reader, Reserve, RunFolder, RunLock, RunState, Tip, Writer};
use crate::report::{self, Extent};

/// Sends commands to one run. Each returns once it is durable in the journal.
pub struct Remote {
    pub folder: RunFolder,
    /// The run as the last command left it, so that a sitting's grades do not each read the whole journal.
    known: Option<(RunState, Tip)>,
}

impl Remote {
    pub fn to(folder: &RunFolder) -> Self {
        Self { folder: folder.clone(), known: None }
    }

    pub fn send(&mut self, command: Command) -> Result<(), RunError> {
        self.deliver(Letter { command, by: operator(), campaign: None })
    }

    /// Proposes a campaign file as an amendment.
    pub fn propose(&mut self, campaign: &Path, reason: String) -> Result<(), RunError> {
        let campaign = Some(Campaign::locate(campaign)?);
        self.deliver(Letter { command: Command::Amend { reason }, by: operator(), campaign })
    }

    fn deliver(&mut self, letter: Letter) -> Result<(), RunError> {
        let reader = Reader::open(&self.folder)?;
        loop {
            if self.folder.is_in_use() {
                match inbox::post(&self.folder, &letter)? {
                    Some(answer) => return answer.map_err(RunError::Refused),
                    None => continue,
                }
            }
            let lock = match self.folder.lock() {
                Err(JournalError::InUse(_)) => continue,
                lock => Reserve::recover(&self.folder, lock?)?,
            };
            // Another run, or an earlier copy of this one, may have taken the folder since.
            let known = self.known.take().filter(|(state, tip)| reader.tip(state).is_ok_and(|now| now == *tip));
            let state = reader.fold_on(known.map(|(state, _)| state).unwrap_or_default())?;
            guard_secrets_of(&state, &self.folder);
            let state = block_on(obey(state, &reader, lock, letter))?;
            self.known = reader.tip(&state).ok().map(|tip| (state, tip));
            return Ok(());
        }
    }
}

async fn obey(
    state: RunState,
    reader: &Reader,
    lock: RunLock,
    Letter { command, by, campaign }: Letter,
) -> Result<RunState, RunError> {
    let mut committer = Committer::new(Writer::open(reader.folder(), lock)?);
    let mut logbook = Logbook::open(reader.folder(), &state, None);
    let mut desk = Desk::open(state, Timestamp::now());
    committer.flush(&mut desk).await?;
    if let Some(recorder) = history::recorder_for(&desk.state, reader) {
        committer.keep_record(recorder);
    }
    let registrations = desk.state.registrations.len();
    match command {
        Command::Amend { reason } => {
            let campaign = campaign.or_else(|| history::campaign_file(&desk.state, reader.folder()));
            let why = "this run's campaign file is not where it was; propose it with `holdpoint amend`";
            let campaign = campaign.ok_or_else(|| RunError::Refused(why.to_owned()))?;
            amend::propose((&mut desk, &mut committer, reader), &campaign, &reason, by).await?;
        }
        command => desk.obey(command, by).map_err(RunError::Refused)?,
    }
    committer.flush(&mut desk).await?;
    logbook.catch_up(&desk.state.log);
    // No run follows a rejection to write them, and none need follow an amendment.
    if desk.state.rejected || desk.state.registrations.len() > registrations {
        report::export(&desk.state, reader, &reader.folder().exports(), Extent::Automatic)?;
    }
    Ok(desk.state)
}
