//! The batch APIs of OpenAI and Anthropic.

mod anthropic;
mod api;
mod openai;

pub use self::anthropic::AnthropicBatches;
pub use self::api::{BatchApi, BatchDescription, BatchProgress, BatchResult, Id, Submission};
pub use self::openai::OpenAiBatches;
