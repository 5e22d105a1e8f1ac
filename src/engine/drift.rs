//! Looking for drift while a phase runs, without blocking the dispatcher.

use std::io;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::shared_state::locked;
use crate::preflight::{Disturbance, DriftWatch, Write};
use crate::stored::Halt;

const INTERVAL: Duration = Duration::from_secs(2);
/// How many writes in a row may void programs' results before the run halts.
const MOST_WRITES: usize = 5;

#[derive(Clone)]
pub struct SharedWatch(Arc<Mutex<DriftWatch>>);

impl SharedWatch {
    pub fn new(watch: DriftWatch) -> Self {
        Self(Arc::new(Mutex::new(watch)))
    }

    async fn with<T: Send + 'static>(self, look: impl FnOnce(&mut DriftWatch) -> T + Send + 'static) -> io::Result<T> {
        Ok(tokio::task::spawn_blocking(move || look(&mut locked(&self.0))).await?)
    }

    pub async fn look(self) -> io::Result<Option<Halt>> {
        self.with(DriftWatch::look).await
    }

    pub async fn until_drift(self) -> io::Result<Halt> {
        loop {
            tokio::time::sleep(INTERVAL).await;
            if let Some(halt) = self.clone().look().await? {
                return Ok(halt);
            }
        }
    }

    /// Checks the pinned files after a program has ended.
    pub async fn after_program(self, started: Instant) -> io::Result<Option<Disturbance>> {
        let ended = Instant::now();
        self.with(move |watch| watch.after_program(started, ended)).await
    }
}

/// The writes to pinned files that have voided a result since one was last kept.
#[derive(Default)]
pub struct WriteStreak(Vec<Write>);

impl WriteStreak {
    /// Gives a halt once running the programs again looks futile.
    pub fn add(&mut self, write: Write) -> Option<Halt> {
        if !self.0.contains(&write) {
            self.0.push(write);
        }
        (self.0.len() > MOST_WRITES).then(|| Some(std::mem::take(&mut self.0).last()?.halt())).flatten()
    }

    pub fn end(&mut self) {
        self.0.clear();
    }
}
