//! What a sandbox is shown of this machine.

use std::path::{Path, PathBuf};

use super::job::{Job, SandboxError};
use crate::stored::Sandbox;

pub(super) struct Host {
    campaign_folder: PathBuf,
    run_folder: PathBuf,
    /// Those two and the home folder.
    private: Vec<PathBuf>,
}

/// A job's paths on this machine.
pub(super) struct View<'a> {
    /// What `read` names, and where the command finds each.
    pub mounts: Vec<Mount>,
    /// For each relative path in `read`, a link of that name in the folder, and its target.
    pub links: Vec<(String, String)>,
    /// With a program in `read` under its full path, which Python needs to find a virtual environment.
    pub command: Vec<String>,
    pub private: &'a [PathBuf],
}

pub(super) struct Mount {
    pub source: PathBuf,
    pub target: String,
}

/// Without links, as far as it exists.
fn real(path: &Path) -> PathBuf {
    dunce::canonicalize(path).unwrap_or_else(|_| match (path.parent(), path.file_name()) {
        (Some(parent), Some(name)) => real(&Path::new(".").join(parent)).join(name),
        _ => path.into(),
    })
}

/// The first program of this name in `PATH`.
pub(super) fn installed(name: &str) -> Option<PathBuf> {
    let name = [name, std::env::consts::EXE_SUFFIX].concat();
    let folders = std::env::var_os("PATH")?;
    std::env::split_paths(&folders).map(|folder| folder.join(&name)).find(|path| path.is_absolute() && path.is_file())
}

#[cfg(unix)]
pub(super) fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}

#[cfg(not(unix))]
pub(super) fn is_root() -> bool {
    false
}

impl Host {
    pub fn new(campaign_folder: &Path, run_folder: &Path) -> Self {
        let (campaign_folder, run_folder) = (real(campaign_folder), real(run_folder));
        let home = std::env::home_dir().map(|home| real(&home));
        let private = [campaign_folder.clone(), run_folder.clone()].into_iter().chain(home).collect();
        Self { campaign_folder, run_folder, private }
    }

    pub fn view(&self, job: &Job) -> Result<View<'_>, SandboxError> {
        if let Some((name, _)) = job.files.iter().find(|(name, _)| !Sandbox::is_file_name(name)) {
            return Err(SandboxError::BadName(crate::text::one_line(name, 60)));
        }
        let mut view =
            View { mounts: Vec::new(), links: Vec::new(), command: job.command.clone(), private: &self.private };
        for (index, written) in job.sandbox.read.iter().enumerate() {
            let path = self.campaign_folder.join(written);
            let source =
                dunce::canonicalize(&path).map_err(|error| SandboxError::Unreadable(written.clone(), error))?;
            if self.is_private(&source) {
                return Err(SandboxError::Private(written.clone()));
            }
            // Programs often hold their own absolute path, so it is kept where it can be.
            let own = if Path::new(written).is_absolute() { &path } else { &source };
            let target = if cfg!(unix) { own.to_string_lossy().into_owned() } else { format!("/read/{index}") };
            let name = written.trim_start_matches("./").trim_end_matches('/');
            if let Some(inside) =
                job.command[0].trim_start_matches("./").strip_prefix(name).filter(|rest| rest.starts_with('/'))
                && !name.starts_with('/')
            {
                view.command[0] = format!("{target}{inside}");
            }
            view.links.extend(Sandbox::is_file_name(name).then(|| (name.to_owned(), target.clone())));
            view.mounts.push(Mount { source, target });
        }
        Ok(view)
    }

    fn is_private(&self, path: &Path) -> bool {
        let is_keys =
            path.is_file() && path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b".env"));
        is_keys || path.starts_with(&self.run_folder) || self.private.iter().any(|private| private.starts_with(path))
    }
}
