//! How serious a monitor's reading or a log line is.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Halt;
use crate::digest::Digest;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Level {
    #[default]
    Ok,
    Warn,
    Halt,
}
