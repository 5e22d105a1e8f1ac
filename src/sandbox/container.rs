//! The command line that starts a sandbox from an image, through Podman or Docker.

use std::io;
use std::path::Path;
use std::process::{Command, Stdio};

use super::host::{View, installed, is_root};
use super::job::{ENVIRONMENT, FOLDER, Runtime, SandboxError};
use crate::secrets;
use crate::stored::Sandbox;

/// What the image's `sh` does first. Rootless Podman ignores `--memory` where it has no control groups. The mount
/// belongs to root, and `tar` has to own the folder that it restores.
pub(super) fn opening(sandbox: &Sandbox) -> String {
    format!("ulimit -d {} && mkdir work && cd work || exit", sandbox.memory.0 >> 10)
}

/// Takes the arguments of the image's `sh`.
pub(super) fn command(
    image: &str,
    sandbox: &Sandbox,
    view: &View,
    disk: u64,
) -> Result<(Command, ContainerGuard), SandboxError> {
    let engine = installed("podman").or_else(|| installed("docker"));
    let engine = engine.ok_or(SandboxError::NotInstalled(Runtime::Container))?;
    let name = format!("holdpoint-{:016x}", getrandom::u64().map_err(|error| io::Error::other(error.to_string()))?);
    let (memory, processes) = (sandbox.memory.0, sandbox.processes + 4);
    let mut command = secrets::command(&engine);
    command.args(["run", "--rm", "--interactive", "--pull=never", "--log-driver=none", "--name", &name]);
    command.args(["--network=none", "--read-only", "--cap-drop=ALL", "--security-opt=no-new-privileges"]);
    command.args(["--workdir", FOLDER, "--ulimit=core=0"]);
    command.args([
        format!("--memory={memory}"),
        format!("--memory-swap={memory}"),
        format!("--pids-limit={processes}"),
    ]);
    // Under rootless Podman, user 0 is the ordinary user who started it, and may be the only one there is.
    let is_podman = engine.file_stem().is_some_and(|stem| stem == "podman");
    command.arg(if is_podman && !is_root() { "--user=0:0" } else { "--user=65534:65534" });
    if is_podman {
        // It would add folders of unlimited size, and pass on proxy settings, which may hold a password.
        command.args(["--read-only-tmpfs=false", "--http-proxy=false", "--image-volume=ignore"]);
    }
    command.args([FOLDER, "/tmp", "/dev/shm"].map(|folder| format!("--tmpfs={folder}:rw,exec,mode=1777,size={disk}")));
    command.args(ENVIRONMENT.map(|(name, value)| format!("--env={name}={value}")));
    command.args(view.mounts.iter().map(|mount| format!("--volume={}:{}:ro", mount.source.display(), mount.target)));
    command.args(["--entrypoint=sh", "--", image]);
    Ok((command, ContainerGuard::new(&engine, &name)?))
}

/// Kills a container when it is dropped. Ending the engine's client would leave the container running.
pub(super) struct ContainerGuard {
    #[cfg(unix)]
    watcher: tokio::process::Child,
    #[cfg(not(unix))]
    kill: Option<Command>,
}

#[cfg(unix)]
impl ContainerGuard {
    /// The watcher waits on a pipe from this process, so it acts even if this process is killed outright.
    fn new(engine: &Path, name: &str) -> io::Result<Self> {
        let mut watcher = tokio::process::Command::from(secrets::command("/bin/sh"));
        watcher.args(["-c", r#"trap '' HUP INT TERM; read _ || exec "$0" kill "$1""#]).arg(engine).arg(name);
        watcher.process_group(0).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        Ok(Self { watcher: watcher.spawn()? })
    }

    /// Call this once the container has ended.
    pub fn dismiss(mut self) {
        let _ = self.watcher.start_kill();
    }
}

#[cfg(not(unix))]
impl ContainerGuard {
    fn new(engine: &Path, name: &str) -> io::Result<Self> {
        let mut kill = secrets::command(engine);
        kill.args(["kill", name]).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        Ok(Self { kill: Some(kill) })
    }

    /// Call this once the container has ended.
    pub fn dismiss(mut self) {
        self.kill = None;
    }
}

#[cfg(not(unix))]
impl Drop for ContainerGuard {
    fn drop(&mut self) {
        drop(self.kill.as_mut().map(Command::spawn));
    }
}
