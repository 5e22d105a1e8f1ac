//! API keys: read for the variables that a campaign declares, and kept out of everything else.

use std::borrow::Cow;
use std::io::{self, Read};
use std::path::Path;
use std::{env, fmt};

use indexmap::{IndexMap, IndexSet};
use strum::VariantArray;

use super::scrub::Secret;
use crate::campaign::{Problem, Problems, Provider, Spec};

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
    /// Longest first, so that a key that holds another is scrubbed whole.
    found: IndexMap<String, (Secret, KeySource)>,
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

    /// No key is read, but the campaign's variables are still kept from its programs.
    pub fn withheld(spec: &Spec) -> Self {
        Self { declared: spec.models.values().filter_map(|model| model.key_env.clone()).collect(), ..Self::none() }
    }

    /// From the environment, else from the `.env` in `folder`. A missing key is no problem here: see [`Self::source`].
    pub fn read(spec: &Spec, folder: &Path) -> Result<Self, Problems> {
        Self::withheld(spec).fill(folder, |name| env::var_os(name).map(|value| value.to_string_lossy().into_owned()))
    }

    pub(super) fn fill(
        mut self,
        folder: &Path,
        environment: impl Fn(&str) -> Option<String>,
    ) -> Result<Self, Problems> {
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
        self.found.sort_by_key(|_, (secret, _)| std::cmp::Reverse(secret.expose().len()));
        if problems.is_empty() { Ok(self) } else { Err(Problems(problems)) }
    }

    /// Where a variable's key was found, if it was.
    pub fn source(&self, variable: &str) -> Option<KeySource> {
        self.found.get(variable).map(|(_, source)| *source)
    }

    /// The variables to take out of a child's environment: the campaign's, and every preset's.
    pub fn variables(&self) -> impl Iterator<Item = &str> {
        let presets = Provider::VARIANTS.iter().filter_map(|provider| provider.preset().key_env.as_deref());
        self.declared.iter().map(String::as_str).chain(presets)
    }

    pub(super) fn expose(&self, variable: &str) -> Option<&str> {
        self.found.get(variable).map(|(secret, _)| secret.expose())
    }

    /// Replaces every key but those, such as `ollama` or `1234`, that an answer may hold by chance.
    pub fn scrub<'a>(&self, text: &'a [u8]) -> Cow<'a, [u8]> {
        self.secrets().filter(|secret| !secret.is_common()).fold(text.into(), |text, secret| secret.scrub(text))
    }

    /// As [`Self::scrub`], for keys that are spread over a stream's events.
    pub(super) fn scrub_stream<'a>(&self, stream: &'a [u8]) -> Cow<'a, [u8]> {
        self.secrets()
            .filter(|secret| !secret.is_common())
            .fold(stream.into(), |text, secret| secret.scrub_pieces(text))
    }

    /// The variable of a key that [`Self::scrub`] would take out of the text.
    pub fn found_in(&self, text: &[u8]) -> Option<&str> {
        let holds = |secret: &Secret| !secret.is_common() && matches!(secret.scrub(text.into()), Cow::Owned(_));
        self.found.iter().find(|(_, (secret, _))| holds(secret)).map(|(variable, _)| variable.as_str())
    }

    pub fn scrub_text<'a>(&self, text: &'a str) -> Cow<'a, str> {
        match self.scrub(text.as_bytes()) {
            Cow::Borrowed(_) => text.into(),
            Cow::Owned(scrubbed) => String::from_utf8_lossy(&scrubbed).into_owned().into(),
        }
    }

    /// Replaces the short keys too, where they stand as words. An error is nobody's answer.
    pub(super) fn scrub_error<'a>(&self, text: &'a [u8]) -> Cow<'a, [u8]> {
        self.secrets().filter(|secret| secret.expose().len() > 3).fold(text.into(), |text, secret| secret.scrub(text))
    }

    fn secrets(&self) -> impl Iterator<Item = &Secret> {
        self.found.values().map(|(secret, _)| secret)
    }
}

fn problem(file: &str, line: Option<u64>, cause: String) -> Problem {
    Problem { file: file.into(), line, cause, remedy: "set it to the key alone, as NAME='key'".into() }
}

fn checked(name: &str, value: &str) -> Result<Secret, String> {
    let value = value.trim();
    if value.len() > LONGEST_KEY {
        Err(format!("{name} is longer than any key ({LONGEST_KEY} bytes)"))
    } else if value.bytes().all(|byte| byte.is_ascii_graphic() || byte == b' ') {
        Ok(Secret::new(value))
    } else {
        Err(format!("{name} holds a line break, a curly quote or another character that no key has"))
    }
}

struct DotEnv {
    path: String,
    text: String,
}

impl DotEnv {
    fn read(path: &Path) -> Result<Self, Problem> {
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
                remedy: "mend it, or set the keys in the environment".into(),
            }),
        }
    }

    /// Only the last line that sets `name` is parsed, so other programs' lines may be in any dialect.
    fn secret(&self, name: &str) -> Result<Option<Secret>, Problem> {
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
