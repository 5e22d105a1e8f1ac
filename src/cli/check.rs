//! `holdpoint check`.

use serde_json::json;

use super::output::{say, say_json, say_labelled, while_doing};
use super::rehearsal::SIMULATOR;
use super::target::{CampaignArg, LoadedCampaign, require_trust};
use super::{CliResult, Exit};
use crate::engine::{RunInputs, block_on, connect};
use crate::preflight::trust::Capabilities;
use crate::preflight::{self, ChecklistInputs, Projection};
use crate::stored::{CheckStatus, Checklist};
use crate::text;

/// Run the checklist for the next phase: lock, git, keys, catalogs, prices, budget and checks
///
/// It makes no paid call, and exits with 3 if an item fails.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  holdpoint check campaign.yaml\n  holdpoint check campaign.yaml --json")]
pub struct Args {
    #[command(flatten)]
    campaign: CampaignArg,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self, trust: bool) -> CliResult {
        let LoadedCampaign { campaign, folder, run } = self.campaign.load()?;
        let simulated = self.campaign.place.simulate;
        require_trust(&campaign, Capabilities { programs: true, tools: true, network: !simulated }, trust.into())?;
        let check = async {
            let source = RunInputs::prepare(campaign, simulated).await?;
            let RunInputs { prepared, keys, .. } = &source;
            let projection = Projection::new(prepared, run.as_ref().map(|(state, reader)| (state, reader)))?;
            let (plan, _) = preflight::plan(prepared, &projection)?;
            let phases = &prepared.spec().phases;
            let phase = &phases[projection.state.current().unwrap_or(phases.len() - 1)];
            let (sender, _simulator) = connect(&source, simulated.then_some(SIMULATOR), &folder).await?;
            let (state, run_folder) = (run.as_ref().map(|(state, _)| state), folder.path());
            let inputs = ChecklistInputs {
                prepared,
                state,
                phase,
                plan: &plan,
                keys,
                sender: &sender,
                simulated,
                run_folder,
                lock: None,
            };
            Ok(preflight::checklist(inputs).await)
        };
        let checklist = while_doing("Planning and checking", || block_on(check))?;
        if self.json {
            let Checklist { phase, items, heads } = &checklist;
            say_json(&json!({"ok": checklist.passes(), "phase": phase, "items": items, "heads": heads}));
        } else {
            describe(&checklist);
        }
        Ok(if checklist.passes() { Exit::Done } else { Exit::CheckFailed })
    }
}

fn describe(checklist: &Checklist) {
    let lines = checklist.items.iter().flat_map(|item| {
        let finding = (format!("{:<4}  {}", item.status, item.kind), format!("{}: {}", item.subject, item.detail));
        std::iter::once(finding).chain(item.remedy.iter().map(|remedy| (String::new(), format!("-> {remedy}"))))
    });
    say_labelled(&lines.collect::<Vec<_>>());
    let count = |status, noun| text::counted(checklist.with(status).count() as u64, noun);
    let (phase, warnings) = (&checklist.phase, count(CheckStatus::Warn, "warning"));
    if checklist.passes() {
        say(format_args!("\nThe checklist of phase {phase} passes, with {warnings}."));
    } else {
        say(format_args!("\nPhase {phase} cannot start: {}, {warnings}.", count(CheckStatus::Fail, "failure")));
    }
}
