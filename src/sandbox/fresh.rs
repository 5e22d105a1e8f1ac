//! Runs a job in a sandbox that is started for it alone.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

use tempfile::NamedTempFile;
use tokio::io::AsyncWriteExt;
use tokio::process::ChildStdin;

use super::container::{self, ContainerGuard};
use super::host::View;
use super::job::{End, Job, Limit, Outcome, Runtime, SandboxError};
use super::session::{Session, Stop, drain, outcome, within_limits};
use super::{archive, bubblewrap};

/// Files are sent only after the first NUL. By then the sandbox is set to end with holdpoint, and if holdpoint has
/// ended already, `tar` gets nothing and the command never starts. A relative program may be among the files.
const START: &str = r#"
case $1 in /*) test -x "$1" ;; */*) ;; *) command -v "$1" >/dev/null ;; esac || { echo no program >&2; exit 1; }
printf '\0' >&2
tar -xf - || exit
printf '\0' >&2
exec </dev/null
"#;
const NO_PROGRAM: &str = "no program";
/// The last line keeps `sh` from replacing itself, since a container's first process ignores most signals.
const RUN: &str = "\"$@\"\nexit";
/// Processes that are left would change the folder while it is saved.
const RUN_AND_SAVE: &str = r#"
("$@") >&2
code=$?
exec 2>/dev/null
kill -s KILL -- -1
chmod -R u+rwX .
tar -cf - .
exit $code
"#;

struct Started {
    session: Session,
    input: ChildStdin,
    guard: Option<ContainerGuard>,
}

fn runtime(job: &Job) -> Runtime {
    if job.sandbox.image.is_some() { Runtime::Container } else { Runtime::Bubblewrap }
}

/// A folder's size, which has room for the job's own files beside the limit.
pub(super) fn folder_size(job: &Job) -> u64 {
    job.sandbox.disk.0 + job.files.iter().map(|(_, text)| text.len() as u64 + (64 << 10)).sum::<u64>()
}

async fn start(job: &Job, view: &View<'_>, script: &str) -> Result<Started, SandboxError> {
    let (mut command, guard, opening) = match &job.sandbox.image {
        Some(image) => {
            let (command, guard) = container::command(image, &job.sandbox, view, folder_size(job))?;
            (command, Some(guard), container::opening(&job.sandbox))
        }
        None => {
            let mut command = bubblewrap::command(&job.sandbox, view, folder_size(job), &[])?;
            command.arg("sh");
            (command, None, String::new())
        }
    };
    command.args(["-c", &[&opening, START, script].concat(), "sh"]).args(&view.command);
    let not_started = |cause| SandboxError::NotStarted(runtime(job), cause);
    let (mut session, input) = Session::start(command).map_err(|error| not_started(error.to_string()))?;
    match session.next_stage().await {
        Ok(()) => Ok(Started { session, input, guard }),
        Err(printed) if printed.ends_with(NO_PROGRAM) => Err(SandboxError::NoProgram(job.command[0].clone())),
        Err(printed) => Err(not_started(printed)),
    }
}

/// The inner error is what `tar` said.
async fn unpack(
    job: &Job,
    view: &View<'_>,
    session: &mut Session,
    mut input: ChildStdin,
) -> io::Result<Result<(), String>> {
    let saved: Box<dyn Read + Send> = match &job.saved {
        Some(path) => Box::new(File::open(path)?),
        None => Box::new(io::empty()),
    };
    // A shell may have replaced or removed the links that it started with.
    let links = if job.saved.is_some() && job.save_to.is_some() { &[] } else { &view.links[..] };
    let mut all = saved.chain(io::Cursor::new(archive::pack(&job.files, links)?));
    let send = async move {
        let mut chunk = vec![0; 64 << 10];
        loop {
            let length = all.read(&mut chunk)?;
            // If `tar` has stopped reading, it says why.
            if length == 0 || input.write_all(&chunk[..length]).await.is_err() {
                drop(input);
                return std::future::pending::<io::Result<_>>().await;
            }
        }
    };
    tokio::select! {
        failed = send => failed,
        unpacked = session.next_stage() => Ok(unpacked),
    }
}

pub(super) async fn probe(job: &Job, view: &View<'_>) -> Result<(), SandboxError> {
    let Started { mut session, input, guard: _guard } = start(job, view, "").await?;
    unpack(job, view, &mut session, input).await?.map_err(|printed| SandboxError::NotStarted(runtime(job), printed))
}

pub(super) async fn run(job: &Job, view: &View<'_>) -> Result<Outcome, SandboxError> {
    let script = if job.save_to.is_some() { RUN_AND_SAVE } else { RUN };
    let Started { mut session, input, guard } = start(job, view, script).await?;
    match unpack(job, view, &mut session, input).await? {
        Ok(()) => {}
        // An earlier command left something in the way, such as a folder with the name of one of the files.
        Err(printed) if job.saved.is_some() && printed.starts_with("tar:") => {
            return Ok(outcome(End::Exited(1), &[], printed.as_bytes()));
        }
        Err(printed) => return Err(SandboxError::NotStarted(runtime(job), printed)),
    }
    let mut folder = job.save_to.as_deref().map(beside).transpose()?;
    let (mut output, mut errors, sandbox) = (Vec::new(), Vec::new(), &job.sandbox);
    let root = session.child.id();
    let exit_code = async {
        let (printed, saved) =
            ((sandbox.output.0, Limit::Output(sandbox.output)), (folder_size(job), Limit::Disk(sandbox.disk)));
        match &mut folder {
            Some(folder) => tokio::try_join!(
                drain(&mut session.output, folder, saved, |_| false),
                drain(&mut session.errors, &mut output, printed, |_| false),
            ),
            None => tokio::try_join!(
                drain(&mut session.output, &mut output, printed, |_| false),
                drain(&mut session.errors, &mut errors, printed, |_| false),
            ),
        }?;
        // The sandbox reports a command's signal as a code, so a signal here came from outside.
        let status = session.child.wait().await?;
        status.code().ok_or_else(|| Stop::Lost(io::Error::other(format!("it ended with {status}"))))
    };
    let end = within_limits(sandbox, root, exit_code).await?;
    if let End::Exited(_) = end {
        guard.into_iter().for_each(ContainerGuard::dismiss);
        if let Some((folder, path)) = folder.zip(job.save_to.clone()) {
            tokio::task::spawn_blocking(move || archive::keep(folder, &path)).await.map_err(io::Error::other)??;
        }
    }
    Ok(outcome(end, &output, &errors))
}

fn beside(path: &Path) -> io::Result<NamedTempFile> {
    let folder = path.parent().unwrap_or(Path::new("."));
    fs::create_dir_all(folder)?;
    NamedTempFile::new_in(folder)
}
