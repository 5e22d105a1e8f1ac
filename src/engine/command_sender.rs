//! Sending a command to a run, whether or not a process has it.

use std::path::Path;

use jiff::Timestamp;

use super::committer::Committer;
use super::event_buffer::EventBuffer;
use super::inbox::{self, CommandRequest};
use super::options::Exporter;
use super::refusal::Refusal;
use super::run_log::RunLog;
use super::{Command, RunError, amend, block_on, guard_secrets_of, history, operator};
use crate::campaign::Campaign;
use crate::journal::{ChainHead, DiskReserve, JournalError, Reader, RunFolder, RunLock, RunState, Writer};

/// Sends commands to one run. Each returns once it is durable in the journal.
pub struct CommandSender {
    pub folder: RunFolder,
    exporter: Exporter,
    /// The run as the last command left it, so that each grade of a review need not read the whole journal.
    known: Option<(RunState, ChainHead)>,
}

impl CommandSender {
    pub fn to(folder: &RunFolder, exporter: Exporter) -> Self {
        Self { folder: folder.clone(), exporter, known: None }
    }

    pub fn send(&mut self, command: Command) -> Result<(), RunError> {
        self.deliver(CommandRequest { command, by: operator(), campaign: None })
    }

    /// Proposes a campaign file as an amendment.
    pub fn propose(&mut self, campaign: &Path, reason: String) -> Result<(), RunError> {
        let campaign = Some(Campaign::locate(campaign)?);
        self.deliver(CommandRequest { command: Command::Amend { reason }, by: operator(), campaign })
    }

    fn deliver(&mut self, request: CommandRequest) -> Result<(), RunError> {
        let reader = Reader::open(&self.folder)?;
        loop {
            if self.folder.is_in_use() {
                match inbox::post(&self.folder, &request)? {
                    Some(reply) => return reply.map_err(RunError::Refused),
                    None => continue,
                }
            }
            let lock = match self.folder.lock() {
                Err(JournalError::InUse(_)) => continue,
                lock => DiskReserve::recover(&self.folder, lock?)?,
            };
            // Another run, or an earlier copy of this one, may have taken the folder since.
            let known = self.known.take().filter(|(state, tip)| reader.tip(state).is_ok_and(|now| now == *tip));
            let state = reader.fold_on(known.map(|(state, _)| state).unwrap_or_default())?;
            guard_secrets_of(&state, &self.folder);
            let state = block_on(apply_directly(state, &reader, lock, request, self.exporter))?;
            self.known = reader.tip(&state).ok().map(|tip| (state, tip));
            return Ok(());
        }
    }
}

async fn apply_directly(
    state: RunState,
    reader: &Reader,
    lock: RunLock,
    CommandRequest { command, by, campaign }: CommandRequest,
    exporter: Exporter,
) -> Result<RunState, RunError> {
    let mut committer = Committer::new(Writer::open(reader.folder(), lock)?);
    let mut run_log = RunLog::open(reader.folder(), &state, None);
    let mut buffer = EventBuffer::open(state, Timestamp::now());
    committer.flush(&mut buffer).await?;
    if let Some(recorder) = history::recorder_for(&buffer.state, reader) {
        committer.keep_record(recorder);
    }
    let registrations = buffer.state.registrations.len();
    match command {
        Command::Amend { reason } => {
            let campaign = campaign.or_else(|| history::campaign_file(&buffer.state, reader.folder()));
            let campaign = campaign.ok_or(Refusal::CampaignMoved)?;
            amend::propose((&mut buffer, &mut committer, reader), &campaign, &reason, by).await?;
        }
        command => buffer.apply_command(command, by)?,
    }
    committer.flush(&mut buffer).await?;
    run_log.catch_up(&buffer.state.log);
    // No `run` follows a rejection, and none need follow an amendment, so the exports are written here.
    if buffer.state.rejected || buffer.state.registrations.len() > registrations {
        exporter(&buffer.state, reader).map_err(RunError::Export)?;
    }
    Ok(buffer.state)
}
