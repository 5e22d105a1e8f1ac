//! Runs `python3 FILE` in a fork of an interpreter that is kept ready inside a sandbox. Starting Python takes longer
//! than most tests do. `warm.py` is the other side, and describes the messages.

use std::collections::HashMap;
use std::io;
use std::sync::{Mutex, MutexGuard, PoisonError};

use tokio::io::AsyncWriteExt;
use tokio::process::ChildStdin;

use super::bubblewrap;
use super::host::View;
use super::job::{End, Job, Limit, Outcome, SandboxError};
use super::session::{Session, Stop, drain, outcome, within_limits};
use crate::stored::Sandbox;

const SERVER: &str = include_str!("warm.py");
/// To give each script its own processes, folders and network. A fork drops them before its script starts.
const CAPABILITIES: [&str; 2] = ["CAP_SYS_ADMIN", "CAP_NET_ADMIN"];
/// A token and an exit code.
const END_BYTES: usize = 33;

/// A sandbox's settings, and the program.
type Key = (String, String);

#[derive(Default)]
pub(super) struct WarmInterpreters {
    /// `None` where this Python or this system cannot run the server.
    idle: Mutex<HashMap<Key, Option<Vec<Interpreter>>>>,
}

struct Interpreter {
    session: Session,
    input: ChildStdin,
}

fn suits(job: &Job, view: &View) -> bool {
    let [program, script, ..] = &view.command[..] else { return false };
    let name = program.rsplit('/').next().unwrap_or_default();
    let is_python =
        name.strip_prefix("python").is_some_and(|version| version.chars().all(|c| c.is_ascii_digit() || c == '.'));
    let is_script =
        !script.contains('/') && !script.starts_with('-') && job.files.iter().any(|(name, _)| name == script);
    // A fork's own /tmp would cover what is mounted there.
    let is_covered =
        view.mounts.iter().any(|mount| ["/tmp", "/dev/shm"].iter().any(|own| mount.target.starts_with(own)));
    let is_small =
        job.files.iter().map(|(_, text)| text.len() as u64).sum::<u64>() < (1 << 20).min(job.sandbox.disk.0 / 8);
    let is_plain = job.sandbox.image.is_none() && job.saved.is_none() && job.save_to.is_none();
    is_python
        && is_script
        && is_small
        && is_plain
        && !is_covered
        && !view.command.iter().any(|word| word.contains('\0'))
}

fn message(job: &Job, view: &View, token: &str) -> Vec<u8> {
    let arguments = &view.command[1..];
    let files = job.files.iter().map(|(name, text)| [name.clone(), hex::encode(text)]);
    let links = view.links.iter().map(|(name, target)| [name.clone(), target.clone()]);
    let fields = [arguments.len().to_string()].into_iter().chain(arguments.iter().cloned());
    let body = fields.chain(files.chain(links).flatten()).collect::<Vec<_>>().join("\0");
    [&(body.len() as u64).to_be_bytes(), body.as_bytes(), token.as_bytes()].concat()
}

impl WarmInterpreters {
    fn idle(&self) -> MutexGuard<'_, HashMap<Key, Option<Vec<Interpreter>>>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// `None` if the script has not been started, and needs a sandbox of its own.
    pub async fn run(&self, job: &Job, view: &View<'_>) -> Option<Result<Outcome, SandboxError>> {
        if !suits(job, view) {
            return None;
        }
        let Sandbox { read, memory, disk, processes, .. } = &job.sandbox;
        let key = (format!("{:?}", (read, memory, disk, processes)), view.command[0].clone());
        let ready = self.idle().entry(key.clone()).or_insert_with(|| Some(Vec::new())).as_mut()?.pop();
        let Some(mut interpreter) = (if ready.is_some() { ready } else { Interpreter::start(job, view).await }) else {
            self.idle().insert(key, None);
            return None;
        };
        let mut token = [0; END_BYTES / 2];
        getrandom::fill(&mut token).ok()?;
        let token = hex::encode(token);
        interpreter.input.write_all(&message(job, view, &token)).await.ok()?;
        interpreter.session.next_stage().await.ok()?;
        let outcome = interpreter.finish(&job.sandbox, &token).await;
        if let Ok(Outcome { end: End::Exited(_), .. }) = outcome
            && let Some(Some(idle)) = self.idle().get_mut(&key)
        {
            idle.push(interpreter);
        }
        Some(outcome.map_err(SandboxError::Lost))
    }
}

impl Interpreter {
    async fn start(job: &Job, view: &View<'_>) -> Option<Self> {
        let disk = job.sandbox.disk.0;
        let mut command = bubblewrap::command(&job.sandbox, view, disk, &CAPABILITIES).ok()?;
        command.args([&view.command[0], "-c", SERVER, &disk.to_string()]);
        let (mut session, input) = Session::start(command).ok()?;
        session.next_stage().await.ok()?;
        Some(Self { session, input })
    }

    async fn finish(&mut self, sandbox: &Sandbox, token: &str) -> io::Result<Outcome> {
        let (mut output, mut errors, root) = (Vec::new(), Vec::new(), self.session.child.id());
        let limit = (sandbox.output.0 + END_BYTES as u64, Limit::Output(sandbox.output));
        let has_ended = |bytes: &Vec<u8>| bytes.split_last().is_some_and(|(_, rest)| rest.ends_with(token.as_bytes()));
        let exit_code = async {
            tokio::try_join!(
                drain(&mut self.session.output, &mut output, limit, has_ended),
                drain(&mut self.session.errors, &mut errors, limit, has_ended),
            )?;
            let code = output.last().copied().filter(|_| has_ended(&output) && has_ended(&errors));
            let code = code.ok_or_else(|| Stop::Lost(io::Error::other("its interpreter ended")))?;
            for stream in [&mut output, &mut errors] {
                stream.truncate(stream.len() - END_BYTES);
            }
            Ok(code.into())
        };
        let end = within_limits(sandbox, root, exit_code).await?;
        Ok(outcome(end, &output, &errors))
    }
}
