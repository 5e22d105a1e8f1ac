//! Two wire formats as pure functions around one sender.

pub mod batch;
mod call;
mod catalog;
mod chat;
mod classify;
mod connection;
mod cost;
mod deadline;
mod decode;
mod embeddings;
mod encode;
mod guard;
mod key_command;
mod keys;
mod live_text;
mod messages;
mod parsed_body;
mod probe;
mod relay;
mod repair;
mod retry_after;
mod route;
mod scrub;
mod sender;
mod sse;

#[cfg(test)]
pub(crate) mod tests;

#[cfg(test)]
pub use self::call::Bill;
pub use self::call::{DecodedResponse, EncodedRequest, Exchange};
pub use self::catalog::CatalogModel;
pub use self::classify::LONGEST_WAIT;
pub use self::connection::{client_builder, root_cause};
pub use self::cost::{BYTES_PER_TOKEN, bound, estimate, hold, hold_in_tier, prompt_bytes};
pub use self::decode::decode;
pub use self::embeddings::read_embeddings;
pub use self::encode::{encode, encode_embeddings};
pub use self::guard::{guard_secrets, is_env_file};
pub use self::keys::Keys;
pub use self::live_text::LiveText;
pub use self::probe::{KeyStatus, NoCatalog, Probe};
pub use self::relay::{RelayedRequest, relay};
pub use self::sender::{BadEndpoint, OutgoingCall, PURPOSE_HEADER, Sender};
