//! The provider that `--simulate` gives to the engine.

use crate::engine::{RehearsalServer, StartRehearsal};
use crate::simulator::Simulator;

pub const SIMULATOR: StartRehearsal = |spec, folder| {
    Box::pin(async move {
        let simulator = Simulator::keeping_batches(spec, folder).await?;
        Ok(RehearsalServer { url: simulator.url().to_owned(), _running: Box::new(simulator) })
    })
};
