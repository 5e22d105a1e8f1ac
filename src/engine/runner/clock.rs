//! The time by which waits are kept.

use std::time::{Duration, Instant};

use jiff::Timestamp;

/// The system's time, except that it goes on at the same pace when that is set back.
pub struct Clock {
    time: Timestamp,
    read_at: Instant,
}

impl Clock {
    pub fn start() -> Self {
        Self { time: Timestamp::now(), read_at: Instant::now() }
    }

    pub fn now(&mut self) -> Timestamp {
        let (system, instant) = (Timestamp::now(), Instant::now());
        self.time = advanced(self.time, instant - self.read_at, system);
        self.read_at = instant;
        self.time
    }
}

/// A system time that is ahead is followed, since the monotonic clock may stand still while the machine sleeps.
fn advanced(time: Timestamp, elapsed: Duration, system: Timestamp) -> Timestamp {
    time.checked_add(elapsed).unwrap_or(time).max(system)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_follows_the_system_forward_and_never_back() {
        let at = |second| Timestamp::from_second(second).unwrap();
        let after_two_seconds = |system| advanced(at(5_000), Duration::from_secs(2), at(system));
        assert_eq!([5_002, 1_402, 8_602].map(after_two_seconds), [5_002, 5_002, 8_602].map(at));
    }
}
