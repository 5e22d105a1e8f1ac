//! The operations on a provider's batch API, and their results.

use jiff::Timestamp;

use crate::provider::Exchange;
use crate::provider::batch::{BatchProgress, BatchSearch};
use crate::stored::{AttemptId, Seq};

/// `calls` are `Held` events, whose payloads are the requests.
#[derive(Debug, strum::IntoStaticStr)]
pub enum BatchOp {
    Prepare {
        calls: Vec<Seq>,
    },
    Submit {
        marker: Option<String>,
        calls: Vec<Seq>,
    },
    /// Looks for a batch whose submission had no answer.
    Search {
        marker: Option<String>,
        calls: u64,
        began: Timestamp,
    },
    Poll {
        id: String,
        cancel: bool,
    },
    /// Asks for the next few results.
    Collect {
        id: String,
    },
}

#[derive(Debug)]
pub enum BatchOpResult {
    Prepared(Option<String>),
    Accepted(String),
    /// A stop or a halt came before the submission could leave.
    Withheld,
    Searched(BatchSearch),
    Polled(BatchProgress),
    Results(Vec<(AttemptId, Exchange)>),
    /// There are no more results. `whole` says that they included every answer that the provider billed.
    Drained {
        whole: bool,
    },
}
