//! A tool that is one of the user's programs. It reads the item and the arguments as JSON, and prints its result.

use futures_util::future::BoxFuture;
use serde_json::json;

use super::source::{ToolEnvironment, ToolOutcome, ToolRequest, ToolSource};
use crate::steps::process::run_program;
use crate::stored::Program;

pub struct CommandTool(pub Program);

impl ToolSource for CommandTool {
    fn run<'a>(&'a self, request: &'a ToolRequest, environment: ToolEnvironment<'a>) -> BoxFuture<'a, ToolOutcome> {
        Box::pin(async move {
            let stdin = json!({"item": request.item.json(), "arguments": request.arguments}).to_string();
            match run_program(&self.0, environment.folder, stdin.into_bytes(), &[]).await {
                Ok(printed) => ToolOutcome::ok(printed.trim_end().to_owned()),
                Err(failure) => match failure.exit() {
                    Some((code, said)) => {
                        ToolOutcome::error(format!("the tool exited with status {code}\n{said}").trim_end())
                    }
                    None => ToolOutcome::failed(failure),
                },
            }
        })
    }
}
