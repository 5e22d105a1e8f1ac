//! What the dispatcher asks the workers to do.

use std::sync::Arc;

use bytes::Bytes;

use super::batches::BatchOp;
use super::call::MeterRequestId;
use super::step_jobs::Jobs;
use crate::engine::meter::FailedCall;
use crate::journal::StepId;
use crate::provider::EncodedRequest;
use crate::steps::{ProgramJob, ToolJob};
use crate::stored::{AttemptId, BatchId, CallPurpose, ModelName, Spec, StepName, ToolCallId};

/// Effects are carried out in order, and only after the events before them are durable. `Deliver` and
/// `Prepare` need not wait.
pub enum Effect {
    Send {
        attempt: AttemptId,
        model: ModelName,
        request: EncodedRequest,
        purpose: CallPurpose,
    },
    /// Gives up a call, which the worker then reports as abandoned.
    Abandon(AttemptId),
    /// `tag` starts the custom id of each request in the batch.
    Batch {
        batch: BatchId,
        model: ModelName,
        tag: String,
        operation: Box<BatchOp>,
    },
    Run {
        step: StepId,
        name: StepName,
        job: ProgramJob,
        /// The registered campaign, so that the meter encodes requests by the settings that the run stored.
        spec: Arc<Spec>,
    },
    /// Removes the folder in which a unit's shell worked.
    RemoveFolder(StepName),
    /// Runs jobs on another thread.
    Prepare(Box<Jobs>),
    /// Ends a program. The worker reports nothing more about it.
    Kill(StepId),
    RunTool {
        call: ToolCallId,
        step: StepName,
        job: ToolJob,
    },
    /// Stops a tool. The worker reports nothing more about it.
    KillTool(ToolCallId),
    /// Answers a program's request to the meter. `answer` is `None` if the call was not made because its step is over.
    Deliver {
        request: MeterRequestId,
        answer: Option<Result<Bytes, FailedCall>>,
    },
}
