//! Reading a journal on several threads, with the results in the order of the jobs.

use std::collections::VecDeque;
use std::sync::{Mutex, PoisonError, mpsc};
use std::thread;

use super::{JournalError, Reader};

/// Each has a connection and caches of its own.
const MOST_THREADS: usize = 4;
const JOBS_AHEAD_PER_THREAD: usize = 2;

impl Reader {
    /// Gives `take` what `read` makes of each job. Only a few jobs and results are in memory at a time.
    pub fn read_in_parallel<Job: Send, Output: Send, E: From<JournalError> + Send>(
        &self,
        jobs: impl Iterator<Item = Result<Job, E>>,
        read: impl Fn(&Self, Job) -> Result<Output, E> + Sync,
        mut take: impl FnMut(Output) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut jobs = jobs.peekable();
        let Some(first) = jobs.next().transpose()? else { return Ok(()) };
        if jobs.peek().is_none() {
            return take(read(self, first)?);
        }
        let threads = thread::available_parallelism().map_or(1, usize::from).min(MOST_THREADS);
        let readers: Vec<_> = (0..threads).map(|_| Self::open(self.folder())).collect::<Result<_, _>>()?;
        let (submit, queue) = mpsc::channel::<(Job, mpsc::Sender<Result<Output, E>>)>();
        let (queue, read) = (&Mutex::new(queue), &read);
        thread::scope(move |scope| {
            for reader in readers {
                let next = || queue.lock().unwrap_or_else(PoisonError::into_inner).recv().ok();
                scope.spawn(move || {
                    reader.in_one_snapshot(|| {
                        std::iter::from_fn(next).for_each(|(job, reply)| drop(reply.send(read(&reader, job))));
                    });
                });
            }
            // Moved here so that an early return drops it, which ends the threads.
            let submit = submit;
            let mut take_from =
                |reply: mpsc::Receiver<Result<Output, E>>| take(reply.recv().expect("a reader has panicked")?);
            let mut replies = VecDeque::new();
            for job in [Ok(first)].into_iter().chain(jobs) {
                let (reply, replied) = mpsc::channel();
                let _ = submit.send((job?, reply));
                replies.push_back(replied);
                let oldest = (replies.len() > threads * JOBS_AHEAD_PER_THREAD).then(|| replies.pop_front()).flatten();
                oldest.map(&mut take_from).transpose()?;
            }
            replies.into_iter().try_for_each(take_from)
        })
    }
}
