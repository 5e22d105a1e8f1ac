//! Files and batches in OpenAI's shapes.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::stored_batch::{RequestOutcome, SimulatedBatch, WINDOW};

pub fn file(id: &str, bytes: u64) -> Value {
    json!({"id": id, "object": "file", "bytes": bytes, "created_at": Timestamp::now().as_second(),
           "filename": format!("{id}.jsonl"), "purpose": "batch", "status": "processed"})
}

pub fn batch(batch: &SimulatedBatch) -> Value {
    let status = match (batch.end, batch.cancelled_at) {
        (None, None) => "in_progress",
        (None, Some(_)) => "cancelling",
        (Some(_), Some(_)) => "cancelled",
        (Some(end), None) if end.not_run > 0 => "expired",
        (Some(_), None) => "completed",
    };
    let (completed, failed) =
        batch.end.map_or((batch.run_by(Timestamp::now()), 0), |end| (end.succeeded, end.errored + end.not_run));
    let created_at = batch.created_at.as_second();
    json!({
        "id": batch.id, "object": "batch", "endpoint": format!("/v1{}", batch.api.format().facts().path), "completion_window": "24h",
        "status": status, "input_file_id": batch.input, "metadata": batch.metadata, "errors": null,
        "created_at": created_at, "expires_at": created_at + WINDOW.as_secs() as i64,
        "output_file_id": (batch.end.is_some() && completed > 0).then(|| batch.output()),
        "error_file_id": (failed > 0).then(|| batch.errors()),
        "request_counts": {"total": batch.requests, "completed": completed, "failed": failed},
    })
}

pub fn line(custom_id: &str, outcome: RequestOutcome) -> Value {
    let response =
        |status: u16, body| (json!({"status_code": status, "request_id": "req_simulated", "body": body}), Value::Null);
    let not_run = |code| (Value::Null, json!({"code": code, "message": "The request was not run."}));
    let (response, error) = match outcome {
        RequestOutcome::Answered(body) => response(200, body),
        RequestOutcome::Failed(status, body) => response(status, body),
        RequestOutcome::Cancelled => not_run("batch_cancelled"),
        RequestOutcome::Expired => not_run("batch_expired"),
    };
    json!({"id": "batch_req_simulated", "custom_id": custom_id, "response": response, "error": error})
}
