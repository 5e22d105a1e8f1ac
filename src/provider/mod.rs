//! Calls to providers: what is sent, what it can cost, and what came back.

mod audit;
pub mod batch;
mod bound;
mod call;
mod catalog;
mod classify;
mod connection;
mod cost;
mod deadline;
mod decode;
mod dollars;
mod encode;
mod guard;
mod key_command;
mod keys;
mod live_text;
mod probe;
mod relay;
mod retry_after;
mod route;
mod scrub;
mod send;
mod sender;
mod wire;

#[cfg(test)]
pub(crate) mod tests;

pub use self::audit::audit_hold;
pub use self::bound::{BYTES_PER_TOKEN, UnfitAttachment, attachment_tokens, bound, check_attachments, prompt_bytes};
#[cfg(test)]
pub use self::call::Bill;
pub use self::call::{DecodedResponse, EncodedRequest, Exchange};
pub use self::catalog::CatalogModel;
pub use self::classify::LONGEST_WAIT;
pub use self::connection::{client_builder, root_cause};
pub use self::cost::{estimate, hold, hold_in_tier};
pub use self::decode::decode;
pub use self::encode::{encode, encode_embeddings};
pub use self::guard::{guard_secrets, is_env_file};
pub use self::keys::Keys;
pub use self::live_text::LiveText;
pub use self::probe::{KeyStatus, NoCatalog, Probe};
pub use self::relay::{RelayedRequest, relay};
pub use self::send::{OutgoingCall, PURPOSE_HEADER};
pub use self::sender::{BadEndpoint, Sender};
pub use self::wire::embeddings::read_embeddings;
pub use self::wire::format::{UnreadableRequest, WireFormat};
pub use self::wire::{parse_request, read_request};
