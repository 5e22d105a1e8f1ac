//! The tools that each of a phase's MCP servers offers. The item for the lock says whether they have changed.

use indexmap::IndexSet;

use super::ChecklistInputs;
use crate::stored::{CheckItem, CheckItemKind, ToolName};
use crate::text;

pub fn check(inputs: ChecklistInputs<'_>) -> Vec<CheckItem> {
    let spec = inputs.spec();
    let arms = inputs.phase.work.iter().flat_map(|work| &work.arms);
    let entries: IndexSet<_> = arms.flat_map(|arm| spec.arms[arm].tool_names()).collect();
    let item = |entry: &ToolName| {
        let names: Vec<_> = spec.tools[entry].declarations.iter().map(|tool| tool.name.as_str()).collect();
        let detail = format!("offers {}: {}", text::counted(names.len() as u64, "tool"), names.join(", "));
        CheckItemKind::Mcp.about(entry).ok(detail)
    };
    entries.into_iter().filter(|entry| spec.tools[*entry].mcp().is_some()).map(item).collect()
}
