//! A batch's results: downloaded whole to a temporary file, then read a few at a time as exchanges.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, Write};

use bytes::Bytes;
use reqwest::Method;
use tokio::time::timeout;

use super::endpoint::{BatchEndpoint, BatchError, DEADLINE, check};
use crate::provider::call::Exchange;
use crate::provider::route::LARGEST_REPLY;
use crate::provider::sender::transport_failure;
use crate::provider::wire::batch::{BatchApi, BatchDescription, BatchResult};
use crate::stored::{ResponseEnd, ResponseMeta};
use crate::text::utf8;

pub struct BatchResults {
    lines: BufReader<File>,
    api: &'static dyn BatchApi,
    prefix: String,
    /// How many answers the provider has counted that have not been read yet.
    answers_due: u64,
    is_another_batch: bool,
}

/// The exchange of a request that its batch ended without.
pub fn never_run() -> Exchange {
    let wire = ResponseMeta {
        ending: ResponseEnd::Unsent,
        error: Some("its batch did not run it".to_owned()),
        ..ResponseMeta::default()
    };
    Exchange { wire, body: Bytes::new() }
}

impl BatchResults {
    pub(super) async fn download(batch: &BatchEndpoint, described: &BatchDescription) -> Result<Self, BatchError> {
        let mut file = tempfile::tempfile()?;
        for path in &described.results {
            let (mut wire, mut error_body) = (ResponseMeta::default(), Vec::new());
            if let Err((ending, error)) = fetch(batch, path, &mut wire, &mut error_body, &mut file).await? {
                (wire.ending, wire.error) = (ending, error);
            }
            check(&Exchange { wire, body: error_body.into() }.redacted())?;
            file.write_all(b"\n")?;
        }
        file.rewind()?;
        Ok(Self {
            lines: BufReader::new(file),
            api: batch.api(),
            prefix: format!("{}-", batch.tag),
            answers_due: described.succeeded,
            is_another_batch: false,
        })
    }

    /// The next results, each with its request's number, until there are that many or that many bytes. None are left
    /// once this is empty.
    pub fn next(&mut self, most: usize, most_bytes: usize) -> io::Result<Vec<(u32, Exchange)>> {
        let (mut results, mut bytes, mut line) = (Vec::new(), 0, Vec::new());
        while results.len() < most && bytes < most_bytes {
            line.clear();
            if self.lines.by_ref().take(LARGEST_REPLY as u64).read_until(b'\n', &mut line)? == 0 {
                break;
            }
            if let Some(result) = self.read(utf8(&line).trim()) {
                bytes += line.len();
                results.push(result);
            }
        }
        Ok(results)
    }

    /// Whether every answer that the provider billed has been read.
    pub fn is_whole(&self) -> bool {
        self.answers_due == 0
    }

    /// Whether a result has been met that is another batch's.
    pub(super) fn is_another_batch(&self) -> bool {
        self.is_another_batch
    }

    fn read(&mut self, line: &str) -> Option<(u32, Exchange)> {
        let BatchResult { custom_id, reply } = self.api.read_result(line)?;
        let number = custom_id.strip_prefix(&self.prefix).and_then(|number| number.parse().ok());
        self.is_another_batch |= number.is_none();
        let (number, Some((status, body))) = (number?, reply) else { return Some((number?, never_run())) };
        let is_answer = status == 200 && body != line;
        self.answers_due = self.answers_due.saturating_sub(is_answer.into());
        let wire = ResponseMeta { status: Some(status), ..ResponseMeta::default() };
        Some((number, Exchange { wire, body: Bytes::copy_from_slice(body.as_bytes()) }.redacted()))
    }
}

/// Appends a body to `file`, or to `error_body` if it is an error's.
async fn fetch(
    batch: &BatchEndpoint,
    path: &str,
    wire: &mut ResponseMeta,
    error_body: &mut Vec<u8>,
    file: &mut File,
) -> io::Result<Result<(), (ResponseEnd, Option<String>)>> {
    let silence = (ResponseEnd::Cut, Some("nothing came for ten minutes".to_owned()));
    let request = batch.sender.start_download(batch.route(), batch.request(Method::GET, path, None), wire);
    let mut response = match timeout(DEADLINE, request).await.unwrap_or_else(|_| Err(silence.clone())) {
        Ok(response) => response,
        Err(failure) => return Ok(Err(failure)),
    };
    let is_success = response.status().is_success();
    loop {
        match timeout(DEADLINE, response.chunk()).await {
            Ok(Ok(Some(chunk))) if is_success => file.write_all(&chunk)?,
            Ok(Ok(Some(chunk))) if error_body.len() < LARGEST_REPLY => error_body.extend(chunk),
            Ok(Ok(_)) => return Ok(Ok(())),
            Ok(Err(error)) => return Ok(Err(transport_failure(error))),
            Err(_) => return Ok(Err(silence)),
        }
    }
}
