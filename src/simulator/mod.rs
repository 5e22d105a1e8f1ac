//! A provider on loopback that plays any campaign's models, for rehearsals and the demo.

mod answer;
mod answer_text;
mod batch;
mod judge;
mod model;
mod pattern;
mod random;
mod server;
mod wire;

#[cfg(test)]
mod tests;

pub use self::server::Simulator;
