//! Sharing a pool's cap. A run reserves a slice before it spends, so a kill can only leave too much counted.

use jiff::Timestamp;
use jiff::civil::Date;

use super::entry::{RunEntry, day_of};
use super::store::{RecordError, UserRecord, state_folder};
use crate::money::Usd;
use crate::stored::Pool;

/// A slice is at most one part in this many of what the pool has left, so that other runs can use nearly all of it.
const SLICES: u64 = 16;

/// A request to move a run's ceiling. `keep` and `need` are levels of its spent and held money together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PoolRequest {
    /// What the run may reach while it waits for the answer. It is never above the present ceiling.
    pub keep: Usd,
    /// What a waiting call would take it to.
    pub need: Option<Usd>,
    /// How much it would like beyond that.
    pub slice: Usd,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PoolGrant {
    pub ceiling: Usd,
    /// This is set if the request's need was not met.
    pub shortage: Option<PoolShortage>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PoolShortage {
    /// Spent, held and reserved in the period, by all runs.
    pub used: Usd,
    /// Whether the need would fit if other processes released what they hold.
    pub may_pass: bool,
}

/// What this user's runs have spent or reserved of a pool in its present period.
pub fn pool_used(pool: &Pool, now: Timestamp) -> Result<Usd, RecordError> {
    let Some(record) = UserRecord::existing(&state_folder()?)? else { return Ok(Usd::ZERO) };
    let _snapshot = record.connection.unchecked_transaction()?;
    let (start, rows) = (pool.per.start(day_of(now)), record.rows("reserving = ?", [&*pool.name])?);
    let reserved = rows.iter().filter(|row| record.counts_since(row, start)).map(|row| record.outstanding(row));
    Ok(record.spent_since(pool, start)? + reserved.sum::<Usd>())
}

impl UserRecord {
    /// Decides a claim against the other runs' rows. Call it under [`UserRecord::lock`], once `own` has been put.
    pub(super) fn grant(
        &self,
        own: &RunEntry,
        pool: &Pool,
        claim: PoolRequest,
        now: Timestamp,
    ) -> Result<PoolGrant, RecordError> {
        let Some(need) = claim.need else { return Ok(PoolGrant { ceiling: claim.keep, shortage: None }) };
        let start = pool.per.start(day_of(now));
        let (mut lasting, mut passing) = (self.spent_since(pool, start)?, Usd::ZERO);
        for other in self.rows("reserving = ?", [&*pool.name])?.iter().filter(|other| other.run != own.run) {
            if self.is_live(other.run) && !other.standing().has_batches {
                passing += other.outstanding();
            } else if self.counts_since(other, start) {
                lasting += self.outstanding(other);
            }
        }
        let (wanted, room) = (need - own.standing().spent.usd, pool.cap_usd - lasting - passing);
        if wanted <= room {
            let slice = claim.slice.min(Usd::from_nanos((room - wanted).nanos() / SLICES));
            return Ok(PoolGrant { ceiling: claim.keep.max(need + slice), shortage: None });
        }
        let used = lasting + passing + own.standing().held.usd;
        Ok(PoolGrant {
            ceiling: claim.keep,
            shortage: Some(PoolShortage { used, may_pass: wanted <= pool.cap_usd - lasting }),
        })
    }

    /// Whether what a run has outstanding can fall in a period that starts on this day.
    pub(super) fn counts_since(&self, run: &RunEntry, start: Date) -> bool {
        run.day() >= start || run.standing().has_batches || self.is_live(run.run)
    }

    /// Later days count too, so that a clock that is set back frees nothing.
    pub(super) fn spent_since(&self, pool: &Pool, start: Date) -> Result<Usd, RecordError> {
        let mut select = self.connection.prepare_cached("SELECT nano_usd FROM days WHERE pool = ? AND day >= ?")?;
        let days = select.query_map((&*pool.name, start.to_string()), |row| row.get(0).map(i64::unsigned_abs))?;
        days.map(|nanos| Ok(Usd::from_nanos(nanos?))).sum()
    }
}
