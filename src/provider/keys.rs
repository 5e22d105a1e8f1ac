//! API keys, read for the variables that a campaign declares.

use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::{env, fmt};

use indexmap::{IndexMap, IndexSet};
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use secrecy::{ExposeSecret, SecretString};

use crate::campaign::{Problem, Problems};
use crate::secrets;
use crate::stored::{Header, Headers, McpServer, Model, Spec, Tool};

const LONGEST_KEY: usize = 8192;
const LARGEST_DOTENV: u64 = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum KeySource {
    #[strum(serialize = "the environment")]
    Environment,
    #[strum(serialize = ".env")]
    DotEnv,
}

#[derive(Default)]
pub struct Keys {
    declared: IndexSet<String>,
    found: IndexMap<String, (SecretString, KeySource)>,
    /// Where a `key_command` runs.
    pub(super) folder: PathBuf,
}

impl fmt::Debug for Keys {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.found.keys()).finish()
    }
}

impl Keys {
    pub fn none() -> Self {
        Self::default()
    }

    /// No key is read.
    pub fn withheld(spec: &Spec) -> Self {
        Self { declared: declared(spec), ..Self::none() }
    }

    /// From the environment, else from the `.env` in `folder`. A missing key is no problem here: see [`Self::source`].
    pub fn read(spec: &Spec, folder: &Path) -> Result<Self, Problems> {
        Self::withheld(spec).fill(folder, from_environment)
    }

    /// Headers with their secrets, which are read as keys are. The error gives the cause.
    pub fn read_headers(headers: &Headers, folder: &Path) -> Result<HeaderMap, String> {
        let declared = headers.values().filter_map(Header::variable).map(str::to_owned).collect();
        let keys = Self { declared, ..Self::none() }.fill(folder, from_environment);
        let keys = keys.map_err(|Problems(problems)| {
            problems.into_iter().map(|problem| problem.cause).collect::<Vec<_>>().join("; ")
        })?;
        let read = |(name, header): (&String, &Header)| {
            let text = match header {
                Header::Text(text) => text,
                Header::Secret { env } => keys.expose(env).ok_or_else(|| format!("{env} is not set"))?,
            };
            let mut value = HeaderValue::try_from(text).map_err(|error| error.to_string())?;
            value.set_sensitive(header.variable().is_some());
            Ok((HeaderName::try_from(name).map_err(|error| error.to_string())?, value))
        };
        headers.iter().map(read).collect()
    }

    pub(super) fn fill(
        mut self,
        folder: &Path,
        environment: impl Fn(&str) -> Option<String>,
    ) -> Result<Self, Problems> {
        self.folder = Path::new(".").join(folder);
        let (mut dotenv, mut problems) = (None, Vec::new());
        for name in &self.declared {
            let (secret, source) = match environment(name).filter(|value| !value.trim().is_empty()) {
                Some(value) => {
                    let place = |cause| problem("the environment", None, cause);
                    (checked(name, &value).map(Some).map_err(place), KeySource::Environment)
                }
                None => {
                    let file = match &dotenv {
                        Some(file) => file,
                        None => dotenv.insert(DotEnv::read(&folder.join(".env"))?),
                    };
                    (file.secret(name), KeySource::DotEnv)
                }
            };
            match secret {
                Ok(secret) => self.found.extend(secret.map(|secret| (name.clone(), (secret, source)))),
                Err(problem) => problems.push(problem),
            }
        }
        if problems.is_empty() { Ok(self) } else { Err(Problems(problems)) }
    }

    /// Where a variable's key was found, if it was.
    pub fn source(&self, variable: &str) -> Option<KeySource> {
        self.found.get(variable).map(|(_, source)| *source)
    }

    /// The variables whose keys came from `.env`.
    pub fn in_dotenv(&self) -> impl Iterator<Item = &str> {
        self.found.iter().filter(|(_, (_, source))| *source == KeySource::DotEnv).map(|(variable, _)| &**variable)
    }

    pub(super) fn expose(&self, variable: &str) -> Option<&str> {
        self.found.get(variable).map(|(secret, _)| secret.expose_secret())
    }
}

