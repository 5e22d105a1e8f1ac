//! A campaign as keyed steps and rendered requests.

mod agent;
mod baseline;
mod context;
mod end;
mod judging;
mod preview;
mod process;
mod recipe;
mod script;
mod study;

pub use self::agent::{AgentEnding, AgentLoop};
pub use self::baseline::{Baseline, EarlierAnswer};
pub use self::context::{Batch, Contexts, Embeddings, Firing};
pub use self::end::*;
pub use self::preview::*;
pub use self::process::{ProgramFailure, programs_at_once, run_for_reply, run_program};
pub use self::recipe::{Fault, Recipes, person_key};
pub use self::script::*;
pub use self::study::Study;
