//! A provider on loopback that plays any campaign's models, for rehearsals and the demo.

mod answer;
mod batch;
mod dice;
mod judge;
mod pattern;
mod player;
mod prose;
mod server;
mod wire;

#[cfg(test)]
mod tests;

pub use self::server::Simulator;
