//! The engine's thread, as the rest of its process sees it.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc};
use std::thread::{self, JoinHandle};

use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};

use super::RunError;
use super::dispatch::Stop;
use super::runner::Runner;
use crate::campaign::Campaign;
use crate::journal::{RunFolder, RunState};
use crate::provider::LiveText;
use crate::stored::{AttemptId, Status};

pub struct RunOptions {
    /// Already trusted.
    pub campaign: Campaign,
    pub folder: RunFolder,
    /// The run as last read, which spares reading it again.
    pub known: Option<RunState>,
    pub simulated: bool,
    /// Whether to set the folder's run aside and start another.
    pub anew: bool,
    /// The statuses whose steps are asked for again.
    pub retry: Vec<Status>,
    pub linger: WhenIdle,
    pub batches: WithBatches,
    pub output_lines: Option<mpsc::Sender<OutputLine>>,
}

/// How long the process keeps a run that has nothing to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WhenIdle {
    No,
    WhileWaiting,
    UntilStopped,
}

/// What the process does about batches that are out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum WithBatches {
    /// Stay until they have ended
    #[default]
    Wait,
    /// Exit with code 4 once there is nothing to do but wait; a later run collects them
    Leave,
    /// Halt the run, which cancels them and keeps what has finished
    Cancel,
}

/// Text for a plain run to print, safe for a terminal.
pub enum OutputLine {
    Line(String),
    Progress(String),
}

#[derive(Default)]
pub(super) struct SharedState {
    finished: AtomicBool,
    interrupted: AtomicBool,
    pub streams: Mutex<HashMap<AttemptId, LiveText>>,
    pub trouble: Mutex<Option<String>>,
}

pub(super) fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[derive(Clone)]
pub struct EngineHandle {
    shared: Arc<SharedState>,
    stops: UnboundedSender<Stop>,
}

pub struct Engine {
    handle: EngineHandle,
    thread: JoinHandle<Result<bool, RunError>>,
}

impl EngineHandle {
    /// Stops once the calls in flight are recorded.
    pub fn stop(&self) {
        let _ = self.stops.send(Stop::AfterCallsInFlight);
    }

    /// As [`EngineHandle::stop`] the first time. After that, abandons the calls in flight.
    pub fn interrupt(&self) {
        let again = self.shared.interrupted.swap(true, Ordering::Relaxed);
        let _ = self.stops.send(if again { Stop::Now } else { Stop::AfterCallsInFlight });
    }

    pub fn is_finished(&self) -> bool {
        self.shared.finished.load(Ordering::Acquire)
    }

    /// The end of what a streamed call has written so far.
    pub fn live_text(&self, attempt: AttemptId) -> Option<String> {
        let stream = locked(&self.shared.streams).get(&attempt).cloned();
        stream.map(|stream| stream.tail())
    }

    /// What is wrong that the journal cannot say, such as that it cannot be written.
    pub fn trouble(&self) -> Option<String> {
        locked(&self.shared.trouble).clone()
    }
}

/// Marks the engine finished however its thread ends, a panic included.
struct Finishing(Arc<SharedState>);

impl Drop for Finishing {
    fn drop(&mut self) {
        self.0.finished.store(true, Ordering::Release);
    }
}

/// One thread is enough for the network: the dispatcher's work on a call is small beside a provider's.
pub fn block_on<T>(future: impl Future<Output = Result<T, RunError>>) -> Result<T, RunError> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let result = runtime.block_on(future);
    runtime.shutdown_background();
    result
}

impl Engine {
    /// Returns once the run is registered and its journal can be followed.
    pub fn start(launch: RunOptions) -> Result<Self, RunError> {
        let (stops, stop_requests) = unbounded_channel();
        let handle = EngineHandle { shared: Arc::default(), stops };
        let (ready, is_ready) = mpsc::channel();
        let shared = handle.shared.clone();
        let thread = thread::Builder::new().name("engine".to_owned()).stack_size(8 << 20).spawn(move || {
            let _finishing = Finishing(shared.clone());
            block_on(async {
                let runner = Runner::open(launch, shared, stop_requests).await?;
                let _ = ready.send(());
                runner.run().await
            })
        })?;
        let engine = Self { handle, thread };
        match is_ready.recv() {
            Ok(()) => Ok(engine),
            Err(_) => Err(engine.join().expect_err("an engine that never became ready has failed")),
        }
    }

    pub fn handle(&self) -> EngineHandle {
        self.handle.clone()
    }

    /// Waits until the run is let go of, and says whether a signal ended it.
    pub fn join(self) -> Result<bool, RunError> {
        self.thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}
