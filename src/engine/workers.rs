//! The I/O of a run: calls, programs, jobs and the watch for drift. Workers decide nothing, and only report back.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use foldhash::HashMap;
use tokio::sync::{mpsc, oneshot};
use tokio::task::AbortHandle;

use super::commit_loop::Executor;
use super::dispatch::{BatchOpResult, Dispatcher, Effect, Input, JobResults, MeterRequestId};
use super::drift::{SharedWatch, WriteStreak};
use super::error::RunError;
use super::meter::{FailedCall, Metered, MeteredCall};
use super::programs::{TimedOutput, WorkerPool, run_once};
use super::shared_state::{SharedState, locked};
use super::{RunInputs, batch_worker};
use crate::journal::{RunFolder, StepId};
use crate::preflight::{Disturbance, DriftWatch, Write};
use crate::provider::batch::{BatchClient, BatchError, BatchResults};
use crate::provider::{EncodedRequest, Exchange, LiveText, OutgoingCall, Sender};
use crate::sandbox::Sandboxes;
use crate::steps::{ProgramJob, ToolJob, ToolOutcome, UserProgramJob, WorkerPlaces, run_sandboxed};
use crate::stored::{
    ArmName, AttemptId, BatchId, CallPurpose, Halt, ModelName, ResponseEnd, ResponseMeta, Spec, StepName, ToolCallId,
};

pub enum WorkerReport {
    Exchanged(AttemptId, Exchange),
    /// With the download that the next operation goes on from.
    Batch(BatchId, Box<(Result<BatchOpResult, BatchError>, Option<BatchResults>)>),
    Prepared(JobResults),
    Ran(StepId, TimedOutput),
    /// With whatever happened to the pinned files while the tool ran.
    ToolRan(ToolCallId, ToolOutcome, Option<Disturbance>),
    Metered(StepId, Metered),
    /// The client of a metered call has stopped waiting.
    HungUp(StepId, MeterRequestId),
    Drifted(Halt),
    /// A pinned file was written while this step's program ran, so its result is not used.
    Tainted(StepId, Write),
    /// Something on this machine failed that no step is to blame for.
    Failed(std::io::Error),
}

/// A task that ends when it is dropped.
struct Task(AbortHandle);

impl Task {
    fn spawn(work: impl Future<Output = ()> + Send + 'static) -> Self {
        Self(tokio::spawn(work).abort_handle())
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        if !self.0.is_finished() {
            self.0.abort();
        }
    }
}

pub struct Workers {
    pub inputs: RunInputs,
    pub sender: Sender,
    shared: Arc<SharedState>,
    reports: mpsc::UnboundedSender<WorkerReport>,
    calls: HashMap<AttemptId, (Task, Instant)>,
    programs: HashMap<StepId, Task>,
    pools: HashMap<ArmName, Arc<WorkerPool>>,
    tools: HashMap<ToolCallId, Task>,
    meter_requests: HashMap<MeterRequestId, (StepId, oneshot::Sender<Result<Bytes, FailedCall>>)>,
    meter_request_count: u64,
    drift: Option<(SharedWatch, Task)>,
    writes: WriteStreak,
    folder: RunFolder,
    sandboxes: Arc<Sandboxes>,
    batch_operations: HashMap<BatchId, Task>,
    downloads: HashMap<BatchId, BatchResults>,
}

impl Workers {
    pub fn new(
        inputs: RunInputs,
        sender: Sender,
        folder: RunFolder,
        shared: Arc<SharedState>,
        reports: mpsc::UnboundedSender<WorkerReport>,
    ) -> Self {
        let (calls, programs, meter_requests, batch_operations, downloads) = Default::default();
        Self {
            sandboxes: Sandboxes::new(&inputs.prepared.campaign.folder, &folder.absolute()).into(),
            inputs,
            sender,
            shared,
            reports,
            calls,
            programs,
            pools: HashMap::default(),
            tools: HashMap::default(),
            meter_requests,
            meter_request_count: 0,
            drift: None,
            writes: WriteStreak::default(),
            folder,
            batch_operations,
            downloads,
        }
    }

