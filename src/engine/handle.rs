//! The engine's thread, as the rest of its process sees it.

use std::sync::atomic::Ordering;
use std::sync::{Arc, mpsc};
use std::thread::{self, JoinHandle};

use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};

use super::dispatch::Stop;
use super::error::RunError;
use super::options::RunOptions;
use super::runner::Runner;
use super::shared_state::{SharedState, locked};
use crate::stored::AttemptId;

/// Templates and JSON can nest deeply.
const STACK_BYTES: usize = 8 << 20;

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

    /// A problem that the journal cannot record, such as that it cannot be written.
    pub fn trouble(&self) -> Option<String> {
        locked(&self.shared.problem).clone()
    }
}

/// Marks the engine finished however its thread ends, a panic included.
struct Finishing(Arc<SharedState>);

impl Drop for Finishing {
    fn drop(&mut self) {
        self.0.finished.store(true, Ordering::Release);
    }
}

/// One thread is enough for the network and the dispatcher, since slow work is done on others.
pub fn block_on<T>(future: impl Future<Output = Result<T, RunError>>) -> Result<T, RunError> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().thread_stack_size(STACK_BYTES).build()?;
    let result = runtime.block_on(future);
    runtime.shutdown_background();
    result
}

impl Engine {
    /// Returns once the run is registered and its journal can be followed.
    pub fn start(options: RunOptions) -> Result<Self, RunError> {
        let (stops, stop_requests) = unbounded_channel();
        let handle = EngineHandle { shared: Arc::default(), stops };
        let (ready, is_ready) = mpsc::channel();
        let shared = handle.shared.clone();
        let thread = thread::Builder::new().name("engine".to_owned()).stack_size(STACK_BYTES).spawn(move || {
            let _finishing = Finishing(shared.clone());
            block_on(async {
                let runner = Runner::open(options, shared, stop_requests).await?;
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

    /// Waits until the process has released the run, and says whether a signal ended it.
    pub fn join(self) -> Result<bool, RunError> {
        self.thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}
