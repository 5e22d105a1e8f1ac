//! `holdpoint` alone.

use super::output::say;
use super::target::{CampaignArg, FolderArgs, RunArg};
use super::{CliResult, Exit, demo, run, watch};
use crate::console::{self, Pick};

pub fn run(trust: bool) -> CliResult {
    let found = console::find();
    if !console::is_available() {
        match found.is_empty() {
            true => say("There is no campaign or run under this folder."),
            false => console::plain_list(&found).iter().for_each(say),
        }
        say(
            "\n`holdpoint demo` is a tour that needs no key, `holdpoint init` writes a campaign, and --help lists the rest.",
        );
        return Ok(Exit::Done);
    }
    match console::choose(&found)? {
        None => Ok(Exit::Done),
        Some(Pick::Demo) => demo::Args::default().run(),
        Some(Pick::Watch(run)) => {
            watch::Args { run: RunArg { run: run.to_owned(), place: FolderArgs::default() } }.run()
        }
        Some(Pick::Run { campaign, simulate }) => {
            let campaign = CampaignArg { campaign: campaign.to_owned(), place: FolderArgs { dir: None, simulate } };
            run::Args { campaign, ..run::Args::default() }.run(trust)
        }
    }
}