    fn send(&mut self, attempt: AttemptId, model: ModelName, request: EncodedRequest, purpose: CallPurpose) {
        tracing::debug!(%attempt, %model, bytes = request.body.len(), "sending a call");
        let live = self.inputs.prepared.spec().models[&model].stream.then(LiveText::default);
        if let Some(live) = &live {
            locked(&self.shared.streams).insert(attempt, live.clone());
        }
        let (sender, reports) = (self.sender.clone(), self.reports.clone());
        let task = Task::spawn(async move {
            let exchange = sender.send(&model, &request, OutgoingCall { purpose, live }).await;
            let _ = reports.send(WorkerReport::Exchanged(attempt, exchange));
        });
        self.calls.insert(attempt, (task, Instant::now()));
    }

    fn run_tool(&mut self, call: ToolCallId, step: StepName, job: ToolJob) {
        tracing::debug!(attempt = %call.attempt, index = call.index, "starting a tool");
        let simulated = self.inputs.simulated;
        let (campaign, sandboxes, reports) =
            (self.inputs.prepared.clone(), self.sandboxes.clone(), self.reports.clone());
        let watch = self.drift.as_ref().map(|(watch, _)| watch.clone());
        let task = Task::spawn(async move {
            let started = Instant::now();
            let outcome = job.run(&campaign.campaign.folder, &sandboxes, &step, simulated).await;
            let disturbance = match watch {
                Some(watch) => watch.after_program(started).await,
                None => Ok(None),
            };
            let _ = reports
                .send(disturbance.map_or_else(WorkerReport::Failed, |seen| WorkerReport::ToolRan(call, outcome, seen)));
        });
        self.tools.insert(call, task);
    }

    /// Workers that were started under an earlier registration are replaced.
    fn pool(&mut self, places: &WorkerPlaces, spec: &Arc<Spec>) -> Arc<WorkerPool> {
        if let Some(pool) = self.pools.get(&places.arm).filter(|pool| Arc::ptr_eq(&pool.spec, spec)) {
            return pool.clone();
        }
        let pool = Arc::new(WorkerPool::new(spec.clone(), places.count));
        self.pools.insert(places.arm.clone(), pool.clone());
        pool
    }

    fn report_abandoned(&self, attempt: AttemptId, after: Duration) {
        let wire = ResponseMeta {
            ending: ResponseEnd::Abandoned,
            latency_ms: after.as_millis().try_into().unwrap_or(u32::MAX),
            ..ResponseMeta::default()
        };
        let _ = self.reports.send(WorkerReport::Exchanged(attempt, Exchange { wire, body: Bytes::new() }));
    }

    /// Names a metered call, and watches for its client to hang up until the call is answered.
    fn track_meter_request(
        &mut self,
        step: StepId,
        mut client: oneshot::Sender<Result<Bytes, FailedCall>>,
    ) -> MeterRequestId {
        self.meter_request_count += 1;
        let (id, (reply, replied), reports) =
            (MeterRequestId(self.meter_request_count), oneshot::channel(), self.reports.clone());
        self.meter_requests.insert(id, (step, reply));
        tokio::spawn(async move {
            tokio::select! {
                answer = replied => drop(answer.map(|answer| client.send(answer))),
                () = client.closed() => drop(reports.send(WorkerReport::HungUp(step, id))),
            }
        });
        id
    }

