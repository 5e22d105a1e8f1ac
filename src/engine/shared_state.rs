//! What the engine's thread shows to the rest of its process, outside the journal.

use std::sync::atomic::AtomicBool;
use std::sync::{Mutex, MutexGuard, PoisonError};

use foldhash::HashMap;

use crate::provider::LiveText;
use crate::stored::AttemptId;

#[derive(Default)]
pub struct SharedState {
    pub finished: AtomicBool,
    pub interrupted: AtomicBool,
    /// The text so far of each streamed call in flight.
    pub streams: Mutex<HashMap<AttemptId, LiveText>>,
    /// A problem that the journal cannot record.
    pub problem: Mutex<Option<String>>,
}

/// Locks a mutex even if another thread panicked while it held it.
pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
