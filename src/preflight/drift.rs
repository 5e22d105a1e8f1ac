//! Notices that a pinned file or a repository's HEAD has changed while a phase runs.

use std::fs::Metadata;
use std::path::{Path, PathBuf};
use std::time::{Instant, SystemTime};

use super::git_requirements::{GitRequirements, short};
use crate::journal::RunState;
use crate::steps::PreparedCampaign;
use crate::stored::{CheckStatus, Halt, HaltReason, Pin, RepoHead};

pub struct DriftWatch {
    folder: PathBuf,
    files: Vec<WatchedFile>,
    /// When the files last all matched, as of the start of that look.
    matched_at: Option<Instant>,
    last_write: Option<Write>,
    anchors: GitRequirements,
    /// The latest HEADs that were acceptable.
    heads: Vec<RepoHead>,
}

struct WatchedFile {
    pin: Pin,
    /// How it looked the last time.
    stamp: Option<Stamp>,
    /// Whether it matched its hash then.
    matched: bool,
}

/// A write to a pinned file. Even if the file matches its hash again, it may have held something else meanwhile.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Write {
    pub path: String,
    noticed_at: Instant,
}

/// What became of the pinned files while a program ran.
pub enum Disturbance {
    Drifted(Halt),
    Rewritten(Write),
}

fn stamp(pin: &Pin, folder: &Path) -> Option<Stamp> {
    folder.join(&pin.path).metadata().ok().map(Stamp::from)
}

/// What a write to a file changes, so that only such a file is hashed again.
#[derive(PartialEq, Eq)]
struct Stamp {
    bytes: u64,
    modified: Option<SystemTime>,
    /// A copy can keep the old time of modification, but not this one.
    #[cfg(unix)]
    changed: (i64, i64),
}

impl From<Metadata> for Stamp {
    fn from(file: Metadata) -> Self {
        #[cfg(unix)]
        use std::os::unix::fs::MetadataExt;
        Self {
            bytes: file.len(),
            modified: file.modified().ok(),
            #[cfg(unix)]
            changed: (file.ctime(), file.ctime_nsec()),
        }
    }
}

/// How a file differs from its pin, if it does.
fn difference(pin: &Pin, folder: &Path) -> Option<String> {
    match pin.digest_on_disk(folder) {
        Ok(now) if now == pin.sha256 => None,
        Ok(now) => Some(format!("{} changed (sha256 {}, was {})", pin.path, now.short(12), pin.sha256.short(12))),
        Err(error) => Some(format!("{} can no longer be read ({error})", pin.path)),
    }
}

fn halt(reason: HaltReason, subject: &str, message: String) -> Halt {
    Halt { reason, subject: Some(subject.to_owned()), message, calls: Vec::new() }
}

impl Write {
    /// The halt for a file that is written whenever a program runs, so that no result could ever be kept.
    pub fn halt(&self) -> Halt {
        let message = format!(
            "{} keeps being written while programs run, so their results cannot be kept; stop what writes it",
            self.path
        );
        halt(HaltReason::FileDrifted, &self.path, message)
    }
}

impl DriftWatch {
    /// `heads` are those of the checklist with which the phase started.
    pub fn new(prepared: &PreparedCampaign, run_folder: &Path, state: &RunState, heads: &[RepoHead]) -> Self {
        let campaign = &prepared.campaign;
        let watched = |pin: &Pin| WatchedFile { pin: pin.clone(), stamp: stamp(pin, &campaign.folder), matched: false };
        Self {
            folder: campaign.folder.clone(),
            files: campaign.pins.iter().map(watched).collect(),
            matched_at: None,
            last_write: None,
            anchors: GitRequirements::new(campaign, run_folder, Some(state)),
            heads: heads.to_vec(),
        }
    }

    /// Blocks. The first look hashes every file; later ones take a `stat` for each, and one git process for each pin.
    pub fn look(&mut self) -> Option<Halt> {
        self.drifted_head().or_else(|| self.drifted_file())
    }

    /// Blocks. Programs that end together share one look at the files.
    pub fn after_program(&mut self, started: Instant, ended: Instant) -> Option<Disturbance> {
        if self.matched_at <= Some(ended)
            && let Some(halt) = self.drifted_file()
        {
            return Some(Disturbance::Drifted(halt));
        }
        self.last_write.clone().filter(|write| write.noticed_at >= started).map(Disturbance::Rewritten)
    }

    fn drifted_file(&mut self) -> Option<Halt> {
        let began = Instant::now();
        for WatchedFile { pin, stamp: before, matched } in &mut self.files {
            let now = stamp(pin, &self.folder);
            if now != *before {
                self.last_write = Some(Write { path: pin.path.clone(), noticed_at: Instant::now() });
                (*before, *matched) = (now, false);
            }
            if !*matched && let Some(difference) = difference(pin, &self.folder) {
                let message = format!("{difference}; restore it, or register the change with `holdpoint amend`");
                return Some(halt(HaltReason::FileDrifted, &pin.path, message));
            }
            *matched = true;
        }
        self.matched_at = Some(began);
        None
    }

    fn drifted_head(&mut self) -> Option<Halt> {
        self.anchors.pins().iter().find_map(|pin| {
            let RepoHead { repo, commit: before } = self.heads.iter_mut().find(|head| head.repo == pin.repo)?;
            let drifted = |message: String| {
                let place = if repo == "." { String::new() } else { format!("in {repo}, ") };
                Some(halt(HaltReason::HeadDrifted, repo, format!("{place}{message}")))
            };
            let lost = |why: String| drifted(format!("HEAD can no longer be read ({why}); restore the repository"));
            let Some(repository) = self.anchors.repository(repo) else { return lost("it is gone".into()) };
            let now = match repository.commit("HEAD") {
                Ok(Some(now)) if now == *before => return None,
                Ok(Some(now)) => now,
                Ok(None) => return lost("it names no commit".into()),
                Err(error) => return lost(error.to_string()),
            };
            if self.anchors.adds_only_exports(&repository, before, &now) {
                *before = now;
                return None;
            }
            if pin.head.is_none() {
                let moved = format!("HEAD moved from {} to {}", short(before), short(&now));
                return drifted(format!("{moved}; move it back, or clear this halt to go on from the new commit"));
            }
            match self.anchors.check_head(pin, &repository, &now) {
                Ok(item) if item.status == CheckStatus::Ok => {
                    *before = now;
                    None
                }
                Ok(item) => drifted(format!(
                    "{}; {}. The phase was running on {}",
                    item.detail,
                    item.remedy.unwrap_or_default(),
                    short(before)
                )),
                Err(error) => lost(error.to_string()),
            }
        })
    }
}
