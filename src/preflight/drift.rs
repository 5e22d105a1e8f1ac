//! Notices that a pinned file or a repository's HEAD has changed while a phase runs.

use std::fs::Metadata;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::anchor::{Anchors, short};
use crate::campaign::Pin;
use crate::journal::{CheckStatus, Halt, HaltReason, Head, RunState};
use crate::steps::Study;

pub struct DriftWatch {
    folder: PathBuf,
    /// Each with how it looked when it last matched its hash.
    files: Vec<(Pin, Option<Stamp>)>,
    anchors: Anchors,
    /// The latest HEADs that were acceptable.
    heads: Vec<Head>,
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

impl DriftWatch {
    /// `heads` are those of the checklist with which the phase started.
    pub fn new(study: &Study, run_folder: &Path, state: &RunState, heads: &[Head]) -> Self {
        let campaign = &study.campaign;
        Self {
            folder: campaign.folder.clone(),
            files: campaign.pins.iter().map(|pin| (pin.clone(), None)).collect(),
            anchors: Anchors::new(campaign, run_folder, Some(state)),
            heads: heads.to_vec(),
        }
    }

    /// Blocks. The first look hashes every file; later ones take a `stat` for each, and one git process for each pin.
    pub fn look(&mut self) -> Option<Halt> {
        self.drifted_head().or_else(|| self.drifted_file())
    }

    fn drifted_file(&mut self) -> Option<Halt> {
        self.files.iter_mut().find_map(|(pin, matched)| {
            let stamp = self.folder.join(&pin.path).metadata().ok().map(Stamp::from);
            if stamp.is_some() && stamp == *matched {
                return None;
            }
            let Some(difference) = difference(pin, &self.folder) else {
                *matched = stamp;
                return None;
            };
            let message = format!("{difference}; restore it, or register the change with `holdpoint amend`");
            Some(halt(HaltReason::FileDrifted, &pin.path, message))
        })
    }

    fn drifted_head(&mut self) -> Option<Halt> {
        self.anchors.pins().iter().find_map(|pin| {
            let Head { repo, commit: before } = self.heads.iter_mut().find(|head| head.repo == pin.repo)?;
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
