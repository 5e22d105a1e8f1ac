//! `holdpoint try`.

mod once;
mod watch;

use std::num::NonZeroUsize;
use std::path::PathBuf;

use self::once::Trier;
use super::CliResult;
use super::output::has_terminal;
use super::target::Consent;
use crate::campaign::TryScope;

const ITEMS_SHOWN: usize = 10;

/// Run a few items as the files stand now, and see what changed since the last try
///
/// A try has no gate, lock or verdict, and buys only the requests that no earlier try made. `budget.try_usd` caps all
/// of a campaign's tries together. They are kept in runs/<id>.try, and a registered run never uses their replies.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  holdpoint try campaign.yaml                        the first 20 items of the last phase
  holdpoint try campaign.yaml --watch                try again whenever a file is saved
  holdpoint try campaign.yaml --first 50 --arm new   more items, in one arm")]
pub struct Args {
    /// The campaign file
    campaign: PathBuf,
    /// The phase to try [default: the last that has work]
    #[arg(long, value_name = "ID")]
    phase: Option<String>,
    /// How many of its items to try
    #[arg(long, value_name = "N", default_value = "20")]
    first: NonZeroUsize,
    /// Try only this arm; give it again for more
    #[arg(long = "arm", value_name = "NAME")]
    arms: Vec<String>,
    /// Stay, and try again whenever one of the campaign's files is saved
    #[arg(long)]
    watch: bool,
    /// Print JSON; with --watch, one line for each try
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self, trust: bool) -> CliResult {
        let may_ask = has_terminal() && !self.json;
        let unflagged = if may_ask { Consent::Ask } else { Consent::Withheld };
        let scope = TryScope { phase: self.phase, first: self.first.get(), arms: self.arms };
        let trier = Trier { file: self.campaign, scope, json: self.json };
        let consent = if trust { Consent::Given } else { unflagged };
        if self.watch {
            return watch::run(&trier, [consent, unflagged]);
        }
        let tried = trier.run(trier.load(consent)?, None, ITEMS_SHOWN)?;
        tried.print(|json| format!("{json:#}"));
        Ok(tried.exit)
    }
}
