//! A program's request to the meter, and its reply.

use bytes::Bytes;
use tokio::sync::oneshot;

use crate::provider::EncodedRequest;
use crate::stored::ModelName;

/// What became of a program's request.
pub enum Metered {
    Call(MeteredCall),
    /// The meter has turned it down, for this reason.
    Refused(String),
}

/// A request that is ready to be held and sent. If `reply` is dropped, the program is told that the run has stopped.
pub struct MeteredCall {
    pub model: ModelName,
    pub request: EncodedRequest,
    pub reply: oneshot::Sender<Result<Bytes, FailedCall>>,
}

/// A call that failed after all its retries, as the program is told of it.
pub struct FailedCall {
    /// The provider's, if it gave one.
    pub status: Option<u16>,
    pub message: String,
}
