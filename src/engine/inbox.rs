//! Commands for the process that has a run, as files in its folder. A request is removed only once its reply is there.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{fs, io, thread};

use serde::{Deserialize, Serialize};

use super::command::Command;
use super::refusal::Refusal;
use crate::journal::RunFolder;

// Earlier releases use the same extensions, and may share a run with this one.
const REQUEST_EXTENSION: &str = "letter";
const REPLY_EXTENSION: &str = "answer";
const REPLY_TIMEOUT: Duration = Duration::from_secs(120);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CommandRequest {
    pub command: Command,
    pub by: String,
    /// The file to amend from, if it is not the one that the run was last resumed with.
    pub campaign: Option<PathBuf>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum CommandReply {
    #[serde(rename = "Ok")]
    Done(()),
    /// The reason, in words for the user.
    #[serde(rename = "Err")]
    Refused(String),
}

impl<E: std::error::Error> From<Result<(), E>> for CommandReply {
    fn from(result: Result<(), E>) -> Self {
        result.map_or_else(|error| Self::Refused(error.to_string()), Self::Done)
    }
}

/// A request that has been read and awaits its reply.
pub struct OpenRequest(PathBuf);

pub struct Inbox {
    folder: PathBuf,
    opened: Vec<PathBuf>,
}

fn write_atomically(path: &Path, content: &impl Serialize) -> io::Result<()> {
    let draft = path.with_extension("draft");
    fs::write(&draft, serde_json::to_vec(content)?)?;
    fs::rename(draft, path)
}

impl Inbox {
    /// Starts empty, since a request to an earlier process is not meant for this one.
    pub fn open(run: &RunFolder) -> io::Result<Self> {
        let _ = fs::remove_dir_all(run.inbox());
        fs::create_dir_all(run.inbox())?;
        Ok(Self { folder: run.inbox(), opened: Vec::new() })
    }

    /// The oldest request that has not been read.
    pub fn take(&mut self) -> Option<(OpenRequest, Result<CommandRequest, Refusal>)> {
        let entries = fs::read_dir(&self.folder).inspect_err(|_| drop(fs::create_dir(&self.folder)));
        let paths = entries.ok()?.flatten().map(|entry| entry.path());
        let path = paths
            .filter(|path| {
                path.extension().is_some_and(|kind| kind == REQUEST_EXTENSION) && !self.opened.contains(path)
            })
            .min()?;
        let request = serde_json::from_slice(&fs::read(&path).ok()?);
        self.opened.push(path.clone());
        Some((OpenRequest(path), request.map_err(Refusal::Unreadable)))
    }

    pub fn reply(&mut self, OpenRequest(path): OpenRequest, reply: &CommandReply) {
        if write_atomically(&path.with_extension(REPLY_EXTENSION), reply).is_ok() && fs::remove_file(&path).is_ok() {
            self.opened.retain(|opened| *opened != path);
        }
    }
}

impl Drop for Inbox {
    fn drop(&mut self) {
        let _ = fs::remove_dir(&self.folder);
    }
}

/// Sends a request and waits for the reply. `None` if no process took the request, so that it may be sent again.
pub fn post(run: &RunFolder, request: &CommandRequest) -> io::Result<Option<Result<(), Refusal>>> {
    let name = format!("{:024}-{}", jiff::Timestamp::now().as_nanosecond(), std::process::id());
    let path = run.inbox().join(name).with_extension(REQUEST_EXTENSION);
    match write_atomically(&path, request) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            thread::sleep(Duration::from_millis(50));
            return Ok(None);
        }
        posted => posted?,
    }
    let (reply, since) = (path.with_extension(REPLY_EXTENSION), Instant::now());
    loop {
        thread::sleep(Duration::from_millis(5));
        let is_abandoned = !path.exists() || !run.is_in_use();
        if let Ok(bytes) = fs::read(&reply) {
            let _ = fs::remove_file(&reply);
            return Ok(Some(match serde_json::from_slice(&bytes)? {
                CommandReply::Done(()) => Ok(()),
                CommandReply::Refused(why) => Err(Refusal::Relayed(why)),
            }));
        }
        if is_abandoned || since.elapsed() > REPLY_TIMEOUT {
            let _ = fs::remove_file(&path);
            return Ok((!is_abandoned).then_some(Err(Refusal::NoReply)));
        }
    }
}
