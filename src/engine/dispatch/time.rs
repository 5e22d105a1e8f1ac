//! Arithmetic on times that cannot overflow, since providers choose some of the waits.

use jiff::{Timestamp, TimestampArithmetic};

pub fn later(at: Timestamp, by: impl Into<TimestampArithmetic>) -> Timestamp {
    at.checked_add(by).unwrap_or(Timestamp::MAX)
}
