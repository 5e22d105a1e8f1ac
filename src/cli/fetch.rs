//! `holdpoint fetch`, and the downloads that other commands make first.

use std::io::{self, Write};
use std::path::Path;
use std::time::{Duration, Instant};

use super::output::{self, say};
use super::target::{CampaignArg, Consent};
use super::{CliResult, Exit};
use crate::campaign::Campaign;
use crate::campaign::remote::RemoteFile;
use crate::digest::Digest;
use crate::journal::Reader;
use crate::preflight::download::{DownloadError, download};
use crate::stored::Registration;

const BETWEEN_UPDATES: Duration = Duration::from_millis(200);

/// Download a campaign's data into your cache
///
/// Each file is downloaded once and checked against its hash. `freeze` and `run` do this by themselves; `plan` uses no
/// network.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  holdpoint fetch campaign.yaml")]
pub struct Args {
    #[command(flatten)]
    campaign: CampaignArg,
}

impl Args {
    pub fn run(self, trust: bool) -> CliResult {
        let run = Reader::open(&self.campaign.folder()?).and_then(|reader| super::target::fold(&reader)).ok();
        let files = Campaign::remote_files(&self.campaign.campaign, run.as_ref().map(|state| &**state.registration()))?;
        let consent = if trust || !output::has_terminal() { trust.into() } else { Consent::Ask };
        for file in &files {
            say(format_args!("{}  sha256 {}", file.written, fetch(file, consent)?));
        }
        if files.is_empty() {
            say("The campaign names no data to download.");
        }
        Ok(Exit::Done)
    }
}

/// Downloads what the cache lacks. The error of a campaign that cannot be read is left for loading it to report.
pub fn fetch_missing(campaign: &Path, registered: Option<&Registration>, consent: Consent) -> CliResult<()> {
    let files = Campaign::remote_files(campaign, registered).unwrap_or_default();
    files.iter().try_for_each(|file| fetch(file, consent).map(drop))
}

fn fetch(file: &RemoteFile, consent: Consent) -> CliResult<Digest> {
    if let Some((_, sha256)) = file.cached() {
        return Ok(sha256);
    }
    let host = file.url.origin().ascii_serialization();
    let is_trusted = || match consent {
        Consent::Given => true,
        Consent::Ask => output::agrees(&format!("Download {} from {host}?", file.name())),
        Consent::Withheld => false,
    };
    if file.needs_trust() && !is_trusted() {
        return Err(Exit::CheckFailed
            .because(format!("this campaign downloads data from {host}. If you trust it, give --trust.")));
    }

    let (name, in_place, mut shown_at) =
        (crate::text::one_line(file.name(), 40), output::can_rewrite(&io::stderr()), None);
    let progress = |done: u64, total: Option<u64>| {
        let megabytes = |bytes: u64| format!("{}.{} MB", bytes / 1_000_000, bytes / 100_000 % 10);
        if shown_at.is_some_and(|at: Instant| !in_place || at.elapsed() < BETWEEN_UPDATES) {
            return;
        }
        shown_at = Some(Instant::now());
        let of = total.map(|total| format!(" of {}", megabytes(total))).unwrap_or_default();
        let _ = match in_place {
            true => write!(io::stderr(), "{}Downloading {name}: {}{of}", output::CLEAR_LINE, megabytes(done)),
            false => writeln!(io::stderr(), "Downloading {name}"),
        };
    };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(DownloadError::Cache);
    let result = runtime.and_then(|runtime| runtime.block_on(download(file, progress)));
    if in_place {
        let _ = write!(io::stderr(), "{}", output::CLEAR_LINE);
    }
    result.map_err(|error| Exit::CheckFailed.because(format!("{} cannot be downloaded: {error}", file.written)))
}
