//! One model's batches. They are kept in a folder, so that they go on while no process plays them.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, BufWriter, Write};
use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use super::stored_batch::{BatchCounts, RequestOutcome, SimulatedBatch, WINDOW};
use super::{anthropic, openai};
use crate::provider::batch::Submission;
use crate::simulator::errors::error_body;
use crate::simulator::model::SimulatedModel;
use crate::simulator::request::ReceivedRequest;
use crate::stored::{CallPurpose, ChatApi};

/// A batch takes as long as this many single calls in a row.
const CALLS_IN_A_ROW: u32 = 50;

pub struct Queue<'a> {
    pub folder: PathBuf,
    pub model: &'a SimulatedModel,
}

#[derive(Serialize, Deserialize)]
pub struct BatchedRequest {
    pub custom_id: String,
    #[serde(alias = "params")]
    body: Box<RawValue>,
    #[serde(default)]
    purpose: CallPurpose,
}

impl Queue<'_> {
    /// Refuses a name that could lead out of the folder.
    pub fn path(&self, name: &str) -> io::Result<PathBuf> {
        let is_plain =
            !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
        is_plain.then(|| self.folder.join(name)).ok_or_else(|| io::ErrorKind::NotFound.into())
    }

    /// Lists them in the order in which they were made.
    fn names(&self, prefix: &str) -> io::Result<Vec<String>> {
        fs::create_dir_all(&self.folder)?;
        let names = fs::read_dir(&self.folder)?.flatten().filter_map(|entry| entry.file_name().into_string().ok());
        let mut names: Vec<_> = names.filter(|name| name.starts_with(prefix)).collect();
        names.sort();
        Ok(names)
    }

    fn new_name(&self, prefix: &str) -> io::Result<String> {
        Ok(format!("{prefix}{:08}", self.names(prefix)?.len() + 1))
    }

    /// Writes a file whole or not at all.
    fn write(&self, name: &str, bytes: &[u8]) -> io::Result<()> {
        let draft = self.folder.join("draft");
        fs::write(&draft, bytes)?;
        fs::rename(draft, self.path(name)?)
    }

    pub fn keep_file(&self, bytes: &[u8]) -> io::Result<String> {
        let name = self.new_name("file-input")?;
        self.write(&name, bytes).map(|()| name)
    }

    fn requests(&self, input: &str) -> io::Result<impl Iterator<Item = io::Result<BatchedRequest>> + use<>> {
        Ok(BufReader::new(File::open(self.path(input)?)?).lines().map(|line| Ok(serde_json::from_str(&line?)?)))
    }

    pub fn create(&self, api: ChatApi, input: String, metadata: Value) -> io::Result<SimulatedBatch> {
        let submission = api.format().facts().batch.submission();
        let mut ids = std::collections::HashSet::new();
        for request in self.requests(&input)? {
            let id = request?.custom_id;
            let is_valid = submission == Submission::Uploaded || (id.len() <= 64 && self.path(&id).is_ok());
            if !is_valid || !ids.insert(id) {
                return Err(io::Error::new(io::ErrorKind::InvalidData, "Each custom_id must be valid and unique."));
            }
        }
        let batch = SimulatedBatch {
            id: self.new_name(prefix(submission))?,
            api,
            input,
            metadata,
            requests: ids.len() as u64,
            created_at: Timestamp::now(),
            takes: self.model.usual_latency().saturating_mul(CALLS_IN_A_ROW),
            cancelled_at: None,
            end: None,
        };
        self.save(batch)
    }

    fn save(&self, batch: SimulatedBatch) -> io::Result<SimulatedBatch> {
        self.write(&batch.id, &serde_json::to_vec(&batch)?).map(|()| batch)
    }

    /// The batch as it stands now.
    pub fn get(&self, id: &str) -> io::Result<SimulatedBatch> {
        let (mut batch, now): (SimulatedBatch, _) =
            (serde_json::from_slice(&fs::read(self.path(id)?)?)?, Timestamp::now());
        let is_over = now.duration_since(batch.created_at).unsigned_abs() >= batch.takes.min(WINDOW);
        if batch.end.is_some() || !(is_over || batch.cancelled_at.is_some()) {
            return Ok(batch);
        }
        batch.end = Some(self.play(&batch, now)?);
        self.save(batch)
    }

    pub fn cancel(&self, id: &str) -> io::Result<SimulatedBatch> {
        let batch = self.get(id)?;
        if batch.end.is_some() {
            return Err(io::Error::new(io::ErrorKind::InvalidData, "The batch has ended."));
        }
        self.save(SimulatedBatch { cancelled_at: Some(Timestamp::now()), ..batch })
    }

    /// Newest first, and whether there are more.
    pub fn page(
        &self,
        submission: Submission,
        after: Option<&str>,
        limit: usize,
    ) -> io::Result<(Vec<SimulatedBatch>, bool)> {
        let mut ids = self.names(prefix(submission))?;
        ids.retain(|id| after.is_none_or(|after| id.as_str() < after));
        let page: io::Result<_> = ids.iter().rev().take(limit).map(|id| self.get(id)).collect();
        Ok((page?, ids.len() > limit))
    }

    fn play(&self, batch: &SimulatedBatch, now: Timestamp) -> io::Result<BatchCounts> {
        let create = |name: String| File::create(self.path(&name)?).map(BufWriter::new);
        let (mut output, mut errors) = (create(batch.output())?, create(batch.errors())?);
        let (run, mut counts) = (batch.run_by(now), BatchCounts { at: now, succeeded: 0, errored: 0, not_run: 0 });
        for (request, index) in self.requests(&batch.input)?.zip(0..) {
            let request = request?;
            let outcome = match batch.cancelled_at {
                _ if index < run => self.answer(batch.api, &request),
                Some(_) => RequestOutcome::Cancelled,
                None => RequestOutcome::Expired,
            };
            let is_answered = matches!(outcome, RequestOutcome::Answered(_));
            *match outcome {
                RequestOutcome::Answered(_) => &mut counts.succeeded,
                RequestOutcome::Failed(..) => &mut counts.errored,
                RequestOutcome::Cancelled | RequestOutcome::Expired => &mut counts.not_run,
            } += 1;
            match batch.submission() {
                Submission::Inline => writeln!(output, "{}", anthropic::line(&request.custom_id, outcome)),
                Submission::Uploaded if is_answered => {
                    writeln!(output, "{}", openai::line(&request.custom_id, outcome))
                }
                Submission::Uploaded => writeln!(errors, "{}", openai::line(&request.custom_id, outcome)),
            }?;
        }
        output.flush().and(errors.flush()).map(|()| counts)
    }

    fn answer(&self, api: ChatApi, request: &BatchedRequest) -> RequestOutcome {
        match ReceivedRequest::read(api.format(), request.body.get().as_bytes()) {
            Err(error) => RequestOutcome::Failed(400, error_body("invalid_request_error", &error.to_string())),
            Ok(received) if self.model.fault(&received).is_some() => {
                RequestOutcome::Failed(500, error_body("api_error", "Internal error (simulated)."))
            }
            Ok(received) => {
                let (reply, usage) = self.model.reply(&received, &request.purpose);
                RequestOutcome::Answered(api.format().write_reply(&reply, usage))
            }
        }
    }
}

fn prefix(submission: Submission) -> &'static str {
    match submission {
        Submission::Inline => "msgbatch_",
        Submission::Uploaded => "batch_",
    }
}
