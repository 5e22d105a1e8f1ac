//! When an attempt is given up. A stream whose text keeps coming is not, and keep-alives count for nothing.

use std::sync::LazyLock;
use std::time::Duration;

use regex::bytes::Regex;
use tokio::time::Instant;

const GRACE: Duration = Duration::from_millis(250);
/// Far enough back to find a field whose name came in the chunk before.
const OVERLAP: usize = 32;

/// The start of a piece of text, reasoning or a tool call's arguments, in any wire format.
static OUTPUT: LazyLock<Regex> = LazyLock::new(|| {
    let names = "content|reasoning|reasoning_content|refusal|arguments|text|thinking|partial_json|delta";
    Regex::new(&format!(r#"(?-u)"(?:{names})" ?: ?"[^"]"#)).expect("the pattern is fixed")
});

pub(super) struct Deadline {
    timeout: Duration,
    started: Instant,
    /// From `started`, as is `latest`.
    due: Duration,
    latest: Duration,
}

impl Deadline {
    /// Output can put the deadline off by a second for each of `output_tokens`, so that an endless stream still ends.
    pub fn new(timeout: Duration, output_tokens: u64) -> Self {
        let latest = timeout.saturating_add(Duration::from_secs(output_tokens));
        Self { timeout, started: Instant::now(), due: timeout, latest }
    }

    pub fn elapsed_ms(&self) -> u32 {
        u32::try_from(self.started.elapsed().as_millis()).unwrap_or(u32::MAX)
    }

    /// Takes the body after its last `added` bytes came.
    pub fn notice(&mut self, body: &[u8], added: usize) {
        let old = (body.len() - added).min(OVERLAP);
        if OUTPUT.find_iter(&body[body.len() - added - old..]).any(|found| found.end() > old) {
            self.due = self.started.elapsed().saturating_add(self.timeout).min(self.latest);
        }
    }

    /// `None` if the deadline came first.
    pub async fn wait<T>(&mut self, work: impl Future<Output = T>) -> Option<T> {
        let mut work = std::pin::pin!(work);
        loop {
            if let Ok(done) = tokio::time::timeout(self.due.saturating_sub(self.started.elapsed()), &mut work).await {
                return Some(done);
            }
            // A deadline that is noticed late has passed while this process was suspended, and the reply may be waiting.
            let elapsed = self.started.elapsed();
            if elapsed <= self.due.saturating_add(GRACE) {
                return None;
            }
            (self.due, self.latest) = (elapsed + GRACE, self.latest.saturating_add(elapsed + GRACE - self.due));
        }
    }
}
