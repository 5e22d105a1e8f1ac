//! What must hold, and what the operator should know, before a phase starts or resumes. Makes no paid call.

mod budget;
mod files;
mod lock;
mod mcp;
mod method;
mod models;
mod price;
mod sandboxes;

use std::path::Path;

pub use self::files::allow_open_files;
use super::git_requirements::GitRequirements;
use crate::journal::RunState;
use crate::provider::{Keys, Sender};
use crate::steps::{self, PreparedCampaign};
use crate::stored::{CheckItem, CheckItemKind, CheckStatus, Checklist, Phase, PhasePlan, Plan, Spec};
use crate::text;

#[derive(Clone, Copy)]
pub struct ChecklistInputs<'a> {
    pub prepared: &'a PreparedCampaign,
    pub state: Option<&'a RunState>,
    pub phase: &'a Phase,
    /// The plan of the work that remains.
    pub plan: &'a Plan,
    pub keys: &'a Keys,
    pub sender: &'a Sender,
    pub simulated: bool,
    pub run_folder: &'a Path,
    /// The last checklist's item on the lock, if the campaign has not been read again since.
    pub lock: Option<&'a CheckItem>,
}

impl<'a> ChecklistInputs<'a> {
    fn spec(&self) -> &'a Spec {
        &self.prepared.campaign.spec
    }

    fn phase_plan(&self) -> Option<&'a PhasePlan> {
        self.plan.phase(&self.phase.id)
    }

    /// The run, and the phase's index in it.
    fn in_run(&self) -> Option<(&'a RunState, usize)> {
        self.state.zip(self.state?.spec.phases.iter().position(|phase| phase.id == self.phase.id))
    }

    /// Turns a failure into a warning in a rehearsal, which can run despite it.
    fn excused_in_rehearsal(&self, item: CheckItem) -> CheckItem {
        if self.simulated { item.at_worst(CheckStatus::Warn) } else { item }
    }
}

/// Kinds, subjects and statuses go into a gate's hash, so they hold no port, clock or output of a program.
pub async fn checklist(inputs: ChecklistInputs<'_>) -> Checklist {
    if inputs.state.is_some_and(RunState::is_exploratory) {
        return for_try(inputs).await;
    }
    let anchors = GitRequirements::new(&inputs.prepared.campaign, inputs.run_folder, inputs.state);
    let on_disk = async {
        // The commands run first, since they may write files.
        let commands = commands(inputs).await;
        let looked = tokio::task::spawn_blocking(move || anchors.check()).await;
        (commands, looked.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic())))
    };
    let ((commands, (git, heads)), models) = tokio::join!(on_disk, models::check(inputs));

    let mut items = vec![inputs.lock.cloned().unwrap_or_else(|| inputs.excused_in_rehearsal(lock::check(inputs)))];
    items.extend(git.into_iter().map(|item| inputs.excused_in_rehearsal(item)));
    items.extend(models);
    items.extend(budget::check(inputs));
    items.extend(files::check(inputs));
    items.extend(commands);
    // After the commands, which may build what a sandbox reads.
    items.extend(sandboxes::check(inputs).await);
    items.extend(mcp::check(inputs));
    items.extend(method::check(inputs));
    Checklist { phase: inputs.phase.id.clone(), items, heads }
}

/// A try has no lock and concludes nothing, so only what it needs in order to run is checked.
async fn for_try(inputs: ChecklistInputs<'_>) -> Checklist {
    let makes_calls = inputs.plan.total.calls > 0 || inputs.spec().programs().next().is_some();
    let models = async { if makes_calls { models::check(inputs).await } else { Vec::new() } };
    let (mut items, commands) = tokio::join!(models, commands(inputs));
    items.extend(files::check(inputs));
    items.extend(commands);
    items.extend(sandboxes::check(inputs).await);
    Checklist { phase: inputs.phase.id.clone(), items, heads: Vec::new() }
}

/// One at a time and in order, as their author would run them.
async fn commands(inputs: ChecklistInputs<'_>) -> Vec<CheckItem> {
    let mut items = Vec::new();
    for check in &inputs.spec().checks {
        let about = CheckItemKind::Command.about(&check.name);
        let folder = &inputs.prepared.campaign.folder;
        items.push(match steps::run_program(&check.program, folder, Vec::new(), &[]).await {
            Ok(output) => about.ok(text::one_line(output.trim_end().lines().next_back().unwrap_or("passed"), 200)),
            Err(failure) => about.fail(failure.to_string(), "fix what it found"),
        });
    }
    items
}
