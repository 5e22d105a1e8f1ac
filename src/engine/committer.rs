//! The thread that makes groups of events durable while the dispatcher goes on, and keeps the user's record of the run.

use std::sync::mpsc;
use std::thread::{self, JoinHandle};

use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

use super::error::RunError;
use super::event_buffer::{CommitGroup, EventBuffer};
use crate::journal::{JournalError, Writer};
use crate::record::{EntryUpdate, PoolGrant, RecordError, Recorder};

/// A group that could not be committed. Nothing of it was written, so it can be tried again.
pub struct Uncommitted {
    pub error: JournalError,
    pub group: CommitGroup,
}

/// How the user's record took a group that is durable, with the answer to any claim on the pool.
pub type RecordUpdate = Result<Option<PoolGrant>, RecordError>;

pub type CommitResult = Result<RecordUpdate, Box<Uncommitted>>;

enum Job {
    Commit(Box<CommitGroup>),
    KeepRecord(Box<Recorder>),
}

pub struct Committer {
    jobs: Option<mpsc::Sender<Job>>,
    results: UnboundedReceiver<CommitResult>,
    thread: Option<JoinHandle<()>>,
}

fn commit(writer: &mut Writer, recorder: Option<&mut Recorder>, group: CommitGroup) -> CommitResult {
    tracing::trace!(events = group.records.len(), "committing");
    if !group.records.is_empty()
        && let Err(error) = writer.commit(&group.records, group.summary.as_ref())
    {
        tracing::info!(%error, "the commit failed");
        return Err(Box::new(Uncommitted { error, group }));
    }
    tracing::trace!("committed");
    Ok(match (recorder, group.note) {
        (Some(recorder), Some(note)) => recorder.note(writer.head(), note),
        (None, Some(EntryUpdate { claim: Some(_), .. })) => Err(RecordError::NotKept),
        _ => Ok(None),
    })
}

impl Committer {
    pub fn new(mut writer: Writer) -> Self {
        let (jobs, queue) = mpsc::channel();
        let (report, results) = unbounded_channel();
        let thread = thread::spawn(move || {
            // Dropped before the writer, so that the record is final before the folder is free.
            let mut recorder = None;
            for job in queue {
                match job {
                    Job::Commit(group) => drop(report.send(commit(&mut writer, recorder.as_mut(), *group))),
                    Job::KeepRecord(kept) => recorder = Some(*kept),
                }
            }
        });
        Self { jobs: Some(jobs), results, thread: Some(thread) }
    }

    /// Has every later group noted in the user's record.
    pub fn keep_record(&self, recorder: Recorder) {
        self.send(Job::KeepRecord(Box::new(recorder)));
    }

    /// One group at a time: await [`Committer::committed`] before the next.
    pub fn submit(&self, group: CommitGroup) {
        self.send(Job::Commit(Box::new(group)));
    }

    fn send(&self, job: Job) {
        if let Some(jobs) = &self.jobs {
            let _ = jobs.send(job);
        }
    }

    pub async fn committed(&mut self) -> CommitResult {
        self.results.recv().await.expect("the journal's thread outlives its committer")
    }

    /// Commits the buffer's events, when no other group is under way. No call rests on it, so the record may fail.
    pub async fn flush(&mut self, buffer: &mut EventBuffer) -> Result<(), RunError> {
        if buffer.is_clear() {
            return Ok(());
        }
        self.submit(buffer.take());
        self.committed().await.map(drop).map_err(|failed| RunError::CannotRecord(failed.error))
    }
}

impl Drop for Committer {
    /// Waits until the journal is closed and the run's lock released.
    fn drop(&mut self) {
        self.jobs = None;
        let _ = self.thread.take().map(JoinHandle::join);
    }
}
