//! Calls to models with `batch: true`.
//!
//! Such a call is admitted and held like any other, but then its step is dropped from memory: the journal has the
//! request. When a batch has been collected, the pass goes back to the units that it moved on. So a process that
//! takes over another's batches does exactly what the other would have done.

mod manager;
mod op;
mod polling;

pub use self::manager::{BatchManager, Closing, Collected};
pub use self::op::{BatchOp, BatchOpResult};
pub use self::polling::PollIntent;
