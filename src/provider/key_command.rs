//! A short-lived key, which a program prints.

use std::io;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use secrecy::SecretString;
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::Command;
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::keys::checked;
use crate::{secrets, text};

/// Well within the life of the usual tokens, which is an hour.
const RENEW_AFTER: Duration = Duration::from_secs(5 * 60);
const TIMEOUT: Duration = Duration::from_secs(60);
const MOST_BYTES_READ: u64 = 64 << 10;

#[derive(Clone, Debug, thiserror::Error)]
pub(super) enum KeyCommandError {
    #[error("`key_command` could not be run: {0}")]
    NotRun(std::sync::Arc<io::Error>),
    #[error("`key_command` did not end within {}", text::duration(TIMEOUT))]
    TimedOut,
    #[error("`key_command` failed: {0}")]
    Failed(String),
    #[error("`key_command` printed nothing")]
    NoOutput,
    #[error("{0}")]
    NotAKey(String),
}

pub(super) struct KeyCommand {
    command: Vec<String>,
    folder: PathBuf,
    /// The last run's result, and when it came.
    last: Mutex<Option<(Result<SecretString, KeyCommandError>, Instant)>>,
}

impl KeyCommand {
    pub fn new(command: &[String], folder: &Path) -> Self {
        Self { command: command.into(), folder: folder.into(), last: Mutex::default() }
    }

    /// The key and when it was made. `refused` is that time for a key that the provider has turned down. Calls that
    /// need a new key together share one run.
    pub async fn key(&self, refused: Option<Instant>) -> Result<(SecretString, Instant), KeyCommandError> {
        let asked = Instant::now();
        let mut last = self.last.lock().await;
        let (result, made) = match last.clone() {
            Some((Ok(key), made)) if Some(made) != refused && made.elapsed() < RENEW_AFTER => (Ok(key), made),
            Some((Err(why), made)) if made > asked => (Err(why), made),
            // A key that is only due for renewal may still be good.
            Some((Ok(key), made)) if Some(made) != refused => (self.run().await.or(Ok(key)), Instant::now()),
            _ => (self.run().await, Instant::now()),
        };
        *last = Some((result.clone(), made));
        result.map(|key| (key, made))
    }

    async fn run(&self) -> Result<SecretString, KeyCommandError> {
        let (succeeded, output, errors) = match tokio::time::timeout(TIMEOUT, self.output()).await {
            Ok(ran) => ran.map_err(|error| KeyCommandError::NotRun(error.into()))?,
            Err(_) => return Err(KeyCommandError::TimedOut),
        };
        // Even a failed run may have printed a key, and repeated it in its error output.
        let key = checked("what `key_command` printed", &output);
        if !succeeded {
            let errors = secrets::redact_text(errors.trim());
            return Err(KeyCommandError::Failed(text::one_line(&errors, 400)));
        }
        if output.trim().is_empty() { Err(KeyCommandError::NoOutput) } else { key.map_err(KeyCommandError::NotAKey) }
    }

    async fn output(&self) -> io::Result<(bool, String, String)> {
        let program = Path::new(self.command.first().map_or("", String::as_str));
        // Platforms differ on which folder a relative path starts from. A bare name is looked up in PATH.
        let program = if program.components().count() > 1 { self.folder.join(program) } else { program.into() };
        let mut command = Command::from(secrets::command(program));
        command.args(self.command.iter().skip(1)).current_dir(&self.folder).kill_on_drop(true);
        let mut child = command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        let (output, errors) = tokio::try_join!(read(child.stdout.take()), read(child.stderr.take()))?;
        Ok((child.wait().await?.success(), output, errors))
    }
}

async fn read(pipe: Option<impl AsyncRead + Unpin>) -> io::Result<String> {
    let mut bytes = Vec::new();
    if let Some(pipe) = pipe {
        pipe.take(MOST_BYTES_READ).read_to_end(&mut bytes).await?;
    }
    Ok(text::utf8(&bytes).into_owned())
}
