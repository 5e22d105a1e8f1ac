//! Sending a command to a run, whether or not a process has it.

use std::path::Path;

use jiff::Timestamp;

use super::committer::Committer;
use super::desk::Desk;
use super::inbox::{self, Letter};
use super::logbook::Logbook;
use super::{Command, RunError, amend, block_on, operator};
use crate::campaign::Campaign;
use crate::journal::{JournalError, Reader, RunFolder, RunLock, Writer};
use crate::report::{self, Extent};

/// Returns once the command is durable in the journal.
pub fn send(folder: &RunFolder, command: Command) -> Result<(), RunError> {
    deliver(folder, Letter { command, by: operator(), campaign: None })
}

/// Proposes a campaign file as an amendment.
pub fn propose(folder: &RunFolder, campaign: &Path, reason: String) -> Result<(), RunError> {
    deliver(
        folder,
        Letter { command: Command::Amend { reason }, by: operator(), campaign: Some(Campaign::locate(campaign)?) },
    )
}

fn deliver(folder: &RunFolder, letter: Letter) -> Result<(), RunError> {
    let reader = Reader::open(folder)?;
    loop {
        if folder.is_in_use() {
            match inbox::post(folder, &letter)? {
                Some(answer) => return answer.map_err(RunError::Refused),
                None => continue,
            }
        }
        match folder.lock() {
            Err(JournalError::InUse(_)) => {}
            lock => return block_on(obey(&reader, lock?, letter)),
        }
    }
}

async fn obey(reader: &Reader, lock: RunLock, Letter { command, by, campaign }: Letter) -> Result<(), RunError> {
    let state = reader.fold()?;
    let mut committer = Committer::new(Writer::open(reader.folder(), lock)?);
    let mut logbook = Logbook::open(reader.folder(), &state, None);
    let mut desk = Desk::open(state, Timestamp::now());
    let registrations = desk.state.registrations.len();
    match command {
        Command::Amend { reason } => {
            committer.flush(&mut desk).await?;
            let campaign = campaign.unwrap_or_else(|| desk.state.campaign_path.clone());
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
    Ok(())
}
