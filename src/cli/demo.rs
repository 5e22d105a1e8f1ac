//! `holdpoint demo`.

use super::shipped::{CAMPAIGN_FILE, Shipped};
use super::target::{CampaignArg, FolderArgs};
use super::{CliResult, run};

/// Take a built-in campaign through the console, against the built-in simulator
///
/// It needs no key, no network and no files. Its run is left in a temporary folder, for you to look at.
#[derive(clap::Args, Default)]
#[command(after_help = "Example:\n  holdpoint demo")]
pub struct Args {}

impl Args {
    pub fn run(self) -> CliResult {
        let folder = tempfile::Builder::new().prefix("holdpoint-demo-").rand_bytes(4).tempdir()?.keep();
        Shipped::named("demo").write_into(&folder)?;
        let campaign =
            CampaignArg { campaign: folder.join(CAMPAIGN_FILE), place: FolderArgs { dir: None, simulate: true } };
        run::Args { campaign, ..run::Args::default() }.run(false)
    }
}
