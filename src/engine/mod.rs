//! The one dispatcher that owns a run, and the I/O around it.
//!
//! [`dispatch`] decides and does nothing. The runner commits what it decided, and only then acts on it.

mod amend;
mod amendment_impact;
mod batch_worker;
mod command;
mod command_sender;
mod committer;
mod dispatch;
mod drift;
mod error;
mod event_buffer;
mod gate_summary;
mod handle;
mod history;
mod http_runtime;
mod inbox;
pub mod meter;
mod monitors;
mod refusal;
mod register;
mod run_inputs;
mod run_log;
mod runner;
mod signals;
#[cfg(test)]
mod simulation;
mod workers;

pub use self::command::{Command, operator};
pub use self::command_sender::CommandSender;
pub use self::error::RunError;
pub use self::gate_summary::gate_summary;
pub use self::handle::{Engine, EngineHandle, OutputLine, RunOptions, WhenIdle, WithBatches, block_on};
pub use self::history::campaign_file;
pub use self::monitors::{MonitorReading, readings};
pub use self::run_inputs::{RunInputs, guard_secrets_of};
pub use self::runner::connect;
pub use self::signals::Signals;
