//! A file for each kind of step.

pub mod check;
pub mod conversation;
pub mod judge;
pub mod precomputed;
pub mod program;
pub mod retrieval_loop;
pub mod review;
pub mod sandboxed;
pub mod service;
pub mod single_call;
