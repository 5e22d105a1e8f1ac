//! Message batches in Anthropic's shapes.

use serde_json::{Value, json};

use super::stored_batch::{RequestOutcome, SimulatedBatch, WINDOW};

/// `base` is the URL of the model's `/v1`.
pub fn batch(batch: &SimulatedBatch, base: &str) -> Value {
    let mut counts = json!({"processing": batch.requests, "succeeded": 0, "errored": 0, "canceled": 0, "expired": 0});
    if let Some(end) = batch.end {
        let not_run = if batch.cancelled_at.is_some() { "canceled" } else { "expired" };
        for (name, count) in
            [("processing", 0), ("succeeded", end.succeeded), ("errored", end.errored), (not_run, end.not_run)]
        {
            counts[name] = count.into();
        }
    }
    let status = match (batch.end, batch.cancelled_at) {
        (Some(_), _) => "ended",
        (None, Some(_)) => "canceling",
        (None, None) => "in_progress",
    };
    json!({
        "id": batch.id, "type": "message_batch", "processing_status": status, "request_counts": counts,
        "created_at": batch.created_at, "expires_at": batch.created_at + WINDOW, "archived_at": null,
        "ended_at": batch.end.map(|end| end.at), "cancel_initiated_at": batch.cancelled_at,
        "results_url": batch.end.map(|_| format!("{base}/messages/batches/{}/results", batch.id)),
    })
}

pub fn line(custom_id: &str, outcome: RequestOutcome) -> Value {
    let result = match outcome {
        RequestOutcome::Answered(message) => json!({"type": "succeeded", "message": message}),
        RequestOutcome::Failed(_, error) => json!({"type": "errored", "error": error}),
        RequestOutcome::Cancelled => json!({"type": "canceled"}),
        RequestOutcome::Expired => json!({"type": "expired"}),
    };
    json!({"custom_id": custom_id, "result": result})
}
