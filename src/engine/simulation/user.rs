//! What lies around the simulated run: the user's record, a rival in its pool, and a backup of its folder.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::random::Dice;
use crate::digest::Digest;
use crate::journal::{ChainHead, RunFolder, RunState};
use crate::money::Usd;
use crate::record::{EntryUpdate, PoolRequest, Recorder, RunTotals, UserRecord};
use crate::stored::Registration;

pub struct User {
    dice: Dice,
    pub state_folder: PathBuf,
    rival: Option<Rival>,
    backup: Option<(Vec<u8>, Value)>,
    restores_left: u64,
}

/// Another process's run in the same pool, with one call at a time.
struct Rival {
    recorder: Recorder,
    totals: RunTotals,
    ceiling: Usd,
    calls_left: u64,
}

impl User {
    /// May give the campaign a pool.
    pub fn new(seed: u64, scratch: &Path, campaign: &mut Value) -> Self {
        let (mut dice, state_folder) = (Dice::new(!seed), scratch.join("state"));
        let rival = dice.one_in(3).then(|| {
            campaign["budget"]["pool"] =
                json!({"name": "team", "cap_usd": dice.pick(&[0.02, 0.05, 0.5]), "per": "ever"});
            let recorder = Recorder::take(UserRecord::open(&state_folder).unwrap(), Digest::of("rival"));
            Rival {
                recorder: recorder.unwrap().unwrap(),
                totals: RunTotals::default(),
                ceiling: Usd::ZERO,
                calls_left: 6,
            }
        });
        // The simulated batch engine cannot tell two copies' batches apart.
        let has_batches = campaign["models"].as_object().unwrap().values().any(|model| model["batch"] == true);
        let restores_left = if has_batches { 0 } else { dice.below(3) };
        Self { dice, state_folder, rival, backup: None, restores_left }
    }

    /// What the rival has spent and holds.
    pub fn rival_usd(&self) -> Usd {
        self.rival.as_ref().map_or(Usd::ZERO, |rival| rival.totals.committed().usd)
    }

    /// May let the rival settle its call or ask for another. Says whether it was granted a hold.
    pub fn move_rival(&mut self, registration: &Arc<Registration>, now: Timestamp) -> bool {
        let Some(rival) = self.rival.as_mut().filter(|_| self.dice.one_in(10)) else { return false };
        let Rival { recorder, totals, ceiling, calls_left } = rival;
        let mut note = |totals: &RunTotals, claim| {
            let note = EntryUpdate { at: now, standing: totals.clone(), registration: registration.clone(), claim };
            recorder.note(ChainHead::default(), note).unwrap()
        };
        if totals.held.usd > Usd::ZERO {
            totals.spent.usd += std::mem::take(&mut totals.held.usd).scaled(self.dice.below(4), 3);
            *ceiling = totals.spent.usd.min(*ceiling);
            note(totals, Some(PoolRequest { keep: *ceiling, need: None, slice: Usd::ZERO }));
        } else if *calls_left > 0 {
            let hold = Usd::from_nanos(1_000_000 + self.dice.below(8_000_000));
            let need = totals.spent.usd + hold;
            *ceiling =
                note(totals, Some(PoolRequest { keep: *ceiling, need: Some(need), slice: hold })).unwrap().ceiling;
            if need <= *ceiling {
                (totals.held.usd, *calls_left) = (hold, *calls_left - 1);
                note(totals, None);
                return true;
            }
        }
        false
    }

    /// Runs `end`, and undoes what that wrote to the record's database, as if the process had been killed.
    pub fn kill(&self, end: impl FnOnce()) {
        let database = self.state_folder.join("record/runs.sqlite");
        let before = fs::read(&database).unwrap();
        end();
        fs::write(database, before).unwrap();
    }

    /// While no process has the run, may back it up or restore it. Says whether it restored it.
    pub fn back_up_or_restore(&mut self, folder: &RunFolder, campaign: &mut Value) -> bool {
        match &self.backup {
            Some((journal, then)) if self.restores_left > 0 && self.dice.one_in(2) => {
                fs::write(folder.journal(), journal).unwrap();
                *campaign = then.clone();
                self.restores_left -= 1;
                return true;
            }
            None => self.backup = Some((fs::read(folder.journal()).unwrap(), campaign.clone())),
            Some(_) => {}
        }
        false
    }

    /// Call this when everything is durable and nothing is in flight.
    pub fn check_record(&self, state: &RunState, now: Timestamp) {
        let spending = UserRecord::open(&self.state_folder).unwrap().spending(now).unwrap();
        let own = spending.runs.iter().find(|run| run.run == state.run).unwrap();
        assert_eq!(own.usd, state.ledger.spent.usd, "the record differs from the ledger");
        assert_eq!(spending.days.values().map(|day| day.usd).sum::<Usd>(), spending.usd, "the days do not add up");
        if let Some(pool) = spending.pools.get("team") {
            assert_eq!(pool.usd, spending.usd, "the pool differs from its runs");
            assert!(pool.usd + pool.reserved_usd >= state.ledger.committed().usd + self.rival_usd());
        }
    }
}
