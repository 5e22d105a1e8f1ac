//! Running a user's program behind its meter: once for a step, or as a worker that serves many.

use std::io;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use tokio::sync::Semaphore;

use super::RunInputs;
use super::meter::{Meter, Metered};
use super::shared_state::locked;
use crate::steps::{ProgramFailure, UserProgramJob, WorkerProcess, run_for_reply};
use crate::stored::Spec;

/// What a program printed or why it failed, and how long that took.
pub type TimedOutput = (Result<String, ProgramFailure>, Duration);

/// The workers of one arm. Each is started when it is first needed, and ends with the pool.
pub struct WorkerPool {
    pub spec: Arc<Spec>,
    places: Semaphore,
    idle: Mutex<Vec<Worker>>,
}

struct Worker {
    process: WorkerProcess,
    /// Its calls are charged to the item that it is answering.
    meter: Option<Meter>,
}

impl WorkerPool {
    pub fn new(spec: Arc<Spec>, places: u32) -> Self {
        Self { spec, places: Semaphore::new(places as usize), idle: Mutex::default() }
    }

    /// Dropping the future ends the worker, since its next line would answer this item.
    pub async fn run(
        &self,
        job: UserProgramJob,
        inputs: &RunInputs,
        relay: impl Fn(Metered),
    ) -> io::Result<TimedOutput> {
        let _place = self.places.acquire().await.map_err(io::Error::other)?;
        let idle = locked(&self.idle).pop();
        let mut worker = match idle.and_then(|mut worker| worker.process.is_ready().then_some(worker)) {
            Some(worker) => worker,
            None => {
                let (meter, environment) = open_meter(&job, self.spec.clone(), inputs).await?;
                match WorkerProcess::start(&job.program, &inputs.prepared.campaign.folder, &environment) {
                    Ok(process) => Worker { process, meter },
                    Err(failure) => return Ok((Err(failure), Duration::ZERO)),
                }
            }
        };
        let Worker { process, meter } = &mut worker;
        let output = metered(process.ask(&job.program, job.stdin), meter.as_mut(), relay).await;
        locked(&self.idle).push(worker);
        Ok(output)
    }
}

pub async fn run_once(
    job: UserProgramJob,
    spec: Arc<Spec>,
    inputs: &RunInputs,
    relay: impl Fn(Metered),
) -> io::Result<TimedOutput> {
    let (mut meter, environment) = open_meter(&job, spec, inputs).await?;
    let running = run_for_reply(&job.program, &inputs.prepared.campaign.folder, job.stdin, &environment);
    Ok(metered(running, meter.as_mut(), relay).await)
}

/// The job's meter, if it has one, and the variables that point a program at it.
async fn open_meter(
    job: &UserProgramJob,
    spec: Arc<Spec>,
    inputs: &RunInputs,
) -> io::Result<(Option<Meter>, Vec<(String, String)>)> {
    let Some(access) = &job.meter else { return Ok((None, Vec::new())) };
    let meter = Meter::open(spec, access).await?;
    let environment = meter.environment(&inputs.keys);
    Ok((Some(meter), environment))
}

async fn metered(
    running: impl Future<Output = Result<String, ProgramFailure>>,
    meter: Option<&mut Meter>,
    relay: impl Fn(Metered),
) -> TimedOutput {
    let started = Instant::now();
    let Some(meter) = meter else { return (running.await, started.elapsed()) };
    let mut running = std::pin::pin!(running);
    loop {
        tokio::select! {
            biased;
            Some(request) = meter.next() => relay(request),
            output = &mut running => return (output, started.elapsed()),
        }
    }
}
