//! A thread for calls alone.
//!
//! Calls are cheapest on the dispatcher's own thread. But while it works out something large, such as whether a phase
//! is decided, replies would wait unread, and that wait would be recorded as the provider's latency.

use std::time::Duration;
use std::{io, thread};

use tokio::runtime::{Builder, Handle};
use tokio::sync::oneshot;

use crate::provider::Sender;

/// Once the dispatcher has been this long over one turn, calls are made aside.
pub const LONG_TURN: Duration = Duration::from_millis(40);

/// The thread ends when this is dropped.
pub struct HttpRuntime {
    pub runtime: Handle,
    pub sender: Sender,
    _open: oneshot::Sender<()>,
}

impl HttpRuntime {
    pub fn start(sender: &Sender) -> io::Result<Self> {
        let (runtime, (open, closed)) = (Builder::new_current_thread().enable_all().build()?, oneshot::channel());
        let aside = Self { runtime: runtime.handle().clone(), sender: sender.with_own_connections(), _open: open };
        thread::spawn(move || runtime.block_on(closed));
        Ok(aside)
    }
}
