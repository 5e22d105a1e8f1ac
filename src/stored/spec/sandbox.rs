use std::fmt;
use std::time::Duration;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::stored::SandboxName;

/// Where a model's code runs, and its limits for each command.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sandbox {
    /// What a unit's folder starts with. Names and texts are templates.
    pub files: IndexMap<String, String>,
    /// What is shown read-only, beside the system's programs.
    pub read: Vec<String>,
    /// With one, commands run through Podman or Docker and not bubblewrap.
    pub image: Option<String>,
    pub memory: ByteSize,
    pub disk: ByteSize,
    pub output: ByteSize,
    pub processes: u32,
    pub timeout: Duration,
}

/// A grader that runs a command in a sandbox.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tests {
    pub sandbox: SandboxName,
    /// Written over the unit's folder. Names and texts are templates, which see the answer.
    pub files: IndexMap<String, String>,
    pub command: Vec<String>,
    /// A template for what the command's output has to end with.
    pub value: Option<String>,
    pub negate: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ByteSize(pub u64);

impl ByteSize {
    pub const UNITS: [(&str, u64); 4] = [("GB", 1 << 30), ("MB", 1 << 20), ("KB", 1 << 10), ("B", 1)];
}

impl fmt::Display for ByteSize {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (unit, size) = Self::UNITS.into_iter().find(|(_, size)| self.0.is_multiple_of(*size)).unwrap_or(("B", 1));
        write!(f, "{}{unit}", self.0 / size)
    }
}

impl Sandbox {
    /// Whether a file of this name is inside the folder.
    pub fn is_file_name(name: &str) -> bool {
        let is_plain = |part: &str| !matches!(part, "" | "." | "..") && part.len() <= 255;
        name.split('/').all(is_plain) && !name.contains(['\0', '\\']) && name.len() <= 1024
    }
}
