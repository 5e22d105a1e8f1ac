//! Proposing an edited campaign to its run.

use std::path::Path;

use indexmap::IndexSet;

use super::amendment_impact::AmendmentImpact;
use super::committer::Committer;
use super::event_buffer::EventBuffer;
use super::refusal::Refusal;
use super::{RunError, RunInputs, register};
use crate::campaign::changes;
use crate::digest::Verbatim;
use crate::journal::Reader;
use crate::preflight::{self, Projection};
use crate::stored::{Amendment, Event, Gate, Question};

pub async fn propose(
    (buffer, committer, reader): (&mut EventBuffer, &mut Committer, &Reader),
    campaign: &Path,
    reason: &str,
    by: String,
) -> Result<(), RunError> {
    let state = &buffer.state;
    if reason.trim().is_empty() {
        return Err(Refusal::AmendmentWithoutReason.into());
    }
    if state.is_exploratory() {
        return Err(Refusal::HoldsTries(reader.folder().path().to_owned()).into());
    }
    if state.rejected {
        return Err(RunError::Rejected);
    }
    if !state.batches.open.is_empty() {
        return Err(Refusal::AmendmentWithBatches.into());
    }
    let inputs = RunInputs::reread(campaign, state.registration(), state.simulated).await?;
    propose_inputs((buffer, committer, reader), &inputs, reason, by).await
}

/// As [`propose`], for a campaign that has been read and is trusted.
pub async fn propose_inputs(
    (buffer, committer, reader): (&mut EventBuffer, &mut Committer, &Reader),
    inputs: &RunInputs,
    reason: &str,
    by: String,
) -> Result<(), RunError> {
    let (state, registration) = (&buffer.state, inputs.prepared.registration());
    let changes = changes(state.registration(), &registration);
    if changes.is_empty() {
        return Err(Refusal::NothingChanged.into());
    }
    if registration.spec.id != state.spec.id {
        return Err(Refusal::IdChanged.into());
    }

    let projection = Projection::new(&inputs.prepared, Some((state, reader)))?;
    let (mut after, superseded) = (projection.state.into_owned(), projection.superseded);
    let AmendmentImpact { reopens, kept } = AmendmentImpact::of(state, &after, &superseded)?;
    for (phase, progress) in after.spec.phases.iter().zip(&mut after.phases) {
        progress.result.take_if(|_| reopens.contains(&phase.id));
    }
    after.reopen_races();
    let count = superseded.len() as u64;
    // Its phrase also clears the halts, which asks again for the steps that failed.
    let after = Projection { state: after.without_halts(), reader: Some(reader), superseded };
    let (plan, _) = preflight::plan(&inputs.prepared, &after)?;

    let post_hoc: IndexSet<_> = kept.iter().map(|kept| kept.name.clone()).collect();
    let (reason, post_hoc, clears) = (reason.trim().to_owned(), post_hoc.into_iter().collect(), state.halts.clone());
    let question = Question::Amendment {
        reason,
        changes,
        superseded: count,
        plan,
        reopens,
        post_hoc,
        forestalled: Vec::new(),
        kept,
        clears,
    };
    let (mut gate, _) = buffer.gate("amend", question);
    // The evidence names the campaign that would be in force, so that a signature covers exactly that one.
    let registration = Verbatim::from(registration);
    gate.evidence.registration = registration.sha256();
    let (gate, evidence) = Gate::new(&gate.name, gate.evidence);
    let superseded = after.superseded;
    register::archive(buffer, committer, inputs).await?;
    buffer.emit_with(Event::Proposed(Box::new(Amendment { gate, by, registration, superseded })), evidence);
    Ok(())
}
