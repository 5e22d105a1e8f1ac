//! A batch as the simulator keeps it.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::provider::batch::Submission;
use crate::stored::ChatApi;

pub const WINDOW: Duration = Duration::from_hours(24);

#[derive(Serialize, Deserialize)]
pub struct SimulatedBatch {
    pub id: String,
    pub api: ChatApi,
    /// Its requests, a line each.
    pub input: String,
    pub metadata: Value,
    pub requests: u64,
    pub created_at: Timestamp,
    pub takes: Duration,
    pub cancelled_at: Option<Timestamp>,
    /// Set once its results are written.
    pub end: Option<BatchCounts>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct BatchCounts {
    pub at: Timestamp,
    pub succeeded: u64,
    pub errored: u64,
    pub not_run: u64,
}

pub enum RequestOutcome {
    Answered(Value),
    Failed(u16, Value),
    Cancelled,
    Expired,
}

impl SimulatedBatch {
    pub fn submission(&self) -> Submission {
        self.api.format().facts().batch.submission()
    }

    /// How many requests have been run by then, at an even pace.
    pub fn run_by(&self, now: Timestamp) -> u64 {
        let spent = self.cancelled_at.unwrap_or(now).duration_since(self.created_at).unsigned_abs().min(WINDOW);
        if spent >= self.takes {
            self.requests
        } else {
            (self.requests as f64 * spent.div_duration_f64(self.takes)) as u64
        }
    }

    pub fn output(&self) -> String {
        format!("file-{}-output", self.id)
    }

    pub fn errors(&self) -> String {
        format!("file-{}-errors", self.id)
    }
}