/// The variables whose values the campaign sends as secrets.
pub(super) fn declared(spec: &Spec) -> IndexSet<String> {
    let of_servers = spec.tools.values().filter_map(Tool::mcp).flat_map(McpServer::secret_variables);
    spec.models.values().flat_map(Model::secret_variables).chain(of_servers).map(str::to_owned).collect()
}

fn from_environment(name: &str) -> Option<String> {
    env::var_os(name).map(|value| value.to_string_lossy().into_owned())
}

fn problem(file: &str, line: Option<u64>, cause: String) -> Problem {
    Problem { file: file.into(), line, cause, remedy: "set it to the key alone, as NAME='key'".into() }
}

pub(super) fn checked(name: &str, value: &str) -> Result<SecretString, String> {
    let value = value.trim();
    if value.len() > LONGEST_KEY {
        Err(format!("{name} is longer than any key ({LONGEST_KEY} bytes)"))
    } else if value.bytes().all(|byte| byte.is_ascii_graphic() || byte == b' ') {
        secrets::add(name, value);
        Ok(value.into())
    } else {
        Err(format!("{name} holds a line break, a curly quote or another character that no key has"))
    }
}

pub(super) struct DotEnv {
    path: String,
    text: String,
}

impl DotEnv {
    pub fn read(path: &Path) -> Result<Self, Problem> {
        let mut dotenv = Self { path: path.display().to_string(), text: String::new() };
        // A folder of this name is usually a Python environment.
        if !path.is_file() {
            return Ok(dotenv);
        }
        let read = std::fs::File::open(path).and_then(|file| {
            if file.metadata()?.len() > LARGEST_DOTENV {
                return Err(io::Error::other("it is larger than 1 MiB"));
            }
            let mut decoder = encoding_rs_io::DecodeReaderBytesBuilder::new();
            decoder.encoding(Some(encoding_rs::UTF_8)).bom_override(true).build(file).read_to_string(&mut dotenv.text)
        });
        match read {
            Ok(_) => Ok(dotenv),
            Err(error) => Err(Problem {
                file: dotenv.path,
                line: None,
                cause: format!("cannot be read: {error}"),
                remedy: "fix it, or set the keys in the environment".into(),
            }),
        }
    }

    /// Every variable that a line sets, without its quotes or comment and with nothing expanded.
    pub fn settings(&self) -> impl Iterator<Item = (String, String)> {
        self.text.lines().filter_map(|line| {
            let (name, written) = line.split_once('=')?;
            let value = match written.trim_start().split_at_checked(1)? {
                (quote @ ("'" | "\""), quoted) => quoted.split(quote).next(),
                _ => written.split_whitespace().next(),
            };
            Some((name.split([' ', '\t', '#']).rfind(|word| !word.is_empty())?.to_owned(), value?.to_owned()))
        })
    }

    /// Only the last line that sets `name` is parsed, so other programs' lines may be in any dialect.
    fn secret(&self, name: &str) -> Result<Option<SecretString>, Problem> {
        let lines = (1..).zip(self.text.lines().map(str::trim));
        let setting = lines.filter_map(|(number, line)| {
            let line = line.strip_prefix("export ").unwrap_or(line).trim_start();
            Some((number, line, line.strip_prefix(name)?.trim_start().strip_prefix('=')?.trim_start()))
        });
        let Some((number, line, written)) = setting.last() else { return Ok(None) };
        let place = |cause| problem(&self.path, Some(number), cause);
        // Expanding it would read a variable that the campaign does not declare.
        if written.split(" #").next().is_some_and(|value| value.contains('$')) && !written.starts_with('\'') {
            return Err(place(format!("{name} holds `$`, and variables are not expanded here")));
        }
        match dotenvy::from_read_iter(line.as_bytes()).next() {
            Some(Ok((_, value))) if value.trim().is_empty() => Ok(None),
            Some(Ok((_, value))) => checked(name, &value).map(Some).map_err(place),
            _ => Err(place(format!("{name} has an unclosed quote, or a space outside quotes"))),
        }
    }
}
