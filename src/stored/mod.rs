//! Every type that a journal or a lock stores, as JSON. What a release has written must open in every later one, so:
//!
//! - A stored name keeps its spelling, and a variant is never removed.
//! - A new field has `#[serde(default, skip_serializing_if = ...)]`, and its absence means what earlier releases did. The loader
//!   fills in a new default, never serde. Keys of steps hash some of these types, and so stay the same too.
//! - A hash that is checked later is taken of stored bytes: see [`Verbatim`](crate::digest::Verbatim).

mod batch;
mod call;
mod checklist;
mod event;
mod gate;
mod grade;
mod history;
mod ids;
mod level;
mod lock;
mod names;
mod plan;
mod preview;
mod race;
mod registered;
mod registration;
mod result;
mod sensitivity;
mod service;
mod spec;
mod step;
mod tool_run;

pub use self::batch::{BatchChange, BatchClosure, BatchEnd, BatchMembership};
pub use self::call::{
    Api, CallFailure, CallPurpose, ConnectionError, ContextWindow, FailureKind, LeastInput, ResponseEnd, ResponseMeta,
    Usage,
};
pub use self::checklist::{CheckItem, CheckItemKind, CheckStatus, CheckSubject, Checklist, RepoHead};
pub use self::event::{Charge, Event, Held, PendingEvent, RetryDecision, Settled, Steer, StepEnded};
pub use self::gate::{
    Amendment, BudgetScope, CappedVerdict, Clearing, Decision, Evidence, Gate, Halt, HaltReason, Question, Released,
    hash_to_sign,
};
pub use self::grade::{Grade, Mark, Status};
pub use self::history::{EarlierTries, LostEvents, LostRun, RunDecisions};
pub use self::ids::{AttemptId, BatchId, Seq, StepName};
pub use self::level::Level;
pub use self::lock::{Ancestor, Anchor, Change, Lock};
pub use self::names::{
    ArmName, CampaignId, ContextName, DatasetName, GraderName, HypothesisName, ItemId, Label, ModelName, PhaseId,
    PoolName, RubricName, SandboxName, ToolName,
};
pub use self::plan::{ModelPlan, PhasePlan, Plan, Workload};
pub use self::preview::Preview;
pub use self::race::{ArmDrop, RacePlan, RaceResult, RacedArm};
pub use self::registered::{AsRegistered, RegisteredState};
pub use self::registration::{ItemInfo, Pin, PinRole, Registration, Selection};
pub use self::result::{
    Caveat, Correction, EarlyStopSaving, HypothesisResult, IntervalMethod, MissingShare, PhaseResult, Verdict,
};
pub use self::sensitivity::{AssumedScores, DesignWarning, DetectableEffect, Sensitivity, SequentialLength};
pub use self::service::Service;
pub use self::spec::{
    Arm, ArmTools, Bound, Budget, ByteSize, ChatApi, Check, CheckKind, CommandArm, Context, ContextRule, ContextTool,
    ContextToolOutput, Corpus, Dataset, Dimension, Documents, Examples, ExtractPattern, GateSpec, Gateway,
    GatewayAlias, GitPin, Grader, Header, Headers, Hypothesis, ImageTokens, Inference, ItemFilter, JsonMode, Judge,
    LastTurn, LoopWording, Marks, Matrix, McpAddress, McpServer, Measure, Missing, Model, ModelArm, Monitor,
    MonitorKind, OnRestart, OptionColumns, Panel, PatternError, PatternMatch, Period, Phase, PhaseWork, Pool, Price,
    PriceStep, Program, Protocol, Provider, ProviderTerms, Rates, ReadinessCheck, Reduce, RetrievalLoop, Rubric,
    Sandbox, Select, SimulatedUser, SimulatorSettings, Spec, Split, Surcharges, Test, Tests, Tool, ToolKind,
    unbracketed,
};
pub use self::step::{StepEnd, meets_serves};
pub use self::tool_run::{ToolCallId, ToolRun, ToolStatus};
