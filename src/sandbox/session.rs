//! A sandbox's first process and its pipes: waiting for it to start, and reading it within limits.

use std::io::{self, Write};
use std::process::Stdio;
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command};

use super::job::{End, Limit, Outcome};
use super::memory;
use crate::stored::Sandbox;
use crate::{secrets, text};

/// How long a sandbox may take to start or to receive its files. This does not count toward a command's `timeout`.
const START_TIMEOUT: Duration = Duration::from_secs(120);
const MAX_COMPLAINT_BYTES: u64 = 64 << 10;

/// Dropping it kills the process.
pub(super) struct Session {
    pub child: Child,
    pub output: BufReader<ChildStdout>,
    pub errors: BufReader<ChildStderr>,
}

/// Why reading stopped before the command's end.
pub(super) enum Stop {
    Over(Limit),
    Lost(io::Error),
}

impl From<io::Error> for Stop {
    fn from(error: io::Error) -> Self {
        Self::Lost(error)
    }
}

impl Session {
    pub fn start(command: std::process::Command) -> io::Result<(Self, ChildStdin)> {
        let mut command = Command::from(command);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
        // Ctrl-C in a terminal must not end a command, which would then be graded as failing.
        #[cfg(unix)]
        command.process_group(0);
        let mut child = command.spawn()?;
        let (Some(input), Some(output), Some(errors)) = (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            unreachable!("all three are piped")
        };
        Ok((Self { child, output: BufReader::new(output), errors: BufReader::new(errors) }, input))
    }

    /// Waits for the NUL that marks a stage of starting. The error is what the sandbox printed in its place.
    pub async fn next_stage(&mut self) -> Result<(), String> {
        let (mut printed, mut errors) = (Vec::new(), (&mut self.errors).take(MAX_COMPLAINT_BYTES));
        match tokio::time::timeout(START_TIMEOUT, errors.read_until(0, &mut printed)).await {
            Ok(Ok(_)) if printed.last() == Some(&0) => Ok(()),
            Ok(Ok(_)) => Err(text::one_line(&as_text(&printed), 300)),
            Ok(Err(error)) => Err(error.to_string()),
            Err(_) => Err(format!("it was not ready within {}", text::duration(START_TIMEOUT))),
        }
    }
}

/// Waits for a command that has started, until it passes its limit of time or memory.
pub(super) async fn within_limits(
    sandbox: &Sandbox,
    root: Option<u32>,
    exit_code: impl Future<Output = Result<i32, Stop>>,
) -> io::Result<End> {
    // A container's processes are not descendants of the engine's client.
    let root = root.filter(|_| sandbox.image.is_none());
    tokio::select! {
        biased;
        ended = exit_code => match ended {
            Ok(code) => Ok(End::Exited(code)),
            Err(Stop::Over(limit)) => Ok(End::Over(limit)),
            Err(Stop::Lost(error)) => Err(error),
        },
        () = tokio::time::sleep(sandbox.timeout) => Ok(End::Over(Limit::Time(sandbox.timeout))),
        () = memory::until_over(root.unwrap_or_default(), sandbox.memory.0), if root.is_some() => {
            Ok(End::Over(Limit::Memory(sandbox.memory)))
        }
    }
}

/// Copies a pipe until it closes or `is_complete`, and stops at more than `most` bytes.
pub(super) async fn drain<Sink: Write>(
    pipe: &mut BufReader<impl AsyncRead + Unpin>,
    sink: &mut Sink,
    (most, limit): (u64, Limit),
    is_complete: impl Fn(&Sink) -> bool,
) -> Result<(), Stop> {
    let mut total = 0;
    while !is_complete(sink) {
        let chunk = pipe.fill_buf().await?;
        let length = chunk.len();
        total += length as u64;
        match length {
            0 => break,
            _ if total > most => return Err(Stop::Over(limit)),
            _ => sink.write_all(chunk)?,
        }
        pipe.consume(length);
    }
    Ok(())
}

fn as_text(bytes: &[u8]) -> String {
    text::utf8(&secrets::redact(bytes)).into_owned()
}

pub(super) fn outcome(end: End, output: &[u8], errors: &[u8]) -> Outcome {
    Outcome { end, output: as_text(output), errors: as_text(errors) }
}
