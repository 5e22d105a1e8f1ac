//! Downloading a data file into the user's cache. A download resumes, and is used only once its hash is checked.

use std::fs::{self, File};
use std::io::{self, Seek, SeekFrom, Write};
use std::time::Duration;

use reqwest::header::{ACCEPT_ENCODING, CONTENT_RANGE, LOCATION, RANGE};
use reqwest::{Client, Response, StatusCode};

use crate::campaign::remote::{RemoteFile, cache_folder, is_secure};
use crate::digest::Digest;
use crate::provider;

const MAX_REDIRECTS: usize = 10;
const MAX_FILE_GB: u64 = 50;
const LONGEST_SILENCE: Duration = Duration::from_secs(60);
/// A connection that breaks is tried again this often, provided that each try got further.
const MAX_RESUMES: usize = 20;

#[derive(Debug, thiserror::Error)]
pub enum DownloadError {
    #[error("it is not in the cache, and HF_HUB_OFFLINE is set; unset that to download it")]
    Offline,
    #[error("{}; check the address and your network, and fetch again to resume", provider::root_cause(.0))]
    Network(#[from] reqwest::Error),
    #[error("the server answered {0}; if the data is private or gated, accept its terms and set HF_TOKEN")]
    HubDenied(StatusCode),
    #[error("the server answered {0}; check the address, or try again later")]
    Status(StatusCode),
    #[error("the server redirects too often, or to an address that is not https://; ask its owner for a direct one")]
    BadRedirect,
    #[error("it is over {MAX_FILE_GB} GB; use a smaller part of the data")]
    TooLarge,
    #[error("its SHA-256 is {found}, not {wanted}, so it was not kept; check the address, or correct `sha256`")]
    WrongHash { found: Digest, wanted: Digest },
    #[error("the cache cannot be written: {0}; make room, or set XDG_CACHE_HOME to a folder of yours")]
    Cache(#[from] io::Error),
}

/// Tells `progress` the bytes so far and in all, and gives the file's hash.
pub async fn download(file: &RemoteFile, mut progress: impl FnMut(u64, Option<u64>)) -> Result<Digest, DownloadError> {
    if file.is_offline() {
        return Err(DownloadError::Offline);
    }
    let path = file.note("partial")?;
    path.parent().map(fs::create_dir_all).transpose()?;
    let turn = File::create(file.note("lock")?)?;
    turn.lock()?;
    // Another process may have finished it meanwhile.
    if let Some((_, sha256)) = file.cached() {
        return Ok(sha256);
    }
    let mut partial = File::options().create(true).truncate(false).read(true).write(true).open(&path)?;
    let (mut resumes, mut may_start_over) = (0, true);
    let found = loop {
        let before = partial.seek(SeekFrom::End(0))?;
        let wanted = match transfer(file, &mut partial, &mut progress).await {
            Err(DownloadError::Network(_)) if partial.stream_position()? > before && resumes < MAX_RESUMES => {
                resumes += 1;
                continue;
            }
            result => result?,
        };
        partial.rewind()?;
        let found = Digest::of_reader(&partial)?;
        let Some(wanted) = wanted.filter(|wanted| *wanted != found) else { break found };
        partial.set_len(0)?;
        // What was resumed may have been the start of another version of the file.
        if before == 0 || !std::mem::take(&mut may_start_over) {
            return Err(DownloadError::WrongHash { found, wanted });
        }
    };
    drop(partial);
    fs::rename(&path, cache_folder()?.join(found.to_string()))?;
    fs::write(file.note("sha256")?, found.to_string())?;
    Ok(found)
}

/// Adds the rest of the file to `partial`, and gives the hash that it must have, if that is known.
async fn transfer(
    file: &RemoteFile,
    partial: &mut File,
    progress: &mut impl FnMut(u64, Option<u64>),
) -> Result<Option<Digest>, DownloadError> {
    let mut done = partial.stream_position()?;
    let (mut response, mut wanted) = request(file, done).await?;
    let range = response.headers().get(CONTENT_RANGE).and_then(|range| range.to_str().ok());
    let continues = range.is_some_and(|range| range.starts_with(&format!("bytes {done}-")));
    // Without a hash to check, two halves could not be shown to belong together.
    if done > 0 && !(continues && wanted.is_some()) {
        if matches!(response.status(), StatusCode::PARTIAL_CONTENT | StatusCode::RANGE_NOT_SATISFIABLE) {
            (response, wanted) = request(file, 0).await?;
        }
        if response.status().is_success() {
            partial.set_len(0)?;
            done = partial.seek(SeekFrom::Start(0))?;
        }
    }
    match response.status() {
        status @ (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) if file.is_on_hub() => {
            return Err(DownloadError::HubDenied(status));
        }
        status if !status.is_success() => return Err(DownloadError::Status(status)),
        _ => {}
    }
    let total = response.content_length().map(|rest| done.saturating_add(rest));
    while let Some(chunk) = response.chunk().await? {
        done += chunk.len() as u64;
        if total.unwrap_or(done) > MAX_FILE_GB << 30 {
            return Err(DownloadError::TooLarge);
        }
        partial.write_all(&chunk)?;
        progress(done, total);
    }
    Ok(wanted)
}

/// Follows redirects, sending the token only to the address's own origin. The hub gives a large file's hash on the way.
async fn request(file: &RemoteFile, from: u64) -> Result<(Response, Option<Digest>), DownloadError> {
    let (mut url, mut wanted, token) = (file.url.clone(), file.sha256, file.token());
    for _ in 0..=MAX_REDIRECTS {
        let mut request = client(&url)?.get(url.clone()).header(ACCEPT_ENCODING, "identity");
        if from > 0 {
            request = request.header(RANGE, format!("bytes={from}-"));
        }
        if let Some(token) = token.as_ref().filter(|_| url.origin() == file.url.origin()) {
            request = request.bearer_auth(token);
        }
        let response = request.send().await?;
        let header = |name: &str| response.headers().get(name).and_then(|value| value.to_str().ok());
        wanted = wanted.or_else(|| header("x-linked-etag")?.trim_matches('"').parse().ok());
        let Some(location) = header(LOCATION.as_str()).filter(|_| response.status().is_redirection()) else {
            return Ok((response, wanted));
        };
        let is_allowed = |next: &reqwest::Url| is_secure(next) && (next.scheme() == "https" || url.scheme() == "http");
        url = url.join(location).ok().filter(is_allowed).ok_or(DownloadError::BadRedirect)?;
    }
    Err(DownloadError::BadRedirect)
}

/// The hash is of the bytes as they are served, so nothing is unpacked on the way.
fn client(url: &reqwest::Url) -> reqwest::Result<Client> {
    let builder = provider::client_builder(url.scheme() == "https", crate::campaign::preset::is_loopback(url.as_str()));
    builder
        .no_gzip()
        .no_deflate()
        .read_timeout(LONGEST_SILENCE)
        .user_agent(crate::journal::PROGRAM.replace(' ', "/"))
        .build()
}
