//! `tools`: what an arm's model may call.

use std::time::Duration;

use indexmap::IndexMap;
use serde_json::{Value, json};

use super::from_yaml::{Either, Many, table};
use super::grader::SchemaFile;
use super::key_path::{quoted, suggest};
use super::mcp::{MCP_TIMEOUT, McpKeys};
use super::program::{TIMEOUT, with_imports};
use super::scalars::{FilePath, Whole, Word, words};
use super::text_value::{DatasetNeeds, TextValue};
use crate::campaign::dataset::{check_tool_name, check_tool_schema, tool_parameters};
use crate::campaign::{Template, imports};
use crate::chat::ToolDeclaration;
use crate::stored::{McpServer, OnRestart, SandboxName, Tool, ToolKind};

const DEFAULT_MAX_BYTES: usize = 16 << 10;
const SHELL_DESCRIPTION: &str = "Runs a shell command and returns what it prints. Each command starts in the working \
    folder, whose files are kept from one command to the next. Nothing else is kept, and there is no network.";

words!(OnRestart { "halt" => OnRestart::Halt, "replay" => OnRestart::Replay, "continue" => OnRestart::Continue });

table! {
    struct ToolKeys {
        /// What the model is told that the tool does.
        description: TextValue,
        /// The JSON Schema of its arguments, inline or as `{file: PATH}`. Default: no arguments.
        parameters: Either<SchemaFile, Value>,
        /// A program that reads `item` and `arguments` as JSON, and prints the result.
        command: Vec<String>,
        /// More files that the program depends on, to pin.
        files: Many<FilePath>,
        /// The deadline for one call, and for an MCP server to start. Default: 5m, or 1m for an MCP server.
        timeout: Duration,
        /// The template of the result, in place of a program.
        result: TextValue,
        /// Makes the tool a shell in this sandbox. It then takes no `parameters`.
        sandbox: SandboxName,
        /// An MCP server, in place of `description`, `parameters` and a program. The model is offered its tools.
        mcp: McpKeys,
        /// The server's tools to offer. Default: all.
        only: Many<Word>,
        /// What a resumed conversation does if its server may have lost state. Default: halt.
        on_restart: OnRestart,
        /// A longer result is cut, with a note that says so. Default: 16384.
        max_bytes: Whole<50, 8_000_000>,
    }
}

impl ToolKeys {
    pub fn resolve(
        &self,
        name: &str,
        needs_of_sandboxes: &IndexMap<String, DatasetNeeds>,
        needs: &mut DatasetNeeds,
    ) -> Option<Tool> {
        let kind = match self.place.kind(
            "a tool",
            &[
                ("command", &["files", "timeout"]),
                ("result", &[]),
                ("mcp", &["files", "timeout", "only", "on_restart"]),
                ("sandbox", &[]),
            ],
        ) {
            Some("mcp") => return self.server(),
            Some("command") => {
                with_imports(&self.command, &self.files, self.timeout.value().unwrap_or(TIMEOUT)).map(ToolKind::Command)
            }
            Some("sandbox") => {
                self.place.forbid(&["parameters"], "a shell, which takes a `command`");
                *needs = needs_of_sandboxes.get(&**self.sandbox.get()?)?.clone();
                self.sandbox.value().map(ToolKind::Shell)
            }
            _ => needs.template(&self.result, &["item", "arguments"]).map(ToolKind::Template),
        };
        let (declaration, kind) = (self.declaration(name)?, kind?);
        self.refuse_if_it_always_errs(&kind, &declaration.parameters);
        Some(Tool { declarations: vec![declaration], kind, max_bytes: self.max_bytes() })
    }

    /// A tool's errors go back to the model, so these mistakes would pass for the model's own.
    fn refuse_if_it_always_errs(&self, kind: &ToolKind, parameters: &Value) {
        match kind {
            ToolKind::Command(program) => {
                let folder = self.place.files().folder.clone();
                if let Some(script) =
                    imports::script_of(&program.command).filter(|script| !folder.join(script).exists())
                {
                    let cause = format!("there is no file {}", quoted(script));
                    self.command.refuse(cause, "correct the path, which starts from the campaign's folder");
                }
            }
            ToolKind::Template(source) => {
                // A schema that names no property leaves the arguments open.
                let declared = parameters["properties"].as_object().filter(|declared| !declared.is_empty());
                let (Some(declared), Ok(template)) = (declared, Template::compile(source)) else { return };
                let (names, schema) = (template.names(), parameters.to_string());
                let used = names.iter().filter_map(|name| name.strip_prefix("arguments.")?.split('.').next());
                for name in used.filter(|name| !schema.contains(&format!("\"{name}\""))) {
                    let cause = format!("the template uses the argument {}, which `parameters` lacks", quoted(name));
                    self.result.refuse(cause, suggest(name, declared.keys().map(String::as_str)));
                }
            }
            ToolKind::Shell(_) | ToolKind::Mcp(_) => {}
        }
    }

    fn max_bytes(&self) -> usize {
        self.max_bytes.value().unwrap_or(DEFAULT_MAX_BYTES)
    }

    fn server(&self) -> Option<Tool> {
        self.place.forbid(&["description", "parameters"], "an MCP server, which declares its own tools");
        if self.only.get().is_some_and(|Many(names)| names.is_empty()) {
            self.only.refuse("this names no tool", "name some, or remove it to offer them all");
        }
        let address = self.mcp.get()?.resolve(&self.files, self.timeout.value().unwrap_or(MCP_TIMEOUT))?;
        let only = self.only.items().iter().map(|Word(name)| name.clone()).collect();
        let kind = ToolKind::Mcp(McpServer { address, only, on_restart: self.on_restart.value() });
        Some(Tool { declarations: Vec::new(), kind, max_bytes: self.max_bytes() })
    }

    fn declaration(&self, name: &str) -> Option<ToolDeclaration> {
        if let Err(error) = check_tool_name(name) {
            self.place.refuse(error.to_string(), "rename the tool");
        }
        if self.sandbox.is_written() {
            let description = self.description.value().unwrap_or_else(|| SHELL_DESCRIPTION.to_owned());
            let parameters =
                json!({"type": "object", "properties": {"command": {"type": "string"}}, "required": ["command"]});
            return Some(ToolDeclaration { name: name.to_owned(), description, parameters });
        }
        let written = self.parameters.get().map_or(Some(Value::Null), SchemaFile::json)?;
        match tool_parameters(written).and_then(|schema| check_tool_schema(&schema).map(|()| schema)) {
            Ok(parameters) => {
                let description = self.description.value().unwrap_or_default();
                Some(ToolDeclaration { name: name.to_owned(), description, parameters })
            }
            Err(error) => self
                .parameters
                .fail(error.to_string(), "write one such as {type: object, properties: {sku: {type: string}}}"),
        }
    }
}
