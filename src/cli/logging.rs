//! Diagnostics on standard error, for whoever sets `HOLDPOINT_LOG`.

use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use super::{CliResult, Exit};

const VARIABLE: &str = "HOLDPOINT_LOG";

/// Without the variable no subscriber is installed, and each place that logs costs one comparison.
pub fn start() -> CliResult<()> {
    let Some(value) = std::env::var_os(VARIABLE).filter(|value| !value.is_empty()) else { return Ok(()) };
    let level = value.to_str().and_then(|value| value.parse::<LevelFilter>().ok());
    let level = level.ok_or_else(|| Exit::BadInput.because(format!("{VARIABLE} must be off, info, debug or trace")))?;
    // Libraries stay silent, since they could log addresses and headers.
    let own_events = Targets::new().with_target(env!("CARGO_CRATE_NAME"), level);
    let lines = tracing_subscriber::fmt::layer().with_writer(std::io::stderr).log_internal_errors(false);
    tracing_subscriber::registry().with(own_events).with(lines).init();
    Ok(())
}
