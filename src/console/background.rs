//! Keeping the figures that the tab in view needs up to date.

use std::sync::mpsc::Sender;
use std::time::Duration;

use jiff::Timestamp;

use super::call_list::Query;
use super::figures::{HypothesisFigures, PhaseProgress, PhaseTables, phase_on_show};
use super::follower::JournalFollower;
use super::job::Refresher;
use super::keys::Tab;
use super::panels::{memo, results};
use super::screen::Screen;
use super::terminal::Wake;
use crate::journal::{RunStage, RunState};
use crate::money::Usd;
use crate::stored::AttemptId;
use crate::{record, report};

const OFTEN: Duration = Duration::from_millis(200);
const SELDOM: Duration = Duration::from_secs(1);

/// Each job's input is how many events it has seen.
pub struct Background {
    pub vitals: PhaseProgress,
    pub outlook: Option<HypothesisFigures>,
    /// Spent or reserved by all runs, if this one draws on a pool.
    pub pool_used: Option<Usd>,
    /// Its inputs include the second while the phase's clock runs.
    vitals_job: Refresher<(usize, Option<i64>), PhaseProgress>,
    outlook_job: Refresher<usize, Option<HypothesisFigures>>,
    /// Its input is the time, since other runs draw on the pool too.
    pool_job: Refresher<i64, Option<Usd>>,
    findings_job: Refresher<usize, Vec<PhaseTables>>,
    memo_job: Refresher<usize, String>,
    listing_job: Refresher<usize, Option<Vec<AttemptId>>>,
    tab: Option<Tab>,
    query: Query,
}

impl Background {
    pub fn new() -> Self {
        Self {
            vitals: PhaseProgress::default(),
            outlook: None,
            pool_used: None,
            pool_job: Refresher::every(SELDOM),
            vitals_job: Refresher::every(OFTEN),
            outlook_job: Refresher::every(SELDOM),
            findings_job: Refresher::every(SELDOM),
            memo_job: Refresher::every(SELDOM),
            listing_job: Refresher::every(OFTEN),
            tab: None,
            query: Query::default(),
        }
    }

    pub fn hurry(&mut self) {
        self.vitals_job.hurry();
        self.outlook_job.hurry();
        self.findings_job.hurry();
        self.memo_job.hurry();
        self.listing_job.hurry();
    }

    /// Says whether anything new has come.
    pub fn refresh(&mut self, waker: &Sender<Wake>, follower: &JournalFollower, screen: &mut Screen) -> bool {
        let (state, events) = (&follower.state, follower.state.events);
        let running = state.stage(follower.live) == RunStage::Running;
        if self.tab.replace(screen.tab) != Some(screen.tab) || (!running && state.calls.in_flight.is_empty()) {
            self.hurry();
        }
        if self.query != screen.listing.query {
            self.query = screen.listing.query.clone();
            self.listing_job.forget();
        }
        let now = if follower.live { Timestamp::now().max(state.updated_at) } else { state.updated_at };
        let clock = running.then(|| now.as_second());
        let vitals = self.vitals_job.poll(waker, state, (events, clock), move |state| PhaseProgress::of(state, now));
        let mut arrived = vitals.map(|vitals| self.vitals = vitals);
        arrived = arrived.or(match screen.tab {
            Tab::Live => {
                let work = |state: &RunState| HypothesisFigures::of(state, phase_on_show(state)?);
                self.outlook_job.poll(waker, state, events, work).map(|outlook| self.outlook = outlook)
            }
            Tab::Calls => {
                let query = self.query.clone();
                let found = self.listing_job.poll(waker, state, events, move |state| query.answer(state));
                found.map(|found| screen.listing.found = found)
            }
            Tab::Results => {
                let findings = self.findings_job.poll(waker, state, events, PhaseTables::of);
                findings.map(|findings| screen.results.replace(results::page(state, &findings)))
            }
            Tab::Memo => {
                let memo = self.memo_job.poll(waker, state, events, report::memo);
                memo.map(|markdown| screen.memo.replace(memo::page(&markdown)))
            }
            Tab::Checklist | Tab::Log => None,
        });
        if screen.tab == Tab::Live && state.spec.pool.is_some() && !state.simulated {
            let now = Timestamp::now();
            let work = move |state: &RunState| record::pool_used(state.spec.pool.as_ref()?, now).ok();
            let used = self.pool_job.poll(waker, state, now.as_second(), work);
            arrived = arrived.or(used.map(|used| self.pool_used = used));
        }
        arrived.is_some()
    }
}
