//! Work that is too slow for the drawing thread.

use std::error::Error;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::{Duration, Instant};

use super::terminal::Wake;
use crate::engine::{Command, CommandSender};
use crate::journal::{RunFolder, RunState};
use crate::report::export_to_run_folder;

/// Work rests for this many times as long as it took, which keeps it to a small share of one core.
const REST: u32 = 50;

/// Works a value out again, on another thread, when its inputs change.
pub struct Refresher<K, T> {
    job: Option<Receiver<(T, Duration)>>,
    inputs: Option<K>,
    interval: Duration,
    due: Instant,
    hurried: bool,
}

impl<K: PartialEq, T: Send + 'static> Refresher<K, T> {
    pub fn every(interval: Duration) -> Self {
        Self { job: None, inputs: None, interval, due: Instant::now(), hurried: false }
    }

    /// Skips the next rest, because someone is waiting.
    pub fn hurry(&mut self) {
        self.hurried = true;
    }

    /// Drops the work under way, because the question has changed.
    pub fn forget(&mut self) {
        (self.job, self.inputs, self.hurried) = (None, None, true);
    }

    /// Gives a value that has become ready, and starts `work` if that is due.
    pub fn poll<W>(&mut self, waker: &Sender<Wake>, state: &Arc<RunState>, inputs: K, work: W) -> Option<T>
    where
        W: FnOnce(&RunState) -> T + Send + 'static,
    {
        let ready = self.job.as_ref().and_then(|job| job.try_recv().ok()).map(|(value, took)| {
            (self.job, self.due) = (None, Instant::now() + self.interval.max(took * REST));
            value
        });
        if self.job.is_none() && self.inputs.as_ref() != Some(&inputs) && (self.hurried || Instant::now() >= self.due) {
            let ((sender, job), waker, state) = (mpsc::channel(), waker.clone(), state.clone());
            (self.job, self.inputs, self.hurried) = (Some(job), Some(inputs), false);
            thread::spawn(move || {
                let started = Instant::now();
                let value = work(&state);
                drop(state);
                sender.send((value, started.elapsed())).is_ok() && waker.send(Wake::Redraw).is_ok()
            });
        }
        ready
    }
}

type QueuedCommand = Box<dyn FnOnce(&mut CommandSender) -> Result<(), Box<dyn Error>> + Send>;

/// Sends commands to the run, one after another. Each carries a tag for the sender's own use.
pub struct CommandQueue<T> {
    errands: Sender<(QueuedCommand, T)>,
    outcomes: Receiver<(Result<(), String>, T)>,
    under_way: usize,
}

impl<T: Send + 'static> CommandQueue<T> {
    pub fn to(folder: RunFolder, waker: Sender<Wake>) -> Self {
        let ((errands, queue), (report, outcomes)) = (mpsc::channel::<(QueuedCommand, T)>(), mpsc::channel());
        thread::spawn(move || {
            let mut remote = CommandSender::to(&folder, export_to_run_folder);
            queue.into_iter().all(|(errand, note)| {
                let outcome = errand(&mut remote).map_err(|error| error.to_string());
                report.send((outcome, note)).is_ok() && waker.send(Wake::Redraw).is_ok()
            })
        });
        Self { errands, outcomes, under_way: 0 }
    }

    pub fn run(&mut self, errand: QueuedCommand, note: T) {
        self.under_way += usize::from(self.errands.send((errand, note)).is_ok());
    }

    pub fn send(&mut self, command: Command, note: T) {
        self.run(Box::new(|remote| Ok(remote.send(command)?)), note);
    }

    pub fn outcome(&mut self) -> Option<(Result<(), String>, T)> {
        self.outcomes.try_recv().ok().inspect(|_| self.under_way -= 1)
    }

    pub fn is_idle(&self) -> bool {
        self.under_way == 0
    }
}
