//! The run's only truth: hash-chained events in SQLite, and their fold into [`RunState`].

mod as_pairs;
mod attempts_left;
mod batch;
mod calls;
mod checkpoint;
mod disk_reserve;
#[cfg(test)]
pub mod fixture;
mod fold;
mod folder;
mod history;
mod item_sample;
mod item_table;
mod ledger;
mod log_lines;
mod monitor_count;
mod next_action;
mod open_files;
mod packed_rows;
mod read_in_parallel;
mod reader;
mod registered;
mod replay;
mod row_identity;
mod rows;
mod schema;
mod snapshot;
mod spare;
mod state;
mod step_table;
mod store;
mod summary;
mod tool_runs;
mod try_cache;
mod version;
mod writer;

pub use self::batch::{BatchStage, BatchState, BatchSummary, Batches, OpenBatch};
pub use self::calls::{Attempt, AttemptEnd, Calls, ModelState};
pub use self::disk_reserve::DiskReserve;
pub use self::fold::Violation;
pub use self::folder::{RunFolder, RunLock, is_locked, lock_patiently};
pub use self::item_sample::ItemSample;
pub use self::item_table::{ItemEntry, ItemIndex, ItemTable};
pub use self::ledger::{Cap, Ledger, Shortfall};
pub use self::monitor_count::{MonitorCount, counts_against};
pub use self::next_action::{NextAction, RunStage};
pub use self::open_files::OpenFiles;
pub use self::reader::{CheckedEvent, Reader};
pub use self::replay::Replay;
pub use self::row_identity::RowIdentity;
pub use self::schema::{ChainHead, FORMAT, JournalError};
pub use self::snapshot::Snapshot;
pub use self::spare::Spare;
pub use self::state::{DecidedGate, LogLine, PhaseState, RefusedHold, RunState};
pub use self::step_table::{
    ArmRepeat, ColumnIndex, ColumnKey, GradeColumn, GradeIndex, ModelIndex, PhaseUnits, StepId, StepState, StepTable,
};
pub use self::summary::{GateSummary, HaltSummary, HypothesisSummary, PhaseSummary, Spend, Summary};
pub use self::try_cache::LatestTry;
pub use self::version::{PROGRAM, Versions, is_earlier_release};
pub use self::writer::Writer;
