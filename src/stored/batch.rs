//! What is recorded of a batch.

use serde::{Deserialize, Serialize};

use super::{BatchId, CallPurpose};

/// A held call's place in a batch. The first call to name a batch opens it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct BatchMembership {
    pub batch: BatchId,
    pub purpose: CallPurpose,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum BatchChange {
    /// Recorded before the submission is made, with the marker by which it can be found again.
    Submitting {
        marker: Option<String>,
    },
    /// The provider does not have it, so it may be submitted anew.
    Unmade {
        cause: String,
    },
    Accepted {
        id: String,
    },
    /// The provider shows it, or one that may be it, which also ends any doubt.
    Progressed {
        done: u64,
    },
    Cancelling,
    /// Its provider cannot be reached, and is still being tried.
    Unreachable {
        cause: String,
    },
    /// The provider does not show it, and a person is being asked.
    Doubted,
    /// Each of its calls has been settled.
    Closed(BatchClosure),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum BatchClosure {
    Ended(BatchEnd),
    /// It was never submitted.
    Withdrawn,
    /// It could not be found, and its holds stay spent.
    Lost,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum BatchEnd {
    Completed,
    Expired,
    Cancelled,
    /// Turned away because the account has too much queued.
    NoRoom(String),
    Failed(String),
}
