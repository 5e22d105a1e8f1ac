//! The record in totals: the document that `spend --json` prints.

use std::collections::BTreeMap;

use jiff::Timestamp;
use jiff::civil::Date;
use serde::Serialize;

use super::entry::day_of;
use super::store::{RecordError, UserRecord};
use crate::digest::Digest;
use crate::money::Usd;
use crate::stored::{CampaignId, Period, PoolName, Verdict};

#[derive(Debug, Default, Serialize)]
pub struct Spending {
    pub usd: Usd,
    pub pools: BTreeMap<PoolName, PoolSpend>,
    pub campaigns: BTreeMap<CampaignId, SpendTotal>,
    pub days: BTreeMap<Date, SpendTotal>,
    /// The oldest first.
    pub runs: Vec<RunSpend>,
}

#[derive(Debug, Default, Serialize)]
pub struct SpendTotal {
    pub usd: Usd,
}

/// For the present period, with the cap and period of the latest run that named the pool.
#[derive(Debug, Serialize)]
pub struct PoolSpend {
    pub usd: Usd,
    /// Held for calls or set aside by runs, and not yet spent.
    pub reserved_usd: Usd,
    pub cap_usd: Usd,
    pub per: Period,
}

#[derive(Debug, Serialize)]
pub struct RunSpend {
    pub run: Digest,
    pub campaign: CampaignId,
    pub folder: String,
    pub pool: Option<PoolName>,
    pub usd: Usd,
    pub attempts: u64,
    pub verdict: Option<Verdict>,
    pub head: Digest,
    pub updated_at: Timestamp,
}

impl UserRecord {
    pub fn spending(&self, now: Timestamp) -> Result<Spending, RecordError> {
        let _snapshot = self.connection.unchecked_transaction()?;
        let (mut spending, rows) = (Spending::default(), self.rows("true", [])?);
        let mut select = self.connection.prepare("SELECT day, nano_usd FROM days")?;
        for day in select.query_map([], |row| Ok((row.get::<_, String>(0)?, row.get::<_, i64>(1)?)))? {
            let (day, nanos) = day?;
            let day = day.parse().map_err(|_| RecordError::Damaged(format!("{day} is not a date")))?;
            spending.days.entry(day).or_default().usd += Usd::from_nanos(nanos.unsigned_abs());
        }

        let mut pooled: Vec<_> = rows.iter().filter_map(|row| Some((row.progress.at, row.pool.as_ref()?))).collect();
        pooled.sort_by_key(|(at, _)| *at);
        for pool in pooled.into_iter().map(|(_, pool)| (&pool.name, pool)).collect::<BTreeMap<_, _>>().into_values() {
            let usd = self.spent_since(pool, pool.per.start(day_of(now)))?;
            let total = PoolSpend { usd, reserved_usd: Usd::ZERO, cap_usd: pool.cap_usd, per: pool.per };
            spending.pools.insert(pool.name.clone(), total);
        }

        for row in rows {
            let entry = self.refreshed(row.clone());
            let standing = entry.standing();
            // The calls that a killed process left in flight may have been billed.
            let has_lost_holds = standing.held.usd > Usd::ZERO && !standing.has_batches && !self.is_live(entry.run);
            let usd = if has_lost_holds { standing.committed().usd } else { standing.spent.usd };
            let unsaved = usd - row.standing().spent.usd;
            if unsaved > Usd::ZERO {
                spending.days.entry(entry.day()).or_default().usd += unsaved;
            }
            if let Some(pool) = entry.pool.as_ref().and_then(|pool| spending.pools.get_mut(&pool.name))
                && self.counts_since(&entry, pool.per.start(day_of(now)))
            {
                pool.usd += unsaved;
                pool.reserved_usd += self.outstanding(&row) - unsaved;
            }
            spending.usd += usd;
            spending.campaigns.entry(entry.campaign.clone()).or_default().usd += usd;
            spending.runs.push(RunSpend {
                run: entry.run,
                usd,
                attempts: standing.committed().attempts,
                verdict: standing.findings.verdict(),
                head: entry.progress.head.hash,
                updated_at: entry.progress.at,
                pool: entry.pool.map(|pool| pool.name),
                campaign: entry.campaign,
                folder: entry.folder,
            });
        }
        Ok(spending)
    }
}
