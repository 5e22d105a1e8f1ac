//! Finding the campaigns and runs under a folder.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use crate::campaign::Campaign;
use crate::journal::{Reader, RunFolder, Summary};
use crate::stored::CampaignId;

/// The search is breadth first and stops here, so that it is quick even in a home folder.
const MOST_ENTRIES: usize = 20_000;
const DEEPEST: usize = 5;
const BUILD_FOLDERS: [&str; 4] = ["node_modules", "target", "venv", "__pycache__"];

/// A campaign file with its run if it has one, or a run by itself.
#[derive(Debug)]
pub struct FoundCampaign {
    pub id: CampaignId,
    pub file: Option<PathBuf>,
    pub run: Option<(RunFolder, Summary)>,
}

impl FoundCampaign {
    pub fn path(&self) -> &Path {
        self.file.as_deref().or(self.run.as_ref().map(|(folder, _)| folder.path())).unwrap_or(Path::new(""))
    }
}

/// Only a file that gives the format's version near its top is parsed.
fn campaign_id(path: &Path) -> Option<CampaignId> {
    let name = path.file_name()?.to_str()?;
    let suits = [".yaml", ".yml", ".json"].iter().any(|ending| name.ends_with(ending)) && !name.ends_with(".lock.json");
    let mut top = Vec::new();
    suits.then(|| File::open(path).ok())??.take(8192).read_to_end(&mut top).ok()?;
    let top = String::from_utf8_lossy(&top);
    ["holdpoint:", "\"holdpoint\":"].iter().any(|key| top.contains(key)).then(|| Campaign::peek_id(path).ok())?
}

/// Lists the campaigns and runs under the current folder, in order of path.
pub fn find() -> Vec<FoundCampaign> {
    let (mut campaigns, mut runs) = (Vec::new(), Vec::new());
    let (mut folders, mut allowance) = (VecDeque::from([(PathBuf::new(), 0)]), MOST_ENTRIES);
    while let Some((folder, depth)) = folders.pop_front() {
        let run = RunFolder::at(if depth == 0 { Path::new(".") } else { &folder });
        if let Ok(summary) = Reader::open(&run).and_then(|reader| reader.summary()) {
            runs.push((run, summary));
            continue;
        }
        for entry in fs::read_dir(run.path()).into_iter().flatten().flatten().take(allowance) {
            allowance -= 1;
            let (name, kind) = (entry.file_name(), entry.file_type().ok());
            let (path, name) = (folder.join(&name), name.to_string_lossy());
            if kind.is_some_and(|kind| kind.is_file()) {
                campaigns.extend(campaign_id(&path).map(|id| (id, path)));
            } else if kind.is_some_and(|kind| kind.is_dir())
                && depth < DEEPEST
                && !name.starts_with('.')
                && !BUILD_FOLDERS.contains(&&*name)
            {
                folders.push_back((path, depth + 1));
            }
        }
    }
    let with_run = |(id, file): (CampaignId, PathBuf)| {
        let own = RunFolder::beside(&file, &id, false);
        let run = runs.iter().position(|(folder, _)| *folder == own).map(|index| runs.swap_remove(index));
        FoundCampaign { id, file: Some(file), run }
    };
    let mut found: Vec<_> = campaigns.into_iter().map(with_run).collect();
    found.extend(runs.into_iter().map(|run| FoundCampaign { id: run.1.campaign.clone(), file: None, run: Some(run) }));
    found.sort_by(|a, b| a.path().cmp(b.path()));
    found
}
