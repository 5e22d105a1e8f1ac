//! Commands for the process that has a run, as files in its folder. A letter is removed only after its answer is there.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{fs, io, thread};

use serde::{Deserialize, Serialize};

use super::Command;
use crate::journal::RunFolder;

const LETTER: &str = "letter";
const ANSWER: &str = "answer";
const PATIENCE: Duration = Duration::from_secs(120);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CommandRequest {
    pub command: Command,
    pub by: String,
    /// The file to amend from, if it is not the one that the run was last resumed with.
    pub campaign: Option<PathBuf>,
}

pub type CommandReply = Result<(), String>;

/// A letter that has been read and awaits its answer.
pub struct OpenRequest(PathBuf);

pub struct Inbox {
    folder: PathBuf,
    opened: Vec<PathBuf>,
}

fn put(path: &Path, content: &impl Serialize) -> io::Result<()> {
    let draft = path.with_extension("draft");
    fs::write(&draft, serde_json::to_vec(content)?)?;
    fs::rename(draft, path)
}

impl Inbox {
    /// Starts empty: a letter to an earlier process is not for this one.
    pub fn open(run: &RunFolder) -> io::Result<Self> {
        let _ = fs::remove_dir_all(run.inbox());
        fs::create_dir_all(run.inbox())?;
        Ok(Self { folder: run.inbox(), opened: Vec::new() })
    }

    /// The oldest letter that has not been read.
    pub fn take(&mut self) -> Option<(OpenRequest, Result<CommandRequest, String>)> {
        let entries = fs::read_dir(&self.folder).inspect_err(|_| drop(fs::create_dir(&self.folder)));
        let paths = entries.ok()?.flatten().map(|entry| entry.path());
        let path = paths
            .filter(|path| path.extension().is_some_and(|kind| kind == LETTER) && !self.opened.contains(path))
            .min()?;
        let letter = serde_json::from_slice(&fs::read(&path).ok()?);
        self.opened.push(path.clone());
        Some((
            OpenRequest(path),
            letter.map_err(|error| format!("the running holdpoint cannot read this command: {error}")),
        ))
    }

    pub fn answer(&mut self, OpenRequest(path): OpenRequest, answer: &CommandReply) {
        if put(&path.with_extension(ANSWER), answer).is_ok() && fs::remove_file(&path).is_ok() {
            self.opened.retain(|opened| *opened != path);
        }
    }
}

impl Drop for Inbox {
    fn drop(&mut self) {
        let _ = fs::remove_dir(&self.folder);
    }
}

/// Waits for the answer. `None` if no process took the letter, so that it may be tried again.
pub fn post(run: &RunFolder, letter: &CommandRequest) -> io::Result<Option<CommandReply>> {
    let name = format!("{:024}-{}", jiff::Timestamp::now().as_nanosecond(), std::process::id());
    let path = run.inbox().join(name).with_extension(LETTER);
    match put(&path, letter) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            thread::sleep(Duration::from_millis(50));
            return Ok(None);
        }
        posted => posted?,
    }
    let (answer, since) = (path.with_extension(ANSWER), Instant::now());
    loop {
        thread::sleep(Duration::from_millis(5));
        let in_vain = !path.exists() || !run.is_in_use();
        if let Ok(bytes) = fs::read(&answer) {
            let _ = fs::remove_file(&answer);
            return Ok(Some(serde_json::from_slice(&bytes)?));
        }
        if in_vain || since.elapsed() > PATIENCE {
            let _ = fs::remove_file(&path);
            return Ok(
                (!in_vain).then(|| Err("the process that has this run does not answer; is it suspended?".to_owned()))
            );
        }
    }
}
