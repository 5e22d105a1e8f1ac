//! The dispatcher and its parts. They have no clock, send nothing and write nothing: they are told what happened, and
//! answer with events to commit and effects to carry out once those are durable.

mod allowance;
mod batches;
mod call;
mod call_queue;
mod context;
mod dispatcher;
mod effect;
mod embedding;
mod gaps;
mod gates;
mod halts;
mod lane;
mod lookahead;
mod meter_traffic;
mod monitors;
mod pass;
mod program_queue;
mod racing;
mod rate_limiter;
mod retry;
mod scheduler;
mod settlement;
mod step_jobs;
mod steps;
#[cfg(test)]
mod tests;
mod time;
mod tool_queue;
mod unit;

pub use self::batches::{BatchOp, BatchOpResult};
pub use self::call::MeterRequestId;
pub use self::context::Stop;
pub use self::dispatcher::{Dispatcher, Input, Need};
pub use self::effect::Effect;
pub use self::step_jobs::JobResults;
