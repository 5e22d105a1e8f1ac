//! A provider on loopback that plays any campaign's models, for rehearsals and the demo.

mod answer;
mod answer_text;
mod batch;
mod embeddings;
mod errors;
mod judge;
mod model;
mod pattern;
mod random;
mod request;
mod requested_model;
mod server;
mod tool_calls;
mod user;

#[cfg(test)]
mod tests;

pub use self::server::Simulator;
