//! Conversations, in no wire format.

mod answer;
mod media;
mod message;
mod reply;
mod request;
mod rows;
mod tool;

pub use self::answer::{Answer, Transcript};
pub use self::media::{BadMedia, Media, MediaKind, MediaType};
pub use self::message::{Message, NativeTurn, Part, Role};
pub use self::reply::{FinishReason, Reply, TokenLogprob};
pub use self::request::{ChatRequest, ReplyFormat};
pub use self::rows::{RowKind, TranscriptRow};
pub use self::tool::{ToolCall, ToolDeclaration, ToolResult};
