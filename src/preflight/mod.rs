//! What comes before any money is spent: the plan and the checklist.

mod checklist;
pub mod download;
mod drift;
pub mod embeddings;
pub mod git;
mod git_requirements;
mod ignored;
mod lineage;
mod mcp;
mod plan;
mod prepare;
mod projection;
pub mod trust;

pub use self::checklist::{ChecklistInputs, allow_open_files, checklist};
pub use self::drift::{Disturbance, DriftWatch, Write};
pub use self::ignored::ignored;
pub use self::lineage::{anchors_of, exports_commit, record_parent};
pub use self::plan::{plan, plan_phases};
pub use self::prepare::prepare;
pub use self::projection::{PreflightError, Projection};
