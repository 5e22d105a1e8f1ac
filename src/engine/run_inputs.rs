//! A campaign read from disk, with its keys: all that a run needs from outside its folder.

use std::path::Path;
use std::sync::Arc;

use super::{RunError, campaign_file};
use crate::campaign::Campaign;
use crate::journal::{RunFolder, RunState};
use crate::preflight::{self, trust};
use crate::provider::{Keys, guard_secrets};
use crate::steps::PreparedCampaign;
use crate::stored::Registration;

#[derive(Clone)]
pub struct RunInputs {
    pub prepared: Arc<PreparedCampaign>,
    pub keys: Arc<Keys>,
    pub simulated: bool,
}

impl RunInputs {
    /// `registered` is the campaign as its run knows it, if it has one.
    pub fn load(path: &Path, registered: Option<&Registration>) -> Result<Campaign, RunError> {
        Ok(registered.map_or_else(|| Campaign::load(path), |known| Campaign::load_beside_run(path, known))?)
    }

    /// Runs the campaign's tools, so it must be trusted first. A rehearsal sends no key.
    pub async fn prepare(campaign: Campaign, simulated: bool) -> Result<Self, RunError> {
        let keys =
            if simulated { Keys::withheld(&campaign.spec) } else { Keys::read(&campaign.spec, &campaign.folder)? };
        let prepared = preflight::prepare(campaign, simulated).await?;
        Ok(Self { prepared: Arc::new(prepared), keys: Arc::new(keys), simulated })
    }

    /// Reads a run's campaign again, where nobody can be asked for trust.
    pub(super) async fn reread(path: &Path, registered: &Registration, simulated: bool) -> Result<Self, RunError> {
        let campaign = Self::load(path, Some(registered))?;
        let concerns =
            trust::concerns(&campaign, trust::Capabilities { programs: true, tools: true, network: !simulated });
        if !concerns.is_empty() && !trust::is_trusted(&campaign) {
            return Err(RunError::Untrusted(concerns));
        }
        Self::prepare(campaign, simulated).await
    }
}

/// For a command that has a run and reads no campaign: learns its secrets before it stores text or starts a process.
pub fn guard_secrets_of(state: &RunState, run: &RunFolder) {
    let file = campaign_file(state, run);
    let folder = file.as_deref().and_then(Path::parent).unwrap_or(run.path());
    state.registrations.iter().for_each(|(_, registration)| guard_secrets(&registration.spec, folder));
}
