//! `holdpoint watch`.

use super::target::RunArg;
use super::{CliResult, status};
use crate::console;

/// Open the console on a run in another process, or on a finished one
///
/// It can ratify and steer. Quitting leaves the run going.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  holdpoint watch campaign.yaml\n  holdpoint watch runs/my-study")]
pub struct Args {
    #[command(flatten)]
    pub run: RunArg,
}

impl Args {
    pub fn run(self) -> CliResult {
        let reader = self.run.open()?;
        console::open(reader.folder(), None)?;
        status::conclude(&reader, self.run.campaign().as_ref())
    }
}
