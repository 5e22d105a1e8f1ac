//! `holdpoint spend`.

use jiff::Timestamp;

use super::output::{say, say_json, say_table};
use super::{CliResult, Exit};
use crate::record::{RecordError, Spending, UserRecord, state_folder};
use crate::text;

const DAYS_SHOWN: usize = 31;

/// Show what your runs have spent, by pool, campaign and day
///
/// It reads your record of runs, so it counts runs whose folders are gone. It leaves out rehearsals. Days are UTC.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  holdpoint spend\n  holdpoint spend --json")]
pub struct Args {
    /// Print JSON, with every day and every run
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self) -> CliResult {
        let folder = state_folder()?;
        let read = || -> Result<_, RecordError> {
            UserRecord::existing(&folder)?.map(|record| record.spending(Timestamp::now())).transpose()
        };
        let spending = read().map_err(|error| {
            Exit::Unforeseen.because(format!("your record of runs in {} cannot be read: {error}", folder.display()))
        })?;
        match spending.unwrap_or_default() {
            spending if self.json => say_json(&spending),
            spending if spending.runs.is_empty() => say("No run has spent anything yet."),
            spending => describe(&spending),
        }
        Ok(Exit::Done)
    }
}

fn describe(spending: &Spending) {
    say(format_args!("{} spent in {}.", spending.usd, text::counted(spending.runs.len() as u64, "run")));
    let pools = spending.pools.iter().map(|(name, pool)| {
        let amounts = [pool.usd, pool.reserved_usd, pool.cap_usd - pool.usd - pool.reserved_usd];
        let [spent, reserved, left] = amounts.map(|usd| usd.to_string());
        [name.to_string(), format!("{} {}", pool.cap_usd, pool.per), spent, reserved, left]
    });
    table(["Pool", "Cap", "Spent", "Reserved", "Left"], pools);
    let campaigns = spending.campaigns.iter().map(|(id, total)| {
        let runs = spending.runs.iter().filter(|run| run.campaign == *id).count();
        [id.to_string(), text::grouped(runs as u64), total.usd.to_string()]
    });
    table(["Campaign", "Runs", "Spent"], campaigns);
    let days = spending.days.iter().rev().take(DAYS_SHOWN).rev();
    table(["Day (UTC)", "Spent"], days.map(|(day, total)| [day.to_string(), total.usd.to_string()]));
}

fn table<const COLUMNS: usize>(heads: [&str; COLUMNS], rows: impl Iterator<Item = [String; COLUMNS]>) {
    let rows: Vec<_> = std::iter::once(heads.map(str::to_owned)).chain(rows).map(Vec::from).collect();
    if rows.len() > 1 {
        say("");
        say_table(&rows, 1);
    }
}