    /// Tells the dispatcher what a worker reported.
    pub fn relay(&mut self, report: WorkerReport, dispatcher: &mut Dispatcher) -> Result<(), RunError> {
        match report {
            WorkerReport::Exchanged(attempt, exchange) => {
                self.calls.remove(&attempt);
                locked(&self.shared.streams).remove(&attempt);
                dispatcher.handle(Input::Exchange(attempt, exchange))
            }
            WorkerReport::Batch(batch, report) => {
                let (result, download) = *report;
                self.batch_operations.remove(&batch);
                self.downloads.extend(download.map(|download| (batch, download)));
                dispatcher.handle(Input::Batch(batch, Box::new(result)))
            }
            WorkerReport::Prepared(results) => dispatcher.handle(Input::Prepared(results)),
            WorkerReport::Tainted(step, write) => {
                // A worker may have read the file as it was for a moment.
                self.pools.clear();
                self.execute(Effect::Kill(step));
                self.writes.add(write).into_iter().for_each(|halt| dispatcher.buffer.halt(halt));
                dispatcher.handle(Input::ProgramDiscarded(step))
            }
            WorkerReport::Ran(step, (output, took)) => {
                tracing::debug!(?step, succeeded = output.is_ok(), "program ended");
                self.writes.end();
                self.execute(Effect::Kill(step));
                dispatcher.handle(Input::ProgramEnded(step, output, took))
            }
            WorkerReport::ToolRan(call, outcome, disturbance) => {
                self.tools.remove(&call);
                // A tool may read any pinned file, so its result is used only if none was written while it ran.
                let outcome = disturbance.is_none().then_some(outcome);
                match disturbance {
                    None => self.writes.end(),
                    Some(Disturbance::Drifted(halt)) => self.relay(WorkerReport::Drifted(halt), dispatcher)?,
                    Some(Disturbance::Rewritten(write)) => {
                        self.writes.add(write).into_iter().for_each(|halt| dispatcher.buffer.halt(halt))
                    }
                }
                dispatcher.handle(Input::ToolEnded(call, outcome))
            }
            WorkerReport::Metered(step, Metered::Call(MeteredCall { model, request, reply })) => {
                let id = self.track_meter_request(step, reply);
                dispatcher.handle(Input::MeterRequest { step, id, model, request })
            }
            WorkerReport::Metered(step, Metered::Refused(why)) => dispatcher.handle(Input::MeterRefusal(step, why)),
            WorkerReport::HungUp(step, id) => {
                if self.meter_requests.remove(&id).is_some() {
                    dispatcher.handle(Input::HangUp(step, id))?;
                }
                Ok(())
            }
            WorkerReport::Drifted(halt) => {
                if self.drift.take().is_some() {
                    dispatcher.buffer.halt(halt);
                }
                Ok(())
            }
            WorkerReport::Failed(error) => Err(error.into()),
        }
    }

    /// Starts looking for drift, or with `None` stops. Programs that stay running do not outlive the watch on their files.
    pub fn watch_for_drift(&mut self, watch: Option<DriftWatch>) {
        self.pools.clear();
        let reports = self.reports.clone();
        self.drift = watch.map(SharedWatch::new).map(|watch| {
            let drift = watch.clone().until_drift();
            let report =
                async move { drop(reports.send(drift.await.map_or_else(WorkerReport::Failed, WorkerReport::Drifted))) };
            (watch, Task::spawn(report))
        });
    }

    /// Looks at once, if the run is looking for drift.
    pub async fn look_for_drift(&mut self) -> std::io::Result<Option<Halt>> {
        let Some((watch, _)) = &self.drift else { return Ok(None) };
        watch.clone().look().await
    }
}

