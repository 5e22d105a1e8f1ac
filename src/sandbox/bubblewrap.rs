//! The command line that starts a sandbox on Linux.

use std::path::Path;
use std::process::Command;

use super::host::{View, installed, is_root};
use super::job::{ENVIRONMENT, FOLDER, Runtime, SandboxError};
use crate::secrets;
use crate::stored::Sandbox;

const NOBODY: &str = "65534";
const PATH: &str = "/usr/local/bin:/usr/bin:/bin:/usr/local/sbin:/usr/sbin:/sbin";
/// Folders of programs, or on most systems links into /usr.
const SYSTEM: [&str; 6] = ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64"];
/// What programs there need in order to start.
const SETTINGS: [&str; 2] = ["/etc/alternatives", "/etc/ld.so.cache"];
/// Those that start and wait for the command count toward the limit too.
const OWN_PROCESSES: u32 = 4;

/// All but the program and its arguments. `capabilities` apply inside the sandbox's own namespaces only.
pub(super) fn command(
    sandbox: &Sandbox,
    view: &View,
    disk: u64,
    capabilities: &[&str],
) -> Result<Command, SandboxError> {
    let find = |name| installed(name).ok_or(SandboxError::NotInstalled(Runtime::Bubblewrap));
    let bwrap = find("bwrap")?;
    let mut sources: Vec<_> = view.mounts.iter().map(|mount| mount.source.clone()).collect();
    let mut command = secrets::command(&bwrap);
    // The limit on processes does not bind root, so root starts the sandbox as nobody. That user may not be able to
    // reach what `read` names, so root first mounts it where anyone can.
    if is_root() {
        if sources.is_empty() {
            command = secrets::command(find("setpriv")?);
        } else {
            command.args(["--die-with-parent", "--dev-bind", "/", "/", "--tmpfs", "/tmp"]);
            for (index, source) in sources.iter_mut().enumerate() {
                let reachable = Path::new("/tmp").join(index.to_string());
                command.arg("--ro-bind").arg(&source).arg(&reachable);
                *source = reachable;
            }
            command.arg(find("setpriv")?);
        }
        command.args(["--reuid", NOBODY, "--regid", NOBODY, "--clear-groups"]).arg(&bwrap);
    }
    // Its first process can be read from inside, so it is given no variables either.
    command.env_clear().current_dir("/");
    command.args(["--unshare-all", "--unshare-user", "--disable-userns", "--die-with-parent", "--new-session"]);
    command.args(["--hostname", "sandbox", "--cap-drop", "ALL"]);
    command.args(capabilities.iter().flat_map(|capability| ["--cap-add", capability]));
    command.args(ENVIRONMENT.into_iter().chain([("PATH", PATH)]).flat_map(|(name, value)| ["--setenv", name, value]));

    for folder in SYSTEM {
        match std::fs::read_link(folder) {
            Ok(target) => command.arg("--symlink").arg(target).arg(folder),
            Err(_) => command.args(["--ro-bind-try", folder, folder]),
        };
    }
    command.args(SETTINGS.into_iter().flat_map(|path| ["--ro-bind-try", path, path]));
    command.args(["--proc", "/proc", "--dev", "/dev"]);
    for folder in [FOLDER, "/tmp", "/dev/shm"] {
        command.args(["--size", &disk.to_string(), "--tmpfs", folder]);
    }
    // A campaign may itself be among the system's programs, as in /usr/src/app.
    let is_shown = |path: &&std::path::PathBuf| SYSTEM.iter().any(|folder| path.starts_with(folder)) && path.is_dir();
    let covered: Vec<_> = view.private.iter().filter(is_shown).collect();
    for folder in &covered {
        command.arg("--tmpfs").arg(folder);
    }
    for (source, mount) in sources.iter().zip(&view.mounts) {
        command.arg("--ro-bind").arg(source).arg(&mount.target);
    }
    for folder in covered.into_iter().map(AsRef::as_ref).chain([Path::new("/dev"), Path::new("/")]) {
        command.arg("--remount-ro").arg(folder);
    }
    // A limit on address space would keep Node and Java from starting, so the limit is on data.
    command.args(["--chdir", FOLDER, "--", "prlimit", "--core=0", "--nofile=1024"]);
    command.arg(format!("--data={}", sandbox.memory.0)).arg(format!("--nproc={}", sandbox.processes + OWN_PROCESSES));
    command.arg("--");
    Ok(command)
}
