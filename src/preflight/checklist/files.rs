//! Whether the process may have as many files open as the phase will need.

use super::ChecklistInputs;
use crate::steps::programs_at_once;
use crate::stored::{CheckItem, CheckItemKind};
use crate::text::grouped;

/// The journal, the exports, the terminal and git.
const FOR_ITSELF: u64 = 64;
/// The pipes to a program and to its warden, and its meter's sockets.
const FOR_A_PROGRAM: u64 = 10;

/// Systems start a process with far fewer than they allow it: 256 on macOS.
#[cfg(unix)]
pub fn allow_open_files() {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    // macOS refuses more than its own ceiling, even under a hard limit of infinity.
    let wanted = [1 << 16, 10_240].map(|files: u64| files.min(maximum.unwrap_or(u64::MAX)));
    let mut more = wanted.into_iter().filter(|files| current.is_some_and(|current| current < *files));
    more.any(|files| setrlimit(Resource::Nofile, Rlimit { current: Some(files), maximum }).is_ok());
}

#[cfg(unix)]
fn limit() -> Option<u64> {
    rustix::process::getrlimit(rustix::process::Resource::Nofile).current
}

#[cfg(not(unix))]
pub fn allow_open_files() {}

#[cfg(not(unix))]
fn limit() -> Option<u64> {
    None
}

pub fn check(inputs: ChecklistInputs) -> Option<CheckItem> {
    let (spec, work, plan) = (inputs.spec(), inputs.phase.work.as_ref()?, inputs.phase_plan()?);
    let live = plan.models.iter().filter(|(name, _)| !spec.models[*name].batch);
    let calls: u64 = live.map(|(name, plan)| plan.total.calls.min(spec.models[name].concurrency.into())).sum();
    let programs = if spec.runs_programs(work) { plan.units.min(programs_at_once(work) as u64) } else { 0 };
    // In a rehearsal both ends of a connection are this process's.
    let needed = FOR_ITSELF + calls * (1 + u64::from(inputs.simulated)) + programs * FOR_A_PROGRAM;
    let limit = limit().filter(|limit| needed > *limit)?;
    Some(CheckItemKind::OpenFiles.about(&plan.id).fail(
        format!("its concurrency takes about {} open files, and the system allows {}", grouped(needed), grouped(limit)),
        "lower `concurrency`, or raise the hard limit (`ulimit -Hn`)",
    ))
}
