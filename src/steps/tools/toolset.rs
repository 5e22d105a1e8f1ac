//! An arm's tools: what its model is offered, and what becomes of each call that it makes.

use std::sync::Arc;

use indexmap::IndexMap;
use serde_json::Value;

use super::command::CommandTool;
use super::mcp::{McpSessions, McpTool};
use super::shell::Workspace;
use super::source::{ToolJob, ToolOutcome, ToolRequest, ToolSource};
use crate::campaign::{Item, Template, Vars, json_value};
use crate::chat::{Message, ToolCall, ToolDeclaration};
use crate::digest::{Digest, Hasher};
use crate::steps::error::StepFault;
use crate::steps::keys::program_shape;
use crate::stored::{McpAddress, Pin, PinRole, Spec, Tool, ToolKind};
use crate::text;

/// Later calls in the same reply get an error. Without a limit, a conversation's cost would have no bound.
pub const MAX_CALLS_A_REPLY: u32 = 64;

#[derive(Clone)]
enum Runner {
    /// It needs no I/O and always gives the same result, so the step renders it itself.
    Template(Template),
    Source(Arc<dyn ToolSource>),
    /// Each call depends on those before it.
    Shell(Arc<Workspace>),
}

/// How a tool is run, and the hash of what decides its results.
fn runner(tool: &Tool, spec: &Spec, pins: &[Pin]) -> Result<(Runner, Digest), StepFault> {
    Ok(match &tool.kind {
        ToolKind::Template(source) => (Runner::Template(Template::compile(source)?), Digest::of(source)),
        ToolKind::Shell(sandbox) => {
            let workspace = Workspace::new(sandbox, spec)?;
            let shape = workspace.shape;
            (Runner::Shell(workspace.into()), shape)
        }
        ToolKind::Mcp(server) => {
            let shape = match &server.address {
                McpAddress::Command(program) => program_shape(program, pins),
                McpAddress::Url { url, headers, .. } => Digest::of_json(&(url, headers)),
            };
            (Runner::Source(Arc::new(McpTool::new(server, &tool.declarations))), shape)
        }
        ToolKind::Command(program) => {
            (Runner::Source(Arc::new(CommandTool(program.clone()))), program_shape(program, pins))
        }
    })
}

struct Callable {
    runner: Runner,
    schema: jsonschema::Validator,
    max_bytes: usize,
    /// Starts the key of each of its runs.
    shape: Digest,
}

pub struct Toolset {
    pub declarations: Arc<[ToolDeclaration]>,
    /// The hash of what decides the results of all its tools.
    pub shape: Digest,
    by_name: IndexMap<String, Callable>,
}

/// What becomes of a call.
pub enum Prepared {
    Done(ToolOutcome),
    Job(ToolJob),
}

impl Toolset {
    pub fn new<'a>(tools: impl Iterator<Item = &'a Tool>, spec: &Spec, pins: &[Pin]) -> Result<Self, StepFault> {
        // Any program may read a frozen file, so a result from before one changed is not served again.
        let frozen: Vec<_> = pins.iter().filter(|pin| pin.role == PinRole::Frozen).map(|pin| pin.sha256).collect();
        let (mut declarations, mut by_name, mut all) = (Vec::new(), IndexMap::new(), Hasher::default());
        for tool in tools {
            let (runner, shape) = runner(tool, spec, pins)?;
            all.field(Digest::of_json(&(shape, tool.max_bytes)).0);
            let shape = Digest::of_json(&(shape, tool.max_bytes, &frozen));
            for declaration in &tool.declarations {
                let schema = jsonschema::validator_for(&declaration.parameters)
                    .map_err(|error| StepFault::ToolSchema(declaration.name.clone(), error.to_string()))?;
                let callable = Callable { runner: runner.clone(), schema, max_bytes: tool.max_bytes, shape };
                by_name.insert(declaration.name.clone(), callable);
                declarations.push(declaration.clone());
            }
        }
        Ok(Self { declarations: declarations.into(), shape: all.finish(), by_name })
    }

    /// The most bytes of any result.
    pub fn max_bytes(&self) -> usize {
        self.by_name.values().map(|tool| tool.max_bytes).max().unwrap_or_default()
    }

    /// `index` says which of its reply's calls it is.
    /// `said` is the conversation after its opening, up to and with that reply.
    pub fn prepare(
        &self,
        index: u32,
        call: &ToolCall,
        item: &Item,
        said: &[Message],
        sessions: &McpSessions,
    ) -> Prepared {
        if index >= MAX_CALLS_A_REPLY {
            return Prepared::Done(ToolOutcome::error(format_args!("only {MAX_CALLS_A_REPLY} calls are run at once")));
        }
        let Some(tool) = self.by_name.get(&call.name) else {
            let (name, known) =
                (text::one_line(&call.name, 80), Vec::from_iter(self.by_name.keys().map(String::as_str)));
            let error = ToolOutcome::error(format_args!("there is no tool `{name}`; use {}", known.join(", ")));
            return Prepared::Done(error.limited(self.max_bytes()));
        };
        let done = |outcome: ToolOutcome| Prepared::Done(outcome.limited(tool.max_bytes));
        let arguments = match tool.arguments(call) {
            Ok(arguments) => arguments,
            Err(error) => return done(error),
        };
        let source: Arc<dyn ToolSource> = match &tool.runner {
            Runner::Template(template) => return done(render(template, item, &arguments)),
            Runner::Source(source) => source.clone(),
            Runner::Shell(workspace) => {
                match workspace.shell_call(
                    arguments["command"].as_str().unwrap_or_default(),
                    item,
                    said,
                    index as usize,
                ) {
                    Ok(call) => Arc::new(call),
                    Err(outcome) => return done(outcome),
                }
            }
        };
        let key = Digest::of_json(&(tool.shape, &call.name, &arguments, item.json()));
        let request = ToolRequest { name: call.name.clone(), arguments, item: item.clone() };
        Prepared::Job(ToolJob { index, key, request, source, sessions: sessions.clone(), max_bytes: tool.max_bytes })
    }
}

impl Callable {
    fn arguments(&self, call: &ToolCall) -> Result<Value, ToolOutcome> {
        let arguments = call.parsed_arguments().map(Value::Object);
        let arguments = arguments
            .map_err(|error| ToolOutcome::error(format_args!("the arguments are not a JSON object: {error}")))?;
        if let Err(error) = self.schema.validate(&arguments) {
            let path = error.instance_path().to_string();
            let place = if path.is_empty() { path } else { format!(" at {path}") };
            return Err(ToolOutcome::error(format_args!("the arguments do not fit the schema{place}: {error}")));
        }
        Ok(arguments)
    }
}

fn render(template: &Template, item: &Item, arguments: &Value) -> ToolOutcome {
    match template.render(&Vars::new(item).with("arguments", json_value(arguments))) {
        Ok(text) => ToolOutcome::ok(text),
        Err(error) if error.could_be_the_answers => {
            ToolOutcome::error(format_args!("there is no result for these arguments: {}", error.cause))
        }
        Err(error) => ToolOutcome::failed(error),
    }
}
