use std::sync::Arc;

use jiff::Timestamp;
use tempfile::TempDir;

use super::*;
use crate::digest::Digest;
use crate::journal::ChainHead;
use crate::money::Usd;
use crate::stored::{Period, Pool, Registration, Spec};

fn usd(text: &str) -> Usd {
    text.parse().unwrap()
}

struct Run {
    recorder: Recorder,
    registration: Arc<Registration>,
    standing: RunTotals,
}

impl Run {
    /// Starts a run in a pool of $10.
    fn start(home: &TempDir, name: &str, per: Period) -> Self {
        let pool = Some(Pool { name: "team".into(), cap_usd: usd("10"), per });
        let registration = Registration { spec: Arc::new(Spec { pool, ..Spec::default() }), ..Registration::default() };
        let recorder = Recorder::take(UserRecord::open(home.path()).unwrap(), Digest::of(name)).unwrap().unwrap();
        Self { recorder, registration: Arc::new(registration), standing: RunTotals::default() }
    }

    fn note(&mut self, at: &str, claim: Option<PoolRequest>) -> Option<PoolGrant> {
        let (standing, registration) = (self.standing.clone(), self.registration.clone());
        self.recorder
            .note(ChainHead::default(), EntryUpdate { at: at.parse().unwrap(), standing, registration, claim })
            .unwrap()
    }

    /// Holds that much more if the pool allows it.
    fn hold(&mut self, at: &str, amount: &str) -> Result<(), PoolShortage> {
        let keep = self.standing.committed().usd;
        let grant =
            self.note(at, Some(PoolRequest { keep, need: Some(keep + usd(amount)), slice: Usd::ZERO })).unwrap();
        grant.shortage.map_or(Ok(()), Err)?;
        self.standing.held.usd += usd(amount);
        self.note(at, None);
        Ok(())
    }

    fn settle(&mut self, at: &str, amount: &str) {
        (self.standing.held.usd, self.standing.spent.usd) = (Usd::ZERO, self.standing.spent.usd + usd(amount));
        self.note(at, Some(PoolRequest { keep: self.standing.spent.usd, need: None, slice: Usd::ZERO }));
    }
}

const JANUARY_30: &str = "2030-01-30T23:59:59Z";
const JANUARY_31: &str = "2030-01-31T00:00:00Z";
const FEBRUARY_1: &str = "2030-02-01T00:00:00Z";

#[test]
fn a_pool_has_room_again_only_in_a_later_period() {
    let expected = [(Period::Day, [true, true]), (Period::Month, [false, true]), (Period::Ever, [false, false])];
    for (per, has_room) in expected {
        let home = TempDir::new().unwrap();
        let mut run = Run::start(&home, "a", per);
        run.hold(JANUARY_30, "10").unwrap();
        run.settle(JANUARY_30, "10");
        let mut fits = |at| run.hold(at, "1").map(|()| run.settle(at, "0")).is_ok();
        assert!(!fits(JANUARY_30) && !fits("2029-06-01T00:00:00Z"), "{per:?}");
        assert_eq!([JANUARY_31, FEBRUARY_1].map(fits), has_room, "{per:?}");
    }
}

#[test]
fn a_hold_counts_in_the_next_period_while_it_can_still_be_billed() {
    let home = TempDir::new().unwrap();
    let (mut first, mut second) = (Run::start(&home, "a", Period::Day), Run::start(&home, "b", Period::Day));
    first.hold(JANUARY_30, "8").unwrap();
    assert_eq!(second.hold(JANUARY_31, "3"), Err(PoolShortage { used: usd("8"), may_pass: true }));
    drop(first);
    assert_eq!(second.hold(JANUARY_30, "3"), Err(PoolShortage { used: usd("8"), may_pass: false }));
    assert_eq!(second.hold(JANUARY_31, "3"), Ok(()));

    second.standing.has_batches = true;
    second.note(JANUARY_31, None);
    drop(second);
    assert_eq!(Run::start(&home, "c", Period::Day).hold(FEBRUARY_1, "8").unwrap_err().used, usd("3"));
}

#[test]
fn spend_falls_on_the_day_on_which_it_was_settled() {
    let home = TempDir::new().unwrap();
    let mut run = Run::start(&home, "a", Period::Month);
    for (at, spent) in [(JANUARY_30, "1"), (JANUARY_30, "3"), (JANUARY_31, "4"), (FEBRUARY_1, "5"), (FEBRUARY_1, "8")] {
        run.standing.spent.usd = usd(spent);
        run.note(at, None);
    }
    let now: Timestamp = FEBRUARY_1.parse().unwrap();
    let spending = UserRecord::open(home.path()).unwrap().spending(now).unwrap();
    assert_eq!(spending.days.values().map(|day| day.usd).collect::<Vec<_>>(), ["3", "1", "4"].map(usd));
    assert_eq!((spending.usd, spending.pools["team"].usd), (usd("8"), usd("4")));
}

#[test]
fn a_torn_file_of_progress_leaves_the_row_standing() {
    let home = TempDir::new().unwrap();
    let mut run = Run::start(&home, "a", Period::Ever);
    run.settle(JANUARY_30, "2");
    drop(run);
    let record = UserRecord::open(home.path()).unwrap();
    std::fs::write(record.progress_file(Digest::of("a")), "{\"version\": 99, \"sta").unwrap();
    assert_eq!(record.run(Digest::of("a")).unwrap().unwrap().standing().spent.usd, usd("2"));
}
