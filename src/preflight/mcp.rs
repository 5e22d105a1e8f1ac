//! Asks a campaign's MCP servers for their tools. The lists become part of the campaign, so its lock and its run pin them.

use std::collections::HashMap;
use std::sync::Arc;

use futures_util::future::join_all;

use crate::campaign::{Campaign, Problem, Problems};
use crate::steps::list_mcp_tools;
use crate::stored::ToolName;

pub async fn declare_tools(campaign: &mut Campaign) -> Result<(), Problems> {
    let (spec, folder) = (campaign.spec.clone(), &campaign.folder);
    let servers = spec.tools.iter().filter_map(|(name, tool)| Some((name, tool.mcp()?)));
    let lists =
        join_all(servers.map(|(name, server)| async move { (name, list_mcp_tools(server, folder).await) })).await;
    let mut problems = Vec::new();
    for (name, list) in lists {
        match list {
            Ok(declarations) => Arc::make_mut(&mut campaign.spec).tools[name].declarations = declarations,
            Err(error) => {
                let cause = format!("the MCP server {error}");
                problems.push(campaign.problem(&["tools", name, "mcp"], cause, error.remedy().to_owned()));
            }
        }
    }
    problems.extend(repeated_names(campaign));
    if problems.is_empty() { Ok(()) } else { Err(Problems(problems)) }
}

fn repeated_names<'a>(campaign: &'a Campaign) -> impl Iterator<Item = Problem> + 'a {
    campaign.spec.arms.iter().filter_map(|(arm_name, arm)| {
        let mut offered = HashMap::new();
        let declared =
            |entry: &'a ToolName| campaign.spec.tools[entry].declarations.iter().map(move |tool| (&tool.name, entry));
        let (name, first, second) = arm
            .tool_names()
            .iter()
            .flat_map(declared)
            .find_map(|(name, entry)| Some((name, offered.insert(name, entry)?, entry)))?;
        let cause = format!("`{first}` and `{second}` both have a tool named `{name}`");
        Some(campaign.problem(&["arms", arm_name, "tools"], cause, "leave one of them out with `only`".to_owned()))
    })
}
