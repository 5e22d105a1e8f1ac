//! The one dispatcher that owns a run, and the I/O around it.
//!
//! [`dispatch`] decides and does nothing. The runner commits what it decided, and only then acts on it.

mod amend;
mod aside;
mod briefing;
mod command;
mod committer;
mod consequences;
mod courier;
mod desk;
mod dispatch;
mod drift;
mod enrol;
mod error;
mod handle;
mod history;
mod inbox;
mod logbook;
pub mod meter;
mod monitors;
mod remote;
mod runner;
mod signals;
#[cfg(test)]
mod simulation;
mod source;
mod workers;

pub use self::briefing::briefing;
pub use self::command::{Command, operator};
pub use self::error::RunError;
pub use self::handle::{Bulletin, Engine, Handle, Launch, Linger, WithBatches, block_on};
pub use self::history::campaign_file;
pub use self::monitors::{Reading, readings};
pub use self::remote::Remote;
pub use self::runner::connect;
pub use self::signals::Signals;
pub use self::source::{Source, guard_secrets_of};
