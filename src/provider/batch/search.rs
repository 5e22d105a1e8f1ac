//! Finding a batch after the answer to its submission was lost.

use jiff::{SignedDuration, Timestamp};
use reqwest::Method;

use super::endpoint::{BatchEndpoint, BatchError};
use super::results::BatchResults;
use crate::stored::FailureKind;

/// How far this machine's clock may be from the provider's.
const CLOCK_SKEW: SignedDuration = SignedDuration::from_hours(24);
const PAGE: u32 = 100;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum BatchSearch {
    Found(String),
    Absent,
    /// A batch that may be this one has yet to end, and only its results can tell.
    NotYet,
    CannotTell(String),
}

/// Finds a batch that names its uploaded file.
pub(super) async fn by_file(endpoint: &BatchEndpoint, file: &str, began: Timestamp) -> Result<BatchSearch, BatchError> {
    let mut page = endpoint.list(PAGE, None).await?;
    loop {
        if let Some(found) = page.data.iter().find(|listed| listed.input_file.as_deref() == Some(file)) {
            return Ok(BatchSearch::Found(found.id.clone()));
        }
        match page.data.last() {
            Some(last) if page.has_more && began.duration_since(last.created_at) < CLOCK_SKEW => {
                page = endpoint.list(PAGE, Some(&last.id)).await?;
            }
            _ => break,
        }
    }
    // The list proves nothing unless it is that of the project which has the file.
    match endpoint.ask_for_id(endpoint.request(Method::GET, &format!("/files/{file}"), None)).await {
        Err(BatchError::Declined(failure)) if failure.kind == FailureKind::Rejected => {
            Ok(BatchSearch::CannotTell(format!("this key does not see its file {file}")))
        }
        seen => seen.map(|_| BatchSearch::Absent),
    }
}

/// Finds a batch that only its results identify, among those that are newer than `marker` and have as many requests.
pub(super) async fn by_results(
    endpoint: &BatchEndpoint,
    marker: Option<&str>,
    requests: u64,
    began: Timestamp,
) -> Result<BatchSearch, BatchError> {
    let mut page = endpoint.list(PAGE, None).await?;
    let (mut some_unended, mut unreadable) = (false, None);
    let saw_all = 'pages: loop {
        for listed in &page.data {
            if Some(&*listed.id) == marker {
                break 'pages true;
            }
            if listed.requests != requests || listed.created_at.duration_since(began) > CLOCK_SKEW {
                continue;
            }
            if listed.progress.end.is_none() {
                some_unended = true;
                continue;
            }
            match BatchResults::download(endpoint, listed).await {
                Ok(mut results) => match (results.next(1, 1)?.is_empty(), results.is_another_batch()) {
                    (false, _) => return Ok(BatchSearch::Found(listed.id.clone())),
                    (true, false) => unreadable = Some(listed.id.clone()),
                    (true, true) => {}
                },
                Err(BatchError::Declined(failure)) if failure.kind == FailureKind::Rejected => {
                    unreadable = Some(listed.id.clone());
                }
                Err(error) => return Err(error),
            }
        }
        match page.data.last().filter(|_| page.has_more) {
            Some(last) => page = endpoint.list(PAGE, Some(&last.id)).await?,
            None => break marker.is_none(),
        }
    };
    Ok(match (unreadable, marker) {
        _ if some_unended => BatchSearch::NotYet,
        (Some(id), _) => BatchSearch::CannotTell(format!("it may be {id}, whose results cannot be read")),
        (_, Some(marker)) if !saw_all => {
            BatchSearch::CannotTell(format!("this key does not see {marker}, the batch before it"))
        }
        _ => BatchSearch::Absent,
    })
}
