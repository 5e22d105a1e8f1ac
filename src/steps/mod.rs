//! A campaign as keyed steps and rendered requests.

mod agent;
mod baseline;
mod compile;
mod context;
mod judging;
mod prepared;
mod process;
mod script;

pub use self::agent::{LoopEnding, LoopState};
pub use self::baseline::{Baseline, EarlierAnswer};
pub use self::compile::{CompiledCampaign, StepError, person_key};
pub use self::context::{ContextCoverage, Contexts, EmbeddingBatch, Embeddings};
pub use self::prepared::PreparedCampaign;
pub use self::process::{ProgramFailure, programs_at_once, run_for_reply, run_program};
pub use self::script::{CallResult, ItemContext, Next, ProgramJob, RemainingCalls, ReplyStatus, Script, StepOutput};
