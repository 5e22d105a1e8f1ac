//! A command to run in a sandbox, and how it can end.

use std::path::PathBuf;
use std::time::Duration;
use std::{fmt, io};

use crate::digest::Digest;
use crate::stored::{ByteSize, Sandbox};
use crate::text;

/// Its working folder, as the command sees it.
pub(super) const FOLDER: &str = "/sandbox";

/// Every variable that a command has, apart from `PATH`. Numerical libraries would start a thread for every core.
pub(super) const ENVIRONMENT: [(&str, &str); 5] = [
    ("HOME", "/tmp"),
    ("LANG", "C.UTF-8"),
    ("PYTHONHASHSEED", "0"),
    ("OMP_NUM_THREADS", "1"),
    ("OPENBLAS_NUM_THREADS", "1"),
];

/// What common runtimes print when they are refused memory.
const OUT_OF_MEMORY: [&str; 5] =
    ["memoryerror", "bad_alloc", "out of memory", "cannot allocate memory", "memory allocation of"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Job {
    pub sandbox: Sandbox,
    /// Never empty.
    pub command: Vec<String>,
    /// Names and texts: what the folder holds if no command has saved it.
    pub starting_files: Vec<(String, String)>,
    /// These are written over the folder.
    pub files: Vec<(String, String)>,
    pub history: FolderHistory,
    /// The archive of the folder to start from.
    pub(super) saved: Option<PathBuf>,
    /// Where to save the folder if the command exits. Both of its streams are then in `output`.
    pub(super) save_to: Option<PathBuf>,
}

impl Job {
    /// Makes a job that runs in an empty folder.
    pub fn new(sandbox: &Sandbox, command: Vec<String>) -> Self {
        Self {
            sandbox: sandbox.clone(),
            command,
            starting_files: Vec::new(),
            files: Vec::new(),
            history: FolderHistory::default(),
            saved: None,
            save_to: None,
        }
    }
}

/// Its texts are redacted.
#[derive(Clone, Debug)]
pub struct Outcome {
    pub end: End,
    pub output: String,
    pub errors: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    /// A signal counts as 128 and its number.
    Exited(i32),
    Over(Limit),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Limit {
    Time(Duration),
    Memory(ByteSize),
    Output(ByteSize),
    Disk(ByteSize),
}

impl fmt::Display for End {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exited(code) => write!(f, "exited with code {code}"),
            Self::Over(Limit::Time(limit)) => {
                write!(f, "passed its time limit (`timeout`: {})", text::duration(*limit))
            }
            Self::Over(Limit::Memory(limit)) => write!(f, "passed its memory limit (`memory`: {limit})"),
            Self::Over(Limit::Output(limit)) => write!(f, "passed its output limit (`output`: {limit})"),
            Self::Over(Limit::Disk(limit)) => write!(f, "passed its disk limit (`disk`: {limit})"),
        }
    }
}

impl Outcome {
    /// The last line of its errors, or of its output if it has none.
    pub fn last_words(&self) -> String {
        let line = [&self.errors, &self.output].into_iter().find_map(|stream| stream.trim_end().lines().next_back());
        text::one_line(line.unwrap_or_default(), 200)
    }

    /// The system refuses memory or disk to a program without ending it, so its last words say if that is why it failed.
    pub fn cause(&self, sandbox: &Sandbox) -> End {
        let last_words = self.errors.lines().rev().take(3).collect::<String>().to_lowercase();
        match self.end {
            End::Exited(0) | End::Over(_) => self.end,
            _ if OUT_OF_MEMORY.iter().any(|words| last_words.contains(words)) => {
                End::Over(Limit::Memory(sandbox.memory))
            }
            _ if last_words.contains("no space left on device") => End::Over(Limit::Disk(sandbox.disk)),
            end => end,
        }
    }
}

/// A fault of the campaign or the machine, and never of the code that was to run.
#[derive(Debug, thiserror::Error)]
pub enum SandboxError {
    #[error("the sandbox needs {0}, which is not installed")]
    NotInstalled(Runtime),
    #[error("the sandbox did not start: {1}")]
    NotStarted(Runtime, String),
    #[error("the sandbox has no program `{0}`")]
    NoProgram(String),
    #[error("the sandbox cannot read `{0}`: {1}")]
    Unreadable(String, io::Error),
    #[error("`{0}` in `read` would show the sandbox the campaign, the run, the home folder or keys")]
    Private(String),
    #[error("the file name `{0}` does not stay inside the sandbox's folder")]
    BadName(String),
    #[error("the unit's folder was removed when the unit ended, so only a new answer can be graded in it")]
    FolderGone,
    #[error("the sandbox was lost: {0}")]
    Lost(#[from] io::Error),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum Runtime {
    #[strum(to_string = "bubblewrap")]
    Bubblewrap,
    #[strum(to_string = "Podman or Docker")]
    Container,
}

impl SandboxError {
    pub fn remedy(&self) -> &'static str {
        match self {
            Self::NotInstalled(Runtime::Bubblewrap) if cfg!(target_os = "linux") => {
                "install the packages `bubblewrap` (0.8 or later) and `util-linux`, or set `image` to use Podman or Docker"
            }
            Self::NotInstalled(Runtime::Bubblewrap) => "it is for Linux only, so set `image` to use Podman or Docker",
            Self::NotInstalled(Runtime::Container) => {
                "install one of them, or on Linux remove `image` to use bubblewrap"
            }
            Self::NotStarted(Runtime::Bubblewrap, _) => {
                "install `bubblewrap` 0.8 or later and allow it user namespaces, or set `image` to use Podman or Docker"
            }
            Self::NotStarted(Runtime::Container, _) => {
                "pull the image, which needs `sh` and `tar`, and check that Podman or Docker can run it"
            }
            Self::NoProgram(_) => {
                "install it under /usr or in the image, or list its folder in `read` and give its path"
            }
            Self::Unreadable(..) => "create it, or remove it from `read`",
            Self::Private(_) => "list only the files and folders that the code needs",
            Self::BadName(_) => "use a relative name without `..`",
            Self::FolderGone => "run the campaign again with `--new`",
            Self::Lost(_) => "try again",
        }
    }
}

/// What a unit's commands have done to its folder.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FolderHistory {
    /// The version that each earlier command would have saved, in order. One that passed a limit saved none.
    pub versions: Vec<Digest>,
    /// How many of those commands have a result on record, and so never run again.
    pub recorded: usize,
    /// Whether one of them is known to have saved its version.
    pub was_saved: bool,
    /// The version that this command saves, unless it works on a copy.
    pub next: Option<Digest>,
}
