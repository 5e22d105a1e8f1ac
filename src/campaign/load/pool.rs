//! `budget.pool`.

use super::from_yaml::table;
use super::scalars::{Name, words};
use crate::money::Usd;
use crate::stored::{Period, Pool};

words!(Period { "day" => Self::Day, "month" => Self::Month, "ever" => Self::Ever });

table! {
    struct PoolKeys {
        /// All of this user's runs that give this name share the cap.
        name: Name = "name the pool, such as `name: team`",
        /// No request is sent that could take the pool's spending in one period past this.
        cap_usd: Usd = "state the most dollars that the pool's runs may spend together",
        /// The period, by the UTC calendar.
        per: Period = "write `per: day`, `per: month` or `per: ever`",
    }
}

impl PoolKeys {
    pub fn resolve(&self) -> Option<Pool> {
        let Name(name) = self.name.get()?;
        Some(Pool { name: name.as_str().into(), cap_usd: self.cap_usd.value()?, per: self.per.value()? })
    }
}
