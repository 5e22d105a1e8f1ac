//! Data files that are named by a URL, and the user's cache of them. Nothing here uses the network.

use std::fs::{self, File};
use std::path::PathBuf;
use std::{env, io};

use etcetera::BaseStrategy;
use reqwest::Url;

use super::preset::is_loopback;
use crate::digest::Digest;

const HUB: &str = "https://huggingface.co";
const HUB_PREFIX: &str = "hf://datasets/";
/// Anyone can publish on these, but a download from them tells the publisher nothing and reaches no private network.
const USUAL_HOSTS: [&str; 4] =
    ["huggingface.co", "github.com", "raw.githubusercontent.com", "media.githubusercontent.com"];

#[derive(Clone, Debug)]
pub struct RemoteFile {
    /// The text as the campaign has it.
    pub written: String,
    pub url: Url,
    /// The campaign's, or else the one that its lock or run has.
    pub sha256: Option<Digest>,
    hub: Option<HubFile>,
}

#[derive(Clone, Debug)]
struct HubFile {
    owner: String,
    name: String,
    revision: String,
    path: String,
}

#[derive(Debug, thiserror::Error)]
pub enum BadAddress {
    #[error("this is not of the form hf://datasets/OWNER/NAME@REVISION/PATH")]
    NotHub,
    #[error("a pattern cannot stand for files on a server")]
    Pattern,
    #[error("this is not an https:// address, or an http:// one on this machine")]
    NotHttps,
    #[error("the address holds a user name or a password, which would be stored")]
    Credentials,
}

pub fn is_remote(file: &str) -> bool {
    file.contains("://")
}

/// Whether a download may be asked of this address, or redirected to it.
pub fn is_secure(url: &Url) -> bool {
    url.scheme() == "https" || (url.scheme() == "http" && is_loopback(url.as_str()))
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

/// Where Hugging Face's own tools keep their token and their cache.
fn hub_home() -> Option<PathBuf> {
    let cache = || variable("XDG_CACHE_HOME").map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(".cache")));
    variable("HF_HOME").map(PathBuf::from).or_else(|| Some(cache()?.join("huggingface")))
}

pub fn cache_folder() -> io::Result<PathBuf> {
    Ok(etcetera::choose_base_strategy().map_err(io::Error::other)?.cache_dir().join("holdpoint").join("data"))
}

impl HubFile {
    fn parse(written: &str) -> Option<Self> {
        let (owner, rest) = written.strip_prefix(HUB_PREFIX)?.split_once('/')?;
        let rest = rest.replace("@refs/convert/parquet/", "@~parquet/");
        let (repository, path) = rest.split_once('/')?;
        let (name, revision) = repository.split_once('@').unwrap_or((repository, "main"));
        let revision = revision.replace("~parquet", "refs/convert/parquet").replace("%2F", "/");
        let is_plain = |part: &str| !matches!(part, "" | "." | "..") && !part.contains('\\');
        let is_sound = [owner, name, &revision, path].iter().all(|parts| parts.split('/').all(is_plain));
        is_sound.then(|| Self { owner: owner.into(), name: name.into(), revision, path: path.into() })
    }

    fn url(&self) -> Option<Url> {
        let mut url = Url::parse(&variable("HF_ENDPOINT").unwrap_or(HUB.to_owned())).ok()?;
        let start = ["datasets", &self.owner, &self.name, "resolve", &self.revision];
        url.path_segments_mut().ok()?.pop_if_empty().extend(start).extend(self.path.split('/'));
        Some(url)
    }

    /// Where Hugging Face's own tools would have downloaded it.
    fn in_hub_cache(&self) -> Option<PathBuf> {
        let cache = variable("HF_HUB_CACHE").map(PathBuf::from).or_else(|| Some(hub_home()?.join("hub")))?;
        let repository = cache.join(format!("datasets--{}--{}", self.owner, self.name));
        let commit = fs::read_to_string(repository.join("refs").join(&self.revision)).unwrap_or(self.revision.clone());
        Some(repository.join("snapshots").join(commit.trim()).join(&self.path))
    }
}

impl RemoteFile {
    pub fn parse(written: &str, sha256: Option<Digest>) -> Result<Self, BadAddress> {
        let hub =
            written.starts_with("hf://").then(|| HubFile::parse(written).ok_or(BadAddress::NotHub)).transpose()?;
        if hub.as_ref().is_some_and(|hub| hub.path.contains(['*', '?'])) {
            return Err(BadAddress::Pattern);
        }
        let url = hub.as_ref().map_or_else(|| Url::parse(written).ok(), HubFile::url);
        let url = url.filter(is_secure).ok_or(BadAddress::NotHttps)?;
        if hub.is_none() && (!url.username().is_empty() || url.password().is_some()) {
            return Err(BadAddress::Credentials);
        }
        Ok(Self { written: written.to_owned(), url, sha256, hub })
    }

    pub fn is_on_hub(&self) -> bool {
        self.hub.is_some()
    }

    /// The last part of its path, which gives its format.
    pub fn name(&self) -> &str {
        self.url.path().rsplit('/').next().unwrap_or_default()
    }

    pub fn needs_trust(&self) -> bool {
        let is_usual = self.url.host_str().is_some_and(|host| USUAL_HOSTS.contains(&host));
        !self.is_on_hub() && !is_usual && !is_loopback(self.url.as_str())
    }

    /// The user's token, if this is a file on the hub.
    pub fn token(&self) -> Option<String> {
        let saved = || Some(fs::read_to_string(hub_home()?.join("token")).ok()?.trim().to_owned());
        self.hub.as_ref().and_then(|_| variable("HF_TOKEN").or_else(saved))
    }

    pub fn is_offline(&self) -> bool {
        let is_on = |value: String| ["1", "on", "yes", "true"].contains(&&*value.to_lowercase());
        self.is_on_hub() && variable("HF_HUB_OFFLINE").is_some_and(is_on)
    }

    /// The cache's own file for this address, with an extension that says what it holds.
    pub fn note(&self, extension: &str) -> io::Result<PathBuf> {
        Ok(cache_folder()?.join("addresses").join(format!("{}.{extension}", Digest::of(self.url.as_str()).short(32))))
    }

    /// A copy on this machine, with its hash, which has been checked if there is one to check it against.
    pub fn cached(&self) -> Option<(PathBuf, Digest)> {
        let noted = || fs::read_to_string(self.note("sha256").ok()?).ok()?.trim().parse().ok();
        let wanted: Option<Digest> = self.sha256.or_else(noted);
        let own = wanted.and_then(|wanted| Some(cache_folder().ok()?.join(wanted.to_string())));
        own.into_iter().chain(self.hub.as_ref().and_then(HubFile::in_hub_cache)).find_map(|path| {
            let found = File::open(&path).and_then(Digest::of_reader).ok()?;
            wanted.is_none_or(|wanted| wanted == found).then_some((path, found))
        })
    }
}
