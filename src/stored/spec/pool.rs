//! A cap that several runs share.

use std::fmt;

use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use crate::money::Usd;
use crate::stored::PoolName;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pool {
    pub name: PoolName,
    pub cap_usd: Usd,
    pub per: Period,
}

/// The stretch of the UTC calendar that a pool's cap covers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Period {
    Day,
    Month,
    Ever,
}

impl Period {
    /// The first day of the period that `today` is in.
    pub fn start(self, today: Date) -> Date {
        match self {
            Self::Day => today,
            Self::Month => today.first_of_month(),
            Self::Ever => Date::ZERO,
        }
    }
}

impl fmt::Display for Period {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Day => "a day",
            Self::Month => "a month",
            Self::Ever => "in all",
        })
    }
}
