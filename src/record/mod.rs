//! The user's record of their runs, kept outside every run folder, and the pools that those runs share.
//!
//! It has two parts. A database has a row for each run and the spend of each day; it is synced every few seconds, and
//! before a run may use more of a pool. Each run also has a small file, which its process locks and rewrites after
//! every commit and before the commit's calls leave. That write is not synced, so it is cheap, and survives a kill.

mod entry;
mod pool;
mod recorder;
mod spending;
mod store;
#[cfg(test)]
mod tests;

#[cfg(test)]
pub use self::entry::RunTotals;
pub use self::entry::{Fingerprint, RunEntry};
pub use self::pool::{PoolGrant, PoolRequest, PoolShortage, pool_used};
pub use self::recorder::{EntryUpdate, Recorder};
pub use self::spending::Spending;
pub use self::store::{RecordError, STATE_VARIABLE, UserRecord, state_folder};
