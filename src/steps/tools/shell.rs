//! A tool that runs the model's shell commands in a sandbox, in a folder that lasts as long as the unit.

use futures_util::future::BoxFuture;

use super::source::{ToolEnvironment, ToolOutcome, ToolRequest, ToolSource};
use crate::campaign::{Item, Vars};
use crate::chat::{Message, ToolCall};
use crate::digest::{Digest, Hasher};
use crate::sandbox::{End, FolderHistory, Job, Outcome};
use crate::steps::error::StepFault;
use crate::steps::file_templates::FileTemplates;
use crate::stored::{Sandbox, SandboxName, Spec};

/// Linux takes no longer argument than 128 KB.
const MAX_COMMAND_BYTES: usize = 120_000;
/// How the result of a command starts if it ran to its end and failed.
const EXITED: &str = "Error: the command exited";
/// Models write for Bash, which an image may lack.
const SHELL: &str = r#"if command -v bash >/dev/null; then exec bash -c "$1"; else exec sh -c "$1"; fi"#;

/// A sandbox, and what is needed to find a unit's folder in it.
pub struct Workspace {
    pub shape: Digest,
    sandbox: Sandbox,
    files: FileTemplates,
    /// The tools that run commands in it.
    shells: Vec<String>,
}

impl Workspace {
    pub fn new(name: &SandboxName, spec: &Spec) -> Result<Self, StepFault> {
        let sandbox = spec.sandboxes[name].clone();
        let shells = spec.tools.iter().filter(|(_, tool)| tool.sandbox() == Some(name));
        Ok(Self {
            shape: Digest::of_json(&sandbox),
            files: FileTemplates::new(&sandbox.files)?,
            sandbox,
            shells: shells.map(|(tool, _)| tool.to_string()).collect(),
        })
    }

    /// A job in the folder as these messages left it. Of the calls in a last reply, only the first `calls_before` count.
    pub fn job(
        &self,
        command: Vec<String>,
        item: &Item,
        messages: &[Message],
        calls_before: usize,
    ) -> Result<Job, StepFault> {
        let mut job = Job::new(&self.sandbox, command);
        job.starting_files = self.files.render(&Vars::new(item))?;
        let history = &mut job.history;
        for (at, message) in messages.iter().enumerate() {
            let results = || messages[at + 1..].iter().map_while(Message::result);
            let count = if at + 1 == messages.len() { calls_before } else { usize::MAX };
            for (call, index) in message.tool_calls().zip(0..count).filter(|(call, _)| self.shells.contains(&call.name))
            {
                history.versions.push(self.version_after(history, call));
                if let Some(result) = results().nth(index) {
                    history.recorded = history.versions.len();
                    history.was_saved |= !result.is_error || messages[at + 1 + index].text().starts_with(EXITED);
                }
            }
        }
        Ok(job)
    }

    fn version_after(&self, history: &FolderHistory, call: &ToolCall) -> Digest {
        Hasher::default().field(history.versions.last().unwrap_or(&self.shape).0).field(&call.arguments).finish()
    }

    /// The call at `index` of the last of these messages. The error is its outcome, if it cannot be run.
    pub fn shell_call(
        &self,
        script: &str,
        item: &Item,
        messages: &[Message],
        index: usize,
    ) -> Result<ShellCall, ToolOutcome> {
        if script.len() > MAX_COMMAND_BYTES || script.contains('\0') {
            return Err(ToolOutcome::error(format_args!("a command has up to {MAX_COMMAND_BYTES} bytes, and no NUL")));
        }
        let command = ["sh", "-c", SHELL, "sh", script].map(String::from).into();
        let mut job = self.job(command, item, messages, index).map_err(ToolOutcome::failed)?;
        let call = messages.last().and_then(|reply| reply.tool_calls().nth(index));
        job.history.next = call.map(|call| self.version_after(&job.history, call));
        Ok(ShellCall(job))
    }
}

pub struct ShellCall(Job);

impl ToolSource for ShellCall {
    fn run<'a>(&'a self, _: &'a ToolRequest, environment: ToolEnvironment<'a>) -> BoxFuture<'a, ToolOutcome> {
        Box::pin(async move {
            match environment.sandboxes.run(&self.0, environment.step).await {
                Ok(Outcome { end, output, .. }) => match (end, output.trim_end()) {
                    (End::Exited(0), "") => ToolOutcome::ok("(no output)".into()),
                    (End::Exited(0), output) => ToolOutcome::ok(output.into()),
                    (End::Exited(_), output) => ToolOutcome::error(format!("the command {end}\n{output}").trim_end()),
                    (End::Over(_), output) => ToolOutcome::error(
                        format!("the command {end}, and its changes were undone\n{output}").trim_end(),
                    ),
                },
                Err(error) => ToolOutcome::failed(error),
            }
        })
    }
}
