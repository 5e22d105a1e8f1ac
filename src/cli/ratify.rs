//! `holdpoint ratify`.

use std::path::PathBuf;

use super::output::{agrees, ask, has_terminal, say, say_labelled, while_doing};
use super::target::{CampaignArg, RunArg, fold};
use super::{CliResult, Exit, status};
use crate::campaign::signature;
use crate::engine::{self, Command, CommandSender};
use crate::journal::{Reader, RunState};
use crate::report::export_to_run_folder;
use crate::stored::{Gate, Question, hash_to_sign};

/// Show the waiting gate, halt or amendment, and ask for its phrase
///
/// It needs a terminal: nothing can be ratified from a script.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  holdpoint ratify campaign.yaml
  holdpoint ratify campaign.yaml --reason \"close enough for a pilot\"
  holdpoint ratify campaign.yaml --waive --reason \"these items are too long for the model\"
  holdpoint ratify campaign.yaml --key ~/.ssh/id_ed25519
  holdpoint ratify runs/my-study --reject")]
pub struct Args {
    #[command(flatten)]
    run: RunArg,
    #[command(flatten)]
    decision: DecisionArgs,
}

#[derive(clap::Args, Default)]
pub struct DecisionArgs {
    /// Why, for the record; needed to waive a halt, or to go on after a verdict other than PASS
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
    /// Keep the steps that caused a monitor's halt instead of asking again; it then only warns in this phase
    #[arg(long, conflicts_with = "reject")]
    waive: bool,
    /// Refuse it, which ends the run; a refused amendment is only dropped
    #[arg(long)]
    reject: bool,
    /// The SSH key to sign with, where the campaign names ratifiers
    #[arg(long, value_name = "FILE", env = "HOLDPOINT_SSH_KEY")]
    key: Option<PathBuf>,
    /// A signature of the evidence that a ratifier made elsewhere
    #[arg(long, value_name = "FILE")]
    signature: Option<PathBuf>,
}

impl Args {
    pub fn run(self) -> CliResult {
        let reader = self.run.open()?;
        let state = fold(&reader)?;
        let Some(gate) = state.awaiting() else {
            let stage = state.stage(reader.folder().is_in_use());
            return Err(
                Exit::BadInput.because(format!("nothing awaits a phrase: the run is {stage}; see `holdpoint status`"))
            );
        };
        show(&state, gate);
        let exit = self.decision.ask(&reader, &state, gate)?;
        let campaign = CampaignArg { campaign: self.run.run, place: self.run.place };
        status::conclude(&reader, Some(&campaign).filter(|arg| !arg.campaign.is_dir()))?;
        Ok(exit)
    }
}

pub fn show(state: &RunState, gate: &Gate) {
    let kind = match gate.evidence.question {
        Question::Phase { .. } => format!("gate {}", gate.name),
        Question::Halt { .. } => "a halt".to_owned(),
        Question::Amendment { .. } => "an amendment".to_owned(),
    };
    say(format_args!("{}{}: {kind}\n", state.spec.id, if state.simulated { " (SIMULATED)" } else { "" }));
    say_labelled(&engine::gate_summary(state, gate));
    say("");
}

impl DecisionArgs {
    fn ask(self, reader: &Reader, state: &RunState, gate: &Gate) -> CliResult {
        if self.waive && !gate.can_be_waived() {
            return Err(Exit::BadInput
                .because("only a monitor's halt, `max_missing` or `tool_restarted` can be waived; leave out --waive"));
        }
        let to_sign = hash_to_sign(gate.sha256, self.waive);
        let must_sign = !self.reject && !state.spec.ratifiers.is_empty();
        if must_sign && self.key.is_none() && self.signature.is_none() {
            return Err(Exit::BadInput.because(format!(
                "this gate needs a ratifier's signature. Sign here with --key FILE, or have a ratifier run\n  {}\n\
                 and give the file that it writes with --signature FILE",
                signature::command(&to_sign)
            )));
        }
        if !has_terminal() {
            return Err(Exit::BadInput.because("a phrase must be typed by a person; run this in a terminal"));
        }
        let undecided = |why: &str| Exit::Waiting.because(format!("{why}, so nothing was decided"));
        for line in gate.confirm().iter().filter(|_| !self.reject) {
            agrees(&format!("Confirm: {line}")).then_some(()).ok_or_else(|| undecided("a line was not confirmed"))?;
        }
        let (action, phrase) = match (self.reject, self.waive) {
            (true, _) => ("REJECT it", gate.rejection_phrase()),
            (_, true) => ("WAIVE it", gate.phrase()),
            _ if gate.can_be_waived() => ("clear it (--waive waives it instead)", gate.phrase()),
            _ => ("ratify", gate.phrase()),
        };
        if ask(&format!("To {action}, type `{phrase}`: ")) != Some(phrase) {
            return Err(undecided("that is not the phrase"));
        }
        let (folder, sha256) = (reader.folder(), gate.sha256);
        let send =
            |command| while_doing("Recording it", || CommandSender::to(folder, export_to_run_folder).send(command));
        if self.reject {
            send(Command::Reject { gate: sha256, reason: self.reason })?;
            return Ok(if state.proposal.is_some() { Exit::Done } else { Exit::NotPassed });
        }

        let reason = match self.reason {
            None if gate.needs_reason() || self.waive => {
                let effect = if self.waive { "waives a registered limit" } else { "overrides a verdict" };
                let reason = ask(&format!("This {effect}. Why go on? ")).filter(|reason| !reason.is_empty());
                Some(reason.ok_or_else(|| undecided("no reason was given"))?)
            }
            reason => reason,
        };
        let signature = match (self.signature.filter(|_| must_sign), self.key.filter(|_| must_sign)) {
            (Some(file), _) => Some(
                crate::campaign::read_text(&file)
                    .map_err(|error| Exit::BadInput.because(format!("{}: {error}", file.display())))?,
            ),
            (None, Some(key)) => Some(signature::sign(&key, &to_sign).map_err(|error| Exit::BadInput.because(error))?),
            (None, None) => None,
        };
        send(Command::Ratify { gate: sha256, reason, signature, waive: self.waive })?;
        say(if self.waive { "Waived." } else { "Ratified." });
        Ok(Exit::Done)
    }
}
