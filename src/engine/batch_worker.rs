//! Carrying out an operation on a batch. Its requests come from the journal and its results go through a temporary file.

use std::io;

use super::dispatch::{BatchOp, BatchOpResult};
use crate::journal::{JournalError, Reader, RunFolder};
use crate::provider::batch::{BatchClient, BatchError, BatchPayload, BatchResults};
use crate::stored::{AttemptId, Event, Seq};

/// How much of a batch's results is settled in one commit.
const RESULTS_AT_ONCE: usize = 1024;
const RESULT_BYTES_AT_ONCE: usize = 4 << 20;

/// `download` is kept between the operations on one batch.
pub async fn run(
    operation: BatchOp,
    batch: BatchClient,
    folder: RunFolder,
    download: &mut Option<BatchResults>,
) -> Result<BatchOpResult, BatchError> {
    let payload = async |calls: Vec<Seq>| {
        let (payload, folder) = (batch.payload(), folder.clone());
        tokio::task::spawn_blocking(move || pack(payload, &folder, &calls).map_err(io::Error::other)).await?
    };
    Ok(match operation {
        BatchOp::Prepare { calls } => BatchOpResult::Prepared(batch.prepare(payload(calls)).await?),
        BatchOp::Submit { marker, calls } => {
            BatchOpResult::Accepted(batch.submit(marker.as_deref(), payload(calls)).await?)
        }
        BatchOp::Search { marker, calls, began } => {
            BatchOpResult::Searched(batch.search(marker.as_deref(), calls, began).await?)
        }
        BatchOp::Poll { id, cancel } => {
            *download = None;
            BatchOpResult::Polled(batch.poll(&id, cancel).await?)
        }
        BatchOp::Collect { id } => {
            let mut results = match download.take() {
                Some(results) => results,
                None => batch.download(&id).await?,
            };
            let some = results.next(RESULTS_AT_ONCE, RESULT_BYTES_AT_ONCE)?;
            if some.is_empty() {
                return Ok(BatchOpResult::Drained { whole: results.is_whole() });
            }
            *download = Some(results);
            let attempt = |number: u32| Some(AttemptId::after(number.checked_sub(1)? as usize));
            BatchOpResult::Results(
                some.into_iter().filter_map(|(number, result)| Some((attempt(number)?, result))).collect(),
            )
        }
    })
}

fn pack(mut payload: BatchPayload, folder: &RunFolder, calls: &[Seq]) -> Result<BatchPayload, JournalError> {
    let reader = Reader::open(folder)?;
    reader.in_one_snapshot(|| {
        for &seq in calls {
            if let Event::Held(held) = reader.event(seq)?
                && let Some(batched) = held.batched
            {
                payload.add(held.attempt.get(), &reader.payload(seq)?, &batched.purpose);
            }
        }
        Ok(payload)
    })
}