impl Executor for Workers {
    fn execute(&mut self, effect: Effect) {
        match effect {
            Effect::Send { attempt, model, request, purpose } => self.send(attempt, model, request, purpose),
            Effect::Abandon(attempt) => {
                // A finished call's report is already on its way, with a reply that was paid for.
                if let Some((_, since)) = self.calls.remove(&attempt).filter(|(task, _)| !task.0.is_finished()) {
                    self.report_abandoned(attempt, since.elapsed());
                }
            }
            Effect::Batch { batch, model, tag, operation } => {
                tracing::debug!(%batch, %model, operation = <&str>::from(&*operation), "starting an operation on a batch");
                let (client, mut download) =
                    (BatchClient::new(self.sender.clone(), model, tag), self.downloads.remove(&batch));
                let (folder, reports) = (self.folder.clone(), self.reports.clone());
                let task = Task::spawn(async move {
                    let result = batch_worker::run(*operation, client, folder, &mut download).await;
                    let _ = reports.send(WorkerReport::Batch(batch, Box::new((result, download))));
                });
                self.batch_operations.insert(batch, task);
            }
            Effect::RemoveFolder(unit) => self.sandboxes.remove_folder(&unit),
            // It cannot read the pinned files, so a write to one does not taint it.
            Effect::Run { step, name, job: ProgramJob::Sandboxed(job), .. } => {
                let (sandboxes, reports) = (self.sandboxes.clone(), self.reports.clone());
                let task = Task::spawn(async move {
                    let started = Instant::now();
                    let output = run_sandboxed(&sandboxes, &job, &name).await;
                    let _ = reports.send(WorkerReport::Ran(step, (output, started.elapsed())));
                });
                self.programs.insert(step, task);
            }
            Effect::Run { step, job: ProgramJob::User(job), spec, .. } => {
                tracing::debug!(?step, "starting a program");
                let pool = job.worker.as_ref().map(|places| self.pool(places, &spec));
                let (inputs, reports) = (self.inputs.clone(), self.reports.clone());
                let watch = self.drift.as_ref().map(|(watch, _)| watch.clone());
                let task = Task::spawn(async move {
                    let report = run_watched(step, job, pool, spec, &inputs, &reports, watch).await;
                    let _ = reports.send(report.unwrap_or_else(WorkerReport::Failed));
                });
                self.programs.insert(step, task);
            }
            Effect::Prepare(jobs) => {
                let reports = self.reports.clone();
                tokio::task::spawn_blocking(move || {
                    // The dispatcher waits for every batch, so a panic has to reach it too.
                    let results = catch_unwind(AssertUnwindSafe(|| jobs.run()));
                    let results = results.unwrap_or_else(|_| Err(std::io::Error::other("preparing a step panicked")));
                    let _ = reports.send(results.map_or_else(WorkerReport::Failed, WorkerReport::Prepared));
                });
            }
            Effect::RunTool { call, step, job } => self.run_tool(call, step, job),
            Effect::KillTool(call) => drop(self.tools.remove(&call)),
            Effect::Kill(step) => {
                self.programs.remove(&step);
                self.meter_requests.retain(|_, (of, _)| *of != step);
            }
            Effect::Deliver { request: id, answer } => {
                if let Some(((_, reply), answer)) = self.meter_requests.remove(&id).zip(answer) {
                    let _ = reply.send(answer);
                }
            }
        }
    }

    fn calls_in_flight(&self) -> usize {
        self.calls.len()
    }
}

/// A program may read any pinned file, so its result is used only if none was written while it ran.
async fn run_watched(
    step: StepId,
    job: UserProgramJob,
    pool: Option<Arc<WorkerPool>>,
    spec: Arc<Spec>,
    inputs: &RunInputs,
    reports: &mpsc::UnboundedSender<WorkerReport>,
    watch: Option<SharedWatch>,
) -> std::io::Result<WorkerReport> {
    let started = Instant::now();
    let relay = |request| drop(reports.send(WorkerReport::Metered(step, request)));
    let output = match pool {
        Some(pool) => pool.run(job, inputs, relay).await?,
        None => run_once(job, spec, inputs, relay).await?,
    };
    let Some(watch) = watch else { return Ok(WorkerReport::Ran(step, output)) };
    Ok(match watch.after_program(started).await? {
        None => WorkerReport::Ran(step, output),
        Some(Disturbance::Drifted(halt)) => WorkerReport::Drifted(halt),
        Some(Disturbance::Rewritten(write)) => WorkerReport::Tainted(step, write),
    })
}
