//! Why a request does not fit a run as it stands.

use std::path::PathBuf;

use crate::campaign::signature::SignatureError;
use crate::stored::PhaseId;

#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("{} holds a rehearsal; run it with --simulate", .0.display())]
    IsRehearsal(PathBuf),
    #[error("{} holds a real run; run it without --simulate", .0.display())]
    IsRealRun(PathBuf),
    #[error("the present run has batches out, which are being paid for; collect them first, or `run --batches cancel`")]
    NewRunWithBatches,
    #[error("this run has no batch to cancel")]
    NoBatch,

    #[error("no process has this run; start it with `holdpoint run`")]
    NotRunning,
    #[error("the run is complete")]
    RunComplete,
    #[error("pause the run first")]
    NotPaused,
    #[error("concurrency cannot go below 1; pause instead")]
    ZeroConcurrency,
    #[error("that call has ended")]
    CallEnded,
    #[error("that call is in a batch; to cancel batches, quit and use `run --batches cancel`")]
    CallInBatch,
    #[error("the checklist runs before a phase starts or resumes")]
    NoChecklistDue,
    #[error("steps can be asked for again once the phase has ended or halted")]
    RetryDuringPhase,
    #[error("only steps without a result can be asked for again, in a registered run that was not rejected")]
    NotRetryable,

    #[error("{} holds a campaign's tries, which only `holdpoint try` goes on with", .0.display())]
    HoldsTries(PathBuf),
    #[error("{} holds a run that is not a try; move it, or give the campaign another id", .0.display())]
    HoldsRun(PathBuf),

    #[error("nothing awaits a phrase any more")]
    NoGate,
    #[error("the evidence has changed; read it again")]
    EvidenceChanged,
    #[error("calls are still in flight")]
    CallsInFlight,
    #[error("batches are still being cancelled and collected")]
    CollectingBatches,
    #[error("going on after a verdict other than PASS needs a reason")]
    OverrideWithoutReason,
    #[error("only a monitor's halt, `max_missing` or `tool_restarted` can be waived")]
    CannotBeWaived,
    #[error("a waiver needs a reason")]
    WaiverWithoutReason,
    #[error("this campaign's gates need a signature by one of its ratifiers")]
    Unsigned,
    #[error(transparent)]
    Signature(#[from] SignatureError),

    #[error("a person's grade cannot take the place of another grader's")]
    NotHumanGrader,
    #[error("this run was rejected, so the grades that its verdicts rest on are final")]
    GradesAreFinal,
    #[error("an amendment awaits its phrase; decide it first")]
    AmendmentPending,
    #[error("that unit has no answer to grade")]
    NoAnswer,

    #[error("an amendment needs a reason")]
    AmendmentWithoutReason,
    #[error("calls are being made; pause the run, let them finish, and amend then")]
    AmendmentDuringCalls,
    #[error("batches are out; undo the edit, `run` to collect them or `run --batches cancel`, and amend then")]
    AmendmentWithBatches,
    #[error("the campaign is as its run registered it; edit it first")]
    NothingChanged,
    #[error("a run keeps its campaign's id; put it back, or start another run")]
    IdChanged,
    #[error("this run's campaign file is not where it was; propose it with `holdpoint amend`")]
    CampaignMoved,
    #[error(
        "there are grades for what phase {0} decides, so it must give its verdict; put it back, or end the run with \
         `holdpoint ratify --reject`"
    )]
    OwesVerdict(PhaseId),

    #[error("the running holdpoint cannot read this command: {0}")]
    Unreadable(serde_json::Error),
    #[error("the process that has this run does not answer; is it suspended?")]
    NoReply,
    /// The process that has the run refused, in these words.
    #[error("{0}")]
    Relayed(String),
}
